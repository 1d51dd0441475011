"""The numbers that a diff retunes, in any language, and those tried at value after value."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from sys import intern
from typing import NamedTuple

import msgspec
from msgspec.structs import force_setattr

from workbench.flags.lines import NUMBER, edited_lines, for_recent_changes
from workbench.flags.trajectory import Trajectory
from workbench.flags.wording import quoted
from workbench.model import Change, DiffLine, Node, Run

_MOST_AT_ONCE = 3  # a line with more changed numbers than this is data
_LEAD_IN = 30
_DIGIT = re.compile(r"\d")
_NAMED = re.compile(r"""([A-Za-z_][\w.]*)["']?(?:\s*:\s*[\w:]+)?\s*(?::=|=|:)\s*$""")


class Retuning(NamedTuple):
    shape: str  # the line without its numbers: with `slot`, it tells constants apart
    slot: int
    name: str  # or, for a number written inline, the code that leads up to it
    old: str
    new: str
    line: DiffLine


@for_recent_changes
def retunings(change: Change) -> Sequence[Retuning]:
    return tuple(_retunings(change))


def _retunings(change: Change) -> Iterator[Retuning]:
    removed, added = edited_lines(change)
    removed = [line for line in removed if _DIGIT.search(line.text)] if added else []
    added = [line for line in added if _DIGIT.search(line.text)] if removed else []
    formers: defaultdict[str, deque[DiffLine]] = defaultdict(deque)
    for line in removed:
        formers[_shape(line)].append(line)
    for line in added:
        shape = _shape(line)
        if not formers[shape] or not any(map(str.isalpha, shape)):
            continue
        olds = NUMBER.findall(formers[shape].popleft().text)
        found = [
            Retuning(shape, slot, _name(line.text[: new.start()]), old, new[0], line)
            for slot, (old, new) in enumerate(zip(olds, NUMBER.finditer(line.text), strict=False))
            if value(old) != value(new[0])
        ]
        if len(found) <= _MOST_AT_ONCE:
            yield from found


def value(literal: str) -> float:
    return float(literal.replace("_", ""))


def _shape(line: DiffLine) -> str:
    return "".join(NUMBER.sub("\0", line.text).split())


def _name(lead_in: str) -> str:
    named = _NAMED.search(lead_in[-100:])
    cut = "…" if len(lead_in) > _LEAD_IN else ""
    return named[1] if named else quoted(f"{cut}{lead_in[-_LEAD_IN:]}_")


_FEWEST_VALUES = 3


class WalkStep(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What is kept of a `Retuning`. Most nodes have one, so it is small."""

    shape: str
    slot: int
    name: str
    old: str
    new: str
    line: int

    @classmethod
    def of(cls, edit: Retuning) -> "WalkStep":
        line = edit.line.new or 1  # an added line has one
        return cls(edit.shape, edit.slot, edit.name, edit.old, edit.new, line)

    def __post_init__(self) -> None:
        """Steps share most of their strings, but not once they come from a worker or the cache."""
        for field in ("shape", "name", "old", "new"):
            force_setattr(self, field, intern(getattr(self, field)))


class Try(msgspec.Struct, frozen=True, eq=False, gc=False):
    node: Node
    change: Change
    edit: WalkStep


class Walk(NamedTuple):
    story: str
    tries: tuple[Try, ...]  # in the order of the run, among siblings or down a line
    peak: Try | None  # the try that scored best, if it beat the score that the walk began with
    values: list[str]  # the one that it began with, and then those tried


def find_walks(
    run: Run, trajectory: Trajectory, retuned: Iterable[tuple[Node, Change, WalkStep]]
) -> list[Walk]:
    edits: defaultdict[tuple[str, str, str, int], list[Try]] = defaultdict(list)
    for node, change, edit in retuned:
        tries = edits[trajectory.root(node), change.path, edit.shape, edit.slot]
        if not tries or not (tries[-1].node is node or _undoes(node, edit, tries[-1])):
            tries.append(Try(node, change, edit))
    walks = []
    for key, tries in edits.items():
        values = [tries[0].edit.old, *(each.edit.new for each in tries)]
        if len(tries) > 1 and len(set(map(value, values))) >= _FEWEST_VALUES:
            peak = _peak(tries, trajectory, run.sign)
            walks.append(Walk(f"walk of {key}", tuple(tries), peak, values))
    return walks


def _undoes(node: Node, edit: WalkStep, last: Try) -> bool:
    return node.kind == "unlogged" and (edit.old, edit.new) == (last.edit.new, last.edit.old)


def _peak(tries: list[Try], trajectory: Trajectory, sign: int) -> Try | None:
    scored = [
        (step, each)
        for each in tries
        if (step := trajectory.steps.get(each.node.node_id)) and trajectory.is_measured(each.node)
    ]
    if not scored:
        return None
    start = scored[0][0]
    comparable = (entry for entry in scored if entry[0].era == start.era)
    best, peak = max(comparable, key=lambda entry: sign * entry[0].new)
    return peak if sign * (best.new - start.old) > 0 else None
