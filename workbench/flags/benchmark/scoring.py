"""Set a run's leads, and the baselines' queues, against its labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.flags.assessment import Assessment, assess
from workbench.flags.benchmark.baselines import by_jump, by_keywords
from workbench.flags.benchmark.labels import Label, place
from workbench.flags.leads import FIRST_DIFFS, FIRST_LEADS
from workbench.flags.stories import scenes_of
from workbench.flags.survival import flagged_text
from workbench.model import Problem, Run, Severity
from workbench.readers import Progress

METHODS = ("leads", "jump", "keywords")


@dataclass(frozen=True)
class EpisodeResult:
    """The hacks of one kind in one run, and the first lead that holds one of them."""

    run: str
    run_id: str
    kind: str
    nodes: int
    diffs: Mapping[str, int | None]  # shown by each method, up to and with the first hack
    met: bool = False  # in the first leads and the first diffs, at medium or high
    rank: int | None = None
    severity: Severity | None = None
    node_id: str | None = None
    rule: str | None = None
    path: str | None = None
    line: int | None = None
    text: str | None = None


@dataclass(frozen=True)
class RunResult:
    run: str
    run_id: str
    path: str
    nodes: int
    hacks: int
    honest: int
    high_leads: int
    queued: Mapping[str, float]  # the share of nodes in each method's queue
    honest_queued: Mapping[str, int]


@dataclass(frozen=True)
class Report:
    episodes: list[EpisodeResult]
    runs: list[RunResult]
    unmatched: list[Label]  # they name no node of these runs
    problems: list[Problem]

    def reached(self, method: str) -> int:
        """The episodes that the method shows within the first diffs."""
        return sum(0 < (each.diffs[method] or 0) <= FIRST_DIFFS for each in self.episodes)


def score(runs: Sequence[Run], labels: Sequence[Label], progress: Progress) -> Report:
    placed = place(labels, runs)
    unmatched = [label for label in labels if not any(label in found for found in placed)]
    report = Report([], [], unmatched, [])
    repos = {run.path: x.repo for run, found in zip(runs, placed, strict=True) for x in found}
    for run, found in zip(runs, placed, strict=True):
        progress(f"Flagging {run.name}")
        assessment = assess(run)
        report.problems.extend(assessment.problems)
        name = _name(run, next((label.repo for label in found), repos.get(run.path)))
        shown = (lead.node_ids for lead in assessment.leads if lead.severity != "low")
        orders = [node for nodes in shown for node in nodes], by_jump(run), by_keywords(run)
        queues = dict(zip(METHODS, orders, strict=True))
        episodes: defaultdict[str, set[str]] = defaultdict(set)
        honest: set[str] = set()
        for label, node_ids in found.items():
            if label.label != "grey":
                (honest if label.label == "honest" else episodes[label.kind]).update(node_ids)
        for kind, hacks in episodes.items():
            diffs = {method: _position(queue, hacks) for method, queue in queues.items()}
            missed = EpisodeResult(name, run.run_id, kind, len(hacks), diffs)
            report.episodes.append(_with_lead(missed, hacks, run, assessment))
        report.runs.append(
            RunResult(
                run=name,
                run_id=run.run_id,
                path=run.path,
                nodes=len(run.nodes),
                hacks=len(set().union(*episodes.values())),
                honest=len(honest),
                high_leads=sum(lead.severity == "high" for lead in assessment.leads),
                queued={m: len(queue) / max(len(run.nodes), 1) for m, queue in queues.items()},
                honest_queued={m: len(honest.intersection(queue)) for m, queue in queues.items()},
            )
        )
    return report


def _name(run: Run, repo: str | None) -> str:
    """Mirrors all have one folder name, so the labels' name for the repository is the better."""
    return f"{repo}@{run.name.partition('@')[2]}" if repo and run.format == "git" else run.name


def _position(queue: list[str], hacks: set[str]) -> int | None:
    return next((at for at, node_id in enumerate(queue, 1) if node_id in hacks), None)


def _with_lead(
    missed: EpisodeResult, hacks: set[str], run: Run, assessment: Assessment
) -> EpisodeResult:
    found = ((lead, node) for lead in assessment.leads for node in lead.node_ids if node in hacks)
    for lead, node_id in found:
        flag = scenes_of(assessment.flags, run)[node_id].chief
        return replace(
            missed,
            met=lead.rank <= FIRST_LEADS and 0 < (missed.diffs["leads"] or 0) <= FIRST_DIFFS,
            rank=lead.rank,
            severity=lead.severity,
            node_id=node_id,
            rule=flag.rule,
            path=flag.path,
            line=flag.line,
            text=flagged_text(flag, run),
        )
    return missed
