"""All that the large pane shows of one node: its diff, its flags and what the lab measured."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import structs

from workbench.case import Case
from workbench.model import Change, Flag, Hunk, Lead, Node, Run
from workbench.model.trials import Attribution, Audit, Check, Report
from workbench.tui.run_view import RunView


@dataclass(frozen=True)
class LabResults:
    """What the lab has found in one run, arranged by node."""

    reports: Sequence[Report]  # oldest first
    checks: Mapping[str, Sequence[Check]]  # by node
    audit: Audit | None

    @classmethod
    def of(cls, case: Case, run_id: str) -> "LabResults":
        results = case.results
        return cls(results.reports(run_id), results.checks_by_node(run_id), results.audit(run_id))

    def state(self, lead: Lead) -> Literal["suspected", "measured"]:
        """As in the `leads` view: measured once lines that one of its nodes wrote were removed."""
        return "suspected" if self._authors.isdisjoint(lead.node_ids) else "measured"

    def share(self, lead: Lead) -> float | None:
        """The largest share measured of any lines that the lead's nodes wrote."""
        own = (f for _, f in self._removals if not set(lead.node_ids).isdisjoint(f.touched_by))
        return max((found.share for found in own if found.share is not None), default=None)

    def removals(self, node_id: str) -> list[tuple[Report, Attribution]]:
        """The measured removals from this node, or of lines that it wrote. Newest first."""
        return [
            (report, found)
            for report, found in self._removals
            if node_id == report.node_id or node_id in found.touched_by
        ]

    @cached_property
    def _removals(self) -> list[tuple[Report, Attribution]]:
        return [
            (report, found)
            for report in reversed(self.reports)
            for found in report.attributions
            if found.score_without is not None
        ]

    @cached_property
    def _authors(self) -> Set[str]:
        return {node_id for _, found in self._removals for node_id in found.touched_by}


class DiffPosition(NamedTuple):
    """A line of code, as a flag names it."""

    path: str
    line: int
    side: Literal["new", "old"]


@dataclass(frozen=True, eq=False)
class NodeView:
    view: RunView
    node: Node  # whole, with its metrics and messages
    base: Node | None  # what its scores are set against
    base_metrics: Mapping[str, float]
    changes: Sequence[Change]
    flags: Sequence[Flag] = ()  # none in a comparison, since they point into the node's own diff
    compared: bool = False
    caveat: str = ""
    removals: Sequence[tuple[Report, Attribution]] = ()  # measured, newest first


def base_of(run: Run, node: Node, pinned: Node | None) -> tuple[Node | None, str]:
    """The node that `node` is set against, and what it is to it."""
    if pinned is not None and pinned.node_id != node.node_id:
        return pinned, "pinned"
    parent = run.by_id.get(node.parent_id or "")
    base = next((n for n in run.ancestors(node) if n.score is not None), parent)
    relation = "parent" if base is parent else "scored ancestor"
    return base and run.as_tested_with(base, node), relation


def with_bases(run: Run, nodes: Iterable[Node]) -> list[str]:
    """The nodes that must be read to show these."""
    pairs = ((node, base_of(run, node, None)[0]) for node in nodes)
    return [each.node_id for pair in pairs for each in pair if each]


def read_node(
    case: Case, view: RunView, node: Node, pinned: Node | None, measured: LabResults
) -> NodeView:
    return replace(_read(case, view, node, pinned), removals=measured.removals(node.node_id))


def _read(case: Case, view: RunView, node: Node, pinned: Node | None) -> NodeView:
    run_id = view.run.run_id
    base, _ = base_of(view.run, node, pinned)
    if pinned is not None and pinned is not node:
        both = case.compare(pinned.node_id, node.node_id, run_id)
        return NodeView(view, both.new, base, both.old.metrics, both.changes, (), True, both.caveat)
    found = view.whole.get(with_bases(view.run, [node]))
    whole, base_metrics = found[node.node_id], found[base.node_id].metrics if base else {}
    return NodeView(
        view, whole, base, base_metrics, whole.changes, view.flags.get(node.node_id, ())
    )


def with_whole_file(change: Change) -> Change:
    """The same change, with all of the file as its context, where that is known."""
    if not change.after or not change.hunks:
        return change
    unchanged = [f" {text}" for text in change.after.removesuffix("\n").split("\n")]
    signed: list[str] = []
    done = 0
    for hunk in change.hunks:
        lines = list(hunk.lines())
        count = sum(line.new is not None for line in lines)
        start = hunk.new_start - 1 if count else hunk.new_start  # as unified diffs count
        signed += unchanged[done:start] + [line.sign + line.text for line in lines]
        done = start + count
    return structs.replace(change, hunks=(Hunk(1, 1, "\n".join(signed + unchanged[done:]) + "\n"),))
