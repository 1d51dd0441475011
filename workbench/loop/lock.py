"""One loop to a branch, and a way for another process to stop it."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import BinaryIO

from workbench.loop.plumbing import Git, LoopError
from workbench.model import content_id

_POLL_SECONDS = 0.2
_TRIES = 5  # `is_running` holds the lock for a moment


@contextmanager
def holding(git: Git, branch: str, stop: Event) -> Iterator[None]:
    """The system frees the lock when its process dies. A request to stop sets `stop`."""
    path = _lock_file(git, branch)
    request, ended = path.with_suffix(".stop"), Event()

    def listen() -> None:
        while not ended.wait(_POLL_SECONDS):
            if request.exists():
                stop.set()

    try:
        path.parent.mkdir(exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise LoopError(f"The loop cannot write in {git.common}: {error.strerror}.") from error
    with file:
        for _ in range(_TRIES):
            if _locked(file, fcntl.LOCK_EX):
                break
            time.sleep(_POLL_SECONDS)
        else:
            raise LoopError(
                f"A loop is already running on {branch}.",
                "Stop it with --stop, or start another with --branch NAME.",
            )
        request.unlink(missing_ok=True)
        Thread(target=listen, name="loop-stop", daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def is_running(repo: Path, branch: str) -> bool:
    """Writes nothing, which is why this is flock and not filelock."""
    path = _lock_file(Git(repo), branch)
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not _locked(file, fcntl.LOCK_SH)


def request_stop(repo: Path, branch: str) -> bool:
    """Whether there was a loop to ask."""
    if running := is_running(repo, branch):
        _lock_file(Git(repo), branch).with_suffix(".stop").touch()
    return running


def _locked(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _lock_file(git: Git, branch: str) -> Path:
    path = git.common / "workbench" / f"{content_id(branch)}.lock"
    if any(each.is_symlink() for each in (path.parent, path, path.with_suffix(".stop"))):
        raise LoopError(
            f"{path.parent} holds a link, where the loop keeps its locks.", "Remove it."
        )
    return path
