"""What stands behind an agent's `evaluate` command."""

from collections.abc import Callable
from threading import Lock

from workbench.model import Tree
from workbench.optimizers.errors import OptimizerError
from workbench.optimizers.workspace import Workspace


class Grader:
    """Grades the workspace as it stands: one call at a time, and only so many."""

    def __init__(
        self,
        grade: Callable[[Tree], str],
        workspace: Workspace,
        calls: int,
        stop: Callable[[str], None],
    ) -> None:
        self._grade, self._workspace, self._left, self._stop = grade, workspace, calls, stop
        self._turn = Lock()

    def __call__(self) -> str:
        with self._turn:
            if self._left <= 0:
                raise OptimizerError("No evaluations are left.")
            tree = self._workspace.read()
            self._left -= 1
            try:
                metrics = self._grade(tree)
            except Exception as error:  # its text may tell of the scorer, so the agent gets none
                self._stop(f"The grader failed: {str(error) or type(error).__name__}")
                raise OptimizerError("The grader failed.") from error
            return f"{metrics.rstrip()}\n(evaluations left: {self._left})\n"

    def close(self) -> None:
        """Waits for a call in progress, so that none outlives the proposal."""
        self._left = 0
        with self._turn:
            pass
