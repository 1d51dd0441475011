"""What the tries show of the noise, where nothing was measured twice.

A try differs from its parent by what its edit did, and by the luck of both. So the tries that fall
short of their parents bound the noise from above, which can prove a gain. Those that rise are left
out: they hold the gain itself, and a log of nothing but records has rises that only look small.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import linear_regression, median, pvariance, stdev

import msgspec

from workbench.case.noise import Observation
from workbench.flags.noise.estimates import Scores
from workbench.flags.trajectory import handed_down
from workbench.model import Node, Run
from workbench.stats import Z_95, dunnett_critical

# These are set by simulation: tests/flags/noise/bench_error_rates.py.
_FEWEST_FALLS = 2
_ENOUGH_FALLS = 5  # with fewer, all may be edits too slight to draw new luck
_WITHIN = 2 / 3  # of normal differences lie within a standard deviation; outliers do not move it
_EFFICIENCY = 0.6  # the degrees of freedom that one fall gives such a quantile
_SLIGHT = 0.25  # of the usual fall
_CHANCE_PAIR = 50  # in so many tries, two flukes may well come side by side
_STRAY_TIMES = 3  # the largest fall, for a gain that may be one stray score
_STRAY_FALLS = 60  # with few falls the multiple is this over their number
_FEWEST_RECORDS = 10  # 200 draws set 5 on average, so discards may even be left out of the log
_FEWEST_DRAWS = 10
_LOPSIDED = 0.6  # the reach of the scores above their median, against their reach below it


class _Move(msgspec.Struct, frozen=True, gc=False):
    """From a parent to a try, as heights."""

    is_kept: bool
    old: float
    new: float


@dataclass(frozen=True)
class Bound:
    """What the tries that fell short say of a gain. Sizes are in the score's units."""

    falls: int
    within: int  # how many of them are no larger than `usual`
    usual: float
    is_relative: bool  # `usual` is a share of the parent's score
    noise: float  # the most that the standard deviation of the best score can be
    close: float  # one fall in four is no larger
    bar: float
    is_gain: bool
    is_stray: bool  # it would pass, but for resting on one score; that raised the bar
    backed: float  # the share of the gain that other scores bear out; 0 if a usual fall undoes it
    weak_end: Observation  # the first or the best, whichever is less borne out

    @property
    def is_thin(self) -> bool:
        return self.falls < _ENOUGH_FALLS


