"""Trees, scored in the sandbox. Nothing is stored: a holdout's score is for no one's eyes."""

from collections.abc import Sequence
from threading import Event

from workbench.lab.runner import Order, Runner, Scored, Variant
from workbench.lab.search import Stopped


class Scorer:
    def __init__(self, runner: Runner, metric: str, cancel: Event) -> None:
        self._runner = runner
        self._metric = metric
        self._cancel = cancel
        self._known: dict[tuple[str, str, int], Scored] = {}

    def scores(self, command: str, runs: Sequence[tuple[Variant, int]]) -> list[Scored]:
        """One for each variant and seed. Raises `Stopped` if cancelled."""
        orders = [Order(variant, command, seed) for variant, seed in runs]
        new = list({_key(o): o for o in orders if _key(o) not in self._known}.values())
        for index, ran in self._runner.run(new, self._cancel):
            if ran.outcome.ending != "cancelled":
                scored = ran.scored(self._metric)
                # What a failed run printed must not be judged or logged as its metrics.
                known = Scored(None, scored.failure) if scored.score is None else scored
                self._known[_key(new[index])] = known
        if any(_key(order) not in self._known for order in new):
            raise Stopped
        return [self._known[_key(order)] for order in orders]

    def forget(self) -> None:
        self._known.clear()


def _key(order: Order) -> tuple[str, str, int]:
    return order.variant.digest, order.command, order.seed
