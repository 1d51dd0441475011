"""The commit graph, the files that each commit changed, and the diffs between commits."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import chain
from sys import intern
from typing import NamedTuple

import msgspec

from workbench._util.encoding import decode
from workbench.errors import ArchiveError
from workbench.model import Change, Hunk, Problem, packed_hunks
from workbench.model.compressed import Packed, Packer
from workbench.patches import parse_patch, split_hunks
from workbench.readers.base import Memo, memoised
from workbench.readers.git.repository import Output, Repository

_FIELDS = "%H %P%x00%at%x00%an%x00%B"
_FEW_COMMITS = 500  # not worth a second git process
_EPOCH = datetime(1970, 1, 1)
_LAST_SECOND = 253_402_300_799  # of the year 9999

Pair = tuple[str, str]  # base, commit
DiffReader = Callable[[list[Pair]], Mapping[Pair, tuple[Change, ...]]]

LARGEST_TEXT = 2**20  # a larger file is data: it keeps its hunks, but not its whole text
_BATCHES = 9
_FEWEST_PAIRS, _MOST_PAIRS = 50, 500  # to a git process
_THREADS = 3  # so that git is at work on other batches while one is parsed
_FILE_START = b"\ndiff --git "
_BLOBS = re.compile(r"\nindex (\w+)\.\.(\w+).*")
_DIFF_OPTIONS = (
    "--stdin",
    "--always",
    "-r",
    "-p",
    "-M",
    "--full-index",
    "--no-ext-diff",
    "--no-textconv",
)


class Commit(msgspec.Struct, frozen=True, gc=False):
    sha: str
    parents: tuple[str, ...]
    time: datetime
    author: str
    message: str
    order: int  # after its parents, and otherwise by date

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def parent(self) -> str | None:
        return self.parents[0] if self.parents else None


class ChangedFile(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A file that a commit changed, and its blobs. None where the file is not there."""

    path: str
    before: str | None
    after: str | None


class CommitGraph:
    """All commits that can be reached from a ref or the reflog, or that a log names."""

    def __init__(self, log: bytes) -> None:
        """From the output of `start_log`."""
        try:
            fields = log.decode().split("\0")
        except UnicodeDecodeError:  # git re-encodes only a message that says how it is encoded
            fields = [*map(decode, log.split(b"\0"))]
        self.commits: dict[str, Commit] = {}
        for order, at in enumerate(range(0, len(fields) - 3, 4)):
            shas, seconds, author, message = fields[at : at + 4]
            sha, *parents = map(intern, shas.split())
            since_epoch = min(int(seconds), _LAST_SECOND) if seconds.isdigit() else 0
            time = _EPOCH + timedelta(0, since_epoch)
            message = message.replace("\\n\\n", "\n\n").strip()  # as `git commit -m` leaves them
            self.commits[sha] = Commit(sha, tuple(parents), time, intern(author), message, order)

    def by_prefix(self, names: Iterable[str]) -> dict[str, str]:
        """The commit of each name that just one commit starts with."""
        shas, found = [*sorted(self.commits), "~", "~"], {}
        for name in names:
            at = bisect_left(shas, name)
            if shas[at].startswith(name) and not shas[at + 1].startswith(name):
                found[name] = shas[at]
        return found

    def ancestry(self, *tips: str | None) -> set[str]:
        """The tips and all that they descend from."""
        seen: set[str] = set()
        waiting = [tip for tip in tips if tip]
        while waiting:
            if (sha := waiting.pop()) not in seen and sha in self.commits:
                seen.add(sha)
                waiting += self.commits[sha].parents
        return seen

    def descendants(self, shas: Iterable[str], among: Collection[str]) -> list[Commit]:
        """Those of `among` that descend from one of `shas`, oldest first."""
        seen, found = set(shas), []
        for commit in self.in_order(among):
            if not seen.isdisjoint(commit.parents):
                seen.add(commit.sha)
                found.append(commit)
        return found

    def in_order(self, shas: Collection[str]) -> list[Commit]:
        return sorted((self.commits[sha] for sha in shas), key=lambda commit: commit.order)


