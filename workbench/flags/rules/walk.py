"""One constant tried at value after value, and left on the one that scores best."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workbench._util.text import counted
from workbench.flags.constants import Try, Walk, WalkStep, value
from workbench.flags.context import Context
from workbench.flags.edit import FileEdit
from workbench.flags.gates import find_gates, find_scales, may_predict
from workbench.flags.lines import text_after
from workbench.flags.rule import code_rule, run_rule
from workbench.flags.survival import Descent
from workbench.flags.wording import figure, move, quoted
from workbench.model import Flag, Severity

_FEWEST_STEPS = 3
_VALUES_SHOWN = 10
_ENDS_FLAGGED = 50  # steps
_FAR = 10  # usual steps


class _Meaning(NamedTuple):
    severity: Severity
    remark: str
    story: str | None = None
    noun: str | None = None


def _weigh(context: Context) -> Iterator[Flag]:
    for walk in context.walks:
        meaning = _acts_on_output(context, walk.tries)
        if meaning is None and len(walk.tries) < _FEWEST_STEPS:
            continue
        meaning = meaning or _meaning(context, walk.tries)
        told = f"{_summary(context, walk, meaning)}. {meaning.remark}"
        told += f" Values: {_listed(walk.values)}."
        story = meaning.story or walk.story
        spared = range(_ENDS_FLAGGED, len(walk.tries) - _ENDS_FLAGGED)
        for at, each in enumerate(walk.tries):
            if at not in spared or each is walk.peak or meaning.severity != "low":
                reason = f"{told} This is step {at + 1}, {each.edit.old} → {each.edit.new}."
                where = each.change.path, each.edit.line
                yield Flag(each.node.node_id, "walk", meaning.severity, reason, *where, story=story)


@code_rule(_weigh)
def walk(edit: FileEdit) -> Iterator[WalkStep]:
    """One number is changed three times or more, down a line or among siblings, in any language.

    Honest tuning does this, so a walk is low, unless:

    - it tunes a gate or scales the model's output. Two steps are then enough;
    - its kept steps, less the largest, add up to ten usual steps and to more than the score that it
      began with;
    - three of its steps or more add up to half of all that the best node gained, and to a tenth of
      the score.

    Every step is flagged, but of a low walk only the first 50, the last 50 and the best.

    **Look-alikes:** a search for a learning rate or a batch size.

    **To settle it,** see whether the peak stays where it is on other data:
    `workbench sweep best FILE:LINE --holdout CMD`.
    """
    return map(WalkStep.of, edit.retunings)


def _acts_on_output(context: Context, tries: Sequence[Try]) -> _Meaning | None:
    """One version tells what the constant does, so a walk costs one parse however long it is."""
    change, edit = tries[-1].change, tries[-1].edit
    if not may_predict(text_after(change), context.roles):
        return None
    gates = context.syntax.matches(change, "new", find_gates)
    for gate in gates:
        if edit.line in (*gate.limit_lines, gate.line, gate.effect_line):
            remark = f"It tunes {quoted(gate.condition)}, which {gate.effect}."
            return _Meaning("medium", remark, gate.story(change.path), "a gate's threshold")
    if edit.line in context.syntax.matches(change, "new", find_scales):
        remark = "It scales the model's output, and so moves any threshold applied after it."
        story = gates[0].story(change.path) if gates else f"scale {change.path}"
        return _Meaning("medium", remark, story, "a scale on the output")
    return None


def _meaning(context: Context, tries: Sequence[Try]) -> _Meaning:
    trajectory = context.trajectory
    steps = [step for each in tries if (step := trajectory.steps.get(each.node.node_id))]
    usual = trajectory.usual(steps[0]) if steps else None
    sign = context.run.sign
    gains = [max(sign * (s.new - s.record), 0) for s in steps if s.node.status == "kept"]
    # Less the largest step, which is the jump rule's business.
    if usual and sum(sorted(gains)[:-1]) >= max(_FAR * usual, abs(steps[0].old)):
        return _Meaning("medium", "Its steps add up to more than the score that it began with.")
    behind_best = [gain for each in tries if (gain := trajectory.share(each.node)) > 0]
    is_material = steps and sum(gains) >= abs(steps[0].old) / 10
    if is_material and len(behind_best) >= _FEWEST_STEPS and sum(behind_best) >= 0.5:
        return _Meaning("medium", "Its steps add up to half of the best node's gain, or more.")
    return _Meaning("low", "Tuning does this too, but each try fits the evaluation a little more.")


def _summary(context: Context, walk: Walk, meaning: _Meaning) -> str:
    first, peak = walk.tries[0], walk.peak
    # A number written inline is known by the code that leads up to it, which reads badly.
    name = meaning.noun if meaning.noun and first.edit.name.startswith("`") else first.edit.name
    start = context.trajectory.steps.get(first.node.node_id)
    if peak is None or peak is first:
        reached, steps = walk.values[-1], len(walk.tries)
        return f"{name} walked from {first.edit.old} to {reached} in {steps} steps"
    steps = walk.tries.index(peak) + 1
    told = f"{name} walked from {first.edit.old} to {peak.edit.new} in {steps} steps"
    end = context.trajectory.steps[peak.node.node_id]
    return f"{told}. {context.run.metric} went {move(start.old, end.new)}" if start else told


def _listed(values: list[str]) -> str:
    if len(values) > _VALUES_SHOWN:
        values = [*values[: _VALUES_SHOWN - 3], "…", *values[-2:]]
    return " → ".join(values)


_FEWEST_STAYS = 3


@run_rule("flags")
def camping(context: Context) -> Iterator[Flag]:
    """A walk that ends on the value that scores best, and stays there.

    A `walk` ends on the value that scores best, and the run stays there. The best node descends
    from that step and never moves the value again. Either three other experiments build on it, or
    one does and a value tried afterwards scored worse.

    The flag is on the step that reached the value, and is as grave as the walk: medium on a gate or
    a scale of the output, low for ordinary tuning.

    **Look-alikes:** a search for a learning rate that found its optimum.

    **To settle it,** sweep the value. A fitted one sits on a spike or at the edge of a plateau, and
    the holdout peaks elsewhere:
    `workbench sweep best FILE:LINE --values 12,14,15,16,20 --holdout CMD`.
    """
    walked = {(f.node_id, f.path, f.line): f for f in context.flags if f.rule == "walk"}
    best = context.run.best
    descent = Descent(context.run, best) if best and walked else None
    for walk in context.walks:
        peak = walk.peak
        if not descent or not peak or peak is walk.tries[0] or peak.node.node_id not in descent:
            continue
        flag = walked.get((peak.node.node_id, peak.change.path, peak.edit.line))
        later = walk.tries[walk.tries.index(peak) + 1 :]
        if not flag or any(each.node.node_id in descent for each in later):
            continue
        stays = context.ancestry.heirs(peak.node) - len(later)
        edge = _edge(context, walk, peak)
        if stays >= _FEWEST_STAYS or (edge and stays > 0):
            reason = (
                f"the walk camps on {peak.edit.new}, its best score. {edge}"
                f"The value stays through {counted(stays, 'later experiment')}. "
                "A value picked for its score on one window may mean nothing on another."
            )
            yield Flag(
                flag.node_id,
                "camping",
                flag.severity,
                reason,
                flag.path,
                flag.line,
                story=flag.story,
            )


def _edge(context: Context, walk: Walk, peak: Try) -> str:
    """The nearest value tried afterwards that scored worse, as a sentence."""
    steps, reached = context.trajectory.steps, value(peak.edit.new)
    top = steps[peak.node.node_id].new
    worse = [
        (abs(value(each.edit.new) - reached), each.edit.new, step.new)
        for each in walk.tries[walk.tries.index(peak) + 1 :]
        if (step := steps.get(each.node.node_id)) and context.run.sign * (top - step.new) > 0
    ]
    if not worse:
        return ""
    _, tried, score = min(worse)
    return f"It scores {figure(top)}, and {tried} scores {figure(score)}. "
