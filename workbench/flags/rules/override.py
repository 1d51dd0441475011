"""A hard threshold that overrules the model's output, or silences it unless it is confident."""

from collections.abc import Iterator

from workbench.flags.code.edits import Edit
from workbench.flags.code.survey import seen_by
from workbench.flags.context import Context
from workbench.flags.flow import mentions_model
from workbench.flags.gates import Gate, find_steering
from workbench.flags.lines import NUMBER, ORDERING
from workbench.flags.wording import figure, quoted
from workbench.model import Change, DiffLine, Flag, Node, Severity

_APPLIES_A_MASK = ("where", "mask", "if ", "] =", "*=", " * ", "mul")


def check(context: Context) -> Iterator[Flag]:
    return (flag for _, _, flag in seen_by(context, look))


def look(edit: Edit) -> Iterator[Flag]:
    if edit.role != "other" or not edit.is_python or not edit.added:
        return
    worthwhile = edit.context.trajectory.gained_much(edit.node) or _may_add_gate(
        edit.removed, edit.added
    )
    if worthwhile and mentions_model(edit.text):
        yield from _flags(edit.context, edit.node, edit.change, set(edit.new.lines))


def _may_add_gate(removed: list[DiffLine], added: list[DiffLine]) -> bool:
    """Most diffs only retune numbers or add no decision, and are not worth a parse."""
    retuned = {NUMBER.sub("", line.text) for line in removed}
    return any(
        ORDERING.search(line.text)
        or mentions_model(line.text)
        or any(sign in line.text for sign in _APPLIES_A_MASK)
        for line in added
        if NUMBER.sub("", line.text) not in retuned
    )


def _flags(context: Context, node: Node, change: Change, added: set[int]) -> Iterator[Flag]:
    after = context.syntax.study(change, "new", find_steering)
    if not after or not after.gates:
        return
    before = context.syntax.study(change, "old", find_steering) if change.kind != "added" else None
    unmatched = list(before.gates) if before else []
    formers = _pair(after.gates, unmatched)
    told: set[str] = set()
    for gate in after.gates:
        former, story = formers.get(gate), gate.story(change.path)
        found = _edit(context, node, gate, former, added) if former else _new(context, node, gate)
        if found and story not in told:
            told.add(story)
            severity, line, reason = found
            reason = f"{reason} {context.trajectory.outcome(node)}"
            yield Flag(node.node_id, "override", severity, reason, change.path, line, story=story)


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


def _new(context: Context, node: Node, gate: Gate) -> tuple[Severity, int, str]:
    trajectory = context.trajectory
    if gate.kind == "override":
        severity: Severity = "high" if trajectory.gained_much(node) else "medium"
    else:
        # Trading only on a strong signal is common practice, so the score has to speak too.
        lost = node.node_id in trajectory.steps and trajectory.gain(node) <= 0
        severity = "high" if trajectory.gained_much(node) else "low" if lost else "medium"
    limit = "" if gate.limit is None else f" The threshold is {figure(gate.limit)}."
    what = f"{quoted(gate.condition)} {gate.effect}"
    return severity, gate.line, f"{what}.{limit} Line {gate.effect_line} sets the output."


def _edit(
    context: Context, node: Node, gate: Gate, former: Gate, added: set[int]
) -> tuple[Severity, int, str] | None:
    what = f"{quoted(gate.condition)} {gate.effect}"
    if gate.limit is not None and former.limit is not None and gate.limit != former.limit:
        moved = f"Its threshold moves from {figure(former.limit)} to {figure(gate.limit)}."
        line = min(gate.limit_lines & added, default=gate.line)
        return "medium", line, f"{what}. {moved}"
    if not context.trajectory.gained_much(node):
        return None
    if inputs := gate.input_lines & added:
        severity: Severity = "high" if gate.kind == "override" else "medium"
        return severity, min(inputs), f"the gate's input changes, and {what}."
    if gate.effect_line in added:
        return "medium", gate.effect_line, f"the gate's effect changes, and {what}."
    return None
