"""What a run and the lab's trials say about noise."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev

from workbench.case import Case
from workbench.case.noise import Observation, read_observations
from workbench.flags.context import Context
from workbench.flags.noise.promotions import reigning
from workbench.flags.roles import Roles
from workbench.flags.spreads import Spread, Spreads, usable
from workbench.flags.trajectory import handed_down
from workbench.model import Node, Run
from workbench.readers.scorelog.cells import column_name

_BATCH_SCORE = "aggregate_score"  # Mongoose's: the mean of the episodes that it also scores again
_RESCORE = "eval_score"


@dataclass(frozen=True)
class NoiseEvidence:
    """All that the noise audit goes by."""

    run: Run
    observations: Sequence[Observation]
    trials: Mapping[str, Sequence[float]] = field(default_factory=dict)  # by node
    reigning: Node | None = None  # of an arena run, with its metrics


def gather(run: Run, case: Case | None = None, context: Context | None = None) -> NoiseEvidence:
    """From a run as a reader gives it, and from the trials that `case` holds for it.

    With the `context` that flagged the run, identical code is not looked for again.
    """
    if not run.is_settled:
        return NoiseEvidence(run, ())
    observations = list(_observations(context or Context(run)))
    return NoiseEvidence(run, observations, _trials(case, run) if case else {}, reigning(run))


def recall(case: Case, run: Run) -> NoiseEvidence:
    """From what the case stored. `run` needs only its outline."""
    snapshot = case.snapshot()
    if last := reigning(run):
        last = replace(last, metrics=snapshot.metrics(run.run_id, last.node_id))
    return NoiseEvidence(run, read_observations(snapshot, run.run_id), _trials(case, run), last)


def _observations(context: Context) -> Iterator[Observation]:
    run = context.run
    era_of, twin_of = _eras(run, context.roles), context.twins
    spreads = Spreads(run, run.metric)
    rescores = Spreads(run, _RESCORE) if run.metric == _BATCH_SCORE else None
    episodes: defaultdict[str | None, list[float]] = defaultdict(list)
    for episode in run.episodes:
        if usable(episode.score) is not None:
            episodes[episode.node_id].append(episode.score or 0)
    for node in run.nodes:
        score = usable(node.score)
        # A migrant carries its original's score: it was not measured again.
        is_copy = node.tags.get("copy_of") in run.by_id and node is not run.best
        if score is None or not context.trajectory.is_measured(node) or is_copy:
            continue
        spread = spreads.of(node) or _from_episodes(node, episodes.get(node.node_id, ()))
        samples, error = spread or (node.samples or None, None)
        rescore = _rescore(node, rescores.of(node)) if rescores else ()
        node_id = node.node_id
        yield Observation(
            node_id, score, era_of[node_id], twin_of[node_id], samples, error, *rescore
        )


def _from_episodes(node: Node, episodes: Sequence[float]) -> Spread | None:
    if len(episodes) > 1 and math.isclose(fmean(episodes), node.score or 0, abs_tol=0.0051):
        return Spread(len(episodes), stdev(episodes) / math.sqrt(len(episodes)))
    return None


def _rescore(node: Node, spread: Spread | None) -> tuple[float | None, float | None, int | None]:
    score, samples = (usable(node.metrics.get(name)) for name in (_RESCORE, "eval_n_episodes"))
    if score is None or spread is None or not samples or not 2 <= samples < 1e15:
        return None, None, None
    return score, spread.error, int(samples)


def _trials(case: Case, run: Run) -> dict[str, list[float]]:
    """Each node's scores as it is, under the command and environment that were used last."""
    rows = case.journal.rows(
        "SELECT node_id, patch, seed, score, metrics, command, environment FROM trials"
        " WHERE run_id = ? AND variant = 'full' AND scorer = 'eval' AND status = 'ok'"
        " ORDER BY rowid",
        run.run_id,
    )
    is_renamed = case.results.setup(run.run_id).get("metric") not in (None, run.metric)
    patches = {node_id: patch for node_id, patch, *_ in rows}  # --protect changes the tree
    scores: defaultdict[str, dict[tuple[int, float], float]] = defaultdict(dict)
    for node_id, patch, seed, score, metrics, *conditions in rows:
        printed = {column_name(name): value for name, value in json.loads(metrics).items()}
        score = usable(printed.get(column_name(run.metric), None if is_renamed else score))
        if score is not None and patch == patches[node_id] and tuple(conditions) == rows[-1][-2:]:
            scores[node_id][seed, score] = score  # a seed that gives its score again adds nothing
    return {node_id: list(each.values()) for node_id, each in scores.items()}


def _eras(run: Run, roles: Roles) -> dict[str, str]:
    """For each node, the latest change of scorer or new baseline behind it; "" if there is none."""

    def era(node: Node, inherited: str | None) -> str:
        if inherited is None:
            return ""
        if node.kind == "unlogged":
            return node.node_id if roles.scorer_edits(node) else inherited
        measured_again = run.by_id[node.parent_id or ""].kind == "baseline" and not node.changes
        return node.node_id if node.kind == "baseline" and not measured_again else inherited

    return handed_down(run, era)
