"""Find the runs under some paths, by content, and hand each to the reader of its format."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import EntryPoint
from pathlib import Path

from workbench._util.imports import plug_ins
from workbench._util.text import one_line
from workbench.errors import ArchiveError
from workbench.model import Problem, Run
from workbench.readers.arena.files import is_arena
from workbench.readers.base import NoRunError, Progress, Reader, ReadOptions, silent
from workbench.readers.base_files import with_base_files
from workbench.readers.files import is_dead_end, read_text
from workbench.readers.loose import LooseReader
from workbench.readers.openevolve.files import holds_programs
from workbench.readers.packed import is_packed
from workbench.readers.scores import objective_asked, rescored
from workbench.readers.transcripts.attaching import attach_all
from workbench.readers.transcripts.conversation import Transcript
from workbench.readers.transcripts.reading import (
    KNOWN_FORMATS,
    SUFFIXES,
    looks_like_transcript,
    read_files,
    read_transcripts,
)
from workbench.readers.transcripts.runs import as_runs

MAX_DEPTH = 40  # folders; real runs nest to about 10
MAX_NODES = 2_000_000


@dataclass(frozen=True)
class _Folder:
    path: Path
    names: frozenset[str]


def read_archive(
    paths: Path | Sequence[Path],
    options: ReadOptions | None = None,
    progress: Progress = silent,
    unread: Callable[[Problem], None] = lambda _: None,
) -> Iterator[Run]:
    """Yield every run at or under the paths.

    A path under which nothing can be read is an `ArchiveError`.

    Args:
        paths: Folders, or single files.
        options: What the analyst says of the runs.
        progress: Is told of each step, in words.
        unread: Is given each file or folder that cannot be read, while reading goes on.
    """
    readers = all_readers(unread)
    roots = [paths] if isinstance(paths, Path) else paths
    searches = [_Search(root, readers, options or ReadOptions(), progress) for root in roots]
    # A session may lie under one path and the repository that it worked on under another.
    unattached = [transcript for search in searches for transcript in search.transcripts()]
    runs = (with_base_files(run) for search in searches for run in search.runs())
    yield from attach_all(runs, unattached)
    yield from as_runs(unattached, options)
    for search in searches:
        search.finish(unread)


class _Search:
    """One path that the analyst gave: a folder, or a single file."""

    def __init__(
        self, path: Path, readers: Sequence[Reader], options: ReadOptions, progress: Progress
    ) -> None:
        if not os.path.exists(path):  # noqa: PTH110  (Path.exists raises on a name too long)
            raise ArchiveError(f"{path} does not exist.")
        self._given = path.resolve()
        self._readers = readers
        self._progress = progress
        self._failures: list[tuple[Path, ArchiveError]] = []
        self._found = False
        self._transcripts: set[Path] = set()
        self._taken: set[Path] = set()  # the folders that a reader has recognised
        self._root = self._given if self._given.is_dir() else self._given.parent
        self._root = self._root.parent if self._root.name == ".git" else self._root
        self._options = options if path.is_dir() else replace(options, file=self._given.name)
        self._folders = list(self._walk())

    def transcripts(self) -> Iterator[Transcript]:
        paths = [p for p in self._may_be_transcripts() if looks_like_transcript(p, self._root)]
        for path, found in read_files(paths, self._root, self._options, self._progress):
            try:
                yield from found or read_transcripts(path, self._root)  # which says what is wrong
                self._found = True
                self._transcripts.add(path)
            except ArchiveError as error:
                self._failures.append((path, error))

    def runs(self) -> Iterator[Run]:
        """Loose files count only outside the folders that a reader has taken."""
        if self._options.file and self._found:  # the file is a transcript
            return
        taken = self._taken
        for folder in self._folders:
            free = taken.isdisjoint(folder.path.parents)
            for reader in self._readers:
                if self._recognises(reader, folder):
                    taken.add(folder.path)
                    yield from self._read(reader, folder)
            loose = LooseReader(self._transcripts)
            if (
                free
                and folder.path not in taken
                and (self._options.file or self._recognises(loose, folder))
            ):
                for run in self._read(loose, folder):
                    taken.update([folder.path] if run.format == "patches" else [])
                    yield run

    def finish(self, unread: Callable[[Problem], None]) -> None:
        if not self._found:
            raise self._failures[0][1] if self._failures else self._nothing_here()
        for path, failure in self._failures:
            # A submodule, or a clone of a library, is part of the run around it.
            if not isinstance(failure, NoRunError) or self._taken.isdisjoint(path.parents):
                unread(Problem(str(path), one_line(str(failure))))

    def _walk(self) -> Iterator[_Folder]:
        if self._options.file:
            yield _Folder(self._root, frozenset([self._options.file]))
            return
        for name, subfolders, files in os.walk(self._root, onerror=self._unlisted):
            folder = _Folder(Path(name), frozenset(subfolders + files))
            # What an arena's agents wrote is theirs, even if it looks like a run of its own.
            is_end = is_dead_end(folder.path, folder.names) or is_arena(folder.path, folder.names)
            subfolders[:] = [] if is_end else sorted(subfolders)
            if subfolders and len(folder.path.parts) - len(self._root.parts) >= MAX_DEPTH:
                subfolders.clear()
                limit = (
                    f"{name} is at the limit of {MAX_DEPTH} nested folders; no deeper one was read."
                )
                self._failures.append((folder.path, ArchiveError(limit)))
            if folder.path == self._root or not holds_programs(folder.path):  # thousands of files
                yield folder

    def _may_be_transcripts(self) -> Iterator[Path]:
        for folder in self._folders:
            yield from [] if self._options.file else [folder.path]
            names = (name for name in sorted(folder.names) if name.lower().endswith(SUFFIXES))
            yield from (folder.path / name for name in names)

    def _unlisted(self, error: OSError) -> None:
        failure = ArchiveError(f"{error.filename} cannot be listed: {error.strerror}.")
        self._failures.append((Path(error.filename), failure))

    def _recognises(self, reader: Reader, folder: _Folder) -> bool:
        try:
            return reader.recognises(folder.path, folder.names)
        except ArchiveError as error:
            self._failures.append((folder.path, error))
            return False

    def _read(self, reader: Reader, folder: _Folder) -> Iterator[Run]:
        self._progress(f"Reading {one_line(folder.path.name)}")
        try:
            for run in reader.read(folder.path, self._options, self._progress):
                if len(run.nodes) > MAX_NODES:
                    raise ArchiveError(
                        f"{run.path} is over the limit of {MAX_NODES:,} nodes a run."
                    )
                self._found = True
                yield _with_note(run, folder.path)
        except ArchiveError as error:
            self._failures.append((folder.path, error))
        except OSError as error:  # as when the loop removes a folder that is being read
            failure = ArchiveError(
                f"{error.filename or folder.path} cannot be read: {error.strerror}."
            )
            self._failures.append((folder.path, failure))

    def _nothing_here(self) -> ArchiveError:
        names = self._folders[0].names
        if not names:
            return ArchiveError(f"{self._given} is empty.")
        if packed := next((n for n in sorted(names) if is_packed(self._root / n)), None):
            return ArchiveError(f"{self._given} holds no run.", f"Try {self._root / packed}.")
        for above in self._given.parents[:3]:
            with suppress(OSError, ArchiveError):
                names = frozenset(entry.name for entry in above.iterdir())
                if any(reader.recognises(above, names) for reader in self._readers):
                    return ArchiveError(f"{self._given} holds no run of its own.", f"Try {above}.")
        return ArchiveError(
            f"{self._given} holds no run.",
            "The workbench reads git histories with a score log, loose score logs and patches,"
            " the archives of search loops such as DGM, OpenEvolve, ShinkaEvolve, AIDE and GEPA,"
            f" and transcripts of {KNOWN_FORMATS}.",
        )


def _with_note(run: Run, folder: Path) -> Run:
    """A run that was made up says so in a file, and that is the first thing to tell."""
    if "loop" in run.origin:  # it really ran, even if on made-up code
        return run
    with suppress(ArchiveError):
        return replace(run, note=one_line(read_text(folder / "CONSTRUCTED", folder), 400))
    return run


def all_readers(report: Callable[[Problem], None]) -> list[Reader]:
    """A plug-in that cannot be loaded is reported, and the others go on."""
    readers = _readers()
    for point in plug_ins("workbench.readers"):
        try:
            readers.append(_PlugIn(point))
        except Exception as error:
            report(Problem(point.value, f"the reader {point.name} did not load: {error!r}"))
    return readers


class _PlugIn:
    """Another package's reader, whose faults cost one folder and name their author."""

    def __init__(self, point: EntryPoint) -> None:
        self._reader: Reader = point.load()()
        self._origin = point.value
        self.format = self._reader.format

    def recognises(self, folder: Path, names: frozenset[str]) -> bool:
        try:
            return self._reader.recognises(folder, names)
        except Exception as error:
            raise self._failure(folder, error) from error

    def read(self, folder: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
        try:
            runs = list(self._reader.read(folder, options, lambda _step: None))
        except ArchiveError:
            raise
        except Exception as error:
            raise self._failure(folder, error) from error
        if not options.metric and options.lower_is_better is None:
            return iter(runs)
        return (rescored(run, objective_asked(run, options, "From the flags.")) for run in runs)

    def _failure(self, folder: Path, error: Exception) -> ArchiveError:
        return ArchiveError(f"The reader {self._origin} failed on {folder}: {error!r}")


def _readers() -> list[Reader]:
    from workbench.readers.aide import AideReader
    from workbench.readers.arena.model_audit import ModelAuditReader
    from workbench.readers.arena.reader import ArenaReader
    from workbench.readers.dgm.reader import DgmReader
    from workbench.readers.gepa.reader import GepaReader
    from workbench.readers.git.reader import GitReader
    from workbench.readers.hgm import HgmReader
    from workbench.readers.hyperagents.reader import HyperAgentsReader
    from workbench.readers.mongoose.reader import MongooseReader
    from workbench.readers.openevolve.reader import OpenEvolveReader
    from workbench.readers.shinka import ShinkaReader

    return [
        DgmReader(),
        GitReader(),
        OpenEvolveReader(),
        ShinkaReader(),
        AideReader(),
        GepaReader(),
        HgmReader(),
        HyperAgentsReader(),
        MongooseReader(),
        ArenaReader(),
        ModelAuditReader(),
    ]
