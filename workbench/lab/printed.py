"""The metrics in what an eval printed: `name: value` lines, or a JSON object."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from workbench.readers.scorelog.numbers import read_number
from workbench.readers.scorelog.words import column_name
from workbench.text import one_line

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_STATEMENT = re.compile(
    r"^[ \t]*(?:(?P<object>\{)|"
    r"(?:METRIC[ \t]+)?(?P<name>[^\W\d][\w ./@%-]{0,60}?)[ \t]*[:=][ \t]*)",
    re.MULTILINE,
)
_DEEPEST_NESTING = 3
_VALIDITY = frozenset({"valid", "is_valid", "validity", "correct"})


@dataclass
class Printed:
    metrics: dict[str, float] = field(default_factory=dict)
    series: dict[str, list[float]] = field(default_factory=dict)
    disowned: str = ""  # many evaluators catch a crash, print that it is invalid, and score it 0

    def score(self, metric: str) -> float:
        """Raises ValueError with the cause where there is none. A missing score is never 0."""
        by_name = {_normal(name): value for name, value in self.metrics.items()}
        score = by_name.get(_normal(metric))
        if self.disowned and _normal(metric) not in _VALIDITY:
            raise ValueError(f"the eval reports {self.disowned}")
        if score is None and self.metrics:
            printed = one_line(", ".join(self.metrics), 200)
            raise ValueError(
                f"it printed no {metric}, only {printed}; name the score with --metric"
            )
        if score is None:
            raise ValueError(f"it printed no {metric}: print `{metric}: VALUE` or a JSON object")
        if not math.isfinite(score):
            raise ValueError(f"{metric} is {score}")
        return score


def read_printed(output: str) -> Printed:
    """Where a name is printed more than once, the last counts."""
    printed = Printed()
    for name, value in _statements(_COLOUR.sub("", output).replace("\r", "\n")):
        if _normal(name) in _VALIDITY:
            # `correct: 0` may count right answers; `correct: false` cannot.
            denial = (
                _number(value) == 0 if name.lower() != "correct" else str(value).lower() == "false"
            )
            printed.disowned = f"{name}: {value}" if denial else ""
        if isinstance(value, list):
            numbers = [n for n in map(_number, value) if n is not None and math.isfinite(n)]
            if len(numbers) == len(value) > 1:
                printed.series[name] = numbers
        elif (number := _number(value)) is not None:
            printed.metrics[name] = number
        else:
            printed.metrics.pop(name, None)  # "score: None" must not leave an earlier score
    return printed


def _statements(text: str) -> Iterator[tuple[str, object]]:
    decoder, at = json.JSONDecoder(), 0
    while match := _STATEMENT.search(text, at):
        start = match.start("object") if match["object"] else match.end()
        at = end if (end := text.find("\n", start)) >= 0 else len(text)
        value: object = text[start:at].strip()
        if text.startswith(("{", "["), start):
            with suppress(ValueError, RecursionError):
                value, at = decoder.raw_decode(text, start)
        if isinstance(value, dict):
            yield from _flattened(value, "", _DEEPEST_NESTING)
        elif match["name"]:
            yield match["name"], value


def _flattened(
    entry: Mapping[str, object], prefix: str, depth: int
) -> Iterator[tuple[str, object]]:
    for name, value in entry.items():
        if not isinstance(value, dict):
            yield prefix + name, value
        elif depth:
            inner = prefix if name == "metrics" else f"{prefix}{name}."
            yield from _flattened(value, inner, depth - 1)


def _number(value: object) -> float | None:
    if isinstance(value, str):
        figure = re.split(r"\s+(?:[(\[±#]|\+/-)", value[:200])[0].rstrip(",;")  # "0.93 (best)"
        truth = {"true": 1.0, "false": 0.0}.get(figure.lower())
        quantity = read_number(figure) or read_number(figure, ",")
        return quantity.value if quantity else truth
    with suppress(OverflowError):
        return float(value) if isinstance(value, int | float) else None
    return None


def _normal(name: str) -> str:
    return column_name(name).replace("µ", "u").replace("μ", "u").replace("-", "_")
