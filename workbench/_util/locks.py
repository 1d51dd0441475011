"""Locks on long work, which the system frees when a process dies, and requests to stop it."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import BinaryIO

_POLL_SECONDS = 0.2
_TRIES = 5  # `is_held` holds the lock for a moment


def take(file: BinaryIO) -> bool:
    """Until the file is closed."""
    for _ in range(_TRIES):
        if _locked(file, fcntl.LOCK_EX):
            return True
        time.sleep(_POLL_SECONDS)
    return False


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """Waits its turn. The file may lie in a stranger's folder, so no link is followed."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    """Writes nothing, which is why this is flock and not filelock."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not _locked(file, fcntl.LOCK_SH)


@contextmanager
def listening(request: Path, stop: Event) -> Iterator[None]:
    """Sets `stop` when the file `request` appears."""
    ended = Event()

    def listen() -> None:
        while not ended.wait(_POLL_SECONDS):
            if request.exists():
                stop.set()

    Thread(target=listen, name="stop-request", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _locked(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
