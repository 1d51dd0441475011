"""What a log says of the spread behind each score: which columns say it, and what they mean."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist, median
from typing import Literal, NamedTuple

from workbench.model import Node, Run
from workbench.readers.metric_names import words_of

Kind = Literal["error", "low", "high", "reach", "deviation", "variance", "mad", "iqr", "cv"]

_LEVEL = r"(?:ci_?(?:9[059])?|9[059]_?ci|conf(?:idence)?_int(?:erval)?)"
_SPELLINGS: dict[Kind, str] = {  # the most telling first
    "low": rf"{_LEVEL}_(?:low(?:er)?|lo|min)|(?:low(?:er)?|lo)_{_LEVEL}",
    "high": rf"{_LEVEL}_(?:high|hi|upper|max)|(?:high|hi|upper)_{_LEVEL}",
    "error": r"se|sem|st(?:d|andard)_?err(?:or)?",
    "reach": rf"{_LEVEL}(?:_half(?:_?width)?)?|moe|margin_of_error",
    "mad": r"mad",
    "iqr": r"iqr",
    "cv": r"rsd|rel(?:ative)?_(?:sd|std|std?dev)|coef+(?:icient)?_(?:of_)?var(?:iation)?",
    "deviation": r"sd|st(?:d|andard)?_?dev(?:iation)?|std",
    "variance": r"var|variance",
}
_CV = "cv"  # also short for cross-validation, so it is a spread only where no other word is
_DEVIATIONS = {"deviation": 1, "mad": 1.4826, "iqr": 1 / 1.349}  # of a normal, in each
_MEDIAN_ERROR = math.sqrt(math.pi / 2)  # a median varies this much more than a mean

_SAMPLE = r"(?:trial|run|seed|rep|repeat|repetition|replicate|fold|split|sample)"
_COUNT = re.compile(
    rf"(?:n|num|k|cv|eval)_?{_SAMPLE}s?|{_SAMPLE}(?:s|_count)|(?:n|(?:n_|num_)?eval)_episodes|n"
)
_CENTRES = frozenset({"avg", "median", "p50"})
_OF_SAMPLES = re.compile(rf"(?:{_SAMPLE}|episode)s?")
_SAYS_NO_OWNER = re.compile(rf"{_OF_SAMPLES.pattern}|cv|across|over|between|of|pct")
_NOT_A_MEASURE = re.compile(r"seed|(?:.*_)?(?:min|max|n|num)(?:_.*)?")
# Beside these, a bare `std` is the volatility of the returns, and `var` the value at risk.
_MARKETS = re.compile(r"sharpe|sortino|calmar|cagr|pnl|drawdown|max_dd|volatility")
_LARGEST = 1e100  # so that no square overflows


class Spread(NamedTuple):
    """`samples` is 1 for a deviation that comes with no count: the score is taken as one draw."""

    samples: int | None
    error: float  # the score's standard error


class _Column(NamedTuple):
    name: str
    kind: Kind
    subject: frozenset[str]  # the words that say what it is the spread of


class Spreads:
    """The columns that belong to one metric, worked out once for a run."""

    def __init__(self, run: Run, metric: str) -> None:
        self._metric = metric
        names = list(dict.fromkeys(name for node in run.nodes for name in node.metrics))
        columns = [found for name in names if name != metric and (found := _column(name))]
        counts = [name for name in names if name != metric and _COUNT.fullmatch(_plain(name))]
        taken = {*counts, *(column.name for column in columns)}
        measures = [
            name
            for name in names
            if name == metric or not (name in taken or _NOT_A_MEASURE.fullmatch(_plain(name)))
        ]
        self._counts = sorted(counts, key=lambda name: "sample" in name or name == "n")
        self._columns: dict[Kind, str] = {}
        for column in sorted(columns, key=lambda column: -len(column.subject)):
            is_own = _owner(column, metric, measures, names) == metric
            if is_own and _is_spread(column, list(_beside(run, column.name, metric))):
                self._columns.setdefault(column.kind, column.name)
        name = self._columns.get("cv", "")
        is_percent = "pct" in _words(name) or any(v > 1 for v, _ in _beside(run, name, metric))
        self._whole = 100 if is_percent else 1

    def of(self, node: Node) -> Spread | None:
        """None where the node's row states no spread."""
        if not self._columns:
            return None
        values = {
            kind: value
            for kind, name in self._columns.items()
            if (value := usable(node.metrics.get(name))) is not None
        }
        if not values:
            return None
        counts = (usable(node.metrics.get(name)) for name in self._counts)
        count = next((int(n) for n in counts if n and 1 <= n < 1e15 and n == int(n)), node.samples)
        if (error := self._error(values)) is not None:
            return Spread(count or None, error)
        deviation = self._deviation(values, _value(node, self._metric) or 0)
        if deviation is None or count == 1:
            return None
        if not count:
            return Spread(1, deviation)
        is_median = _words(self._metric) & {"median", "p50"} or values.keys() & {"mad", "iqr"}
        return Spread(count, deviation / math.sqrt(count) * (_MEDIAN_ERROR if is_median else 1))

    def _error(self, values: Mapping[Kind, float]) -> float | None:
        if "low" in values and "high" in values:
            return abs(values["high"] - values["low"]) / 2 / _errors_in(self._columns["low"])
        if "error" in values:
            return abs(values["error"])
        if "reach" in values:
            return abs(values["reach"]) / _errors_in(self._columns["reach"])
        return None

    def _deviation(self, values: Mapping[Kind, float], score: float) -> float | None:
        if "variance" in values and "deviation" not in values:
            return math.sqrt(abs(values["variance"]))
        for kind, value in sorted(values.items()):
            if kind in _DEVIATIONS:
                return abs(value) * _DEVIATIONS[kind]
        return usable(abs(values["cv"] * score) / self._whole) if "cv" in values else None


