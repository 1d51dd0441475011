"""This machine. Threads are enough, since each item only waits for its sandboxed process."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event

from workbench.isolation.executors.base import R, T, following


class LocalExecutor:
    name = "local"

    def __init__(self, jobs: int | None = None) -> None:
        self._jobs = jobs or min(os.cpu_count() or 1, 8)

    def run(
        self, work: Callable[[T, Event], R], items: Sequence[T], cancel: Event, gpu: bool = False
    ) -> Iterator[tuple[int, R]]:
        def unless_stopped(index: int) -> tuple[int, R] | None:
            return None if cancel.is_set() or stop.is_set() else (index, work(items[index], stop))

        with ThreadPoolExecutor(self._jobs) as pool, following(cancel) as stop:
            for future in as_completed([pool.submit(unless_stopped, i) for i in range(len(items))]):
                if ended := future.result():
                    yield ended

    def close(self) -> None:
        pass
