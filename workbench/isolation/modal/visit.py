"""One job in a container that already stands."""

import json
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from time import monotonic

from workbench.errors import SandboxError
from workbench.isolation.job import Ending, Job, Outcome
from workbench.isolation.modal.doors import Doors
from workbench.isolation.modal.line import BreachError, Frame, Line
from workbench.isolation.modal.mirror import Mirror, file_frame

_SECONDS_BETWEEN_PINGS = 30  # without them, the courier takes this machine for dead

Stop = tuple[Ending, str]


class Visit:
    def __init__(self, line: Line, job: Job, listed: Sequence[Path]) -> None:
        """`listed` is all that the container gets beside the tree: files, folders and sockets."""
        self._line, self._job, self._over = line, job, Event()
        self._given = sorted({path for each in listed for path in _within(each)})
        self._sockets = [str(path) for path in self._given if path.is_socket()]
        self._mirror = Mirror(job.tree, job.limits.disk_mb)
        self._doors = Doors(line, self._mirror, self._sockets, self._over)
        self._output = {"stdout": bytearray(), "stderr": bytearray()}

    def run(self, frames: Iterator[Frame], cancel: Event) -> Outcome:
        ended: Future[Stop] = Future()
        try:
            self._set_up()
            started = monotonic()
            Thread(target=self._listen, args=(frames, ended), daemon=True).start()
            ending, cause = self._wait(ended, cancel)
        finally:
            self._over.set()
        stdout, stderr = (data.decode(errors="replace") for data in self._output.values())
        return Outcome(ending, cause, stdout, stderr, monotonic() - started)

    def _set_up(self) -> None:
        job = self._job
        self._line.send_all(
            [
                Frame("tree", str(job.seen_at or job.tree), b""),
                *self._mirror.changes(),
                *(file_frame(path, str(path)) for path in self._given if path.is_file()),
                *(Frame("socket", path, b"") for path in self._sockets),
            ]
        )
        for path in job.tree.iterdir():
            if path.is_fifo():
                self._doors.add_pipe(path, path.name)
        self._line.send("run", job.command, json.dumps(dict(job.environment)).encode())

    def _wait(self, ended: Future[Stop], cancel: Event) -> Stop:
        seconds = self._job.limits.seconds
        started = pinged = monotonic()
        while not self._over.wait(0.05):
            if cancel.is_set():
                return "cancelled", "cancelled"
            if monotonic() - started > seconds:
                return "timeout", f"still running after {seconds:g} s"
            if monotonic() - pinged > _SECONDS_BETWEEN_PINGS:
                pinged = monotonic()
                Thread(target=self._ping, daemon=True).start()  # a full line must not hold this up
        return ended.result()

    def _ping(self) -> None:
        with suppress(SandboxError):  # the listener will say why
            self._line.send("ping")

    def _listen(self, frames: Iterable[Frame], ended: Future[Stop]) -> None:
        try:
            ended.set_result(self._follow(frames))
        except BreachError as breach:
            ended.set_result(("failed", str(breach)))
        except Exception as error:
            ended.set_exception(error)
        finally:
            self._over.set()
            self._doors.close()

    def _follow(self, frames: Iterable[Frame]) -> Stop:
        handlers = {
            **dict.fromkeys(("file", "executable", "gone"), self._mirror.apply),
            "open": self._doors.open,
            "data": self._doors.write,
            "close": self._doors.hang_up,
            "output": self._keep,
        }
        for frame in frames:
            if self._over.is_set():
                break
            if frame.kind == "exit":
                return (
                    ("ok", "") if frame.name == "0" else ("failed", f"exit status {frame.name:.4}")
                )
            if frame.kind not in handlers:
                raise BreachError("its container sent what is no frame")
            handlers[frame.kind](frame)
        return "failed", "its container ended"

    def _keep(self, frame: Frame) -> None:
        most = self._job.limits.output_mb
        if sum(map(len, self._output.values())) + len(frame.data) > most << 20:
            raise BreachError(f"over {most} MB of output")
        self._output.get(frame.name, self._output["stderr"]).extend(frame.data)


def _within(path: Path) -> Iterator[Path]:
    yield path
    if path.is_dir():
        inside = (p for p in path.rglob("*") if "__pycache__" not in p.relative_to(path).parts)
        yield from (each for each in inside if not each.is_symlink())
