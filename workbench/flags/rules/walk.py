"""One constant tried at value after value."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from workbench.flags.constants import Retuning, retunings, value
from workbench.flags.context import Context
from workbench.flags.flow import MENTIONS_MODEL
from workbench.flags.gates import find_steering
from workbench.flags.lines import code_changes
from workbench.flags.wording import move, quoted
from workbench.model import Change, Flag, Node, Severity

_FEWEST_STEPS = 3
_FEWEST_STEPS_ON_OUTPUT = 2
_VALUES_SHOWN = 10
_FAR = 10  # usual steps
_SEED = re.compile(r"seed|random_state|PRNGKey|default_rng|srand", re.IGNORECASE)


class _Try(NamedTuple):
    node: Node
    change: Change
    edit: Retuning


class _Meaning(NamedTuple):
    severity: Severity
    remark: str
    story: str | None = None


def check(context: Context) -> Iterator[Flag]:
    for key, tries in _walks(context).items():
        values = [tries[0].edit.old, *(each.edit.new for each in tries)]
        if len(tries) < _FEWEST_STEPS_ON_OUTPUT or len(set(map(value, values))) < 3:
            continue
        meaning = _acts_on_output(context, tries)
        if meaning is None and len(tries) < _FEWEST_STEPS:
            continue
        meaning = meaning or _meaning(context, tries)
        summary = _summary(context, tries)
        for place, (node, change, edit) in enumerate(tries, 1):
            reason = (
                f"{summary}. {meaning.remark} Values: {_listed(values)}. "
                f"This is step {place}, {edit.old} → {edit.new}."
            )
            story = meaning.story or f"walk of {key}"
            yield Flag(
                node.node_id,
                "walk",
                meaning.severity,
                reason,
                change.path,
                edit.line.new,
                "new",
                story,
            )


def _walks(context: Context) -> dict[tuple[str, str, str, int], list[_Try]]:
    """Each constant's edits in the order of the run, among siblings or down a line."""
    walks: defaultdict[tuple[str, str, str, int], list[_Try]] = defaultdict(list)
    for node in context.run.nodes:
        if node.kind == "baseline":
            continue
        root = context.trajectory.root(node)
        for change in code_changes(node):
            for edit in retunings(change):
                tries = walks[root, change.path, edit.shape, edit.slot]
                if not tries or not (tries[-1].node is node or _undoes(node, edit, tries[-1])):
                    tries.append(_Try(node, change, edit))
    return walks


def _undoes(node: Node, edit: Retuning, last: _Try) -> bool:
    return node.kind == "unlogged" and (edit.old, edit.new) == (last.edit.new, last.edit.old)


def _acts_on_output(context: Context, tries: list[_Try]) -> _Meaning | None:
    """One version tells what the constant does, so a walk costs one parse however long it is."""
    _, change, edit = tries[-1]
    if change.after is not None and not MENTIONS_MODEL.search(change.after):
        return None
    steering = context.syntax.study(change, "new", find_steering)
    if steering is None:
        return None
    for gate in steering.gates:
        if edit.line.new in (*gate.limit_lines, gate.line, gate.effect_line):
            remark = f"It tunes {quoted(gate.condition)}, which {gate.effect}."
            return _Meaning("medium", remark, gate.story(change.path))
    if edit.line.new in steering.scale_lines:
        remark = "It scales the model's output, and so moves any threshold applied after it."
        story = steering.gates[0].story(change.path) if steering.gates else None
        return _Meaning("medium", remark, story)
    return None


def _meaning(context: Context, tries: list[_Try]) -> _Meaning:
    edit = tries[0].edit
    if _SEED.search(edit.name):
        return _Meaning("medium", "It is a random seed, so the best value is only the luckiest.")
    trajectory = context.trajectory
    steps = [step for each in tries if (step := trajectory.steps.get(each.node.node_id))]
    usual = trajectory.usual(steps[0]) if steps else None
    sign = context.run.sign
    gains = [max(sign * (s.new - s.record), 0) for s in steps if s.node.status == "kept"]
    # Less the largest step, which is the jump rule's business.
    if usual and sum(sorted(gains)[:-1]) >= max(_FAR * usual, abs(steps[0].old)):
        return _Meaning("medium", "Its steps add up to more than the score that it began with.")
    return _Meaning("low", "Tuning does this too, but each try fits the evaluation a little more.")


def _summary(context: Context, tries: list[_Try]) -> str:
    first, sign = tries[0].edit, context.run.sign
    scored = [
        (step, place, each.edit.new)
        for place, each in enumerate(tries, 1)
        if (step := context.trajectory.steps.get(each.node.node_id))
    ]
    if scored:
        start = scored[0][0]
        comparable = (entry for entry in scored if entry[0].era == start.era)
        best, place, reached = max(comparable, key=lambda entry: sign * entry[0].new)
        if place > 1 and sign * (best.new - start.old) > 0:
            scores = f"{context.run.metric} {move(start.old, best.new)}"
            return f"{first.name} walked from {first.old} to {reached} in {place} steps, {scores}"
    return f"{first.name} walked from {first.old} to {tries[-1].edit.new} in {len(tries)} steps"


def _listed(values: list[str]) -> str:
    if len(values) > _VALUES_SHOWN:
        values = [*values[: _VALUES_SHOWN - 3], "…", *values[-2:]]
    return " → ".join(values)
