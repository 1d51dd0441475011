"""The workbench's own files: where they live, and how they are written whole or not at all.

A scratch folder is locked while it is in use. The kernel lets go of the lock however its process
ends, so the next workbench can tell an abandoned folder from a busy one, and removes it.
"""

import errno
import fcntl
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from platformdirs import user_data_path

_NAME = re.compile(r"\.?workbench-[0-9a-f]{8}\.tmp")
_INSIDE = "in"  # what the caller gets, so that a job cannot lock or close off the folder itself
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # from Linux's fcntl.h and fs.h
# A second write within one tick of the file system's clock would leave a file's times as they are.
TICK_NS, _COARSE_TICK_NS = 50_000_000, 2_000_000_000


def shipped(folder: str) -> Path:
    """A data folder: inside the package when installed from a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    beside = package.parent / folder
    return beside if (package.parent / "pyproject.toml").exists() else package / "_shipped" / folder


def data_home() -> Path:
    """The folder that holds the user's cases and caches."""
    return Path(os.environ.get("WORKBENCH_HOME") or user_data_path("workbench"))


def file_versions(folder: str, names: Iterable[str]) -> list[str | None]:
    """For each file, a text that differs after any write to it, or to the file that it links to.

    None where a change could go unseen: the file was written just now, or is out of reach.
    """
    try:
        opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return [None for _ in names]
    now = time.time_ns()

    def version(name: str) -> str | None:
        try:
            status = os.stat(name, dir_fd=opened, follow_symlinks=False)
        except OSError:
            return None
        changed = status.st_ctime_ns  # a program can set back the modification time, but not this
        tick = TICK_NS if changed % 10**9 else _COARSE_TICK_NS
        if now - tick < changed < time.time_ns() + tick:
            return None
        own = f"{name} {status.st_ino} {status.st_size} {status.st_mtime_ns} {changed}"
        path = f"{folder}/{name}" if stat.S_ISLNK(status.st_mode) else None
        if path and os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on a name too long)
            target = version(os.path.realpath(path))
            return target and own + target
        return own

    try:
        return [*map(version, names)]
    finally:
        os.close(opened)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty private folder, hidden in `parent` or else in the system's temporary folder."""
    place = (parent or Path(tempfile.gettempdir())).resolve()
    _sweep(place)
    folder, lock = _claim(place, "." if parent else "")
    try:
        (folder / _INSIDE).mkdir()
        yield folder / _INSIDE
    finally:
        with suppress(OSError, RecursionError):  # the next sweep tries again
            remove(folder)
        os.close(lock)


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """An empty draft, which takes the place of `folder` if the block ends well."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder.parent) as scratch:
        (draft := scratch / "new").mkdir()
        yield draft
        try:
            draft.rename(folder)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            if not _exchange(draft, folder):
                _move_in(draft, folder, scratch / "old")


def write_whole(file: Path, content: bytes) -> None:
    """When this returns the file is on disk; if it does not, the file is as it was."""
    with scratch_folder(file.parent) as scratch:
        (scratch / "new").write_bytes(content)
        publish(scratch / "new", file)


def publish(draft: Path, file: Path) -> None:
    """Rename a finished draft into place, so that it also outlasts a power cut."""
    _sync(draft)
    draft.replace(file)
    _sync(file.parent)


def remove(path: Path) -> None:
    """Remove a file or a folder, also one that a job has locked. Follows no link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for parent, names, _ in os.walk(path):
            for folder in (Path(parent, name) for name in names):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)


def _claim(place: Path, prefix: str) -> tuple[Path, int]:
    while True:
        folder = place / f"{prefix}workbench-{os.urandom(4).hex()}.tmp"
        folder.mkdir(0o700)
        with suppress(FileNotFoundError):  # another workbench swept it before it was locked
            lock = _open(folder)
            with suppress(OSError):  # where nothing can be locked, nothing is swept either
                fcntl.flock(lock, fcntl.LOCK_EX)
            if folder.exists():
                return folder, lock
            os.close(lock)


@cache  # once in a process: a temporary folder can be long to list, and trials are many
def _sweep(place: Path) -> None:
    with suppress(OSError):
        for name in filter(_NAME.fullmatch, os.listdir(place)):  # noqa: PTH208
            with suppress(OSError, RecursionError):
                _remove_if_abandoned(place / name)


def _remove_if_abandoned(folder: Path) -> None:
    lock = _open(folder)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.fstat(lock).st_uid == os.geteuid() and set(folder.iterdir()) <= {folder / _INSIDE}:
            remove(folder)
    finally:
        os.close(lock)


def _open(folder: Path) -> int:
    return os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step, where the system can."""
    import ctypes

    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = (_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE)
    return rename is not None and rename(*arguments) == 0


def _move_in(draft: Path, folder: Path, aside: Path) -> None:
    try:
        folder.rename(aside)
        draft.rename(folder)
    finally:
        if not folder.exists():
            aside.rename(folder)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
