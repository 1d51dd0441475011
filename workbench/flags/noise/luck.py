"""How far luck alone carries the best of several tries past a first score.

This is Dunnett's many-to-one test. It allows for the selection, for the luck of the first score,
which every comparison shares, and for a noise that is itself only estimated.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist

RISK = 0.025  # of a false gain. A run may be tested twice: as logged, and as scored again
POWER = 0.8

_NORMAL = NormalDist()
_SURE = 2000  # degrees of freedom from which an estimated noise is as good as known
_MOST_RATIOS = 6

Grid = Sequence[tuple[float, float]]  # points, with weights that sum to 1


def critical(ratios: Sequence[float], freedom: float) -> float:
    """The standard errors by which the best try must beat the first score.

    `ratios` has each try's standard error, as a multiple of the first score's. `freedom` is the
    degrees of freedom of the estimate of noise.
    """
    ordered = sorted(round(ratio, 2) or 0.01 for ratio in ratios)
    if len(set(ordered)) > _MOST_RATIOS:  # rounding up can only raise the bar
        size = math.ceil(len(ordered) / _MOST_RATIOS)
        parts = (ordered[at : at + size] for at in range(0, len(ordered), size))
        ordered = [part[-1] for part in parts for _ in part]
    return _critical(tuple(Counter(ordered).items()), max(1, int(min(freedom, _SURE))))


def student(freedom: float) -> float:
    """The half-width of a 95% interval, in standard errors."""
    return critical([1], freedom)


def samples_needed(gain: float, deviation: float) -> int | None:
    """How many fresh samples of each of two nodes would show a true `gain`, 4 times in 5."""
    if gain <= 0 or not deviation / gain < 1e7:
        return None
    sure, likely = _NORMAL.inv_cdf(1 - RISK), _NORMAL.inv_cdf(POWER)
    # The last term is Guenther's allowance for estimating the deviation from the same samples.
    return max(2, math.ceil(2 * ((sure + likely) * deviation / gain) ** 2 + sure**2 / 4))


@lru_cache(maxsize=4096)
def _critical(tries: tuple[tuple[float, int], ...], freedom: int) -> float:
    firsts, scales = _firsts(), _scales(freedom)

    def passed(bar: float) -> float:
        missed = 0.0
        for scale, chance in scales:
            reaches = [(bar * scale * math.hypot(r, 1), r * math.sqrt(2), n) for r, n in tries]
            for first, weight in firsts:
                below = chance * weight
                for reach, width, count in reaches:
                    below *= (math.erfc(-(reach + first) / width) / 2) ** count
                missed += below
        return 1 - missed

    low, high = 1.9, 200.0
    while high > 1.0002 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if passed(middle) > RISK else (low, middle)
    return high


def _firsts() -> Grid:
    """The luck of the first score: a standard normal."""
    return _normalised([(step / 4, -((step / 4) ** 2) / 2) for step in range(-20, 21)])


def _scales(freedom: int) -> Grid:
    """The estimated noise as a multiple of the true: a scaled chi, on a grid of its logarithm."""
    if freedom >= _SURE:
        return [(1, 1)]
    width = (2 * freedom) ** -0.5
    lowest = -5 * width - 7 / freedom  # few degrees of freedom leave a long tail towards zero
    step = min(width / 2, 0.15)
    logs = (lowest + step * at for at in range(math.ceil((5 * width - lowest) / step) + 1))
    return _normalised([(math.exp(x), freedom * (x - math.expm1(2 * x) / 2)) for x in logs])


def _normalised(log_weights: Grid) -> Grid:
    total = math.fsum(math.exp(weight) for _, weight in log_weights)
    return [(point, math.exp(weight) / total) for point, weight in log_weights]
