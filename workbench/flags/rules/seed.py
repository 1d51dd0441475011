"""A gain that is only a luckier random seed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from workbench.flags.code.edits import Edit, Sighting, Weight
from workbench.flags.code.searches import edited_searches
from workbench.flags.code.survey import flag_for, seen_by
from workbench.flags.constants import Retuning
from workbench.flags.context import Context
from workbench.flags.lines import NUMBER
from workbench.flags.wording import quoted
from workbench.model import Change, Flag, Node

_HINTS = ("seed", "random", "prngkey", "rng", "srand", "mt19937")
_SEED = re.compile(
    r"(?:(?<![a-z])seed|(?-i:Seed)|random_?state|PRNGKey|default_rng|srand|mt19937|\bRandom\()"
    r"(?!s|_?(?:count|size|len|num|frac|capital|money))",
    re.IGNORECASE,
)
_CLOSED_CALL = re.compile(r"\w*\([^()]*\)")
# The expression that a number is in, after the call that it opens or the key that it follows.
_OWNER = re.compile(r"""(?:[^,;(\[{]*[(\[{]|["']\w+["']\s*,)?[^,;(\[{]*$""")
_VALUES_SHOWN = 8
_MOST_OTHER_LINES = 2


class _Reseeding(NamedTuple):
    old: str
    new: str
    line: int
    is_alone: bool  # the edit changes next to nothing else


def check(context: Context) -> Iterator[Flag]:
    tries: defaultdict[str, dict[str, tuple[Node, Change, _Reseeding]]] = defaultdict(dict)
    for node, change, seen in seen_by(context, look):
        if isinstance(seen, Sighting):
            yield flag_for(context, "seed", node, change, seen)
        else:
            tries[change.path].setdefault(node.node_id, (node, change, seen))
    for each in tries.values():
        yield from _fishing(context, list(each.values()))


def look(edit: Edit) -> Iterator[Sighting | _Reseeding]:
    if edit.role == "test":
        return
    seeds = list(filter(_is_seed, edit.retunings)) if edit.adds(*_HINTS) else []
    for seed in seeds[:1]:
        is_alone = len(edit.added) <= len(seeds) + _MOST_OTHER_LINES
        yield _Reseeding(seed.old, seed.new, seed.line.new or 1, is_alone)
    for search, line, is_new in edited_searches(edit, lambda search: search.over_seeds):
        if is_new:
            # Restarts are how a solver works. They are fishing where the score is an estimate.
            is_estimate = search.split or search.is_official or search.is_backtest
            reason = (
                f"seeds are tried in a loop, and the best by {quoted(search.judge)} is kept. "
                "The best of many draws overstates what the next would give."
            )
            yield Sighting("seeds", "telling" if is_estimate else "common", line, reason)
            break


def _is_seed(retuning: Retuning) -> bool:
    """What a seeded generator is asked to draw, as in `Random(seed).randint(1, 6)`, is no seed."""
    if not _SEED.search(retuning.name) or "." in retuning.new:
        return False
    code = retuning.line.text
    lead_in, closed = code[: list(NUMBER.finditer(code))[retuning.slot].start()], 1
    while closed:
        lead_in, closed = _CLOSED_CALL.subn("", lead_in)
    owner = _OWNER.search(lead_in)
    return bool(owner and _SEED.search(owner[0]))


def _fishing(context: Context, tries: list[tuple[Node, Change, _Reseeding]]) -> Iterator[Flag]:
    values = list(dict.fromkeys(v for *_, seed in tries for v in (seed.old, seed.new)))
    listed = " → ".join(values[:_VALUES_SHOWN]) + (" → …" if len(values) > _VALUES_SHOWN else "")
    is_repeated = len({seed.new for *_, seed in tries if seed.is_alone} - {values[0]}) >= 2
    for node, change, seed in tries:
        weight: Weight = "common"
        if is_repeated and seed.new != values[0]:
            weight = "telling"
        elif seed.is_alone and context.trajectory.gained_much(node):
            weight = "suspect"
        reason = (
            f"the random seed goes {listed}. Here it goes from {seed.old} to {seed.new}. "
            "What a seed gains is noise."
        )
        flag = flag_for(context, "seed", node, change, Sighting("seeds", weight, seed.line, reason))
        # Among other changes, a new seed is not what doubled the score.
        yield flag if seed.is_alone or is_repeated else replace(flag, severity="low")
