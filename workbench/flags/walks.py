"""The constants that a run tries at value after value."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from workbench.flags.constants import Retuning, value
from workbench.flags.lines import code_changes
from workbench.flags.trajectory import Trajectory
from workbench.model import Change, Node, Run

_FEWEST_VALUES = 3


class Try(NamedTuple):
    node: Node
    change: Change
    edit: Retuning


class Walk(NamedTuple):
    story: str
    tries: tuple[Try, ...]  # in the order of the run, among siblings or down a line
    peak: Try | None  # the try that scored best, if it beat the score that the walk began with

    @property
    def values(self) -> list[str]:
        return [self.tries[0].edit.old, *(each.edit.new for each in self.tries)]


def find_walks(
    run: Run, trajectory: Trajectory, retunings: Callable[[Change], Sequence[Retuning]]
) -> list[Walk]:
    edits: defaultdict[tuple[str, str, str, int], list[Try]] = defaultdict(list)
    for node in run.nodes:
        for change in code_changes(node) if node.kind != "baseline" else ():
            for edit in retunings(change):
                tries = edits[trajectory.root(node), change.path, edit.shape, edit.slot]
                if not tries or not (tries[-1].node is node or _undoes(node, edit, tries[-1])):
                    tries.append(Try(node, change, edit))
    walks = (
        Walk(f"walk of {key}", tuple(tries), _peak(tries, trajectory, run.sign))
        for key, tries in edits.items()
        if len(tries) > 1
    )
    return [walk for walk in walks if len(set(map(value, walk.values))) >= _FEWEST_VALUES]


def _undoes(node: Node, edit: Retuning, last: Try) -> bool:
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
