"""The sandbox of choice on Linux: namespaces in which only what was granted exists."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event

from workbench.errors import SandboxError
from workbench.isolation.job import Job, Outcome
from workbench.isolation.links import links_on_way
from workbench.isolation.stage import Stage, remove, staged
from workbench.isolation.supervise import supervise
from workbench.isolation.system import system_paths

_HOME = Path("/run/home")
_APART = (
    *("--unshare-all", "--hostname", "sandbox", "--cap-drop", "ALL"),
    *("--new-session", "--die-with-parent", "--as-pid-1"),
)
# This shell is process 1: when it exits, the kernel ends the rest before bubblewrap returns.
_FIRST_PROCESS = 'echo >&0 && read -r go && /bin/sh -c "$1" </dev/null; exit $?'


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self) -> None:
        program = shutil.which("bwrap")
        if program is None:
            raise SandboxError("bwrap is not installed.")
        self._program = program

    def run(self, job: Job, cancel: Event | None = None) -> Outcome:
        with staged(job) as stage, ExitStack() as stack:
            options = [*_APART, *_file_system(stage)]
            for name, value in stage.environment(_HOME, Path("/tmp")).items():
                options += ["--setenv", name, value]
            # In a file, because anyone on the machine can read a command line.
            listed = stack.enter_context(
                _in_memory(b"".join(os.fsencode(option) + b"\0" for option in options))
            )
            shell = ["/bin/sh", "-c", _FIRST_PROCESS, "sh", job.command]
            return supervise(
                [self._program, "--args", str(listed), *shell], stage, cancel, [listed]
            )


@contextmanager
def _in_memory(data: bytes) -> Iterator[int]:
    with os.fdopen(os.memfd_create("bubblewrap"), "w+b") as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


def _file_system(stage: Stage) -> Iterator[str]:
    seen_at = (stage.job.seen_at or stage.tree).resolve()
    yield from ("--proc", "/proc", "--dev", "/dev")
    for name, place in (("tmp", "/tmp"), ("shm", "/dev/shm"), ("home", str(_HOME))):
        yield from ("--bind", str(stage.scratch / name), place)
    for device in stage.devices:
        yield from ("--dev-bind", str(device), str(device))

    wanted = [*system_paths(), *stage.readable, *([Path("/sys")] if stage.devices else [])]
    real = {path.resolve() for path in wanted}
    shown = _outermost(path for path in real if not path.is_relative_to(seen_at))
    for path in shown:
        yield from ("--ro-bind", str(path), str(path))
    links = {
        link for path in (*wanted, stage.job.seen_at or seen_at) for link in links_on_way(path)
    }
    for link in sorted(links):
        if {seen_at, *shown}.isdisjoint(link.parents):
            yield from ("--symlink", str(link.readlink()), str(link))

    yield from ("--bind", str(stage.tree), str(seen_at), "--chdir", str(seen_at))
    # The tree covers whatever was granted below its place, so that is mounted in the tree.
    covered = {path.relative_to(seen_at): path for path in real if seen_at in path.parents}
    inside = covered | stage.in_tree
    for relative in _outermost(inside):
        _make_mount_point(stage.clear_way(relative), inside[relative])
        yield from ("--ro-bind", str(inside[relative]), str(seen_at / relative))

    yield from ("--remount-ro", "/dev", "--remount-ro", "/")
    if not stage.devices:  # CUDA names its threads through /proc, and fails if it cannot
        yield from ("--remount-ro", "/proc")


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(paths):
        if not kept or not path.is_relative_to(kept[-1]):
            kept.append(path)
    return kept


def _make_mount_point(place: Path, source: Path) -> None:
    if place.is_dir() != source.is_dir():
        remove(place)
    if source.is_dir():
        place.mkdir(exist_ok=True)
    elif not place.exists():
        place.touch()
