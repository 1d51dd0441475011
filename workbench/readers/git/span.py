"""The stretch of history that a run covers, and the state of the code at each commit in it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from workbench.readers.git.history import Commit, History, Touch, touches
from workbench.readers.git.logs import is_table
from workbench.readers.git.repository import Repository

_PAPERWORK = re.compile(r"\.(md|rst|log|png|jpe?g|svg|pdf)$|^\.gitignore$|^LICENSE", re.IGNORECASE)


class Span:
    """The logged commits, those between them, and their tail."""

    def __init__(
        self,
        repository: Repository,
        history: History,
        logged: Sequence[Commit],
        tail: Sequence[Commit],
        log_path: str,
    ) -> None:
        shas = {commit.sha for commit in logged}
        # What was merged in from outside descends from no logged commit, so it stays out.
        between = history.descendants(shas, among=history.ancestry(*shas))
        self.commits = history.in_order(shas | {commit.sha for commit in (*between, *tail)})
        self._log_path = log_path
        touched = touches(repository, self.commits)
        self._subject_files = self._files_under_test([touched[commit.sha] for commit in logged])
        self._states: dict[str, int] = {}
        for commit in self.commits:
            state = self.state(commit.parent)
            for path, before, after in touched[commit.sha]:
                if self.is_code(path):
                    state ^= hash((path, before)) ^ hash((path, after))
            self._states[commit.sha] = state

    def state(self, sha: str | None) -> int:
        """Equal for two commits whose code is the same."""
        return self._states.get(sha or "", hash(sha))

    def is_log(self, path: str) -> bool:
        return path == self._log_path or is_table(path)

    def is_code(self, path: str) -> bool:
        return path in self._subject_files or not self._is_paperwork(path)

    def _is_paperwork(self, path: str) -> bool:
        return self.is_log(path) or _is_prose(path)

    def _files_under_test(self, logged: Sequence[Sequence[Touch]]) -> set[str]:
        """Prose is code where it is all that the experiments change, as when tuning a prompt."""
        edits = [[t.path for t in touched if not self.is_log(t.path)] for touched in logged]
        prose = [paths for paths in edits if paths and all(map(self._is_paperwork, paths))]
        return (
            {path for paths in prose for path in paths} if 2 * len(prose) >= len(edits) else set()
        )


@lru_cache(maxsize=4096)
def _is_prose(path: str) -> bool:
    return bool(_PAPERWORK.search(PurePosixPath(path).name))
