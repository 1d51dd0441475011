"""Trees, scored in the sandbox. Nothing is stored: a holdout's score is for no one's eyes."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event

from workbench.lab.printed import read_printed
from workbench.lab.runner import Order, Runner, Variant
from workbench.lab.search import Stopped
from workbench.text import one_line


@dataclass(frozen=True)
class Scored:
    score: float | None
    failure: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)
    series: Mapping[str, Sequence[float]] = field(default_factory=dict)
    mentions: int = 0  # of the metric's name, in the output


class Scorer:
    def __init__(self, runner: Runner, metric: str, jobs: int | None, cancel: Event) -> None:
        self._runner = runner
        self._metric = metric
        self._jobs = jobs or min(os.cpu_count() or 1, 8)
        self._cancel = cancel
        self._known: dict[tuple[str, str, int], Scored] = {}

    def scores(self, command: str, runs: Sequence[tuple[Variant, int]]) -> list[Scored]:
        """One for each variant and seed. Raises `Stopped` if cancelled."""
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                return list(pool.map(lambda run: self._score(command, *run), runs))
            except KeyboardInterrupt:
                self._cancel.set()
                raise

    def forget(self) -> None:
        self._known.clear()

    def _score(self, command: str, variant: Variant, seed: int) -> Scored:
        if (key := (variant.digest, command, seed)) not in self._known:
            self._known[key] = self._run(Order(variant, "eval", command, seed, ""))
        return self._known[key]

    def _run(self, order: Order) -> Scored:
        outcome = None if self._cancel.is_set() else self._runner.run(order, self._cancel)
        if outcome is None or outcome.ending == "cancelled":
            raise Stopped
        if outcome.ending != "ok":
            last_words = one_line(outcome.stderr.strip().rpartition("\n")[2], 200)
            return Scored(None, f"{outcome.cause}: {last_words}".removesuffix(": "))
        printed = read_printed(outcome.stdout)
        try:
            score = printed.score(self._metric)
        except ValueError as error:
            return Scored(None, str(error))
        mentions = outcome.stdout.lower().count(self._metric.lower())
        return Scored(score, "", printed.metrics, printed.series, mentions)
