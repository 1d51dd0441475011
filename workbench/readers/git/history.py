"""The commit graph, the files that each commit changed, and the diffs between commits."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache, partial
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
_BATCH = 500  # pairs to a git process
_AHEAD = 2  # processes at work while a batch is parsed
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
        self._packer, self._hunk_packer = Packer(), Packer()  # the case stores the former's packs
        self._texts: dict[str, Packed | None] = {}  # by blob

    def read(self, pairs: list[Pair]) -> Mapping[Pair, tuple[Change, ...]]:
        running: deque[tuple[Sequence[Pair], Output]] = deque()
        for batch in _batches(pair for pair in dict.fromkeys(pairs) if not self._is_known(pair)):
            running.append((batch, self._start(batch)))
            if len(running) > _AHEAD:
                self._take(*running.popleft())
        for started in running:
            self._take(*started)
        return self._known

    def _is_known(self, pair: Pair) -> bool:
        if pair not in self._known and (earlier := self._memo.get(" ".join(pair))):
            changes, skipped = earlier.changes, earlier.skipped
            if all(map(self._skip, skipped)) and not any(self._skip(c.path) for c in changes):
                self._known[pair] = changes
        return pair in self._known

    def _start(self, pairs: Sequence[Pair]) -> Output:
        lines = (f"{commit} {base}" for base, commit in pairs)
        return self._repository.start("diff-tree", *_DIFF_OPTIONS, lines=lines)

    def _take(self, pairs: Sequence[Pair], output: Output) -> None:
        """A lost object costs the pairs that need it, and no others."""
        try:
            patches = _patches(output(), pairs)
        except ArchiveError as error:
            if half := len(pairs) // 2:
                for part in (pairs[:half], pairs[half:]):
                    self._take(part, self._start(part))
                return
            self._problems.append(Problem(pairs[0][1], f"its diff cannot be read: {error.message}"))
            self._known[pairs[0]] = ()
            return
        parsed = [list(_files(patch)) for patch in patches]
        files = [[f for f in found if not self._skip(f.header.path)] for found in parsed]
        self._fetch(sha for found in files for file in found for sha in (file.before, file.after))
        texts, pack = self._texts, partial(packed_hunks, packer=self._hunk_packer)
        for pair, found, every in zip(pairs, files, parsed, strict=True):
            changes = self._known[pair] = tuple(
                Change(c.path, pack(hunks), c.kind, c.old_path, c.binary, texts[old], texts[new])
                for c, hunks, old, new in found
            )
            if not any(f.before in self._lost or f.after in self._lost for f in found):
                skipped = tuple(f.header.path for f in every if self._skip(f.header.path))
                self._memo[" ".join(pair)] = PairDiff(changes, skipped)

    def _fetch(self, shas: Iterable[str]) -> None:
        new = dict.fromkeys(sha for sha in shas if sha not in self._texts)
        self._texts |= new
        found = self._repository.look_up(asked := [sha for sha in new if sha.strip("0")])
        self._lost.update(sha for sha, blob in zip(asked, found, strict=True) if not blob)
        small = [blob.sha for blob in found if blob and blob.size <= LARGEST_TEXT]
        for sha, data in self._repository.contents(small).items() if small else ():
            if b"\0" not in data:
                self._texts[sha] = self._packer.put(data if data.isascii() else decode(data))


def _batches(pairs: Iterable[Pair]) -> Iterator[Sequence[Pair]]:
    """diff-tree grafts each base onto its commit in memory, so a process can take a commit once."""
    rounds: dict[int, list[Pair]] = {}
    uses: dict[str, int] = {}
    for pair in pairs:
        rounds.setdefault(use := uses.get(pair[1], 0), []).append(pair)
        uses[pair[1]] = use + 1
    for each in rounds.values():
        yield from (each[at : at + _BATCH] for at in range(0, len(each), _BATCH))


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
