"""Frames to and from sandbox/launcher/courier.py. A job can tamper with it, so none is trusted."""

import json
from collections.abc import Iterator
from threading import Lock
from typing import NamedTuple

import msgspec
from modal.container_process import ContainerProcess

from workbench.isolation.modal.service import calling_modal

_LONGEST_HEADER = 1 << 14
_LARGEST_FRAME = 1 << 30
_BYTES_A_WRITE = 1 << 20  # the SDK refuses to buffer much more


class BreachError(Exception):
    """The job went beyond what it may do, and is ended for it."""


class Frame(NamedTuple):
    kind: str
    name: str
    data: bytes


class Line:
    def __init__(self, process: "ContainerProcess[bytes]") -> None:
        self._process = process
        self._speaking = Lock()

    def send(self, kind: str, name: str = "", data: bytes = b"") -> None:
        self.send_all([Frame(kind, name, data)])

    def send_all(self, frames: list[Frame]) -> None:
        """Together, since each write is a round trip."""
        whole = b"".join(
            json.dumps([kind, name, len(data)]).encode() + b"\n" + data
            for kind, name, data in frames
        )
        with self._speaking, calling_modal():
            for start in range(0, len(whole), _BYTES_A_WRITE):
                self._process.stdin.write(whole[start : start + _BYTES_A_WRITE])
                self._process.stdin.drain()

    def frames(self) -> Iterator[Frame]:
        pending = bytearray()
        with calling_modal():
            for chunk in self._process.stdout:
                pending += chunk
                while frame := take_frame(pending):
                    yield frame


def take_frame(pending: bytearray) -> Frame | None:
    """The first frame, once it is whole."""
    start = pending.find(b"\n", 0, _LONGEST_HEADER) + 1
    if not start and len(pending) < _LONGEST_HEADER:
        return None
    try:
        kind, name, size = msgspec.json.decode(pending[:start], type=tuple[str, str, int])
    except (ValueError, msgspec.DecodeError):
        raise BreachError("its container sent what is no frame") from None
    if not 0 <= size <= _LARGEST_FRAME:
        raise BreachError(f"a file of over {_LARGEST_FRAME >> 20} MB")
    if len(pending) < start + size:
        return None
    data = bytes(pending[start : start + size])
    del pending[: start + size]
    return Frame(kind, name, data)
