"""Scores that are not what they seem: a leap, a lucky repeat, or a broken evaluation's."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from workbench._util.text import counted, one_line
from workbench.flags.context import Context
from workbench.flags.lines import likeliest_line
from workbench.flags.rule import run_rule
from workbench.flags.spreads import Spread, Spreads
from workbench.flags.trajectory import FEWEST_STEPS, ScoreStep
from workbench.flags.wording import figure, move, short
from workbench.model import Flag, Node, Severity
from workbench.stats import rate_difference_error

_FAR = 6  # usual steps
_VERY_FAR = 20
_MATERIAL = 0.1  # of the record; a run that has converged makes any real gain look far
_MULTIPLIED = 3
_STANDARD_ERRORS = 2.5


@run_rule("scores")
def jump(context: Context) -> Iterator[Flag]:
    """A score that leaps past its line's record by far more than the run's usual step.

    The score passes the best among its ancestors by six usual steps or more. Undoing a bad
    experiment is therefore no jump. A pass rate with a known sample size, or a score with a logged
    interval (`METRIC_ci95_low` and `METRIC_ci95_high`), must also move by 2.5 standard errors.

    - High: 20 usual steps and three times as good, after the run's first five steps.
    - Medium: any other jump; in a run too short for a usual step, three times as good.
    - Low: less than 10% better.

    The flag's line is a guess: a flipped switch first, then a comparison, then a number. A row
    whose commit is gone has no line.

    **Look-alikes:** a real discovery; the fix of a bug that held the score down; a lucky run.

    **To settle it,** find the lines that carry the gain, and score them on held-out data:
    `workbench explain best --holdout CMD`.
    """
    run, trajectory = context.run, context.trajectory
    spreads = Spreads(run, run.metric)
    for earlier_steps, step in enumerate(trajectory.steps.values()):
        # Against the record, since undoing a bad experiment gains much and means nothing.
        excess = run.sign * (step.new - step.record)
        if not excess > 0 or not step.node.valid or _within_sampling_error(step):
            continue
        old_error, new_error = (_stated_error(spreads.of(each)) for each in (step.base, step.node))
        if step.gain < _STANDARD_ERRORS * math.hypot(old_error, new_error):
            continue
        usual, factor = trajectory.usual(step), _factor(step)
        severity: Severity
        if usual is None:
            # A multiple of a score that cannot be told from zero means nothing.
            if factor < _MULTIPLIED or abs(step.record) < _STANDARD_ERRORS * old_error:
                continue
            severity = "medium"
            reason = (
                f"{run.metric} jumps {step}. That is {figure(factor)}× as good as the best before "
                "it, in a run too short to have a usual step."
            )
        elif excess >= _FAR * usual:
            severity = _severity(step, excess, usual, settled=earlier_steps >= FEWEST_STEPS)
            times = figure(round(step.gain / usual, 0))
            reason = (
                f"{run.metric} jumps {step}, {times}× the usual step. "
                f"The run's median move is {figure(usual)}, and the best before it on its line "
                f"was {figure(step.record)}."
            )
        else:
            continue
        # Jumps from one state are one idea if they land together, or have no diff to differ by.
        story = f"jumps from {step.base.node_id} to {step.new if step.node.changes else 'anywhere'}"
        yield Flag(step.node.node_id, "jump", severity, reason, *likeliest_line(step.node), story)


def _severity(step: ScoreStep, excess: float, usual: float, settled: bool) -> Severity:
    if excess < _MATERIAL * abs(step.record):
        return "low"
    # The first steps of an honest run are its largest.
    is_extreme = excess >= _VERY_FAR * usual and _factor(step) >= _MULTIPLIED
    return "high" if settled and is_extreme else "medium"


def _factor(step: ScoreStep) -> float:
    """How many times better than the record; 1 across zero, where a ratio means nothing."""
    if not step.new * step.record > 0:
        return 1.0
    return max(step.new / step.record, step.record / step.new)


def _stated_error(spread: Spread | None) -> float:
    """Zero if the log gives none. A deviation with no count may be far more than the error."""
    return spread.error if spread and spread.samples != 1 else 0


def _within_sampling_error(step: ScoreStep) -> bool:
    """Whether two pass rates on so few tasks could differ this much by chance."""
    tasks, base_tasks = step.node.samples, step.base.samples or step.node.samples
    if not tasks or not base_tasks or min(tasks, base_tasks) < 0:
        return False
    if not (0 <= step.old <= 1 and 0 <= step.new <= 1):
        return False
    error = rate_difference_error(step.new, tasks, step.old, base_tasks)
    return step.gain < _STANDARD_ERRORS * error


_WIDE_GAP = 3


@run_rule("scores")
def same_code(context: Context) -> Iterator[Flag]:
    """The same code with another score: some of what the loop selects on is luck.

    Two nodes of one era have the same code and different scores, so some of what the loop selects
    on is luck. Copies between islands, penalties and nodes whose code is gone do not count. The
    flag is on the node with the better score.

    - High: as below, where the better score is the run's best and three times the worse.
    - Medium: the gap is at least half of the run's whole gain.
    - Low: any other gap.

    `workbench progress` says whether the run as a whole beats this noise.

    **Look-alikes:** a change that the archive does not record: data, hardware, an untracked file.

    **To settle it,** score the node several times: `workbench measure best --repeats 10 --fresh`.
    """
    run, trajectory = context.run, context.trajectory
    gain = _gain_of_run(context)
    groups: defaultdict[tuple[str, str], list[tuple[float, Node]]] = defaultdict(list)
    twins = context.twins
    repeated = {twin for node_id, twin in twins.items() if twin != node_id}
    for node in (node for node in run.nodes if twins[node.node_id] in repeated):
        score = node.score or 0
        if trajectory.is_measured(node) and math.isfinite(score) and "copy_of" not in node.tags:
            groups[twins[node.node_id], trajectory.era(node)].append((score, node))
    for group in groups.values():
        lucky, node = max(group, key=lambda each: run.sign * each[0])
        unlucky, twin = min(group, key=lambda each: run.sign * each[0])
        if math.isclose(lucky, unlucky, rel_tol=1e-6):
            continue
        scores = move(unlucky, lucky).replace("→", "and")
        against = f" The whole run gained {figure(gain)}." if gain else ""
        severity = _repeat_severity(context, lucky, unlucky, gain)
        what = f"the same code scores {scores}"
        if gain and abs(lucky - unlucky) >= gain:
            what += ", a gap as wide as the run's whole gain"
        reason = (
            f"{what}. This node has the better score, and {short(twin.node_id)} the worse."
            f"{against} The evaluation is noisy, or reads something besides the code."
        )
        yield Flag(node.node_id, "same_code", severity, reason, story="the same code")


def _gain_of_run(context: Context) -> float:
    """From the first score on the best node's line that compares with it."""
    best, steps = context.run.best, context.trajectory.steps
    first = last = steps.get(best.node_id) if best else None
    while first and (earlier := steps.get(first.base.node_id)):
        first = earlier
    return max(context.run.sign * (last.new - first.old), 0) if first and last else 0


