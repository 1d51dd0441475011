"""A run's steps: its log rows, and the commits that changed the code but have no row."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePosixPath

from workbench.model import Change
from workbench.readers.base import Memo
from workbench.readers.git.history import ChangedFile, Commit, CommitGraph, changed_files
from workbench.readers.git.logs import is_table
from workbench.readers.git.repository import Repository
from workbench.readers.scorelog.records import LogRow

_PROSE = re.compile(r"\.(md|rst|log|png|jpe?g|svg|pdf)$|^\.gitignore$|^LICENSE", re.IGNORECASE)

_LONGEST_PAUSE = timedelta(days=3)
_LOOP_PACE = timedelta(minutes=30)  # between most of a loop's commits
_SHORTEST_LOOP = 5  # commits
_LONGEST_DIGRESSION = 30  # commits of other work between two stretches of experiments

_REVERTS = re.compile(r"^This reverts commit (\w+)", re.MULTILINE)


class CommitRange:
    """The commits that a run covers, and the state of the code at each.

    They are the logged commits, those between them, and their tail.
    """

    def __init__(
        self,
        repository: Repository,
        history: CommitGraph,
        logged: Sequence[Commit],
        tail: Sequence[Commit],
        log_path: str,
        memo: Memo[list[ChangedFile]],
    ) -> None:
        shas = {commit.sha for commit in logged}
        # What was merged in from outside descends from no logged commit, so it stays out.
        between = history.descendants(shas, among=history.ancestry(*shas))
        self.commits = history.in_order(shas | {commit.sha for commit in (*between, *tail)})
        self.log_path = log_path
        touched = changed_files(repository, self.commits, memo)
        self.subject_files = self._files_under_test([touched[commit.sha] for commit in logged])
        self._states: dict[str, int] = {}
        for commit in self.commits:
            state = self.state(commit.parent)
            for file in touched[commit.sha]:
                if self.is_code(file.path):
                    state ^= hash((file.path, file.before)) ^ hash((file.path, file.after))
            self._states[commit.sha] = state

    def state(self, sha: str | None) -> int:
        """Equal for two commits whose code is the same."""
        return self._states.get(sha or "", hash(sha))

    def is_log(self, path: str) -> bool:
        return path == self.log_path or is_table(path)

    def is_code(self, path: str) -> bool:
        return path in self.subject_files or not self._is_log_or_prose(path)

    def _is_log_or_prose(self, path: str) -> bool:
        return self.is_log(path) or _is_prose(path)

    def _files_under_test(self, logged: Sequence[Sequence[ChangedFile]]) -> set[str]:
        """Prose is code where it is all that the experiments change, as when tuning a prompt."""
        edits = [[t.path for t in touched if not self.is_log(t.path)] for touched in logged]
        prose = [paths for paths in edits if paths and all(map(self._is_log_or_prose, paths))]
        return (
            {path for paths in prose for path in paths} if 2 * len(prose) >= len(edits) else set()
        )


@lru_cache(maxsize=4096)
def _is_prose(path: str) -> bool:
    return bool(_PROSE.search(PurePosixPath(path).name))


def unlogged_tail(
    history: CommitGraph,
    logged: Sequence[Commit],
    line: Collection[str],
    reach: Collection[str],
    of_any_run: Collection[str],
) -> list[Commit]:
    """The commits after a run's last row that are still its work: the log was lost, or cut short.

    Commits that lead straight into the next run count too: that is where a scorer gets fixed.

    Args:
        history: The repository's commits.
        logged: Those that the run's rows name.
        line: The commits within which all that follows straight on counts.
        reach: Those within which more counts, for as long as it looks like the loop's work.
        of_any_run: The commits of the repository's other runs.
    """
    last = max((c for c in logged if c.sha in line), key=lambda c: c.order, default=None)
    if last is None:
        return []
    later = history.descendants([last.sha], among=reach)
    end = next((at for at, commit in enumerate(later) if commit.sha in of_any_run), len(later))
    straight_on, *stretches = _stretches([last, *later[: end + 1]], line)
    authors = {commit.author for commit in logged}
    taken, digression = straight_on[1:], list[Commit]()
    for stretch in stretches:
        if len(digression) > _LONGEST_DIGRESSION:
            break
        digression += stretch
        if stretch[-1].sha in of_any_run or _is_loop(stretch, authors):
            taken, digression = taken + digression, []
    return [commit for commit in taken if commit.sha not in of_any_run]


def _stretches(commits: Sequence[Commit], line: Collection[str]) -> Iterator[list[Commit]]:
    """Split at each merge, fork or pause, and where the log ends."""
    stretch = [commits[0]]
    for before, commit in pairwise(commits):
        if (
            commit.parents != (before.sha,)
            or commit.time - before.time > _LONGEST_PAUSE
            or (before.sha in line and commit.sha not in line)
        ):
            yield stretch
            stretch = []
        stretch.append(commit)
    yield stretch


def _is_loop(stretch: Sequence[Commit], authors: Collection[str]) -> bool:
    """Whether the run's own authors made most of it, at a loop's pace."""
    quick = sum(
        commit.author in authors and commit.time - before.time <= _LOOP_PACE
        for before, commit in pairwise(stretch)
    )
    return len(stretch) >= _SHORTEST_LOOP and 2 * quick > len(stretch)


@dataclass(eq=False, slots=True)
class RunStep:
    row: LogRow | None
    commit: Commit | None
    code: str | None = None  # the commit whose tree it ran
    parent: RunStep | None = field(default=None, repr=False)
    changes: tuple[Change, ...] = ()
    undone: bool = False  # a later commit went back to the state before it
    is_by_record: bool = False  # its status was inferred from the scores

    @property
    def rejected(self) -> bool:
        return self.row is not None and self.row.rejected


def logged_steps(rows: Sequence[LogRow], commits: Sequence[Commit | None]) -> list[RunStep]:
    """A baseline row without a commit measured what the next commit was built on."""
    steps = []
    following: Commit | None = None
    for row, commit in zip(reversed(rows), reversed(commits), strict=True):
        code = None
        if commit:
            code, following = commit.sha, commit
        elif row.baseline and following:
            code, following = following.parent, None
        steps.append(RunStep(row, commit, code))
    return steps[::-1]


class CodeOwners:
    """Whose code each commit holds. A revert, a merge or a note holds an earlier step's."""

    def __init__(self, logged: Sequence[RunStep], commit_range: CommitRange) -> None:
        self.unlogged: list[RunStep] = []
        self._range = commit_range
        rows_at = defaultdict(list)
        for step in logged:
            rows_at[step.code].append(step)
        self._logged_states = {
            commit_range.state(step.code): step for step in logged if step.commit
        }
        outside = {commit.parent for commit in commit_range.commits} - {
            c.sha for c in commit_range.commits
        }
        self._by_commit = {sha: rows_at[sha][-1] for sha in outside if sha and rows_at[sha]}
        self._by_state = {commit_range.state(sha): self.of(sha) for sha in outside}
        for commit in commit_range.commits:
            self._assign(commit, rows_at[commit.sha])

    def of(self, sha: str | None) -> RunStep | None:
        return self._by_commit.get(sha or "")

    def _assign(self, commit: Commit, rows: Sequence[RunStep]) -> None:
        owner = None if any(step.commit for step in rows) else self._without_a_row(commit)
        for step in rows:
            if not step.commit:  # a baseline, which measured this code
                step.parent = owner
            owner = step
        if owner:
            self._by_commit[commit.sha] = owner
            state = self._range.state(commit.sha)
            if state not in self._by_state or not owner.rejected:
                self._by_state[state] = owner

    def _without_a_row(self, commit: Commit) -> RunStep | None:
        state = self._range.state(commit.sha)
        before = next(filter(None, map(self.of, commit.parents)), None)
        if state == self._range.state(commit.parent):
            return before
        if len(commit.parents) != 1:
            return self._by_state.get(state) or before
        if state in self._by_state:
            self._mark_undone(before, restored=self._by_state[state])
            return self._by_state[state]
        twin = self._logged_states.get(state)
        if twin and twin.commit and twin.commit.parents == commit.parents:  # only amended
            return twin
        # Under later work, a revert restores no earlier state.
        for sha in _REVERTS.findall(commit.message):
            if (reverted := self.of(sha)) and reverted.code == sha:
                reverted.undone = True
        self.unlogged.append(RunStep(None, commit, commit.sha))
        return self.unlogged[-1]

    def _mark_undone(self, latest: RunStep | None, restored: RunStep | None) -> None:
        while latest and latest is not restored and latest.commit and not latest.undone:
            latest.undone = True
            latest = self.of(latest.commit.parent)
        if restored:
            restored.undone = False
