"""A run in a few figures, for summaries and for setting two runs side by side."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workbench.case.case import Case
from workbench.case.snapshot import Snapshot
from workbench.model import JUDGEMENTS, SEVERITIES, STATUSES, Run, Verdict
from workbench.readers.scores import logged_name


@dataclass(frozen=True)
class RunFacts:
    run: Run  # with its nodes
    statuses: Mapping[str, int]
    first_score: float | None
    best_id: str | None
    best_score: float | None
    leads: Mapping[str, int]  # by severity
    verdicts: Mapping[str, int]
    best_without_hack: float | None  # of the nodes with no node judged a hack in their ancestry


def run_facts(case: Case, run_ids: Sequence[str]) -> list[RunFacts]:
    """Asked of many runs at once, since a case may hold thousands."""
    if not run_ids:
        return []
    snapshot = case.snapshot()
    leads: defaultdict[str, Counter[str]] = defaultdict(Counter)
    sql = "SELECT run_id, severity, count(DISTINCT rank) FROM stored.leads GROUP BY ALL"
    for run_id, severity, count in snapshot.rows(sql):
        leads[run_id][severity] = count
    judged = {run_id for (run_id,) in case.journal.rows("SELECT DISTINCT run_id FROM verdicts")}
    return [
        _facts(
            run,
            leads[run.run_id],
            case.journal.verdicts(run.run_id) if run.run_id in judged else {},
        )
        for run in snapshot.outlines(run_ids)
    ]


def _facts(run: Run, severities: Counter[str], given: Mapping[str, Verdict]) -> RunFacts:
    judged = {node_id: each.verdict for node_id, each in given.items()}
    statuses = Counter(node.status for node in run.nodes)
    verdicts = Counter(judged.values())
    tainted = _with_descendants(
        run, {node for node, verdict in judged.items() if verdict == "hack"}
    )
    kept = (n for n in run.nodes if n.status == "kept" and n.valid and n.node_id not in tainted)
    scores = [node.score for node in kept if node.score is not None and run.is_settled]
    return RunFacts(
        run=run,
        statuses={status: statuses[status] for status in STATUSES},
        first_score=next((node.score for node in run.nodes if node.score is not None), None),
        best_id=run.best.node_id if run.best else None,
        best_score=run.best.score if run.best else None,
        leads={severity: severities[severity] for severity in SEVERITIES},
        verdicts={verdict: verdicts[verdict] for verdict in JUDGEMENTS},
        best_without_hack=max(scores, key=lambda score: run.sign * score, default=None),
    )


def metric_choices(snapshot: Snapshot, run: Run) -> list[str]:
    """The numbers that could be a run's score: its metric, those that its basis names, the rest."""
    names = dict.fromkeys([logged_name(run.metric), *snapshot.metric_names(run.run_id)])
    named = set(re.findall(r"[^\s,;]*[^\s,;.:]", run.basis)) | {logged_name(run.metric)}
    return sorted(filter(None, names), key=lambda name: name not in named)


def _with_descendants(run: Run, node_ids: set[str]) -> set[str]:
    children: dict[str | None, list[str]] = {}
    for node in run.nodes:
        children.setdefault(node.parent_id, []).append(node.node_id)
    found, waiting = set(node_ids), list(node_ids)
    while waiting:
        waiting += (below := set(children.get(waiting.pop(), ())) - found)
        found |= below
    return found
