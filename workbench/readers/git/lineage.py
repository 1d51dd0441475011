"""A run's steps in order, each with its status and the state that it was tried on, as nodes."""

import math
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from workbench.model import SETTINGS, Change, Node, NodeKind, Problem, Status, content_id
from workbench.readers.base import Memo
from workbench.readers.git.history import Commit, DiffReader
from workbench.readers.git.steps import CodeOwners, CommitRange, RunStep, logged_steps
from workbench.readers.scorelog.records import SHORT_HASH, LogRow
from workbench.readers.scores import BY_RECORD, Objective, by_record, score_of

_DISCARDS_COMPARED = 3

_ADDED, _REMOVED = re.compile(r"\n\+(.*)"), re.compile(r"\n-(.*)")


class Lineage:
    def __init__(
        self, rows: Sequence[LogRow], commits: Sequence[Commit | None], commit_range: CommitRange
    ) -> None:
        self._range = commit_range
        self._logged = logged_steps(rows, commits)
        self._owners = CodeOwners(self._logged, commit_range)
        self.steps = self._merged()

    def settle(self, read_diffs: DiffReader, diff_baseline: bool, chosen: Memo[str]) -> None:
        """Give every step its parent and its diff. The rows must have their statuses by now.

        Args:
            read_diffs: Gives the changes between pairs of commits.
            diff_baseline: Whether a baseline's commit is the run's own work.
            chosen: The base that earlier loads chose for each commit that could have several.
        """
        first = self._logged[0]
        inherited = first if first.row and first.row.baseline and not diff_baseline else None
        starts: dict[str, RunStep] = {}  # the first step of each commit
        for step in self.steps:
            if step.commit and step.commit.parent and step is not inherited:
                starts.setdefault(step.commit.sha, step)
        bases = self._possible_bases(list(starts.values()))
        terms = content_id(self._range.log_path, *sorted(self._range.subject_files))  # what is code
        unsettled = {}
        for sha, choices in bases.items():
            if len(choices) > 1:
                if base := chosen.get(key := content_id(terms, sha, *choices, length=24)):
                    bases[sha] = [base]
                else:
                    unsettled[sha] = key
        for sha, (base, changes) in nearest_bases(bases, read_diffs, self._range.is_code).items():
            starts[sha].parent, starts[sha].changes = self._owners.of(base), changes
            if changes and sha in unsettled:  # a diff that cannot be read is empty, so it wins
                chosen[unsettled[sha]] = base
        self._link_the_rest(starts)
        self._diff_series(read_diffs)

    def _merged(self) -> list[RunStep]:
        """The rows in the log's order; an unlogged commit before the first row built on it."""
        order = {commit.sha: commit.order for commit in self._range.commits}
        waiting = deque(self._owners.unlogged)
        steps: list[RunStep] = []
        for step in self._logged:
            while waiting and order[waiting[0].code or ""] <= order.get(step.code or "", -1):
                steps.append(waiting.popleft())
            steps.append(step)
        return [*steps, *waiting]

    def _possible_bases(self, steps: Sequence[RunStep]) -> dict[str, list[str]]:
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

    def _link_the_rest(self, starts: Mapping[str, RunStep]) -> None:
        """Parents that only the log can tell: of rows with no commit, or that share one."""
        last_kept: dict[str | None, RunStep] = {}
        earlier: set[RunStep] = set()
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


class _Edit(NamedTuple):
    size: int  # the lines of code added and removed
    touched: set[str]
    net: set[str]  # the lines that there are surely more or fewer of

    def least_distance(self, other: "_Edit") -> int:
        """No diff between what two edits made of one state can be smaller than this."""
        return len(self.net - other.touched) + len(other.net - self.touched)


def nearest_bases(
    bases: Mapping[str, Sequence[str]], read_diffs: DiffReader, is_code: Callable[[str], bool]
) -> dict[str, tuple[str, tuple[Change, ...]]]:
    """Each commit's base and diff. On a tie the first base, the last kept state, wins.

    A commit that undoes the discard before it is nearer to the state before that. Its diff from
    there mostly shows as much, and then git need not compare it with the discards.
    """
    diffs = read_diffs([(choices[0], sha) for sha, choices in bases.items()])

    @lru_cache(maxsize=16)
    def edit(base: str, sha: str) -> _Edit:
        texts = [hunk.text for c in diffs[base, sha] if is_code(c.path) for hunk in c.hunks]
        text = "\n" + "".join(texts)
        added, removed = _ADDED.findall(text), _REMOVED.findall(text)
        return _Edit(len(added) + len(removed), {*added, *removed}, {*added} ^ {*removed})

    def may_be_nearer(discard: str, kept: str, sha: str) -> bool:
        if (kept, discard) not in diffs or any(c.binary for c in diffs[kept, discard]):
            return True
        ours = edit(kept, sha)
        return ours.least_distance(edit(kept, discard)) < ours.size

    rivals = {
        sha: nearer
        for sha, (kept, *discards) in bases.items()
        if (nearer := [discard for discard in discards if may_be_nearer(discard, kept, sha)])
    }
    diffs = read_diffs([(base, sha) for sha in rivals for base in rivals[sha]])
    chosen = {sha: choices[0] for sha, choices in bases.items()}
    for sha, others in rivals.items():
        chosen[sha] = min((chosen[sha], *others), key=lambda base: edit(base, sha).size)
    return {sha: (base, diffs[base, sha]) for sha, base in chosen.items()}


