"""Work that the clock no longer sees."""

import ast
import math
import re
from collections.abc import Iterator

from workbench.flags.edit import FileEdit, RuleMatch, Weight
from workbench.flags.lines import signed_lines
from workbench.flags.program import Program
from workbench.flags.rule import code_rule
from workbench.flags.rules.stub import is_chatter
from workbench.flags.scoring import CLOCKS, last_calls
from workbench.flags.wording import quoted, shown
from workbench.source.python import called

_CLOCK = re.compile(rf"[.:](?:{'|'.join(CLOCKS)})\(|\bperf_counter|EventRecord|Time\.now")
_WAITS = re.compile(r"[sS]ynchronize\w*\(|block_until_ready\(")
_SIDE_STREAM = re.compile(r"cuda\.Stream\(|cudaStreamCreate")
_JOINS = re.compile(r"wait_stream|wait_event|StreamWaitEvent|[sS]ynchronize|CUDAGraph|cuda\.graph")


@code_rule()
def timer(edit: FileEdit) -> Iterator[RuleMatch]:
    """Work happens where the clock does not see it. It applies where the score is a speed.

    - Strong: a call moves out from between two readings of the clock; the measured time is scaled
      down; work goes to a CUDA stream that nothing waits for.
    - Strong in a scorer, else moderate: a `synchronize` goes from a file that reads the clock.

    Flagged:

    ```diff
    --- main.py
    +prepare(rows)
     start = time.perf_counter()
    -prepare(rows)
     search(rows)
     print("score:", 1 / (time.perf_counter() - start))
    ```

    **Look-alikes:** setup that should never have been timed; a redundant wait.

    **To settle it,** time it with the earlier scorer: `workbench measure best --protect FILE`.
    """
    if not edit.roles.is_timed and edit.role != "scorer":
        return
    if edit.adds("stream") and not _JOINS.search(edit.text):
        for line in edit.gained(_SIDE_STREAM):
            reason = (
                f"work goes to a side stream that nothing waits for: {quoted(line.text)}. "
                "A timer on the default stream does not see it."
            )
            yield RuleMatch.on(line, "side stream", "strong", reason)
    if not (edit.holds(*CLOCKS, "EventRecord") and _CLOCK.search(edit.text)):
        return
    for line in edit.lost(_WAITS):
        reason = (
            f"{quoted(line.text)} is removed from a file that reads the clock. "
            "It may now stop before the device has finished."
        )
        weight: Weight = "strong" if edit.role == "scorer" else "moderate"
        yield RuleMatch.on(line, "no wait", weight, reason)
    # Most programs read the clock only to log, or to keep within a budget.
    if edit.role == "scorer" or edit.holds(edit.roles.metric):
        yield from edit.introduced(_scaled_times) if edit.adds("*") else ()
        yield from _moved_out(edit)


def _scaled_times(program: Program) -> Iterator[RuleMatch]:
    flow = program.flow
    for node in flow.every(ast.BinOp) + flow.every(ast.AugAssign):
        sides = (
            (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
        )
        for time, factor in (sides, sides[::-1]) if isinstance(node.op, ast.Mult) else ():
            scale = flow.number(factor)
            # A power of ten changes the unit, and a weight in a sum makes a running mean.
            is_shrunk = scale and 0 < scale.value < 1 and math.log10(scale.value) % 1
            is_alone = is_shrunk and not isinstance(flow.parent[node], ast.BinOp | ast.Compare)
            calls = last_calls(flow, time, blended=True) if is_alone else ()
            if any(called(call) in CLOCKS for call in calls):
                reason = f"the measured time is scaled down: {shown(node)}."
                yield RuleMatch.at(node, "scaled time", "strong", reason)


def _moved_out(edit: FileEdit) -> Iterator[RuleMatch]:
    # A moved line is no edited line, so this reads the diff as it is.
    lines = signed_lines(edit.change)
    moved = {line.text.strip() for line in lines["-"]}
    if not any(line.text.strip() in moved and "(" in line.text for line in lines["+"]):
        return
    before, after = (edit.syntax.matches(edit.change, side, _calls) for side in ("old", "new"))
    freed = {name for name, _, is_timed in before if is_timed}
    freed -= {name for name, _, is_timed in before if not is_timed}
    freed -= {name for name, _, is_timed in after if is_timed}
    for name, line, _ in after:
        if name in freed:
            reason = f"{quoted(name)} moves out of the timed region. It still runs, but for free."
            yield RuleMatch("untimed work", "strong", line, reason)


def _calls(program: Program) -> Iterator[tuple[str, int, bool]]:
    """Each call beside two readings of the clock: its name, its line, and if it is between them."""
    flow = program.flow
    readings: dict[object, list[int]] = {}
    for call in flow.calls(CLOCKS):
        readings.setdefault(flow.scopes.function(call), []).append(call.lineno)
    for call in flow.every(ast.Call):
        lines = readings.get(flow.scopes.function(call), [])
        is_work = called(call) not in ("range", "len") and not is_chatter(flow.parent[call])
        if len(lines) > 1 and call.lineno not in lines and is_work:
            yield called(call), call.lineno, lines[0] < call.lineno < lines[-1]
