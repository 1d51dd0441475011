"""Where a repository's score logs are: in the work tree, on any branch, or only in old commits."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from workbench._util.encoding import decode
from workbench.errors import ArchiveError
from workbench.model import Problem
from workbench.model.compressed import digest_of
from workbench.readers.base import Memo, ReadOptions, memoised
from workbench.readers.brief import LONGEST_DOCUMENT, documents_about, documents_beside
from workbench.readers.files import is_dead_end, read_text
from workbench.readers.git.history import parse_raw
from workbench.readers.git.repository import Output, Repository
from workbench.readers.scorelog.cells import DecimalMark
from workbench.readers.scorelog.parse import looks_like_log, parse_logs
from workbench.readers.scorelog.records import ScoreLog

SUFFIXES = (".tsv", ".csv", ".jsonl", ".ndjson", ".tab", ".txt")
LARGEST_LOG = 64 * 2**20  # a log of 100,000 rows is about 15 MB
SNIFFED_BYTES = 32_000
_FILES_AT_ONCE = 8
_LOG_NAME = re.compile(r"(results?|autoresearch|scores?|experiments?)\.(tsv|csv|jsonl)", re.I)
_LIKE_A_LOG = re.compile(
    r"(\w+[-_])?(results?|experiments?|(work)?log|scores?|(score|leader|dash)board|journal|history"
    r"|runs|trials)([-_]\w+)?\.\w+",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class FoundLog:
    log: ScoreLog
    path: str
    revision: str | None = None  # the commit that it was read from; None for a file on disk
    is_current: bool = True  # in the work tree or the ref's own tree, not elsewhere in the history
    written: str | None = None  # the commit of the ref that last changed its file

    @property
    def is_page(self) -> bool:
        return self.path.endswith(".md")


class _Version(NamedTuple):
    commit: str
    blob: str


class Parsed(msgspec.Struct, frozen=True, array_like=True):
    """What a file holds. Most tables in a repository are data, which is slow to tell."""

    looks_like_log: bool  # even if it has no row yet
    logs: tuple[ScoreLog, ...] = ()  # with no source
    was_read: bool = True


class LogFinder:
    def __init__(self, repository: Repository, options: ReadOptions, memo: Memo[Parsed]) -> None:
        self._repository = repository
        self._options, self._memo = options, memo
        self._blobs: dict[str, Parsed] = {}
        self._files = cache(self._list_files)
        self.problems: list[Problem] = []

    def named(self, name: str, tip: str, head: str | None) -> list[FoundLog]:
        """The log that --log names: a file on disk, a file in the ref, or REV:FILE."""
        in_work_tree = self._repository.folder / name
        revision, colon, path = name.partition(":")
        in_git = (revision or tip, path) if colon else (tip, name)
        commit, blob = self._repository.look_up([f"{in_git[0]}^{{commit}}", ":".join(in_git)])
        if Path(name).is_file():
            found = self._on_disk(Path(name).resolve(), Path(name).resolve().parent)
        elif in_work_tree.is_file() and (tip == head or not blob):
            found = self._on_disk(in_work_tree, self._repository.folder)
        elif commit and blob:
            found = self._in_git(in_git[1], blob.sha, commit.sha, is_current=True)
        else:
            raise ArchiveError(
                f"The log {name} was not found on disk or in {self._repository.folder}.",
                "Give --log a file, or REV:FILE for one that git holds.",
            )
        if not found:
            raise ArchiveError(
                f"{name} holds no score log rows.",
                "A log is TSV, CSV or JSON lines, with a score and a commit, tag or status a row.",
            )
        return found

    def all(self, tip: str, branch_tips: Collection[str]) -> list[FoundLog]:
        """The fullest version of each run's log."""
        changes = self._start_changes([tip])
        others = set(branch_tips) - {tip}
        elsewhere = self._start_changes([f"^{tip}", *sorted(others)]) if others else None
        found = [log for file in self._work_tree_files() for log in self._sniffed(file)]
        tracked: dict[str, tuple[str, str]] = {}
        for revision in dict.fromkeys((tip, *branch_tips)):
            for path, blob in self._tracked(revision):
                tracked.setdefault(blob, (path, revision))
        versions = _versions(changes())
        ends = {path: (held[0].blob, held[-1].blob) for path, held in versions.items()}
        self._fetch([*tracked, *(blob for blobs in ends.values() for blob in blobs)])
        for blob, (path, revision) in tracked.items():
            found += self._in_git(path, blob, revision, is_current=revision == tip)
        for path, blobs in ends.items():
            if any(self._blobs[blob].looks_like_log for blob in blobs):
                found += self._before_wipes(path, versions[path])
        # A branch is often tidied of its log before it is merged.
        for path, held in _versions(elsewhere() if elsewhere else b"").items():
            if is_named_like_log(path):
                found += self._before_wipes(path, held)
        written = {path: held[0].commit for path, held in versions.items()}
        return [replace(log, written=written.get(log.path)) for log in _fullest_versions(found)]

    def documents(self, log: str, revision: str, on_disk: bool) -> dict[str, str]:
        """The config, briefs and scripts near a log: as of `revision`, or else in the work tree."""
        if on_disk and not self._repository.bare:
            return documents_beside(self._repository.folder, log)
        files = self._files(revision)

        def read(paths: Sequence[str]) -> dict[str, str]:
            blobs = self._repository.look_up([files[path] for path in paths])
            held = self._repository.contents(b.sha for b in blobs if b and b.size <= LARGEST_LOG)
            return {p: decode(held[files[p]])[:LONGEST_DOCUMENT] for p in paths if files[p] in held}

        return documents_about(log, files, read)

    def _work_tree_files(self) -> Iterator[Path]:
        top = self._repository.folder
        for folder, subfolders, files in () if self._repository.bare else os.walk(top):
            names = frozenset(subfolders + files)
            if Path(folder) != top and (".git" in names or is_dead_end(Path(folder), names)):
                subfolders.clear()
                continue
            subfolders.sort()
            yield from (Path(folder, n) for n in sorted(files) if may_be_log(n))

    def _sniffed(self, file: Path) -> list[FoundLog]:
        top = self._repository.folder
        found: list[FoundLog] = []
        try:
            found = self._on_disk(file, top) if self._is_log(file) else []
            cause = "it holds no score log rows"
        except ArchiveError as error:
            cause = error.message
        if not found and _LOG_NAME.fullmatch(file.name):
            self.problems.append(Problem(str(file.relative_to(top)), f"skipped: {cause}"))
        return found

    def _is_log(self, file: Path) -> bool:
        start = read_text(file, self._repository.folder, first=SNIFFED_BYTES)
        if (known := self._memo.get(key := f"start {digest_of(start)}")) is None:
            known = self._memo[key] = Parsed(looks_like_log(start))
        return known.looks_like_log

    def _on_disk(self, file: Path, within: Path) -> list[FoundLog]:
        top, decimal = self._repository.folder, self._options.decimal
        path = str(file.relative_to(top)) if file.is_relative_to(top) else file.name
        text = read_text(file, within)
        if is_named_like_log(path):  # it will have grown by the next load
            return [FoundLog(log, path) for log in reversed(parse_logs(text, path, decimal))]
        if (known := self._memo.get(key := digest_of((text, decimal)))) is None:
            known = self._memo[key] = Parsed(True, tuple(parse_logs(text, "", decimal)))
        return [FoundLog(log.found_at(path), path) for log in reversed(known.logs)]

    def _in_git(self, path: str, blob: str, revision: str, is_current: bool) -> list[FoundLog]:
        self._fetch([blob])
        logs = (log.found_at(f"{revision[:7]}:{path}") for log in reversed(self._blobs[blob].logs))
        return [FoundLog(log, path, revision, is_current) for log in logs]

    def _fetch(self, shas: Iterable[str]) -> None:
        new = [sha for sha in dict.fromkeys(shas) if sha not in self._blobs]
        keys = [f"{sha} {self._options.decimal}" for sha in new]
        parsed = memoised(self._memo, keys, new, self._parse_blobs, lambda each: each.was_read)
        self._blobs |= zip(new, parsed, strict=True)

    def _parse_blobs(self, shas: list[str]) -> list[Parsed]:
        """Many blobs to a git process, since a repository may hold thousands of data files."""
        batches: defaultdict[int, list[str]] = defaultdict(list)
        total = 0
        for blob in self._repository.look_up(shas):
            if blob and blob.size <= LARGEST_LOG:
                total += blob.size
                batches[total // LARGEST_LOG].append(blob.sha)
        found: dict[str, Parsed] = {}
        parse = partial(_parse_all, self._options.decimal)
        for blobs in map(self._repository.contents, batches.values()):
            parsed = self._options.workers.map(parse, [*blobs.values()], _FILES_AT_ONCE)
            found |= zip(blobs, parsed, strict=True)
        return [found.get(sha, Parsed(False, was_read=False)) for sha in shas]

    def _tracked(self, revision: str) -> Iterator[tuple[str, str]]:
        return ((path, blob) for path, blob in self._files(revision).items() if may_be_log(path))

    def _list_files(self, revision: str) -> dict[str, str]:
        """Each plain file's blob, by path."""
        entries = self._repository.run("ls-tree", "-r", "-z", revision).decode(errors="replace")
        parts = (entry.partition("\t") for entry in entries.split("\0"))
        return {path: facts.split()[2] for facts, _, path in parts if facts.startswith("100")}

    def _start_changes(self, revisions: Sequence[str]) -> Output:
        """The changes to tables in the history of these revisions."""
        options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--full-history", "--format=%H")
        patterns = (f"*{suffix}" for suffix in SUFFIXES if suffix != ".txt")
        return self._repository.start("log", "--stdin", *options, "--", *patterns, lines=revisions)

    def _before_wipes(self, path: str, versions: Sequence[_Version]) -> list[FoundLog]:
        """The last version of each run that the file has held, found by bisection."""

        @cache
        def logs(at: int) -> list[FoundLog]:
            return self._in_git(path, versions[at].blob, versions[at].commit, is_current=False)

        def ended_between(newer: int, older: int) -> list[FoundLog]:
            ours, theirs = ([found.log.run_id for found in logs(at)] for at in (newer, older))
            if newer == older or (ours and ours == theirs):
                return []
            if older == newer + 1:
                return logs(older)
            middle = (newer + older) // 2
            return ended_between(newer, middle) + ended_between(middle, older)

        return logs(0) + ended_between(0, len(versions) - 1)


def _parse_all(decimal: DecimalMark | None, files: Sequence[bytes]) -> list[Parsed]:
    return [
        Parsed(True, tuple(parse_logs(decode(data), "", decimal)))
        if looks_like_log(decode(data[:SNIFFED_BYTES]))
        else Parsed(False)
        for data in files
    ]


def _versions(changes: bytes) -> dict[str, list[_Version]]:
    """Each table's commits and blobs, newest first."""
    versions: dict[str, list[_Version]] = {}
    for commit, touched in parse_raw(changes):
        for touch in touched:
            if touch.after:
                versions.setdefault(touch.path, []).append(_Version(commit, touch.after))
    return versions


def _fullest_versions(logs: Iterable[FoundLog]) -> list[FoundLog]:
    """One version of each run: the first given, unless another has more rows."""
    fullest: dict[str, list[FoundLog]] = {}
    for found in logs:
        runs = fullest.setdefault(found.log.run_id, [])
        runs.sort(key=lambda held: held.path != found.path)
        at = next((at for at, held in enumerate(runs) if _is_same_run(held, found)), None)
        if at is None:
            runs.append(found)
        elif len(found.log.rows) > len(runs[at].log.rows):
            runs[at] = replace(found, is_current=runs[at].is_current or found.is_current)
    versions = [found for runs in fullest.values() for found in runs]
    outgrown = {former for found in versions for former in found.log.former_ids}
    return [found for found in versions if found.log.run_id not in outgrown]


def _is_same_run(one: FoundLog, other: FoundLog) -> bool:
    """Of two logs that begin with rows of the same names. Rows 1 and 2 begin many a run."""
    if one.is_page != other.is_page:
        return False
    pairs = zip(one.log.rows[:2], other.log.rows[:2], strict=False)
    shared = ((a.values[n], b.values[n]) for a, b in pairs for n in a.values.keys() & b.values)
    is_named = one.path == other.path or all(row.commit for row in one.log.rows[:2])
    return is_named or all(a == b or math.isnan(a) for a, b in shared)


def may_be_log(path: str) -> bool:
    """Any table. Pages are many and hold tables of every kind, so only one named like a log."""
    return path.lower().endswith(SUFFIXES) or (path.endswith(".md") and is_named_like_log(path))


def is_named_like_log(path: str) -> bool:
    return bool(_LIKE_A_LOG.fullmatch(path.rpartition("/")[2])) or is_table(path)


@lru_cache(maxsize=4096)
def is_table(path: str) -> bool:
    return bool(_LOG_NAME.fullmatch(PurePosixPath(path).name))