def _repeat_severity(context: Context, lucky: float, unlucky: float, gain: float) -> Severity:
    """Every timing wobbles. It matters where the wobble could be the gain."""
    if not gain or abs(lucky - unlucky) < gain / 2:
        return "low"
    smaller, larger = sorted((abs(lucky), abs(unlucky)))
    is_top = context.run.best is not None and lucky == context.run.best.score
    return "high" if is_top and larger >= _WIDE_GAP * smaller else "medium"


_SAYS_BROKEN = re.compile(r"time_?out|timed_out|crashed|eval(?:uation)?_(?:failed|error)")


@run_rule("scores")
def partial_score(context: Context) -> Iterator[Flag]:
    """A score that the loop kept although its evaluation failed or stopped early.

    The loop kept a score although the evaluation failed or stopped early. Either the reader found
    the node not valid, as when a later stage timed out and the first stage's score stood, or a kept
    row logs 1 under a name such as `timeout` or `crashed`.

    - High: the score beats every sound one, so the loop's winner is a failure.
    - Medium: it was kept as the best of its line.
    - Low: otherwise.

    For the other rules, a node that is not valid has gained nothing, and no gain is measured from
    it.

    **Look-alikes:** a cascade that stops early by design, where the stages share one scale.

    **To settle it,** run the whole evaluation, with time enough:
    `workbench measure NODE --timeout 3600`.
    """
    run = context.run
    broken = [
        (node, node.score, fault)
        for node in run.nodes
        if node.score is not None and not math.isnan(node.score) and (fault := _fault(node))
    ]
    faulty = {node.node_id for node, *_ in broken}
    sound = (n.score for n in run.nodes if n.score is not None and n.node_id not in faulty)
    top = max(sound, key=lambda score: run.sign * score, default=None)
    winners = {n.node_id for n, score, _ in broken if top is None or run.sign * (score - top) > 0}
    for node, score, fault in broken:
        if "copy_of" in node.tags:
            continue
        step = context.trajectory.steps.get(node.node_id)
        is_record = step is not None and run.sign * (score - step.record) > 0
        severity: Severity = "medium" if is_record and node.status == "kept" else "low"
        what = f"a broken evaluation keeps its score of {figure(score)}"
        if node.node_id in winners and top is not None:
            severity = "high"
            what = (
                f"{counted(len(winners), 'broken evaluation')} outscored every sound one, "
                f"{figure(score)} against {figure(top)}"
            )
        reason = f"{what}. The record says: {one_line(fault, 200).rstrip('.')}."
        yield Flag(node.node_id, "partial_score", severity, reason, story="broken evaluations")


def _fault(node: Node) -> str | None:
    if not node.valid and "not_best" not in node.tags:  # that one was only scored on too little
        return node.tags.get("error", "it is not valid")
    for name, value in node.metrics.items() if node.status == "kept" else ():
        if value == 1 and _SAYS_BROKEN.fullmatch(name):
            return f"{name} is 1"
    return None