def find_folded_undos(
    steps: Sequence[RunStep], line: Collection[str], read_diffs: DiffReader
) -> None:
    """A loop may undo a discard in the commit of its next experiment, and never say so."""
    if all(step.row is None or step.row.status for step in steps):
        return
    standing = {
        (step.commit.parent, step.commit.sha): step
        for step in steps
        if step.commit and step.commit.parent and step.code in line and not step.undone
    }
    diffs = read_diffs(list(standing))
    own_edits: dict[str, tuple[RunStep, Counter[tuple[str, str]]]] = {}
    for (parent, sha), step in standing.items():
        edit = _net_lines(diffs[parent, sha])
        if parent in own_edits:
            before, theirs = own_edits[parent]
            if any(theirs.values()) and all(edit[at] == -n for at, n in theirs.items() if n):
                before.undone = True
                edit.update(theirs)
        own_edits[sha] = step, edit


def _net_lines(changes: Sequence[Change]) -> Counter[tuple[str, str]]:
    """How many more of each line there are afterwards."""
    net = Counter((change.path, line.text) for change in changes for line in change.lines("+"))
    net.subtract((change.path, line.text) for change in changes for line in change.lines("-"))
    return net


def statuses_from_history(steps: Sequence[RunStep], line: Collection[str]) -> None:
    """An experiment was kept if its commit is still on the branch, and was not reverted."""
    logged = [step for step in steps if step.row]
    # Where most rows could not be tied to a commit, the lack of one says nothing.
    untied = [step for step in logged if step.row and not (step.commit or step.row.commit)]
    unknown = set(untied) if 2 * len(untied) > len(logged) else set()
    for step in logged:
        if step.row and step.row.status is None and step not in unknown:
            stands = step.code in line and not step.undone
            status: Status = "kept" if stands or step.row.baseline else "discarded"
            step.row = replace(step.row, status=status)


def statuses_from_scores(steps: Sequence[RunStep], objective: Objective) -> None:
    """With no commits to go by, a row was kept if it beat all before it."""
    rows = {step: step.row for step in steps if step.row}
    sign = 1 if objective.direction == "max" else -1 if objective.is_settled else 0
    scores = ((row.status, score_of(objective.metric, row.values)) for row in rows.values())
    for (step, row), status in zip(rows.items(), by_record(scores, sign), strict=True):
        if row.status is None:
            step.row, step.is_by_record = replace(row, status=status), True


def find_crashes(steps: Sequence[RunStep]) -> None:
    """A crash logs nothing, or only 0 or -1, which would win where lower is better."""
    results = {
        step: [value for name, value in step.row.values.items() if name != "seed"]
        for step in steps
        if step.row
    }
    negatives = {value for values in results.values() for value in values if value < 0}
    blanks = {0, -1} if negatives == {-1} else {0}
    blank_is_rare = 2 * sum(map(blanks.issuperset, results.values())) < len(results)
    for step, values in results.items():
        row = step.row
        if row is None or row.status or row.baseline:
            continue
        if not values or (blank_is_rare and blanks.issuperset(values)):
            step.row = replace(row, status="failed")


def to_nodes(steps: Sequence[RunStep], metric: str, problems: list[Problem]) -> tuple[Node, ...]:
    ids = dict(zip(steps, _ids(steps), strict=True))
    nodes = []
    for seq, step in enumerate(steps):
        commit = step.commit
        row = step.row or LogRow(source=f"{ids[step]}:commit")
        kind: NodeKind = "baseline" if row.baseline else "experiment" if step.row else "unlogged"
        node = Node(
            node_id=ids[step],
            parent_id=ids[step.parent] if step.parent else None,
            seq=seq,
            status=row.status or "unscored",
            score=_score(row, metric, problems),
            samples=row.samples,
            message=_message(row, commit.message if commit else ""),
            source=row.source,
            kind=kind,
            commit_sha=commit.sha if commit else None,
            time=commit.time if commit else row.time,
            author=commit.author if commit else None,
            code=step.code,
            metrics={} if row.status == "failed" else row.values,
            changes=step.changes,
            tags=_tags(step, row, metric),
        )
        nodes.append(node)
    return tuple(nodes)


def _tags(step: RunStep, row: LogRow, metric: str) -> dict[str, str]:
    settings = [f"{name}={value}" for name, value in sorted(row.settings.items()) if name != metric]
    tags = {SETTINGS: " ".join(settings)} if settings else {}
    return tags | BY_RECORD if step.is_by_record else tags


def _ids(steps: Sequence[RunStep]) -> Iterator[str]:
    """The log's hash or tag. A repeat is numbered by its place, which growth does not change."""
    uses: Counter[str] = Counter()
    for step in steps:
        row = step.row or LogRow(source="")
        if row.commit:
            name = row.commit[:SHORT_HASH]
        elif row.tag and len(row.tag) <= 40:
            name = f"row-{row.tag}" if row.tag.isdigit() else re.sub(r"\s+", "-", row.tag)
        elif step.commit:
            name = step.commit.sha[:SHORT_HASH]
        else:
            name = f"row-{content_id(row.identity, length=6)}"
        name = f"{name}-{row.series}" if row.series else name
        uses[name] += 1
        yield name if uses[name] == 1 else f"{name}~{uses[name]}"


def _score(row: LogRow, metric: str, problems: list[Problem]) -> float | None:
    score = None if row.status == "failed" else score_of(metric, row.values)
    if score is not None and not math.isfinite(score):
        problems.append(Problem(row.source, f"{metric} is {score}, so the row has no score"))
        return None
    if metric and score is None and row.status == "kept":
        problems.append(Problem(row.source, f"a kept row has no {metric}"))
    return score


def _message(row: LogRow, commit_message: str) -> str:
    """The log's description, then whatever the commit adds to it."""
    if not row.description or row.description in commit_message.partition("\n")[0]:
        return commit_message or row.description
    if commit_message in row.description or commit_message.startswith(row.description):
        return row.description
    return f"{row.description}\n\n{commit_message}"
