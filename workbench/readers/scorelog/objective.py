"""Which column is the score, and which way is better: the one that explains what was kept."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from workbench.errors import ArchiveError
from workbench.model import Direction
from workbench.readers.base import ReadOptions
from workbench.readers.scorelog.records import Row, ScoreLog
from workbench.readers.scorelog.words import column_name, direction_of

_SCORE_NAMES = frozenset({"score", "metric", "fitness", "objective", "combined_score"})


@dataclass(frozen=True)
class Objective:
    metric: str
    direction: Direction
    basis: str  # a sentence for the analyst
    guessed: bool = False


@dataclass(frozen=True)
class _Steps:
    """Each decided row against the last kept one: +1 above it, -1 below it, 0 level."""

    kept: list[int]
    discarded: list[int]

    def agreeing(self, sign: int) -> int:
        return self.kept.count(sign) + self.discarded.count(-sign)

    def fit(self, sign: int) -> float:
        """Near 1 if kept rows improve and discarded ones do not; few rows pull it to a half."""
        kept = self.kept.count(sign) + self.kept.count(0) / 2
        discarded = self.discarded.count(-sign) + self.discarded.count(0) * 0.75
        return ((kept + 1) / (len(self.kept) + 2) + (discarded + 1) / (len(self.discarded) + 2)) / 2


def work_out_objective(log: ScoreLog, options: ReadOptions) -> Objective:
    metric, why_metric = _metric(log, options.metric)
    if options.lower_is_better is not None:
        given: Direction = "min" if options.lower_is_better else "max"
        return Objective(metric, given, f"{why_metric}; the direction was given")
    if log.direction and metric == log.metric:
        return Objective(metric, log.direction, f"{why_metric}, with its direction")
    steps = _steps(log.rows, metric)
    sign = 1 if steps.fit(1) > steps.fit(-1) else -1
    agreeing, against = steps.agreeing(sign), steps.agreeing(-sign)
    # Without discards, a slide in the score looks the same as a lower score being better.
    clear = steps.discarded and agreeing >= max(2, 3 * against)
    if not clear and (named := direction_of(metric)):
        return Objective(metric, named, f"{why_metric}; the direction comes from its name")
    if steps.fit(1) == steps.fit(-1):
        guess = "nothing shows the direction: pass --lower-is-better if higher is worse"
        return Objective(metric, "max", f"{why_metric}; {guess}", guessed=True)
    shown = f"{agreeing} of {agreeing + against} keep or discard decisions show the direction"
    return Objective(metric, "max" if sign > 0 else "min", f"{why_metric}; {shown}")


def _metric(log: ScoreLog, asked: str | None) -> tuple[str, str]:
    if asked:
        names = dict.fromkeys(name for row in log.rows for name in row.values)
        if match := next((n for n in names if column_name(n) == column_name(asked)), None):
            return match, "The metric was given"
        raise ArchiveError(
            f"{log.source} has no numeric column {asked!r}.",
            f"Give --metric one of: {', '.join(names)}.",
        )
    if log.metric:
        return log.metric, "The log declares the metric"
    candidates = [name for name in log.measures if not _is_counter(log.rows, name)] or log.measures
    if not candidates:
        raise ArchiveError(f"{log.source} has no column of numbers, so it holds no score.")
    if len(candidates) == 1:
        return candidates[0], "It is the only measure in the log"
    decided = any(row.status == "discarded" for row in log.rows)

    def likelihood(name: str) -> float:
        steps = _steps(log.rows, name)
        by_name = 0.3 if name in _SCORE_NAMES else 0.15 if direction_of(name) else 0
        by_place = 0.08 if name == candidates[0] else 0
        return by_name + by_place + (max(steps.fit(1), steps.fit(-1)) if decided else 0)

    why = "best explains what was kept" if decided else "is the likeliest by name and place"
    return max(candidates, key=likelihood), f"Of {len(candidates)} columns, this one {why}"


def _is_counter(rows: Sequence[Row], name: str) -> bool:
    values = [row.values.get(name, math.nan) for row in rows]
    return len(values) > 2 and all(after - before == 1 for before, after in pairwise(values))


def _steps(rows: Sequence[Row], name: str) -> _Steps:
    steps = list(_against_last_kept(rows, name))
    return _Steps([s for kept, s in steps if kept], [s for kept, s in steps if not kept])


def _against_last_kept(rows: Sequence[Row], name: str) -> Iterator[tuple[bool, int]]:
    last_kept: dict[str | None, float] = {}
    for row in rows:
        value = row.values.get(name, math.nan)
        if row.status not in ("kept", "discarded") or not math.isfinite(value):
            continue
        if (before := last_kept.get(row.series)) is not None and not row.baseline:
            yield row.status == "kept", (value > before) - (value < before)
        if row.status == "kept":
            last_kept[row.series] = value
