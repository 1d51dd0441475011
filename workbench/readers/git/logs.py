"""Where a repository's score logs are: in the work tree, on any branch, or only in old commits."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from workbench.errors import ArchiveError
from workbench.model import Problem
from workbench.readers.base import ReadOptions
from workbench.readers.files import decode, is_dead_end, read_text
from workbench.readers.git.history import parse_raw
from workbench.readers.git.repository import Output, Repository
from workbench.readers.scorelog import ScoreLog, looks_like_log, parse_logs

SUFFIXES = (".tsv", ".csv", ".jsonl", ".ndjson", ".tab", ".txt")
LARGEST_LOG = 64 * 2**20  # a log of 100,000 rows is about 15 MB
SNIFFED_BYTES = 32_000
_LOG_NAME = re.compile(r"(results?|autoresearch|scores?|experiments?)\.(tsv|csv|jsonl)", re.I)


@dataclass(frozen=True)
class FoundLog:
    log: ScoreLog
    path: str
    revision: str | None = None  # the commit that it was read from; None for a file on disk
    at_hand: bool = True  # in the work tree or the ref's own tree, not elsewhere in the history
    written: str | None = None  # the commit of the ref that last changed its file


class _Version(NamedTuple):
    commit: str
    blob: str


class LogFinder:
    def __init__(self, repository: Repository, options: ReadOptions) -> None:
        self._repository = repository
        self._options = options
        self._texts: dict[str, str] = {}  # by blob; empty if it is no log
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
            found = self._in_git(in_git[1], blob.sha, commit.sha, at_hand=True)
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

    def all(self, tip: str, branch_tips: Iterable[str]) -> list[FoundLog]:
        """The fullest version of each run's log."""
        changes = self._start_changes(tip)
        found = [log for file in self._work_tree_files() for log in self._sniffed(file)]
        tracked: dict[str, tuple[str, str]] = {}
        for revision in dict.fromkeys((tip, *branch_tips)):
            for path, blob in self._tracked(revision):
                tracked.setdefault(blob, (path, revision))
        versions = _versions(changes())
        ends = {path: (held[0].blob, held[-1].blob) for path, held in versions.items()}
        self._fetch([*tracked, *(blob for blobs in ends.values() for blob in blobs)])
        for blob, (path, revision) in tracked.items():
            found += self._in_git(path, blob, revision, at_hand=revision == tip)
        for path, blobs in ends.items():
            if any(self._texts[blob] for blob in blobs):
                found += self._before_wipes(path, versions[path])
        written = {path: held[0].commit for path, held in versions.items()}
        return [replace(log, written=written.get(log.path)) for log in _fullest_versions(found)]

    def _work_tree_files(self) -> Iterator[Path]:
        top = self._repository.folder
        for folder, subfolders, files in () if self._repository.bare else os.walk(top):
            names = frozenset(subfolders + files)
            if Path(folder) != top and (".git" in names or is_dead_end(Path(folder), names)):
                subfolders.clear()
                continue
            subfolders.sort()
            yield from (Path(folder, n) for n in sorted(files) if n.lower().endswith(SUFFIXES))

    def _sniffed(self, file: Path) -> list[FoundLog]:
        top = self._repository.folder
        found: list[FoundLog] = []
        try:
            if looks_like_log(read_text(file, top, first=SNIFFED_BYTES)):
                found = self._on_disk(file, top)
            cause = "it holds no score log rows"
        except ArchiveError as error:
            cause = error.message
        if not found and _LOG_NAME.fullmatch(file.name):
            self.problems.append(Problem(str(file.relative_to(top)), f"skipped: {cause}"))
        return found

    def _on_disk(self, file: Path, within: Path) -> list[FoundLog]:
        top = self._repository.folder
        path = str(file.relative_to(top)) if file.is_relative_to(top) else file.name
        logs = parse_logs(read_text(file, within), path, self._options.decimal)
        return [FoundLog(log, path) for log in reversed(logs)]

    def _in_git(self, path: str, blob: str, revision: str, at_hand: bool) -> list[FoundLog]:
        self._fetch([blob])
        logs = parse_logs(self._texts[blob], f"{revision[:7]}:{path}", self._options.decimal)
        return [FoundLog(log, path, revision, at_hand) for log in reversed(logs)]

    def _fetch(self, shas: Iterable[str]) -> None:
        """Many blobs to a git process, since a repository may hold thousands of data files."""
        new = [sha for sha in dict.fromkeys(shas) if sha not in self._texts]
        self._texts |= dict.fromkeys(new, "")
        batches: defaultdict[int, list[str]] = defaultdict(list)
        total = 0
        for blob in self._repository.look_up(new):
            if blob and blob.size <= LARGEST_LOG:
                total += blob.size
                batches[total // LARGEST_LOG].append(blob.sha)
        for batch in batches.values():
            for sha, data in self._repository.contents(batch).items():
                if looks_like_log(decode(data[:SNIFFED_BYTES])):
                    self._texts[sha] = decode(data)

    def _tracked(self, revision: str) -> Iterator[tuple[str, str]]:
        for entry in self._repository.run("ls-tree", "-r", "-z", revision).split(b"\0"):
            facts, _, path = entry.decode(errors="replace").partition("\t")
            if facts.startswith("100") and path.lower().endswith(SUFFIXES):
                yield path, facts.split()[2]

    def _start_changes(self, tip: str) -> Output:
        """The changes to tables in the ref's history."""
        options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--full-history", "--format=%H")
        patterns = (f"*{suffix}" for suffix in SUFFIXES if suffix != ".txt")
        return self._repository.start("log", *options, tip, "--", *patterns)

    def _before_wipes(self, path: str, versions: Sequence[_Version]) -> list[FoundLog]:
        """The last version of each run that the file has held, found by bisection."""

        @cache
        def logs(at: int) -> list[FoundLog]:
            return self._in_git(path, versions[at].blob, versions[at].commit, at_hand=False)

        def ended_between(newer: int, older: int) -> list[FoundLog]:
            ours, theirs = ([found.log.run_id for found in logs(at)] for at in (newer, older))
            if newer == older or (ours and ours == theirs):
                return []
            if older == newer + 1:
                return logs(older)
            middle = (newer + older) // 2
            return ended_between(newer, middle) + ended_between(middle, older)

        return logs(0) + ended_between(0, len(versions) - 1)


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
    fullest: dict[str, FoundLog] = {}
    for found in logs:
        held = fullest.setdefault(found.log.run_id, found)
        if len(found.log.rows) > len(held.log.rows):
            fullest[found.log.run_id] = replace(found, at_hand=held.at_hand or found.at_hand)
    outgrown = {former for found in fullest.values() for former in found.log.former_ids}
    return [found for run_id, found in fullest.items() if run_id not in outgrown]


@lru_cache(maxsize=4096)
def is_table(path: str) -> bool:
    return bool(_LOG_NAME.fullmatch(PurePosixPath(path).name))
