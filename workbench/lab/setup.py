"""How the analyst wants a run scored. None of it ever comes from the archive."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from workbench.isolation.job import Limits
from workbench.model import Tree


@dataclass(frozen=True)
class Setup:
    eval: str = ""
    holdouts: Sequence[str] = ()
    protect: Sequence[str] = ()
    metric: str | None = None  # the run's own, if None
    lower_is_better: bool | None = None
    base_source: str | None = None
    interpreter: str | None = None
    mounts: Sequence[str] = ()
    variables: Sequence[str] = ()
    hosts: Sequence[str] = ()
    gpu: bool = False
    timeout: float = Limits.seconds
    memory: int = Limits.memory_mb
    processes: int = Limits.processes

    @property
    def scorers(self) -> Mapping[str, str]:
        """Each command, by the name that trials and tables give it."""
        return {"eval": self.eval} | {f"holdout {n}": c for n, c in enumerate(self.holdouts, 1)}

    def protects(self, path: str) -> bool:
        """As in .gitignore: a pattern names a file or a folder, at any depth if it has no slash."""
        file = PurePosixPath(path)
        for given in self.protect:
            pattern = given.removeprefix("./").removeprefix("/").rstrip("/")
            names = [str(p) for p in (file, *file.parents[:-1])] if "/" in given else file.parts
            patterns = {pattern, pattern.replace("**/", "")}
            if any(fnmatchcase(name, each) for name in names for each in patterns):
                return True
        return False

    def protected(self, tree: Tree, base: Tree) -> Tree:
        """`tree` with the base's protected files in place of its own."""
        if not self.protect:
            return tree
        own = {path: file for path, file in tree.items() if not self.protects(path)}
        return own | {path: file for path, file in base.items() if self.protects(path)}


def first_unmatched(patterns: Sequence[str], paths: Collection[str]) -> str | None:
    """A pattern that would protect nothing: a slip of the pen that lays the scorer open."""
    return next((p for p in patterns if not any(map(Setup(protect=[p]).protects, paths))), None)
