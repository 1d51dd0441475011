"""The Unix sockets and named pipes that a job was given, carried to its container."""

import os
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from select import POLLIN, POLLOUT, poll
from threading import Event, Thread

from workbench.errors import SandboxError
from workbench.isolation.modal.line import BreachError, Frame, Line
from workbench.isolation.modal.mirror import Mirror

_MOST_OPEN = 256
_CHUNK = 1 << 16


class Doors:
    """A pipe whose name ends in .up runs out of the container, and any other into it."""

    def __init__(self, line: Line, mirror: Mirror, sockets: Collection[str], over: Event) -> None:
        self._line, self._mirror, self._sockets, self._over = line, mirror, sockets, over
        self._outlets: dict[str, int] = {}  # where the container's data goes, by channel
        self._threads: list[Thread] = []

    def add_pipe(self, path: Path, name: str) -> None:
        self._line.send("pipe", name)
        pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        if name.endswith(".up"):
            self._outlets[name] = pipe
        else:
            self._start(self._send_all, name, pipe)

    def open(self, frame: Frame) -> None:
        path = os.fsdecode(frame.data)
        if path not in self._sockets or frame.name in self._outlets:
            raise BreachError("it asked for a socket that it was not given")
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if len(self._outlets) + len(self._threads) >= _MOST_OPEN:
            raise BreachError("too many connections at once")
        folder = os.open(Path(path).parent, os.O_RDONLY)
        with socket.socket(socket.AF_UNIX) as door:
            try:  # through the handle, because a socket's path may be only 107 bytes long
                door.connect(f"/proc/self/fd/{folder}/{Path(path).name}")
            except OSError:
                self._line.send("close", frame.name)
                return
            finally:
                os.close(folder)
            door.setblocking(False)
            self._outlets[frame.name] = os.dup(door.fileno())
            self._start(self._answer, frame.name, os.dup(door.fileno()))

    def write(self, frame: Frame) -> None:
        outlet, left = self._outlets.get(frame.name), memoryview(frame.data)
        with suppress(OSError):  # this end has hung up
            while left and outlet is not None and self._ready(outlet, POLLOUT):
                with suppress(BlockingIOError):
                    left = left[os.write(outlet, left) :]

    def hang_up(self, frame: Frame) -> None:
        if frame.name.isdecimal() and (outlet := self._outlets.pop(frame.name, None)) is not None:
            with socket.socket(fileno=outlet) as door, suppress(OSError):
                door.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        while self._outlets:
            os.close(self._outlets.popitem()[1])

    def _start(self, carry: Callable[[str, int], None], name: str, source: int) -> None:
        def until_over() -> None:
            with suppress(SandboxError, OSError):  # whoever reads the line will say why
                carry(name, source)
            os.close(source)

        self._threads.append(Thread(target=until_over, daemon=True))
        self._threads[-1].start()

    def _answer(self, name: str, door: int) -> None:
        with suppress(OSError):
            self._send_all(name, door)
        # Before the caller hears the end: what it called may have written in the tree.
        self._line.send_all([*self._mirror.changes(), Frame("close", name, b"")])

    def _send_all(self, name: str, source: int) -> None:
        while self._ready(source, POLLIN) and (chunk := os.read(source, _CHUNK)):
            self._line.send("data", name, chunk)

    def _ready(self, descriptor: int, event: int) -> bool:
        poller = poll()
        poller.register(descriptor, event)
        while not self._over.is_set():
            if poller.poll(100):
                return True
        return False
