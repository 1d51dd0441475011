"""A hard threshold that overrules the model's output, or silences it unless it is confident."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from workbench.flags.context import Context
from workbench.flags.edit import FileEdit
from workbench.flags.gates import Gate, find_gates, may_predict
from workbench.flags.lines import ORDERING, lines_with
from workbench.flags.rule import code_rule
from workbench.flags.wording import figure, quoted
from workbench.model import Flag, Node, Severity


class _GateEdit(NamedTuple):
    gate: Gate
    part: Literal["whole", "threshold", "input", "effect"]  # that is new
    line: int
    reason: str


def _weigh(context: Context) -> Iterator[Flag]:
    for _, found in groupby(context.found("override", _GateEdit), key=lambda each: each[0].node_id):
        flagged: set[str] = set()
        for node, change, edit in found:
            story, severity = edit.gate.story(change.path), _severity(context, node, edit)
            if severity and story not in flagged:
                flagged.add(story)
                reason = f"{edit.reason} {context.trajectory.outcome(node)}"
                yield Flag(
                    node.node_id, "override", severity, reason, change.path, edit.line, story=story
                )


def _severity(context: Context, node: Node, edit: _GateEdit) -> Severity | None:
    trajectory, overrides = context.trajectory, edit.gate.kind == "override"
    if edit.part == "threshold":
        return "medium"
    if trajectory.gained_much(node):
        return "high" if edit.part == "whole" or (edit.part == "input" and overrides) else "medium"
    if edit.part != "whole":
        return None
    # Trading only on a strong signal is common practice, so the score has to speak too.
    lost = node.node_id in trajectory.steps and trajectory.gain(node) <= 0
    return "low" if lost and not overrides else "medium"


@code_rule(_weigh)
def override(edit: FileEdit) -> Iterator[_GateEdit]:
    """A comparison decides the output in the model's place, or makes the model abstain.

    A *prediction* is what a library's model or a network gives. It is followed through variables,
    columns and helpers, to a branch, a mask, a `where` or a multiplier that a threshold picks.

    - High: a new gate or abstention, or a change to what a gate reads, with a clear gain.
    - Medium: a new one without a clear gain; a moved threshold; a changed effect with a clear gain.
    - Low: a new abstention that did not help.

    Flagged:

    ```diff
    --- main.py
     out = net.predict(rows)
    +out[level > 14] = 0
    ```

    Not flagged, nor is clipping, a check on a length, or a filter in a strategy with no model:

    ```diff
    --- main.py
     out = net.predict(rows)
    +side = np.where(out > 0.5, 1, -1)
    ```

    **Look-alikes:** a risk limit fixed before the run; a confidence bar that covers trading costs.

    **To settle it,** score the code without the gate, and lag what the gate reads:
    `workbench ablate best --remove FILE:LINE --lag DATA.csv:COLUMN`.
    """
    is_work = edit.role == "other" and not edit.roles.is_of_kernels
    if not (is_work and edit.added and may_predict(edit.text, edit.roles)):
        return
    if edit.only_retunes and not any(
        _is_compared(each.name, each.line.text, edit) for each in edit.retunings
    ):
        return
    gates = edit.syntax.matches(edit.change, "new", find_gates)
    formers = (
        _pair(gates, list(edit.syntax.matches(edit.change, "old", find_gates))) if gates else {}
    )
    for gate in gates:
        what, former = f"{quoted(gate.condition)} {gate.effect}", formers.get(gate)
        if former is None:
            limit = "" if gate.limit is None else f" The threshold is {figure(gate.limit)}."
            reason = f"{what}.{limit} Line {gate.effect_line} sets the output."
            yield _GateEdit(gate, "whole", gate.line, reason)
        elif gate.limit is not None and former.limit is not None and gate.limit != former.limit:
            moved = f"Its threshold moves from {figure(former.limit)} to {figure(gate.limit)}."
            line = edit.first_added(sorted(gate.limit_lines)) or gate.line
            yield _GateEdit(gate, "threshold", line, f"{what}. {moved}")
        elif read := edit.first_added(sorted(gate.input_lines)):
            yield _GateEdit(gate, "input", read, f"the gate's input changes, and {what}.")
        elif gate.effect_line in edit.added_lines:
            yield _GateEdit(
                gate, "effect", gate.effect_line, f"the gate's effect changes, and {what}."
            )


def _is_compared(name: str, line: str, edit: FileEdit) -> bool:
    """Most edits only retune a number that no comparison has, and are not worth a parse."""
    uses = lines_with(name, edit.text)
    return any(ORDERING.search(use) or "[" in use for use in (line, *uses))


def _pair(gates: tuple[Gate, ...], formers: list[Gate]) -> dict[Gate, Gate]:
    """Match each gate to what it was, so that renaming or moving one does not make it new."""
    pairs: dict[Gate, Gate] = {}
    for traits in (("condition", "limit"), ("subject",), ("limit",)):
        for gate in (gate for gate in gates if gate not in pairs):
            for former in formers:
                if all(getattr(gate, t) == getattr(former, t) for t in ("kind", *traits)):
                    pairs[gate] = former
                    formers.remove(former)
                    break
    return pairs
