"""Spread a long piece of work over every core.

A worker is this module run as a program: it reads batches from a socket, and answers each with
their results. It ends when the socket closes, so it cannot outlive a caller that is killed. A pool
of `multiprocessing` would either fork a process in which DuckDB and the TUI have threads, or run
the script of a caller of the Python API again.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from queue import SimpleQueue
from threading import Lock
from time import perf_counter
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
Work = Callable[[Sequence[Job]], list[Result]]

_WORTH_STARTING = 0.8  # seconds of work that is left: a worker takes a third of that to start
_WORTH_HANDING_OVER = 0.1


class Workers:
    """Starts no process until some work proves long. Close it to stop those that it started."""

    def __init__(self, most: int | None = None) -> None:
        self._most = most or _cores()
        self._started: list[_Worker] = []
        self._idle: SimpleQueue[_Worker] = SimpleQueue()

    def map(
        self,
        work: Work[Job, Result],
        jobs: Sequence[Job],
        batch: int,
        progress: Callable[[float], object] = lambda _: None,
    ) -> Iterator[Result]:
        """The result of each job, in order.

        Args:
            work: Does a batch. It must pickle, and its results must not depend on earlier batches.
            jobs: Those that share work should stand near each other.
            batch: How many jobs `work` is given at a time.
            progress: Told the share that is done. It may raise, to stop the work.
        """
        batches = [jobs[at : at + batch] for at in range(0, len(jobs), batch)]
        for done, results in enumerate(self._results(work, batches), 1):
            yield from results
            progress(done / len(batches))

    def close(self) -> None:
        while self._started:
            self._started.pop().close()

    def _results(
        self, work: Work[Job, Result], batches: Sequence[Sequence[Job]]
    ) -> Iterator[list[Result]]:
        pickled = pickle.dumps(work)  # before it has learned anything
        seconds = 0.0
        for done, batch in enumerate(batches):
            left = len(batches) - done
            enough = _WORTH_HANDING_OVER if self._started else _WORTH_STARTING
            if seconds * left > enough * done and (count := min(self._most, left)) > 1:
                while len(self._started) < count:
                    self._started.append(worker := _Worker())
                    self._idle.put(worker)
                yield from self._handed_over(work, pickled, batches[done:])
                return
            began = perf_counter()
            results = work(batch)
            seconds += perf_counter() - began if done else 0  # the first may import much
            yield results

    def _handed_over(
        self, work: Work[Job, Result], pickled: bytes, batches: Sequence[Sequence[Job]]
    ) -> Iterator[list[Result]]:
        def hand_over(batch: Sequence[Job]) -> list[Result] | None:
            worker = self._idle.get()
            try:
                return worker.ask(pickled, batch)
            finally:
                self._idle.put(worker)

        threads = ThreadPoolExecutor(len(self._started))
        try:
            answers = deque(threads.submit(hand_over, batch) for batch in batches)
            for batch in batches:
                yield answers.popleft().result() or work(batch)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class _Worker:
    def __init__(self) -> None:
        from multiprocessing import Pipe  # off the start-up path

        self._process: subprocess.Popen[bytes] | None = None
        self._in_use = Lock()
        self._socket, theirs = Pipe()  # not its stdout, which any import may print to
        with theirs, suppress(OSError):
            self._process = subprocess.Popen(
                # -P keeps the current folder, which may be an archive, off its path.
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,  # Ctrl-C is for the caller
            )

    def ask(self, work: bytes, batch: Sequence[object]) -> list[Any] | None:
        """None if it could not be started, or has died."""
        with self._in_use, suppress(OSError, EOFError):
            self._socket.send((work, batch))
            return list(self._socket.recv())
        return None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        with self._in_use:
            self._socket.close()


def _serve(descriptor: int) -> None:
    from multiprocessing.connection import Connection

    gc.set_threshold(100_000)  # a syntax tree is thousands of objects, and few are in cycles
    revived = lru_cache(maxsize=1)(pickle.loads)  # so it keeps what it learns from batch to batch
    with Connection(descriptor) as socket, suppress(EOFError):
        while True:
            work, batch = socket.recv()
            socket.send(revived(work)(batch))


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
