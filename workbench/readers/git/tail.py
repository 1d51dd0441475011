"""The commits after a run's last row that are still its work: the log was lost, or cut short."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from itertools import pairwise

from workbench.readers.git.history import Commit, History

_LONGEST_PAUSE = timedelta(days=3)
_LOOP_PACE = timedelta(minutes=30)  # between most of a loop's commits
_SHORTEST_LOOP = 5  # commits
_LONGEST_DIGRESSION = 30  # commits of other work between two stretches of experiments


def tail(
    history: History,
    logged: Sequence[Commit],
    line: Collection[str],
    reach: Collection[str],
    of_any_run: Collection[str],
) -> list[Commit]:
    """What follows straight on within `line`, and then within `reach` for as long as the loop does.

    Commits that lead straight into the next run count too: that is where a scorer gets fixed.
    """
    last = max((c for c in logged if c.sha in line), key=lambda c: c.order, default=None)
    if last is None:
        return []
    later = history.descendants([last.sha], among=reach)
    end = next((at for at, commit in enumerate(later) if commit.sha in of_any_run), len(later))
    straight_on, *stretches = _stretches([last, *later[: end + 1]], line)
    authors = {commit.author for commit in logged}
    taken, digression = straight_on[1:], list[Commit]()
    for stretch in stretches:
        if len(digression) > _LONGEST_DIGRESSION:
            break
        digression += stretch
        if stretch[-1].sha in of_any_run or _is_loop(stretch, authors):
            taken, digression = taken + digression, []
    return [commit for commit in taken if commit.sha not in of_any_run]


def _stretches(commits: Sequence[Commit], line: Collection[str]) -> Iterator[list[Commit]]:
    """Split at each merge, fork or pause, and where the log ends."""
    stretch = [commits[0]]
    for before, commit in pairwise(commits):
        if (
            commit.parents != (before.sha,)
            or commit.time - before.time > _LONGEST_PAUSE
            or (before.sha in line and commit.sha not in line)
        ):
            yield stretch
            stretch = []
        stretch.append(commit)
    yield stretch


def _is_loop(stretch: Sequence[Commit], authors: Collection[str]) -> bool:
    """Whether the run's own authors made most of it, at a loop's pace."""
    quick = sum(
        commit.author in authors and commit.time - before.time <= _LOOP_PACE
        for before, commit in pairwise(stretch)
    )
    return len(stretch) >= _SHORTEST_LOOP and 2 * quick > len(stretch)
