"""Tell a transcript from other files, and hand it to the reader of its format."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from workbench._util.files import file_versions
from workbench.errors import ArchiveError
from workbench.readers.base import Progress, ReadOptions, counting, memoised
from workbench.readers.files import read_bytes, read_text
from workbench.readers.transcripts import (
    atif,
    claude_code,
    codex,
    codex_exec,
    inspect_log,
    openhands,
    pi,
)
from workbench.readers.transcripts.conversation import Transcript
from workbench.readers.transcripts.files import Origin, Record, opening, read_members, read_zstd

Parser = Callable[[Iterable[Record], Origin], Iterator[Transcript]]

KNOWN_FORMATS = "Claude Code, Codex, pi, OpenHands, ATIF or Inspect"

_HEAD_BYTES = 16 * 2**10
_FIRST_LINE_BYTES = 2**20
_FIRST_RECORDS = 20
_FIRST_ENTRIES = 8
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonl.zst")
SUFFIXES = (*_JSON_SUFFIXES, ".eval")
_EVENT_FILE = re.compile(r"(?:event-)?(\d{1,9})(?:-[\w-]+)?\.json")
_FORMATS = (
    (claude_code.recognises, claude_code.read),
    (codex.recognises, codex.read),
    (codex_exec.recognises, codex_exec.read),
    (pi.recognises, pi.read),
    (openhands.recognises, openhands.read),
    (atif.recognises, atif.read),
    (inspect_log.recognises, inspect_log.read),
)


def looks_like_transcript(path: Path, within: Path) -> bool:
    """Cheap, and never raises. Of a folder of events, true for the folder and not its files."""
    with suppress(ArchiveError, OSError):
        if path.is_dir():
            with os.scandir(path) as entries:
                names = [entry.name for entry in islice(entries, _FIRST_ENTRIES)]
            files = (path / name for name in names if _EVENT_FILE.fullmatch(name))
            return any(_is_one_event(file, _head(file, within)) for file in islice(files, 2))
        if path.suffix.lower() == ".eval":
            return read_bytes(path, within, 4) == b"PK\x03\x04"
        if path.match("rollout-*.jsonl.zst"):  # by name, so that a damaged one is reported
            return True
        # The older OpenHands keeps a second copy of its events, in pages.
        if path.name.lower().endswith(_JSON_SUFFIXES) and path.parent.name != "event_cache":
            head = _head(path, within)
            return _parser(head) is not None and not _is_one_event(path, head)
    return False


def read_files(
    paths: Sequence[Path], within: Path, options: ReadOptions, progress: Progress
) -> Iterator[tuple[Path, list[Transcript]]]:
    """As `read_transcripts` for each path, but none for one that would raise an error.

    A file that an earlier load has read is not read again, unless it has changed.
    """
    versions = (None if p.is_dir() else file_versions(str(p.parent), [p.name])[0] for p in paths)
    keys = [version and f"{p.parent}/{version}" for p, version in zip(paths, versions, strict=True)]
    told = counting(progress, "Reading the transcripts")
    work = partial(options.workers.map, partial(_read_each, within), batch=1, progress=told)
    with options.cache.section(f"transcripts of {within} {options.file}", list[Transcript]) as memo:
        return zip(paths, memoised(memo, keys, paths, work, lasts=bool), strict=True)


def _read_each(within: Path, paths: Sequence[Path]) -> list[list[Transcript]]:
    found: list[list[Transcript]] = [[] for _ in paths]
    for held, path in zip(found, paths, strict=True):
        with suppress(ArchiveError):
            held += read_transcripts(path, within)
    return found


def read_transcripts(path: Path, within: Path) -> list[Transcript]:
    """All that a file or a folder of events holds. The first carries the problems."""
    inside = path != within and path.is_relative_to(within)
    origin = Origin(path, path.relative_to(within).as_posix() if inside else path.name)
    found = list(_read(origin, within))
    if not found:
        cause = "".join(f" {p.source}: {p.message}" for p in origin.problems[:1])
        raise ArchiveError(f"{path} holds no messages.{cause}")
    found[0] = replace(found[0], problems=origin.problems)
    return found


def _read(origin: Origin, within: Path) -> Iterator[Transcript]:
    path = origin.path
    if path.is_dir():
        events = path / "events"  # a conversation's folder stands for the events in it
        return openhands.read(_events(events if events.is_dir() else path, origin, within), origin)
    if path.suffix.lower() == ".eval":
        read_bytes(path, within, 0)  # refuses a link that leads out
        return inspect_log.read(read_members(path, origin), origin)
    text = _text(path, within)
    parser = _parser(text[:_HEAD_BYTES]) or _parser(text)
    if parser is None:
        raise ArchiveError(f"{path} is not a transcript of {KNOWN_FORMATS}.")
    return parser(origin.records(text), origin)


def _events(folder: Path, origin: Origin, within: Path) -> Iterator[Record]:
    try:
        names = [entry.name for entry in folder.iterdir()]
    except OSError as error:
        raise ArchiveError(f"{folder} cannot be listed: {error.strerror}.") from error
    numbered = ((int(found[1]), name) for name in names if (found := _EVENT_FILE.fullmatch(name)))
    for _, name in sorted(numbered):
        file = folder / name
        source = f"{origin.name}/{file.relative_to(origin.path).as_posix()}"
        try:
            text = read_text(file, within)
        except ArchiveError as error:
            origin.note(source, error.message.replace(str(file), "The file", 1))
            continue
        if not text.strip():
            origin.note(source, "The file is empty.")
        yield from origin.records(text, source)


def _head(path: Path, within: Path) -> str:
    head = _text(path, within, _HEAD_BYTES)
    # With its keys sorted, a long first line may tell its type only at the end.
    is_cut = path.suffix.lower() != ".json" and "\n" not in head
    return _text(path, within, _FIRST_LINE_BYTES) if is_cut else head


def _text(path: Path, within: Path, first: int | None = None) -> str:
    if path.suffix.lower() != ".zst":
        return read_text(path, within, first)
    return read_zstd(path, within, first)


def _parser(head: str) -> Parser | None:
    for record in islice(opening(head), _FIRST_RECORDS):
        for recognises, parser in _FORMATS:
            if recognises(record):
                return parser
    return None


def _is_one_event(path: Path, head: str) -> bool:
    if not (_EVENT_FILE.fullmatch(path.name) and head.lstrip().startswith("{")):
        return False
    records = list(islice(opening(head), 2))
    return len(records) == 1 and openhands.is_event(records[0])
