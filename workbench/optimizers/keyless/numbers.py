"""Numbers, in any language."""

import math
import re
from collections.abc import Iterator
from functools import partial
from random import Random

from workbench.optimizers.keyless.mutation import Site, Source

_PLAIN = r"(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?"
_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_TOKEN = re.compile(
    rf"{_STRING}|/\*(?s:.*?)\*/|(?://|#(?!define)|-- ).*|(?<![\w.$])(?P<number>{_PLAIN})(?![\w.])"
)


def number_sites(source: Source) -> Iterator[Site]:
    """For a language whose syntax is unknown: what stands outside strings and comments."""
    for token in _TOKEN.finditer(source.text):
        if token["number"]:
            yield Site("number", source, *token.span(), partial(nearby, token["number"]))


def nearby(literal: str, random: Random) -> str:
    """Mostly a small step, sometimes a leap. An integer stays one, and the sign is not its own."""
    value = float(literal)
    factor = math.exp(random.gauss(0, random.choice((0.1, 0.4, 1.2))))
    if literal.isdigit():
        scaled = round(value * factor)
        return str(abs(int(literal) + random.choice((-1, 1))) if scaled == value else scaled)
    return spelled(value * factor if value else 10 ** random.uniform(-3, 0))


def further(old: str, new: str) -> str | None:
    """The step from `old` to `new`, taken once more."""
    if not (re.fullmatch(_PLAIN, old) and re.fullmatch(_PLAIN, new) and float(old)):
        return None
    value = float(new) ** 2 / float(old)
    return str(round(value)) if new.isdigit() else spelled(value)


def spelled(value: float) -> str:
    return repr(float(f"{value:.3g}"))
