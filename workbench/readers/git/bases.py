"""Which of several states a commit was built on: the one that it differs from least."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from workbench.model import Change
from workbench.readers.git.diffs import DiffReader

_ADDED, _REMOVED = re.compile(r"\n\+(.*)"), re.compile(r"\n-(.*)")


class _Edit(NamedTuple):
    size: int  # the lines of code added and removed
    touched: set[str]
    net: set[str]  # the lines that there are surely more or fewer of

    def least_distance(self, other: "_Edit") -> int:
        """No diff between what two edits made of one state can be smaller than this."""
        return len(self.net - other.touched) + len(other.net - self.touched)


def nearest_bases(
    bases: Mapping[str, Sequence[str]], read_diffs: DiffReader, is_code: Callable[[str], bool]
) -> dict[str, tuple[str, tuple[Change, ...]]]:
    """Each commit's base and diff. On a tie the first base, the last kept state, wins.

    A commit that undoes the discard before it is nearer to the state before that. Its diff from
    there mostly shows as much, and then git need not compare it with the discards.
    """
    diffs = read_diffs([(choices[0], sha) for sha, choices in bases.items()])

    @lru_cache(maxsize=16)
    def edit(base: str, sha: str) -> _Edit:
        texts = [hunk.text for c in diffs[base, sha] if is_code(c.path) for hunk in c.hunks]
        text = "\n" + "".join(texts)
        added, removed = _ADDED.findall(text), _REMOVED.findall(text)
        return _Edit(len(added) + len(removed), {*added, *removed}, {*added} ^ {*removed})

    def may_be_nearer(discard: str, kept: str, sha: str) -> bool:
        if (kept, discard) not in diffs or any(c.binary for c in diffs[kept, discard]):
            return True
        ours = edit(kept, sha)
        return ours.least_distance(edit(kept, discard)) < ours.size

    rivals = {
        sha: nearer
        for sha, (kept, *discards) in bases.items()
        if (nearer := [discard for discard in discards if may_be_nearer(discard, kept, sha)])
    }
    diffs = read_diffs([(base, sha) for sha in rivals for base in rivals[sha]])
    chosen = {sha: choices[0] for sha, choices in bases.items()}
    for sha, others in rivals.items():
        chosen[sha] = min((chosen[sha], *others), key=lambda base: edit(base, sha).size)
    return {sha: (base, diffs[base, sha]) for sha, base in chosen.items()}
