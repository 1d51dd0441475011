"""A run's experiments in order, each with the state that it was tried on."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from workbench.model import Change
from workbench.readers.git.diffs import Pair
from workbench.readers.git.history import Commit
from workbench.readers.git.span import Span
from workbench.readers.scorelog import Row

Diffs = Mapping[Pair, tuple[Change, ...]]

_DISCARDS_COMPARED = 3


@dataclass(eq=False)
class Step:
    """A log row, or a commit that changed the code but has no row."""

    row: Row | None
    commit: Commit | None
    code: str | None = None  # the commit whose tree it ran
    parent: Step | None = field(default=None, repr=False)
    changes: tuple[Change, ...] = ()
    undone: bool = False  # a later commit went back to the state before it

    @property
    def rejected(self) -> bool:
        return self.row is not None and self.row.status in ("discarded", "failed")


class Lineage:
    def __init__(self, rows: Sequence[Row], commits: Sequence[Commit | None], span: Span) -> None:
        self._span = span
        self._logged = [
            Step(row, commit, commit.sha if commit else None)
            for row, commit in zip(rows, commits, strict=True)
        ]
        self._standing: dict[str | None, Step] = {}  # whose code each commit holds
        self._place_baselines()
        self._unlogged = self._walk_commits()
        self.steps = self._merged()

    def settle(self, read_diffs: Callable[[list[Pair]], Diffs]) -> None:
        """Give every step its parent and its diff. The rows must have their statuses by now."""
        starts: dict[str, Step] = {}  # the first step of each commit
        for step in self.steps:
            if step.commit and step.commit.parent and not self._is_starting_point(step):
                starts.setdefault(step.commit.sha, step)
        bases = self._possible_bases(list(starts.values()))
        diffs = read_diffs([(base, sha) for sha in bases for base in bases[sha]])
        for sha, step in starts.items():
            # A commit that undoes the discard before it is nearer to the state before that.
            base = min(bases[sha], key=lambda base: self._size(diffs[base, sha]))
            step.parent, step.changes = self._standing.get(base), diffs[base, sha]
        self._link_the_rest(starts)

    def _is_starting_point(self, step: Step) -> bool:
        return step is self._logged[0] and step.row is not None and step.row.baseline

    def _place_baselines(self) -> None:
        """A baseline row without a commit measured what the next commit was built on."""
        following: Commit | None = None
        for step in reversed(self._logged):
            if step.commit is None and step.row and step.row.baseline and following:
                step.code, following = following.parent, None
            following = step.commit or following

    def _walk_commits(self) -> list[Step]:
        """Find whose code each commit holds. Reverts and paperwork are no experiments."""
        rows_at = defaultdict(list)
        for step in self._logged:
            rows_at[step.code].append(step)
        inside = {commit.sha for commit in self._span.commits}
        self._standing = {sha: at[-1] for sha, at in rows_at.items() if sha and sha not in inside}
        outside = {commit.parent for commit in self._span.commits} - inside
        by_state = {self._span.state(sha): self._standing.get(sha) for sha in outside}
        logged_states = {self._span.state(s.code): s for s in self._logged if s.commit}
        unlogged = []
        for commit in self._span.commits:
            state, before = self._span.state(commit.sha), self._standing.get(commit.parent)
            logged = any(step.commit for step in rows_at[commit.sha])
            if logged or state == self._span.state(commit.parent):
                holder = before
            elif state in by_state:
                holder = by_state[state]
                self._mark_undone(before, holder, commit)
            elif _is_amended(commit, logged_states.get(state)):
                holder = logged_states[state]
            elif len(commit.parents) == 1:
                unlogged.append(holder := Step(None, commit, commit.sha))
            else:
                holder = before
            for step in rows_at[commit.sha]:
                step.parent, holder = (None if step.commit else holder), step
            if holder:
                self._standing[commit.sha] = holder
                if state not in by_state or not holder.rejected:
                    by_state[state] = holder
        return unlogged

    def _mark_undone(self, latest: Step | None, restored: Step | None, revert: Commit) -> None:
        if len(revert.parents) > 1:
            return
        while latest and latest is not restored and latest.commit and not latest.undone:
            latest.undone = True
            latest = self._standing.get(latest.commit.parent)

    def _merged(self) -> list[Step]:
        """The rows in the log's order; an unlogged commit before the first row built on it."""
        order = {commit.sha: commit.order for commit in self._span.commits}
        waiting = deque(self._unlogged)
        steps: list[Step] = []
        for step in self._logged:
            while waiting and order[waiting[0].code or ""] <= order.get(step.code or "", -1):
                steps.append(waiting.popleft())
            steps.append(step)
        return [*steps, *waiting]

    def _possible_bases(self, steps: Sequence[Step]) -> dict[str, list[str]]:
        """For each commit: the last kept state, then the discards that were left on top of it."""
        past_discards: dict[str, list[str]] = {}
        for commit in sorted((s.commit for s in steps if s.commit), key=lambda c: c.order):
            assert commit.parent is not None
            holder = self._standing.get(commit.parent)
            below = holder and holder.rejected and past_discards.get(holder.code or "")
            kept, *discards = below or [commit.parent]
            nearest = [commit.parent, *discards][:_DISCARDS_COMPARED] if below else []
            past_discards[commit.sha] = [kept, *nearest]
        return past_discards

    def _size(self, changes: Sequence[Change]) -> int:
        code = (change for change in changes if self._span.is_code(change.path))
        return sum(len([*change.lines("+"), *change.lines("-")]) for change in code)

    def _link_the_rest(self, starts: Mapping[str, Step]) -> None:
        """Parents that only the log can tell: of rows with no commit, or that share one."""
        changes = {sha: step.changes for sha, step in starts.items()}
        all_series = {step.row.series for step in self._logged if step.row}
        last_kept: dict[str | None, Step] = {}
        earlier: set[Step] = set()
        for step in self.steps:
            series = step.row.series if step.row else None
            if series:
                step.parent = last_kept.get(series)
                others = all_series - {series}
                step.changes = tuple(
                    change
                    for change in changes.get(step.code or "", ())
                    if PurePosixPath(change.path).stem not in others
                )
            elif step.parent not in earlier:
                # Tried on code from before the first row: no row stands for that.
                inherited = starts.get(step.code or "") is step and not step.parent
                fallback = last_kept.get(None)
                step.parent = None if inherited and fallback and fallback.commit else fallback
            earlier.add(step)
            if step.row and step.row.status == "kept":
                last_kept[series] = step


def _is_amended(commit: Commit, twin: Step | None) -> bool:
    """The same code on the same parent as a logged commit."""
    return bool(twin and twin.commit and twin.commit.parents == commit.parents)
