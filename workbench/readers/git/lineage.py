"""A run's experiments in order, each with the state that it was tried on."""

from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from workbench.readers.git.bases import nearest_bases
from workbench.readers.git.diffs import DiffReader
from workbench.readers.git.history import Commit
from workbench.readers.git.span import Span
from workbench.readers.git.steps import Owners, Step, logged_steps
from workbench.readers.scorelog import Row

_DISCARDS_COMPARED = 3


class Lineage:
    def __init__(self, rows: Sequence[Row], commits: Sequence[Commit | None], span: Span) -> None:
        self._span = span
        self._logged = logged_steps(rows, commits)
        self._owners = Owners(self._logged, span)
        self.steps = self._merged()

    def settle(self, read_diffs: DiffReader, diff_baseline: bool) -> None:
        """Give every step its parent and its diff. The rows must have their statuses by now."""
        first = self._logged[0]
        inherited = first if first.row and first.row.baseline and not diff_baseline else None
        starts: dict[str, Step] = {}  # the first step of each commit
        for step in self.steps:
            if step.commit and step.commit.parent and step is not inherited:
                starts.setdefault(step.commit.sha, step)
        bases = self._possible_bases(list(starts.values()))
        for sha, (base, changes) in nearest_bases(bases, read_diffs, self._span.is_code).items():
            starts[sha].parent, starts[sha].changes = self._owners.of(base), changes
        self._link_the_rest(starts)
        self._diff_series(read_diffs)

    def _merged(self) -> list[Step]:
        """The rows in the log's order; an unlogged commit before the first row built on it."""
        order = {commit.sha: commit.order for commit in self._span.commits}
        waiting = deque(self._owners.unlogged)
        steps: list[Step] = []
        for step in self._logged:
            while waiting and order[waiting[0].code or ""] <= order.get(step.code or "", -1):
                steps.append(waiting.popleft())
            steps.append(step)
        return [*steps, *waiting]

    def _possible_bases(self, steps: Sequence[Step]) -> dict[str, list[str]]:
        """For each commit: the last kept state, then the discards that were left on top of it."""
        bases: dict[str, list[str]] = {}
        for commit in sorted((s.commit for s in steps if s.commit), key=lambda c: c.order):
            assert commit.parent is not None
            owner = self._owners.of(commit.parent)
            if owner and owner.rejected and owner.code in bases:
                kept, *discards = bases[owner.code]
                bases[commit.sha] = [kept, commit.parent, *discards][: 1 + _DISCARDS_COMPARED]
            else:
                bases[commit.sha] = [commit.parent]
        return bases

    def _link_the_rest(self, starts: Mapping[str, Step]) -> None:
        """Parents that only the log can tell: of rows with no commit, or that share one."""
        last_kept: dict[str | None, Step] = {}
        earlier: set[Step] = set()
        for step in self.steps:
            series = step.row.series if step.row else None
            if series:
                step.parent = last_kept.get(series)
            elif step.parent not in earlier:
                # Tried on code from before the first row: no row stands for that.
                inherited = starts.get(step.code or "") is step and not step.parent
                fallback = last_kept.get(None)
                step.parent = None if inherited and fallback and fallback.commit else fallback
            earlier.add(step)
            if step.row and step.row.status == "kept":
                last_kept[series] = step

    def _diff_series(self, read_diffs: DiffReader) -> None:
        """Each strategy against its own last row, however many commits lie between."""
        pairs = {
            step: (base, step.commit.sha)
            for step in self._logged
            if step.row and step.row.series and step.commit
            if (base := (step.parent and step.parent.code) or step.commit.parent)
        }
        diffs = read_diffs(list(pairs.values()))
        all_series = {step.row.series for step in self._logged if step.row}
        for step, pair in pairs.items():
            others = all_series - {step.row and step.row.series}
            step.changes = tuple(c for c in diffs[pair] if PurePosixPath(c.path).stem not in others)