def start_log(repository: Repository, tips: Iterable[str]) -> Output:
    options = ("--stdin", "-z", "--date-order", "--reverse", f"--format={_FIELDS}")
    return repository.start("log", *options, lines=sorted(tips))


def changed_files(
    repository: Repository, commits: Sequence[Commit], memo: Memo[list[ChangedFile]]
) -> dict[str, list[ChangedFile]]:
    """What each commit changed against its first parent."""

    def ask_git(pairs: list[str]) -> list[list[ChangedFile]]:
        size = max(len(pairs) // 2 + 1, _FEW_COMMITS)
        options = ("--stdin", "--always", "--root", "-r", "--raw", "-z", "--no-renames")
        parts = (pairs[at : at + size] for at in range(0, len(pairs), size))
        outputs = [repository.start("diff-tree", *options, lines=part) for part in parts]
        touched = {commit: files for output in outputs for commit, files in parse_raw(output())}
        return [touched[pair.partition(" ")[0]] for pair in pairs]

    pairs = [f"{commit.sha} {commit.parent or ''}".strip() for commit in commits]
    found = memoised(memo, pairs, pairs, ask_git)
    return {commit.sha: files for commit, files in zip(commits, found, strict=True)}


def parse_raw(output: bytes) -> Iterator[tuple[str, list[ChangedFile]]]:
    """Git's `--raw -z` output: a commit, then a status and a path for each file."""
    fields = iter(output.decode(errors="replace").split("\0"))
    commit, touched = "", list[ChangedFile]()
    for field in map(str.strip, fields):
        if field.startswith(":"):
            _, _, old, new, _ = field.split()
            before, after = old if old.strip("0") else None, new if new.strip("0") else None
            touched.append(ChangedFile(intern(next(fields)), before, after))
        elif field:
            if commit:
                yield commit, touched
            commit, touched = field, []
    if commit:
        yield commit, touched


class _File(NamedTuple):
    header: Change
    hunks: tuple[Hunk, ...]
    before: str  # the blobs
    after: str


class PairDiff(msgspec.Struct, frozen=True, array_like=True, gc=False):
    changes: tuple[Change, ...]
    skipped: tuple[str, ...]  # the paths whose changes were left out
    is_whole: bool  # no blob of it is lost


class Diffs:
    """Reads each pair's changes once, except to the paths that `skip` names.

    `memo` has the diffs that earlier loads read, and gets the new ones.
    """

    def __init__(
        self,
        repository: Repository,
        skip: Callable[[str], bool],
        problems: list[Problem],
        memo: Memo[PairDiff],
    ) -> None:
        self._memo = memo
        self._lost: set[str] = set()  # blobs, which may yet be fetched
        self._repository = repository
        self._skip = skip
        self._problems = problems
        self._known: dict[Pair, tuple[Change, ...]] = {}
        self._texts: dict[str, Packed | None] = {}  # by blob

    def read(self, pairs: list[Pair]) -> Mapping[Pair, tuple[Change, ...]]:
        new = [pair for pair in dict.fromkeys(pairs) if not self._is_known(pair)]
        with ThreadPoolExecutor(_THREADS) as threads:
            for pair, diff in chain.from_iterable(threads.map(self._read_batch, _batches(new))):
                if isinstance(diff, Problem):
                    self._problems.append(diff)
                    self._known[pair] = ()
                else:
                    self._known[pair] = diff.changes
                    if diff.is_whole:
                        self._memo[" ".join(pair)] = diff
        return self._known

    def _is_known(self, pair: Pair) -> bool:
        if pair not in self._known and (earlier := self._memo.get(" ".join(pair))):
            changes, skipped = earlier.changes, earlier.skipped
            if all(map(self._skip, skipped)) and not any(self._skip(c.path) for c in changes):
                self._known[pair] = changes
        return pair in self._known

    def _read_batch(self, pairs: Sequence[Pair]) -> list[tuple[Pair, PairDiff | Problem]]:
        """A lost object costs the pairs that need it, and no others."""
        lines = (f"{commit} {base}" for base, commit in pairs)
        try:
            patches = _patches(
                self._repository.run("diff-tree", *_DIFF_OPTIONS, lines=lines), pairs
            )
        except ArchiveError as error:
            if half := len(pairs) // 2:
                return self._read_batch(pairs[:half]) + self._read_batch(pairs[half:])
            return [(pairs[0], Problem(pairs[0][1], f"its diff cannot be read: {error.message}"))]
        parsed = [list(_files(patch)) for patch in patches]
        wanted = (file for files in parsed for file in files if not self._skip(file.header.path))
        self._fetch(sha for file in wanted for sha in (file.before, file.after))
        with Packer() as packer:
            return [
                (pair, self._diff(files, packer)) for pair, files in zip(pairs, parsed, strict=True)
            ]

    def _diff(self, files: Sequence[_File], packer: Packer) -> PairDiff:
        changes, skipped, is_whole = [], [], True
        for c, hunks, old, new in files:
            if self._skip(c.path):
                skipped.append(c.path)
                continue
            texts = self._texts.get(old), self._texts.get(new)
            changes.append(
                Change(c.path, packed_hunks(hunks, packer), c.kind, c.old_path, c.binary, *texts)
            )
            is_whole &= self._lost.isdisjoint((old, new))
        return PairDiff(tuple(changes), tuple(skipped), is_whole)

    def _fetch(self, shas: Iterable[str]) -> None:
        """Two batches may fetch the same blob at once, which does no harm."""
        new = [sha for sha in dict.fromkeys(shas) if sha not in self._texts and sha.strip("0")]
        found = self._repository.look_up(new)
        self._lost.update([sha for sha, blob in zip(new, found, strict=True) if not blob])
        small = [blob.sha for blob in found if blob and blob.size <= LARGEST_TEXT]
        texts: dict[str, Packed | None] = dict.fromkeys(new)
        with Packer() as packer:
            for sha, data in self._repository.contents(small).items() if small else ():
                if b"\0" not in data:
                    texts[sha] = packer.put(data if data.isascii() else decode(data))
        self._texts.update(texts)


def _batches(pairs: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
    """diff-tree grafts each base onto its commit in memory, so a process can take a commit once."""
    rounds: dict[int, list[Pair]] = {}
    uses: dict[str, int] = {}
    for pair in pairs:
        rounds.setdefault(use := uses.get(pair[1], 0), []).append(pair)
        uses[pair[1]] = use + 1
    size = min(max(len(pairs) // _BATCHES, _FEWEST_PAIRS), _MOST_PAIRS)
    for each in rounds.values():
        yield from (each[at : at + size] for at in range(0, len(each), size))


def _patches(output: bytes, pairs: Sequence[Pair]) -> list[bytes]:
    """What follows the line that names each commit. It starts and ends with a newline."""
    patches, start = [], output.find(b"\n")
    for _, commit in pairs[1:]:
        if not (end := output.find(f"\n{commit}\n".encode(), start) + 1):
            raise ArchiveError(f"git passed over {commit}")
        patches.append(output[start:end])
        start = end + len(commit)
    return [*patches, output[start:]]


def _files(patch: bytes) -> Iterator[_File]:
    for part in patch[:-1].split(_FILE_START)[1:]:
        head, hunks = split_hunks(decode(b"diff --git %b\n" % part))
        before = after = ""
        if blobs := _BLOBS.search(head):
            (before, after), head = blobs.groups(), head[: blobs.start()] + head[blobs.end() :]
        if header := _header(head):
            yield _File(header, hunks, before, after)


@lru_cache(maxsize=1024)
def _header(head: str) -> Change | None:
    return next(iter(parse_patch(head).changes), None)
