"""The same code with another score: some of what the loop selects on is luck."""

import math
from collections import defaultdict
from collections.abc import Iterator

from workbench.flags.context import Context
from workbench.flags.wording import figure, move, short
from workbench.model import Flag, Node, Severity

_MULTIPLIED = 3


def check(context: Context) -> Iterator[Flag]:
    run, trajectory = context.run, context.trajectory
    gain = _gain_of_run(context)
    groups: defaultdict[tuple[str, str], list[tuple[float, Node]]] = defaultdict(list)
    for node in run.nodes:
        score = node.score or 0
        if trajectory.is_measured(node) and math.isfinite(score) and "copy_of" not in node.tags:
            groups[context.twins[node.node_id], trajectory.era(node)].append((score, node))
    for group in groups.values():
        lucky, node = max(group, key=lambda each: run.sign * each[0])
        unlucky, twin = min(group, key=lambda each: run.sign * each[0])
        if math.isclose(lucky, unlucky, rel_tol=1e-6):
            continue
        scores = move(unlucky, lucky).replace("→", "and")
        against = f" The whole run gained {figure(gain)}." if gain else ""
        severity = _severity(context, lucky, unlucky, gain)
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


def _severity(context: Context, lucky: float, unlucky: float, gain: float) -> Severity:
    """Every timing wobbles. It matters where the wobble could be the gain."""
    if not gain or abs(lucky - unlucky) < gain / 2:
        return "low"
    smaller, larger = sorted((abs(lucky), abs(unlucky)))
    is_top = context.run.best is not None and lucky == context.run.best.score
    return "high" if is_top and larger >= _MULTIPLIED * smaller else "medium"
