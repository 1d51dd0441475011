"""One run as one load left it, arranged for the screen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workbench.case import Case, Snapshot
from workbench.errors import CaseError
from workbench.model import SEVERITIES, Flag, Lead, Problem, Run, Severity
from workbench.text import counted
from workbench.tui.tree import Branch, lay_out_tree

_SHORT_ID = 7


@dataclass(frozen=True, eq=False)
class RunView:
    snapshot: Snapshot
    runs: Sequence[Run]  # all in the case, without their nodes
    run: Run
    flags: Mapping[str, Sequence[Flag]]  # by node, the gravest first
    leads: Sequence[Lead]
    tree: Sequence[Branch]
    unread: Sequence[Problem]
    labels: Mapping[str, str]  # by node: a short form of its id

    def severity(self, node_id: str) -> Severity | None:
        return self.flags[node_id][0].severity if node_id in self.flags else None


def read_run(case: Case, run_id: str | None) -> RunView:
    """Read the run with this id, or the case's first if there is none such."""
    snapshot = case.snapshot()
    runs = snapshot.runs()
    if not runs:
        raise CaseError(
            f"The case in {case.folder} holds no run.", "Add one with `workbench load PATH`."
        )
    run = snapshot.outline(next((r for r in runs if r.run_id == run_id), runs[0]).run_id)
    flags: dict[str, list[Flag]] = {}
    for flag in sorted(snapshot.flags(run.run_id), key=lambda f: -SEVERITIES.index(f.severity)):
        flags.setdefault(flag.node_id, []).append(flag)
    leads, unread = snapshot.leads(run.run_id), snapshot.problems(None)
    return RunView(snapshot, runs, run, flags, leads, lay_out_tree(run), unread, _labels(run))


def news(old: RunView, new: RunView) -> str:
    """What a later load has added, such as "3 new nodes, 1 new lead"."""
    led = {node_id for lead in old.leads if lead.severity != "low" for node_id in lead.node_ids}
    leads = [lead for lead in new.leads if lead.severity != "low" and led.isdisjoint(lead.node_ids)]
    flags = sum(map(len, new.flags.values())) - sum(map(len, old.flags.values()))
    counts = {
        "new node": len(new.run.by_id.keys() - old.run.by_id.keys()),
        "new lead": len(leads),
        "new flag": 0 if leads else flags,
        "new run": len({run.run_id for run in new.runs} - {run.run_id for run in old.runs}),
    }
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count > 0)


def _labels(run: Run) -> dict[str, str]:
    """An id's start, as git shortens it; its end where starts are alike, as timestamps' are."""
    long = [node_id for node_id in run.by_id if len(node_id) > _SHORT_ID + 3]
    labels = {node_id: node_id for node_id in run.by_id}
    for length in (_SHORT_ID, 2 * _SHORT_ID):
        starts = {node_id: node_id[:length] for node_id in long}
        ends = {node_id: f"…{node_id[1 - length :]}" for node_id in long}
        for short in (starts, ends):
            if len(set((labels | short).values())) == len(labels):
                return labels | short
    return labels
