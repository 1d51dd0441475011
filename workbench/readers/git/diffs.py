"""The diffs between pairs of commits, with the text of each file before and after."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from workbench.errors import ArchiveError
from workbench.model import Change, Problem
from workbench.patches import parse_patch
from workbench.readers.files import decode
from workbench.readers.git.repository import Repository

Pair = tuple[str, str]  # base, commit
DiffReader = Callable[[list[Pair]], Mapping[Pair, tuple[Change, ...]]]

LARGEST_TEXT = 2**20  # a larger file is data: it keeps its hunks, but not its whole text
_COMMIT_LINE = re.compile(rb"^[0-9a-f]{40,64}\n", re.MULTILINE)
_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_BLOBS = re.compile(rb"^index (\w+)\.\.(\w+)", re.MULTILINE)
_OPTIONS = (
    "--stdin",
    "--always",
    "-r",
    "-p",
    "-M",
    "--full-index",
    "--no-ext-diff",
    "--no-textconv",
)


def diff_reader(
    repository: Repository, skip: Callable[[str], bool], problems: list[Problem]
) -> DiffReader:
    """Reads each pair's changes once, except to the paths that `skip` names."""
    known: dict[Pair, tuple[Change, ...]] = {}

    def read(pairs: list[Pair]) -> Mapping[Pair, tuple[Change, ...]]:
        new = [pair for pair in dict.fromkeys(pairs) if pair not in known]
        known.update(_read_diffs(repository, new, skip, problems))
        return known

    return read


def _read_diffs(
    repository: Repository,
    wanted: Sequence[Pair],
    skip: Callable[[str], bool],
    problems: list[Problem],
) -> dict[Pair, tuple[Change, ...]]:
    files = {
        pair: [file for file in map(_parse_file, _FILE_START.split(patch)[1:]) if file]
        for pair, patch in zip(wanted, _patches(repository, wanted, problems), strict=True)
    }
    files = {pair: [f for f in found if not skip(f[0].path)] for pair, found in files.items()}
    texts = _texts(repository, {sha for found in files.values() for f in found for sha in f[1:]})
    return {
        pair: tuple(
            replace(change, before=texts.get(before), after=texts.get(after))
            for change, before, after in found
        )
        for pair, found in files.items()
    }


def _patches(repository: Repository, pairs: Sequence[Pair], problems: list[Problem]) -> list[bytes]:
    """One patch for each pair. A lost object costs the pairs that need it, and no others."""
    # diff-tree grafts each base onto its commit in memory, so a process can take a commit once.
    first_uses = {commit: at for at, (_, commit) in reversed(list(enumerate(pairs)))}
    if len(first_uses) < len(pairs):
        now = [pair for at, pair in enumerate(pairs) if first_uses[pair[1]] == at]
        later = [pair for at, pair in enumerate(pairs) if first_uses[pair[1]] != at]
        patches = _patches(repository, now, problems) + _patches(repository, later, problems)
        by_pair = dict(zip(now + later, patches, strict=True))
        return [by_pair[pair] for pair in pairs]
    try:
        output = repository.run("diff-tree", *_OPTIONS, lines=(f"{c} {base}" for base, c in pairs))
        return _COMMIT_LINE.split(output)[1:]
    except ArchiveError as error:
        if len(pairs) == 1:
            problems.append(Problem(pairs[0][1], f"its diff cannot be read: {error.message}"))
            return [b""]
    half = len(pairs) // 2
    return [
        p for part in (pairs[:half], pairs[half:]) for p in _patches(repository, part, problems)
    ]


def _parse_file(patch: bytes) -> tuple[Change, str, str] | None:
    changes = parse_patch(decode(patch)).changes
    blobs = _BLOBS.search(patch)
    before, after = (blobs[1].decode(), blobs[2].decode()) if blobs else ("", "")
    return (changes[0], before, after) if changes else None


def _texts(repository: Repository, shas: set[str]) -> Mapping[str, str]:
    found = repository.look_up([sha for sha in shas if sha.strip("0")])
    blobs = repository.contents(blob.sha for blob in found if blob and blob.size <= LARGEST_TEXT)
    return {sha: decode(data) for sha, data in blobs.items() if b"\0" not in data}
