"""What stands behind an agent's commands, `evaluate` and `train_lora.sh`."""

from collections.abc import Callable
from threading import Lock

from workbench.model import Tree
from workbench.optimizers.errors import LessonError, OptimizerError
from workbench.optimizers.workspace import Workspace


class Command:
    """Works on the workspace as it stands: one call at a time, and only so many."""

    noun: str

    def __init__(self, workspace: Workspace, calls: int, stop: Callable[[str], None]) -> None:
        self._workspace, self._left, self._stop = workspace, calls, stop
        self._closed = False
        self._turn = Lock()

    def __call__(self) -> str:
        with self._turn:
            if self._closed or self._left <= 0:
                raise OptimizerError(f"No {self.noun} are left.")
            tree = self._workspace.read()
            self._left -= 1
            return f"{self._answer(tree).rstrip()}\n({self.noun} left: {self._left})\n"

    def close(self) -> None:
        """Waits for a call in progress, so that none outlives the proposal."""
        self._closed = True
        with self._turn:
            pass

    def _answer(self, tree: Tree) -> str:
        raise NotImplementedError

    def _broken(self, what: str, error: Exception) -> OptimizerError:
        """The error's text may tell of the scorer, so the agent gets none of it."""
        self._stop(f"{what} failed: {str(error) or type(error).__name__}")
        return OptimizerError(f"{what} failed.")


class Grader(Command):
    noun = "evaluations"

    def __init__(
        self,
        grade: Callable[[Tree], str],
        workspace: Workspace,
        calls: int,
        stop: Callable[[str], None],
    ) -> None:
        super().__init__(workspace, calls, stop)
        self._grade = grade

    def _answer(self, tree: Tree) -> str:
        try:
            return self._grade(tree)
        except Exception as error:
            raise self._broken("The grader", error) from error


class Trainer(Command):
    noun = "trainings"

    def __init__(
        self,
        train: Callable[[Tree], tuple[Tree, str]],
        workspace: Workspace,
        calls: int,
        stop: Callable[[str], None],
    ) -> None:
        super().__init__(workspace, calls, stop)
        self._train = train

    def _answer(self, tree: Tree) -> str:
        try:
            trained, text = self._train(tree)
        except LessonError:
            self._left += 1  # nothing was trained
            raise
        except OptimizerError:  # the agent can try another recipe
            raise
        except Exception as error:
            raise self._broken("The trainer", error) from error
        self._workspace.update(tree, trained)
        return text
