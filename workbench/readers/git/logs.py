"""Where a repository's score logs are: in the work tree, on any branch, or only in old commits."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from workbench.errors import ArchiveError
from workbench.model import Problem
from workbench.readers.base import ReadOptions
from workbench.readers.files import decode, is_dead_end, read_text
from workbench.readers.git.history import parse_raw
from workbench.readers.git.repository import Repository
from workbench.readers.scorelog import ScoreLog, looks_like_log, parse_logs

SUFFIXES = (".tsv", ".csv", ".jsonl", ".ndjson", ".tab", ".txt")
LARGEST_LOG = 64 * 2**20  # a log of 100,000 rows is about 15 MB
_SNIFFED_BYTES = 32_000
_LOG_NAME = re.compile(r"(results?|autoresearch|scores?|experiments?)\.(tsv|csv|jsonl)", re.I)


@dataclass(frozen=True)
class FoundLog:
    log: ScoreLog
    path: str
    revision: str | None = None  # the commit that it was read from; None for a file on disk
    at_hand: bool = True  # in the work tree or the ref's own tree, not elsewhere in the history


class LogFinder:
    def __init__(self, repository: Repository, options: ReadOptions) -> None:
        self._repository = repository
        self._options = options
        self._blob_text = cache(self._read_blob)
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

    def all(self, tip: str, branches: Mapping[str, str]) -> list[FoundLog]:
        """Every log, the most current first. One run may appear in several versions."""
        found = [log for file in self._work_tree_files() for log in self._sniffed(file)]
        seen: set[str] = set()
        for revision in dict.fromkeys((tip, *branches.values())):
            for path, blob in self._tracked(revision):
                if blob not in seen:
                    seen.add(blob)
                    found += self._in_git(path, blob, revision, at_hand=revision == tip)
        for path, versions in self._versions(tip).items():
            if any(looks_like_log(self._blob_text(versions[at][1])) for at in (0, -1)):
                found += self._before_wipes(path, versions, 0, len(versions) - 1)
        return found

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
            if looks_like_log(read_text(file, top, first=_SNIFFED_BYTES)):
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
        text = self._blob_text(blob)
        source = f"{revision[:7]}:{path}"
        logs = parse_logs(text, source, self._options.decimal) if looks_like_log(text) else []
        return [FoundLog(log, path, revision, at_hand) for log in reversed(logs)]

    def _read_blob(self, sha: str) -> str:
        [blob] = self._repository.look_up([sha])
        if blob is None or blob.size > LARGEST_LOG:
            return ""
        text = decode(self._repository.contents([sha])[sha])
        return text if looks_like_log(text) else ""

    def _tracked(self, revision: str) -> Iterator[tuple[str, str]]:
        for entry in self._repository.run("ls-tree", "-r", "-z", revision).split(b"\0"):
            facts, _, path = entry.decode(errors="replace").partition("\t")
            if facts.startswith("100") and path.lower().endswith(SUFFIXES):
                yield path, facts.split()[2]

    def _versions(self, tip: str) -> dict[str, list[tuple[str, str]]]:
        """Each table's commits and blobs in the ref's history, newest first."""
        options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--full-history", "--format=%H")
        patterns = (f"*{suffix}" for suffix in SUFFIXES if suffix != ".txt")
        versions: dict[str, list[tuple[str, str]]] = {}
        for commit, touched in parse_raw(
            self._repository.run("log", *options, tip, "--", *patterns)
        ):
            for touch in touched:
                if touch.after:
                    versions.setdefault(touch.path, []).append((commit, touch.after))
        return versions

    def _before_wipes(
        self, path: str, versions: Sequence[tuple[str, str]], newest: int, oldest: int
    ) -> list[FoundLog]:
        """The last version of each run that the file has held, found by bisection."""
        ends = [
            self._in_git(path, versions[at][1], versions[at][0], at_hand=False)
            for at in (newest, oldest)
        ]
        newer, older = ([found.log.run_id for found in end] for end in ends)
        if newer == older and (newer or oldest - newest < 2):
            return ends[0]
        if oldest - newest < 2:
            return ends[0] + ends[1]
        middle = (newest + oldest) // 2
        halves = ((newest, middle), (middle, oldest))
        return [log for half in halves for log in self._before_wipes(path, versions, *half)]


def is_table(path: str) -> bool:
    return bool(_LOG_NAME.fullmatch(PurePosixPath(path).name))