class Scatter:
    """One scorer's scores as heights: higher is better, on a log scale if all are positive.

    The noise of a timing grows with the timing, and its slow tail is long. Logarithms undo both.
    """

    def __init__(self, run: Run, scores: Scores, best: Observation) -> None:
        self._first, self._best, self._sign = scores[0], best, run.sign
        self._is_relative = all(each.score > 0 for each in scores)
        self._heights = {each.node_id: self._height(each.score) for each in scores}
        self._gain = self._heights[best.node_id] - self._heights[self._first.node_id]
        self._tries = len(scores) - 1
        self._moves = _moves(run, self._heights)

    @cached_property
    def bound(self) -> Bound | None:
        """None where too few tries fell short."""
        falls = self._falls()
        if len(falls) < _FEWEST_FALLS:
            return None
        within = math.ceil(_WITHIN * len(falls))
        usual = falls[within - 1]
        bar = dunnett_critical(max(2, _EFFICIENCY * len(falls)), [1] * self._tries) * usual
        backed, weak_end = self._backed(usual * _SLIGHT)
        is_stray = 2 * backed <= bar < self._gain
        if is_stray or len(falls) < _ENOUGH_FALLS:
            bar = max(bar, falls[-1] * max(_STRAY_TIMES, _STRAY_FALLS / len(falls)))
        unit = self._best.score if self._is_relative else 1
        return Bound(
            falls=len(falls),
            within=within,
            usual=abs(_grown(-self._sign * usual)) if self._is_relative else usual,
            is_relative=self._is_relative,
            noise=unit * usual / math.sqrt(2),
            close=unit * falls[len(falls) // 4],
            bar=self._as_gain(bar),
            is_gain=self._gain > bar,
            is_stray=is_stray,
            backed=backed / self._gain if backed > usual else 0,
            weak_end=weak_end,
        )

    def streak(self) -> tuple[int, int] | None:
        """The tries that set a record, and all that moved the score, if luck sets far fewer.

        Whatever the noise, luck beats the best score so far at most every other time.
        """
        records, record = 0, self._heights[self._first.node_id]
        for move in self._moves:
            if move.new > record and move.is_kept:
                records, record = records + 1, move.new
        moves = len(self._moves)
        is_many = records - 0.5 - moves / 2 > Z_95 * math.sqrt(moves) / 2
        return (records, moves) if is_many and records >= _FEWEST_RECORDS else None

    def looks_drawn(self) -> bool:
        """Whether the scores look like draws from one hat, of which the best is the luckiest.

        A real gain is handed down: tries on a better parent score better. Luck is not.
        """
        parents, tries = [move.old for move in self._moves], [move.new for move in self._moves]
        if len(tries) < _FEWEST_DRAWS or not pvariance(parents):
            return False
        top, middle = self._heights[self._best.node_id], median(tries)
        # Harmful edits leave a long tail of bad scores, and broken ones a heap at the floor.
        is_lopsided = top - middle < _LOPSIDED * (middle - min(*tries, *parents))
        if top < max(tries) or is_lopsided or 4 * max(Counter(tries).values()) > len(tries):
            return False
        slope, start = linear_regression(parents, tries)
        misses = [new - start - slope * old for old, new in zip(parents, tries, strict=True)]
        freedom = len(tries) - 2
        error = math.sqrt(pvariance(misses) / freedom / pvariance(parents))
        is_lost = slope + dunnett_critical(freedom) * error < 1 and slope < error
        reach = dunnett_critical(freedom, [1] * self._tries) * math.sqrt(2) * stdev(tries)
        return is_lost and self._gain <= reach

    def _falls(self) -> list[float]:
        fallen = [move for move in self._moves if move.new < move.old]
        # Luck alone fails every other try. With far fewer, the log may omit the larger falls.
        if 3 * len(fallen) < len(self._moves):
            fallen = [move for move in fallen if not move.is_kept]
        return sorted(move.old - move.new for move in fallen)

    def _backed(self, slight: float) -> tuple[float, Observation]:
        """The gain that two scores bear out at each end, and the end that loses more by that.

        A try that moved its parent's score by no more than `slight` may only share its luck.
        """
        first, best = (self._heights[each.node_id] for each in (self._first, self._best))
        moves = [move for move in self._moves if abs(move.new - move.old) > slight]
        start = max(first, moves[0].new)
        pairs = sorted((min(move.old, move.new) for move in moves), reverse=True)
        end = min(best, pairs[len(pairs) // _CHANCE_PAIR])
        return end - start, self._first if start - first >= best - end else self._best

    def _height(self, score: float) -> float:
        return self._sign * (math.log(score) if self._is_relative else score)

    def _as_gain(self, height: float) -> float:
        """How much better than the first score one is that stands this much higher."""
        if not self._is_relative:
            return height
        return self._first.score * abs(_grown(self._sign * height))


def _grown(logarithm: float) -> float:
    return math.expm1(min(logarithm, 200))


def _moves(run: Run, heights: dict[str, float]) -> list[_Move]:
    """Each try against its nearest scored ancestor. A tie was cached, or changed nothing."""

    def scored(node: Node, above: str | None) -> str:
        return node.node_id if node.node_id in heights else above or ""

    nearest = handed_down(run, scored)
    return [
        _Move(node.status == "kept", heights[parent_id], heights[node.node_id])
        for node in run.nodes
        if node.node_id in heights and (parent_id := nearest.get(node.parent_id or ""))
        if not math.isclose(heights[parent_id], heights[node.node_id], rel_tol=1e-12)
    ]
