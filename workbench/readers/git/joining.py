"""Which commit each log row is: by its hash, else by its tag, else by its description."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from workbench.readers.git.history import Commit
from workbench.readers.scorelog import Row

_LEAST_LIKENESS = 0.6
_WIDEST_SEARCH = 300  # commits; among more, some unrelated one is bound to read alike
_NUMBERED = re.compile(r"(?:exp(?:eriment)?|run|round|iter(?:ation)?|trial|attempt)[\W_]*0*(?=\d)")


@dataclass(frozen=True)
class Join:
    commits: Sequence[Commit | None]  # one for each row
    by_description: int  # how many of them are a guess

    @property
    def found(self) -> list[Commit]:
        return [commit for commit in self.commits if commit]


def join(rows: Sequence[Row], hashes: Mapping[str, Commit], free: Sequence[Commit]) -> Join:
    """`free` holds the commits, oldest first, that a row without a hash could be."""
    commits = list(_by_hash(rows, hashes))
    taken = {commit.sha for commit in commits if commit}
    free = [c for c in free if c.sha not in taken and not c.subject.startswith('Revert "')]
    _by_tag(rows, commits, free)
    before = sum(commit is not None for commit in commits)
    _by_description(rows, commits, free)
    return Join(commits, sum(commit is not None for commit in commits) - before)


def _by_hash(rows: Sequence[Row], hashes: Mapping[str, Commit]) -> Iterator[Commit | None]:
    kept: set[str | None] = set()
    for row in rows:
        # A discarded row that repeats a kept hash names what it was tried on, not itself.
        borrowed = row.status in ("discarded", "failed") and row.commit in kept and not row.series
        yield None if borrowed else hashes.get(row.commit or "")
        if row.status == "kept":
            kept.add(row.commit)


def _by_tag(rows: Sequence[Row], commits: list[Commit | None], free: Sequence[Commit]) -> None:
    """Backwards, because an earlier run in the same history may have used the same tags."""
    if not any(row.tag and not row.commit for row in rows):
        return
    tagged = defaultdict(list)
    for commit in free:
        for tag in _openings(commit.subject):
            tagged[tag].append(commit)
    later: Commit | None = None
    for at, row in reversed(list(enumerate(rows))):
        if row.tag and not row.commit:
            candidates = tagged.get(_normal_tag(row.tag), [])
            earlier = [commit for commit in candidates if not later or commit.order < later.order]
            commits[at] = max(earlier, key=lambda c: (_likeness(row, c), c.order), default=None)
        later = commits[at] or later


def _normal_tag(text: str) -> str:
    """So that "Exp-007", "exp 7" and "7" are one tag."""
    text = re.sub(r"^\W+", "", text.lower())
    return text[match.end() :] if (match := _NUMBERED.match(text)) else re.sub(r"^0+\B", "", text)


def _openings(subject: str) -> Iterator[str]:
    """The tags that a subject can be said to start with: "exp1" is not one of "exp12: ..."."""
    if re.match(r"\d+[ %x]", subject):  # a quantity, as in "5 layers"
        return
    subject = _normal_tag(subject)[:60]
    for end in re.finditer(r"\w(?=$|[\s:,)\]]|[.-](?!\w))", subject):
        yield subject[: end.end()]


def _by_description(
    rows: Sequence[Row], commits: list[Commit | None], free: Sequence[Commit]
) -> None:
    """In order, and only among the commits between the rows' nearest joined neighbours."""
    taken = {commit.sha for commit in commits if commit}
    left = [commit for commit in free if commit.sha not in taken and len(commit.parents) == 1]
    upper = _next_orders(commits, default=max((c.order for c in left), default=0) + 1)
    start: int | None = None
    for at, row in enumerate(rows):
        if joined := commits[at]:
            start = bisect_left(left, joined.order, key=_order)
        elif row.description and not row.baseline:
            end = bisect_left(left, upper[at], key=_order)
            # Until a first row is joined, all before `end` may be inherited.
            first = start if start is not None else max(end - _WIDEST_SEARCH, 0)
            window = left[first : min(end, first + _WIDEST_SEARCH)]
            # A row with a hash of its own is another commit, unless that was only amended.
            least = 1.0 if row.commit else _LEAST_LIKENESS
            best = max(window, key=lambda commit: _likeness(row, commit), default=None)
            if best and _likeness(row, best) >= least:
                commits[at] = best
                start = left.index(best, first) + 1


def _order(commit: Commit) -> int:
    return commit.order


def _next_orders(commits: Sequence[Commit | None], default: int) -> list[int]:
    orders = []
    for commit in reversed(commits):
        orders.append(default := commit.order if commit else default)
    return orders[::-1]


def _likeness(row: Row, commit: Commit) -> float:
    """Shared words, from 0 to 1. Descriptions that disagree on a number are not alike at all."""
    ours, theirs = _words(row.description), _words(commit.subject)
    numbers = [{word for word in words if word[0].isdigit()} for words in (ours, theirs)]
    if not (ours and theirs) or not (numbers[0] <= numbers[1] or numbers[1] <= numbers[0]):
        return 0
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


@lru_cache(maxsize=4 * _WIDEST_SEARCH)
def _words(text: str) -> set[str]:
    text = re.sub(r"^\w+:\s", "", text.partition("\n")[0].lower())  # a prefix such as "exp: "
    return set(re.findall(r"\d+(?:\.\d+)?|[^\W\d]\w*", text)) - {"from", "to", "for", "the", "in"}
