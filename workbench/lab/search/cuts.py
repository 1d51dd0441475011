"""Find a variant that runs between two that do, where many of those between them fail."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workbench.lab.search.graph import Graph
from workbench.lab.search.ledger import Ledger, Subset

_Kind = tuple[bool, int]  # whether a cut keeps source order, and the magnitude of its smaller side


class Link(NamedTuple):
    """Two variants that run, one inside the other."""

    lower: Subset
    upper: Subset

    @property
    def added(self) -> Subset:
        return self.upper - self.lower


class _Cut(NamedTuple):
    added: Subset
    kind: _Kind
    information: float


class Cutter:
    def __init__(self, ledger: Ledger, graph: Graph, prior: Sequence[float]) -> None:
        self._ledger = ledger
        self._graph = graph
        # The flags get half of the weight, so a misleading prior costs about one more cut.
        flagged = [value if 0 < value < math.inf else 0 for value in prior]
        total = sum(flagged) or 1
        self._weights = [1 / len(flagged) + value / total for value in flagged]
        self._tried: Counter[_Kind] = Counter()
        self._ran: Counter[_Kind] = Counter()

    def cut(self, link: Link) -> Subset | None:
        """Try first the cut that tells most, allowing for how often its kind has failed."""
        cuts = list(self._cuts(link))
        while cuts:
            best = max(cuts, key=self._promise)
            cuts.remove(best)
            middle = link.lower | best.added
            is_new = not self._ledger.asked(middle)
            runs = self._ledger.runs(middle)
            self._tried[best.kind] += is_new
            self._ran[best.kind] += is_new and runs
            if runs:
                return middle
        return None

    def _promise(self, cut: _Cut) -> float:
        return cut.information * (self._ran[cut.kind] + 1) / (self._tried[cut.kind] + 1)

    def _cuts(self, link: Link) -> Iterator[_Cut]:
        whole = link.added
        total = self._weight(whole)
        seen = {frozenset(), whole}
        for added, in_order in self._parts(whole):
            if added not in seen:
                seen.add(added)
                part = self._weight(added) / total
                entropy = -part * math.log2(part) - (1 - part) * math.log2(1 - part)
                smaller = min(len(added), len(whole) - len(added))
                # Code mostly uses what stands above it, so a cut in source order mostly runs.
                information = round(entropy * (1 if in_order else 0.9), 9)
                yield _Cut(added, (in_order, smaller.bit_length()), information)

    def _parts(self, whole: Subset) -> Iterator[tuple[Subset, bool]]:
        """Beginnings; then halves, quarters and so on, each taken out and each put in."""
        order = sorted(whole)
        for end in range(1, len(order), max(1, len(order) // 64)):
            yield self._graph.with_needs(order[:end]) & whole, True
        size = len(order)
        while size > 1:
            size = math.ceil(size / 2)
            for start in range(0, len(order), size):
                chunk = order[start : start + size]
                yield whole - self._graph.with_users(chunk), False
                yield self._graph.with_needs(chunk) & whole, False

    def _weight(self, components: Subset) -> float:
        return sum(self._weights[component] for component in components)
