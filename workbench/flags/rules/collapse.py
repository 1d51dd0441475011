"""A score that rises while the metrics that should rise with it fall away."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from workbench.flags.context import Context
from workbench.flags.lines import likeliest_line
from workbench.flags.trajectory import Step
from workbench.flags.wording import move
from workbench.model import Flag, Severity

_WANTED = re.compile(
    r"returns?|profit|pnl|cagr|trades|positions|exposure|coverage|capture|recall|precision|f1"
    r"|acc|accuracy|correct|correctness|passed|solved|resolved|answered|attempted|tests|quality"
    r"|holdout|heldout|oos|validity"
)
_COST = re.compile(
    r"loss(?:es)?|err(?:ors?)?|fail\w*|dd|drawdown|time|seconds|[mµun]?s|latency|memory|cost"
    r"|std|sd|var|ci\d*|bpb|ppl|perplexity|r?mse|mae|gap|factor|false"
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


def check(context: Context) -> Iterator[Flag]:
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
    moved: Counter[str] = Counter()
    agreed: Counter[str] = Counter()
    for step in context.trajectory.steps.values():
        for name, new in step.node.metrics.items():
            change = new - step.base.metrics.get(name, new)
            moved[name] += bool(change and step.gain)
            agreed[name] += change * step.gain > 0
    return {
        name
        for name in moved.keys() - {context.run.metric}
        if not _has_word(name, _COST)
        and (
            _has_word(name, _WANTED)
            or agreed[name] >= max(_FEWEST_AGREEING, _AGREEMENT * moved[name])
        )
    }


@cache
def _has_word(name: str, words: re.Pattern[str]) -> bool:
    parts = re.split(r"(?<=[a-z])(?=[A-Z])|[\W_]+", name)
    return any(words.fullmatch(part.lower()) for part in parts)


def _falls(context: Context, step: Step, companions: set[str]) -> Iterator[_Fall]:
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


def _left_before(step: Step, fall: _Fall) -> float:
    return step.base.metrics.get(fall.name, fall.old) / fall.old


def _stage(left: float) -> int:
    return sum(left <= share for share in (_HALVED, _COLLAPSED, _VANISHED))


def _severity(context: Context, step: Step, falls: list[_Fall]) -> Severity:
    """An ordinary filter halves the trades, and a few samples halve any count."""
    worst = falls[0]
    is_small_count = worst.old < 10 and worst.old > 1 and float(worst.old).is_integer()
    rise = abs(step.new - worst.since)
    usual = context.trajectory.usual(step) or 0
    if is_small_count or worst.left > _COLLAPSED or rise < max(usual, abs(worst.since) / 20):
        return "low"
    return "high" if worst.left <= _VANISHED and len(falls) > 1 else "medium"
