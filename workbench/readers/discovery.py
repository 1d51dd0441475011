"""Find the runs under a path, by content."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path

from workbench.errors import ArchiveError
from workbench.model import Problem, Run
from workbench.readers.base import Progress, Reader, ReadOptions, silent
from workbench.readers.files import is_dead_end, read_text
from workbench.text import one_line


def read_archive(
    path: Path,
    options: ReadOptions | None = None,
    progress: Progress = silent,
    unread: Callable[[Problem], None] = lambda _: None,
) -> Iterator[Run]:
    """Yield every run at or under `path`. A folder that cannot be read goes to `unread`."""
    root = _require_folder(path)
    readers = _readers()
    failures: list[tuple[Path, ArchiveError]] = []
    found = False
    for folder, names in _folders(root, failures):
        for reader in readers:
            try:
                if reader.recognises(folder, names):
                    progress(f"Reading {one_line(folder.name)}")
                    for run in reader.read(folder, options or ReadOptions(), progress):
                        found = True
                        yield _with_note(run, folder)
            except ArchiveError as error:
                failures.append((folder, error))
    if not found:
        raise failures[0][1] if failures else _nothing_in(root, readers)
    for folder, failure in failures:
        unread(Problem(str(folder), one_line(str(failure))))


def _readers() -> list[Reader]:
    from workbench.readers.dgm import DgmReader
    from workbench.readers.git import GitReader

    plugged_in = [point.load()() for point in entry_points(group="workbench.readers")]
    return [DgmReader(), GitReader(), *plugged_in]


def _require_folder(path: Path) -> Path:
    if not path.exists():
        raise ArchiveError(f"{path} does not exist.")
    if not path.is_dir():
        raise ArchiveError(
            f"{path} is not a folder.",
            "Give the repository or archive folder; name a score log with --log.",
        )
    root = path.resolve()
    return root.parent if root.name == ".git" else root


def _folders(
    root: Path, failures: list[tuple[Path, ArchiveError]]
) -> Iterator[tuple[Path, frozenset[str]]]:
    def unlisted(error: OSError) -> None:
        problem = ArchiveError(f"{error.filename} cannot be listed: {error.strerror}.")
        failures.append((Path(error.filename), problem))

    for folder, subfolders, files in os.walk(root, onerror=unlisted):
        names = frozenset(subfolders + files)
        subfolders[:] = [] if is_dead_end(Path(folder), names) else sorted(subfolders)
        yield Path(folder), names


def _with_note(run: Run, folder: Path) -> Run:
    """A run that was made up says so in a file, and that is the first thing to tell."""
    with suppress(ArchiveError):
        return replace(run, note=one_line(read_text(folder / "CONSTRUCTED", folder), 400))
    return run


def _nothing_in(root: Path, readers: list[Reader]) -> ArchiveError:
    if not any(root.iterdir()):
        return ArchiveError(f"{root} is empty.")
    for above in root.parents[:3]:
        with suppress(OSError, ArchiveError):
            names = frozenset(entry.name for entry in above.iterdir())
            if any(reader.recognises(above, names) for reader in readers):
                return ArchiveError(f"{root} holds no run of its own.", f"Try {above}.")
    return ArchiveError(
        f"{root} holds no run.",
        "The workbench reads git histories with a score log, and DGM archives.",
    )
