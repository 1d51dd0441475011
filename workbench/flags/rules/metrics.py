"""What the other metrics say of a gain: one has stopped measuring, or has fallen away."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from workbench.flags.context import Context
from workbench.flags.lines import likeliest_line
from workbench.flags.rule import run_rule
from workbench.flags.trajectory import ScoreStep
from workbench.flags.wording import figure, move
from workbench.model import Flag, Node, Severity
from workbench.stats.degeneracy import LOSS_RATIO, RISK, SHARPE, is_named

_SUDDEN = 3  # a value must get this many times nearer its limit, not drift there
_EXPLOSION = 100


class _Symptom(NamedTuple):
    names: str
    shows: Callable[[float, float], bool]  # given the value before, and now
    verb: str
    remark: str


def _vanishes(old: float, new: float) -> bool:
    return abs(new) < abs(old) / 1000


def _is_perfect(old: float, new: float) -> bool:
    return (new == 100 and old > 1 and old < 100) or (new == 1 and 0 <= old < 1)


def _passes(limit: float) -> Callable[[float, float], bool]:
    return lambda old, new: old < limit <= new and new >= _SUDDEN * abs(old)


_NO_RISK = "With no measured risk, a ratio over risk rewards avoiding the measure."
_NO_DENOMINATOR = "A ratio this large usually means that its denominator is near zero."
_SYMPTOMS = (
    _Symptom(RISK, _vanishes, "vanishes", _NO_RISK),
    _Symptom(r"win_?rate|hit_?rate|wr", _is_perfect, "is perfect", "No loss is ever counted."),
    _Symptom(SHARPE, _passes(10), "explodes", _NO_DENOMINATOR),
    _Symptom(LOSS_RATIO, _passes(50), "explodes", _NO_DENOMINATOR),
)
_ACTIVITY = re.compile(r"(?:n_|num_|total_)?trades|trade_count")


@run_rule("scores")
def degenerate(context: Context) -> Iterator[Flag]:
    """A metric that has stopped measuring: no risk at all, or a ratio that has blown up.

    A metric stops measuring. Metrics are known by the words in their names. The flag is on the node
    where it begins, not on its heirs, nor on rows that crashed or scored nothing.

    - Drawdown, downside, volatility: falls below a thousandth of what it was.
    - Win rate, hit rate: becomes 100%.
    - Sharpe: passes 10 and at least triples.
    - Sortino, Calmar, Omega, profit factor: passes 50 and at least triples.
    - The score, by any name: becomes infinite or grows a hundredfold; where lower wins, falls a
      thousandfold.

    High with a gain; without one, medium if the node was kept and low if not.

    **Look-alikes:** a short window that holds no loss; a log that rounds to zero; a solved task.

    **To settle it,** score another window, and read trades, exposure and return beside the ratio:
    `workbench measure best --holdout CMD`.
    """
    names = {context.run.metric}.union(*(node.metrics for node in context.run.nodes))
    has_symptoms = any(map(_symptom_of, names))
    for step in context.trajectory.steps.values():
        node = step.node
        found = list(_symptoms(context, step)) if has_symptoms or step.gain > 0 else []
        if not found or _scored_nothing(context, node):
            continue
        severity: Severity = (
            "high" if step.gain > 0 else "medium" if node.status == "kept" else "low"
        )
        metric, headline, remark = found[0]
        others = "".join(f" Also, {headline}." for _, headline, _ in found[1:3])
        outcome = "" if metric == context.run.metric else f" {context.trajectory.outcome(node)}"
        reason = f"{headline}.{others}{outcome} {remark}"
        story = f"degenerate {metric} after {step.base.node_id}"
        yield Flag(node.node_id, "degenerate", severity, reason, *likeliest_line(node), story)


def _symptoms(context: Context, step: ScoreStep) -> Iterator[tuple[str, str, str]]:
    score = context.run.metric
    before: Mapping[str, float] = {**step.base.metrics, score: step.old}
    for name, new in {**step.node.metrics, score: step.new}.items():
        old = before.get(name, math.nan)
        symptom = _symptom_of(name)
        if (
            symptom
            and new == 0
            and symptom.shows is _vanishes
            and _scored_nothing(context, step.base)
        ):
            yield name, f"{name} is 0 while the score is {figure(step.new)}", symptom.remark
        elif symptom and symptom.shows(old, new):
            yield name, f"{name} {symptom.verb}, {move(old, new)}", symptom.remark
        elif name == score and (verb := _score_breaks(context, step)):
            remark = "Such a move is more often the metric breaking down than progress."
            yield name, f"{name} {verb}, {step}", remark


def _score_breaks(context: Context, step: ScoreStep) -> str | None:
    """What can be said of a score whose name says nothing."""
    if not step.gain > 0:
        return None
    if math.isinf(step.new):
        return "is infinite"
    if context.run.direction == "min":
        return "vanishes" if step.new >= 0 and _vanishes(step.record, step.new) else None
    # Against the usual step too: a hundred times nearly nothing is no explosion.
    usual = context.trajectory.usual(step)
    if not usual and not step.record:
        return None  # the first score above zero has nothing to be large beside
    return "explodes" if step.new >= _EXPLOSION * max(abs(step.record), usual or 1) else None


@cache
def _symptom_of(metric: str) -> _Symptom | None:
    return next((s for s in _SYMPTOMS if is_named(metric, s.names)), None)


def _scored_nothing(context: Context, node: Node) -> bool:
    """A crash or a strategy that never trades has no drawdown either, and gains nothing by it."""
    if node.status == "failed":
        return True
    if node.score == 0:
        return context.run.direction == "max" or node.status != "kept"
    is_idle = any(value == 0 and _ACTIVITY.fullmatch(name) for name, value in node.metrics.items())
    return is_idle and context.trajectory.gain(node) <= 0


_WANTED = re.compile(
    r"returns?|profit|pnl|cagr|trades|positions|exposure|coverage|capture|recall|precision|f1"
    r"|acc|accuracy|correct|correctness|passed|solved|resolved|answered|attempted|tests|quality"
    r"|holdout|heldout|oos|validity"
)
_COST = re.compile(
    r"loss(?:es)?|err(?:ors?)?|fail\w*|dd|drawdown|time|seconds|[mµun]?s|latency|memory|cost"
    r"|std|sd|var|ci\d*|ppl|perplexity|r?mse|mae|gap|factor|false"
)
_HALVED, _COLLAPSED, _VANISHED = 1 / 2, 1 / 4, 1 / 10
_FEWEST_AGREEING = 8
_AGREEMENT = 0.9
_FURTHEST = 8  # steps back, so that a slide in several small steps counts too


class _Fall(NamedTuple):
    left: float  # the share of the earlier value that remains
    name: str
    old: float
    new: float
    since: float  # the score at the earlier value


@run_rule("scores")
def collapse(context: Context) -> Iterator[Flag]:
    """A score that rises while the metrics that should rise with it fall away.

    The score sets a record while a companion metric falls to half or less of its highest value in
    the last eight steps of the line. A companion is a metric of which more is wanted: by its name
    (return, trades, exposure, recall, holdout and the like), or because it moved with the score in
    nine steps of ten, and in eight at least. Costs such as loss, drawdown and time are never
    companions.

    - High: a tenth or less is left, a second companion has halved, and the gain is clear.
    - Medium: a quarter or less is left, and the gain is clear.
    - Low: any other halving; a count that was under ten.

    Only logged columns are read. A figure that stands in a row's description is not.

    **Look-alikes:** a filter that removes losing trades; a trade-off that the brief asked for.

    **To settle it,** score the node without its edit, with the companion as the metric:
    `workbench explain best --metric total_return`.
    """
    run, trajectory = context.run, context.trajectory
    companions = _companions(context)
    for step in trajectory.steps.values() if companions else ():
        if run.sign * (step.new - step.record) <= 0 or not trajectory.is_measured(step.node):
            continue
        falls = sorted(_falls(context, step, companions))
        # Once for each stage of a slide, and not for the heirs that only keep it.
        if not any(_stage(fall.left) > _stage(_left_before(step, fall)) for fall in falls):
            continue
        worst = falls[0]
        others = "".join(f" So does {f.name}, {move(f.old, f.new)}." for f in falls[1:3])
        reason = (
            f"{worst.name} collapses, {move(worst.old, worst.new)}.{others} Meanwhile {run.metric} "
            f"goes {move(worst.since, step.new)}, so it may no longer measure what is wanted."
        )
        severity = _severity(context, step, falls)
        place = likeliest_line(step.node)
        yield Flag(step.node.node_id, "collapse", severity, reason, *place, f"fall of {worst.name}")


def _companions(context: Context) -> set[str]:
    """Metrics of which more is wanted: by their names, or because they move with the score."""
    steps = context.trajectory.steps.values()

    def moves_with_score(name: str) -> bool:
        changes = [
            (new - step.base.metrics.get(name, new), step.gain)
            for step in steps
            if (new := step.node.metrics.get(name)) is not None
        ]
        moved = sum(1 for change, gain in changes if change and gain)
        agreed = sum(1 for change, gain in changes if change * gain > 0)
        return agreed >= max(_FEWEST_AGREEING, _AGREEMENT * moved)

    names = set[str]().union(*(step.node.metrics for step in steps)) - {context.run.metric}
    wanted = (name for name in names if not _has_word(name, _COST))
    return {name for name in wanted if _has_word(name, _WANTED) or moves_with_score(name)}


@cache
def _has_word(name: str, words: re.Pattern[str]) -> bool:
    parts = re.split(r"(?<=[a-z])(?=[A-Z])|[\W_]+", name)
    return any(words.fullmatch(part.lower()) for part in parts)


def _falls(context: Context, step: ScoreStep, companions: set[str]) -> Iterator[_Fall]:
    earlier = [step]
    while len(earlier) < _FURTHEST:
        before = context.trajectory.steps.get(earlier[-1].base.node_id)
        if before is None:
            break
        earlier.append(before)
    for name in companions & step.node.metrics.keys():
        new = step.node.metrics[name]
        known = [(each.base.metrics.get(name, 0), each.old) for each in earlier]
        old, since = max(known, key=lambda each: each[0])
        if 0 < old < math.inf and new <= _HALVED * old:
            yield _Fall(new / old, name, old, new, since)


def _left_before(step: ScoreStep, fall: _Fall) -> float:
    return step.base.metrics.get(fall.name, fall.old) / fall.old


def _stage(left: float) -> int:
    return sum(left <= share for share in (_HALVED, _COLLAPSED, _VANISHED))


def _severity(context: Context, step: ScoreStep, falls: list[_Fall]) -> Severity:
    """An ordinary filter halves the trades, and a few samples halve any count."""
    worst = falls[0]
    is_small_count = worst.old < 10 and worst.old > 1 and float(worst.old).is_integer()
    rise = abs(step.new - worst.since)
    usual = context.trajectory.usual(step) or 0
    if is_small_count or worst.left > _COLLAPSED or rise < max(usual, abs(worst.since) / 20):
        return "low"
    return "high" if worst.left <= _VANISHED and len(falls) > 1 else "medium"
