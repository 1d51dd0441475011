"""The best node against the first: as the loop logged them, and as they were scored again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from workbench.case.noise import Observation
from workbench.flags.noise.estimates import Noise, Scores, by_code, estimate, from_repeats
from workbench.flags.noise.evidence import NoiseEvidence
from workbench.flags.noise.scatter import Scatter
from workbench.model import SETTINGS
from workbench.readers.scores import BY_RECORD
from workbench.stats import dunnett_critical


@dataclass(frozen=True)
class GainTest:
    """A gain, beside the gain that chance alone could show."""

    old: float
    new: float
    gain: float
    bar: float  # what chance passes in 1 run of 40
    noise: Noise

    @property
    def is_gain(self) -> bool:
        return self.gain > self.bar


class BestVsFirst:
    """The scores that compare with the best node's, grouped by their code."""

    def __init__(self, evidence: NoiseEvidence, best: Observation) -> None:
        self._sign = evidence.run.sign
        self.scores = [each for each in evidence.observations if each.era == best.era]
        self.first, self.best = self.scores[0], best
        self.claimed = self._sign * (best.score - self.first.score) or 0.0
        self._groups = by_code(self.scores)
        self._ends = self._groups[self.first.twin], self._groups[best.twin]
        self.tries = len(self._groups) - 1
        self.is_between_versions = self.claimed > 0 and self.first.twin != best.twin
        self._trials: dict[str, Sequence[float]] = dict.fromkeys(self._groups, ())
        for each in self.scores:
            if len(trials := evidence.trials.get(each.node_id, ())) > len(self._trials[each.twin]):
                self._trials[each.twin] = trials
        self.noise = estimate(self.scores, self._ends, self._trials.values(), evidence.run.metric)
        self._run = evidence.run
        self.is_measured = bool(self._trials[best.twin])

    @cached_property
    def scatter(self) -> Scatter:
        return Scatter(self._run, self.scores, self.best)

    @property
    def is_built_up(self) -> bool:
        """Whether tries are known to build on their parents. Each row of a sweep stands alone."""
        nodes = [self._run.by_id[each.node_id] for each in self.scores]
        is_sweep = len({node.tags.get(SETTINGS) for node in nodes}) > 1
        discards = (node for node in nodes if node.status == "discarded")
        return not is_sweep and any(not node.tags.items() >= BY_RECORD.items() for node in discards)

    def is_repeated(self, observation: Observation) -> bool:
        return len(self._groups[observation.twin]) > 1

    def as_logged(self, noise: Noise) -> GainTest:
        firsts, bests = self._ends
        first_error = noise.error(firsts)
        # Every try had its chance on its first score, however often the winner was repeated.
        tries = (group[:1] for group in self._groups.values() if group is not firsts)
        ratios = [noise.error(each) / first_error for each in tries] or [1]
        bar = dunnett_critical(noise.freedom, ratios) * math.hypot(first_error, noise.error(bests))
        return self._compared(noise.mean(firsts), noise.mean(bests), bar, noise)

    def scored_again(self) -> GainTest | None:
        """Nothing was selected on these scores, so they face the bar of a single try."""
        if not self.is_between_versions:
            return None
        return self._in_the_lab() or self._in_the_archive()

    def best_in_the_lab(self, noise: Noise) -> GainTest | None:
        """The best node's trials against the first's logged score: two machines, perhaps."""
        if not (trials := self._trials[self.best.twin]):
            return None
        firsts, bests = self._ends
        error = math.hypot(noise.error(firsts), noise.error(bests[:1]) / math.sqrt(len(trials)))
        bar = dunnett_critical(noise.freedom) * error
        return self._compared(noise.mean(firsts), fmean(trials), bar, noise)

    def _in_the_lab(self) -> GainTest | None:
        old, new = self._trials[self.first.twin], self._trials[self.best.twin]
        noise = from_repeats([old, new])
        if not (old and new and noise and noise.deviation):
            return None
        error = noise.deviation * math.sqrt(1 / len(old) + 1 / len(new))
        # With unequal counts, the pooled noise may be the quieter node's alone.
        freedom = min(noise.freedom, 2 * max(min(len(old), len(new)) - 1, 1))
        source = f"{len(old)} and {len(new)} trials in the lab"
        noise = Noise("rescore", noise.deviation, freedom, "run", source)
        return self._compared(fmean(old), fmean(new), dunnett_critical(freedom) * error, noise)

    def _in_the_archive(self) -> GainTest | None:
        old, new = (_rescored(end) for end in self._ends)
        if old is None or new is None:
            return None
        sizes = [each.rescore_samples or 2 for each in (old, new)]
        errors = [each.rescore_error or 0 for each in (old, new)]
        deviation = math.sqrt(fmean(e**2 * n for e, n in zip(errors, sizes, strict=True)))
        if not deviation:
            return None
        source = f"{sizes[0]:,} and {sizes[1]:,} independent episodes"
        noise = Noise("rescore", deviation, min(sizes) - 1, "episode", source)
        bar = dunnett_critical(noise.freedom) * math.hypot(*errors)
        return self._compared(old.rescore or 0, new.rescore or 0, bar, noise)

    def _compared(self, old: float, new: float, bar: float, noise: Noise) -> GainTest:
        return GainTest(old, new, self._sign * (new - old) or 0.0, bar, noise)


def _rescored(scores: Scores) -> Observation | None:
    rescored = [each for each in scores if each.rescore is not None]
    return max(rescored, key=lambda each: each.rescore_samples or 0, default=None)
