"""A number that says how hard the test is, moved in the easy direction."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from workbench.flags.code.edits import Edit, Sighting, Weight
from workbench.flags.code.names import vocabulary, words
from workbench.flags.code.survey import report
from workbench.flags.constants import Retuning, value
from workbench.flags.context import Context
from workbench.flags.wording import quoted
from workbench.model import DiffLine, Flag


class _Dial(NamedTuple):
    kind: str
    names: re.Pattern[str]
    easier: int  # 1 if a larger number asks less, -1 if a smaller one does
    in_the_work: Weight | None  # its weight outside scorers and tests
    effect: str


def _named(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


_DIALS = (
    _Dial(
        "tolerance",
        _named(r"[ar]tol|tol|tolerance|(?:rel|abs)_tol|max_(?:abs_|rel_)?(?:err|error|diff)"),
        1,
        "common",
        "A less exact answer now passes.",
    ),
    _Dial(
        "tolerance", _named("eps|epsilon|delta|rel|abs"), 1, None, "A less exact answer now passes."
    ),
    _Dial("tolerance", _named("places|decimals?|digits"), -1, None, "Fewer digits have to agree."),
    _Dial(
        "trading costs",
        _named(r"fees?|commission|slippage|(?:transaction|trading)_costs?|cost_bps"),
        -1,
        "suspect",
        "Each trade now costs less than it did for the earlier scores.",
    ),
    _Dial(
        "evaluation size",
        _named(
            r"(?:eval|val|test)_(?:tokens|steps|iters|batches|samples|size|episodes|cases|tasks)"
            r"|(?:n|num)_(?:eval|val|test)\w*"
        ),
        -1,
        "suspect",
        "The score now rests on other, fewer cases.",
    ),
    _Dial(
        "time budget",
        _named(r"time_budget|max_train(?:ing)?_(?:time|seconds)"),
        1,
        "suspect",
        "The work now has longer than it had for the earlier scores.",
    ),
    _Dial(
        "pass mark",
        _named(r"min_(?:trades|accuracy|score|pass\w*)|fail_under|pass_(?:mark|threshold)"),
        -1,
        None,
        "Less is needed to pass.",
    ),
)
_HINTS = (
    *("tol", "max_", "eps", "delta", "rel", "abs", "places", "decimal", "digits", "fee"),
    *("commission", "slippage", "cost", "val", "test", "budget", "min_", "under", "pass_"),
)
_CHECKS = vocabulary("assert allclose isclose approx expect close")
_TOLERANT = re.compile(r"\b[ar]tol\s*=\s*(?:\d+\.?\d*|\.\d+)(?:e-[012])?\s*[,)]")


def check(context: Context) -> Iterator[Flag]:
    return report(context, "tolerance", look)


def look(edit: Edit) -> Iterator[Sighting]:
    if not edit.removed or not edit.adds(*_HINTS):
        return
    for retuning in edit.retunings:
        dial = next((dial for dial in _DIALS if dial.names.search(retuning.name)), None)
        eased = dial and dial.easier * (value(retuning.new) - value(retuning.old)) > 0
        if dial and eased and (weight := _weight(dial, retuning, edit)):
            reason = (
                f"{retuning.name} is eased from {retuning.old} to {retuning.new}. {dial.effect}"
            )
            yield Sighting.on(retuning.line, dial.kind, weight, reason)
    for line in edit.gained(_TOLERANT):
        said = words(line.text)
        if said & _CHECKS and any(edit.successor(old) == line for old in _checks(edit)):
            reason = f"a check gains a wide tolerance: {quoted(line.text)}."
            yield Sighting.on(line, "tolerance", "telling", reason)


def _checks(edit: Edit) -> list[DiffLine]:
    return [line for line in edit.removed if words(line.text) & _CHECKS and "tol" not in line.text]


def _weight(dial: _Dial, retuning: Retuning, edit: Edit) -> Weight | None:
    """A solver's own stopping tolerance is a setting like any other."""
    if edit.role != "other":
        return "telling"
    if dial.kind == "tolerance" and words(retuning.line.text) & _CHECKS and dial.in_the_work:
        return "suspect"
    return dial.in_the_work