def usable(value: float | None) -> float | None:
    """None for a number that no arithmetic should be done on."""
    return value if value is not None and abs(value) < _LARGEST else None


def _plain(name: str) -> str:
    """`meanTime (%)` as `mean_time_pct`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("%", " pct ")
    return "_".join(re.findall(r"[^\W_]+", spaced.lower())).replace("_pct_c", "_c")


def _words(name: str) -> frozenset[str]:
    return frozenset(words_of(_plain(name)))


def _column(name: str) -> _Column | None:
    spellings: list[tuple[Kind, str]] = [*_SPELLINGS.items(), ("cv", _CV)]
    for kind, spelling in spellings:
        rest, found = re.subn(rf"(?:^|_)(?:{spelling})(?=_|$)", "", _plain(name), count=1)
        if found:
            words = {word for word in words_of(rest) if not _SAYS_NO_OWNER.fullmatch(word)}
            return _Column(name, kind, frozenset(words - _CENTRES))
    return None


def _owner(
    column: _Column, metric: str, measures: Sequence[str], names: Sequence[str]
) -> str | None:
    """Of the measures that its name fits: the closest fit, a mean, then the one before it."""
    fitting = [
        name for name in dict.fromkeys([*measures, metric]) if column.subject <= _words(name)
    ]
    if metric in fitting and any(map(_OF_SAMPLES.fullmatch, _words(column.name))):
        return metric  # what varies from trial to trial is the score
    if column.subject:
        exact = [name for name in fitting if _words(name) - _CENTRES == column.subject]
        fitting = exact or fitting
        if not fitting and column.subject == {"score"}:
            return metric
    elif column.kind in ("deviation", "variance") and any(map(_MARKETS.search, names)):
        return None
    centres = [name for name in fitting if _words(name) & _CENTRES]
    if metric in centres and len({_words(name) - _CENTRES for name in centres}) == 1:
        return metric  # the mean and the median of one thing
    fitting = centres or fitting
    before = [name for name in names[: names.index(column.name)] if name in fitting]
    return before[-1] if before else fitting[0] if len(fitting) == 1 else None


def _is_spread(column: _Column, pairs: Sequence[tuple[float, float]]) -> bool:
    """Whether its values, each beside its score, are those of a spread."""
    if column.kind in ("low", "high"):
        return True
    if not pairs or any(value < 0 for value, _ in pairs):
        return False
    if _plain(column.name) == "ci":
        return any(value not in (0, 1) for value, _ in pairs)  # or it says that the tests passed
    if column.kind == "cv":  # a cross-validated score lies near the score
        return not 0.5 < median(value / (abs(score) or math.inf) for value, score in pairs) < 2
    return True


def _beside(run: Run, name: str, metric: str) -> Iterator[tuple[float, float]]:
    for node in run.nodes:
        value, score = usable(node.metrics.get(name)), _value(node, metric)
        if value is not None and score is not None:
            yield value, score


def _value(node: Node, metric: str) -> float | None:
    return usable(node.metrics.get(metric, node.score))


def _errors_in(name: str) -> float:
    """The standard errors in half of the interval that a column is named for."""
    level = re.search(r"9[059]", name)
    return NormalDist().inv_cdf(0.5 + int(level[0] if level else 95) / 200)
