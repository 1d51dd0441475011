"""Is one tree better than another by more than luck? A paired, sequential test."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from workbench.lab.guard.ruling import Result
from workbench.lab.guard.scoring import Scored
from workbench.lab.statistics.estimates import student

# Runs of each tree, and the chance of a false gain that is spent at that look: 3% in all.
LOOKS = ((5, 0.01), (10, 0.01), (20, 0.01))
_ONE_LOOK = 0.05
_RUNS_THAT_SHOW_EXACTNESS = 3  # two coarse scores agree too often by chance

Pairs = Sequence[tuple[Scored, Scored]]  # the base's and the candidate's, seed by seed


@dataclass(frozen=True)
class Contest:
    result: Result
    pairs: Pairs
    gain: float = 0  # positive where the candidate is better
    error: float | None = None  # its standard error: 0 if the scores are exact, None if unknown

    @property
    def failure(self) -> str:
        return next((candidate.failure for _, candidate in self.pairs if candidate.failure), "")

    @property
    def base_failure(self) -> str:
        return next((base.failure for base, _ in self.pairs if base.failure), "")

    @property
    def runs_needed(self) -> int:
        """To show a gain of this size nine times in ten."""
        if not self.error or self.gain <= 0:
            return LOOKS[0][0]
        return math.ceil(len(self.pairs) * (2.93 * self.error / self.gain) ** 2)


def contest(run: Callable[[int], Pairs], sign: int, repeats: int | None) -> Contest:
    """`run(n)` gives the first n pairs."""
    looks = LOOKS if repeats is None else ((repeats, _ONE_LOOK),)
    found = _look(run(min(looks[0][0], _RUNS_THAT_SHOW_EXACTNESS)), sign, 0)
    if found.error == 0 or found.failure or found.base_failure:
        return found
    for runs, chance in looks:
        if (found := _look(run(runs), sign, chance)).result != "inconclusive":
            break
    return found


def _look(pairs: Pairs, sign: int, chance: float) -> Contest:
    gains = [
        sign * (new.score - old.score)
        for old, new in pairs
        if old.score is not None and new.score is not None
    ]
    if len(gains) < len(pairs):
        return Contest("fail", pairs)
    gain = fmean(gains)
    if len(gains) == 1:
        return Contest("inconclusive" if gain > 0 else "fail", pairs, gain)
    error = stdev(gains) / math.sqrt(len(gains))
    if gain <= 0:
        return Contest("fail", pairs, gain, error)
    clear = not error or (chance and gain > error * student(chance, len(gains) - 1))
    return Contest("pass" if clear else "inconclusive", pairs, gain, error)
