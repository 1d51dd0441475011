"""What a reader is given and what it must do."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, TypeVar

from workbench._util.workers import Job, Workers
from workbench.errors import ArchiveError, WorkbenchError
from workbench.model import Run

Progress = Callable[[str], None]
T = TypeVar("T")


def silent(_step: str) -> None:
    """The progress report of a caller that wants none."""


def counting(progress: Progress, step: str) -> Callable[[float], None]:
    """For work that tells what share of it is done."""
    return lambda share: progress(f"{step}: {share:.0%}")


class Memo(Protocol[T]):
    """Values by key, as in a dict. A key must name all that its value depends on."""

    def get(self, key: str, /) -> T | None: ...

    def __setitem__(self, key: str, value: T, /) -> None: ...


def memoised(
    memo: Memo[T],
    keys: Sequence[str | None],
    jobs: Sequence[Job],
    work: Callable[[list[Job]], Iterable[T]],
    lasts: Callable[[T], bool] = lambda _: True,
) -> list[T]:
    """The result of each job: from the memo, or else worked out and put there.

    Args:
        memo: The results of earlier loads.
        keys: One for each job. Jobs with one key are done once; with None, the job is always done.
        jobs: In any form that `work` takes.
        work: Is given the jobs that are new, and gives their results in order.
        lasts: False for a result that another try could better, which is not kept.
    """
    known = [memo.get(key) if key else None for key in keys]
    new = {keys[at] or at: jobs[at] for at, value in enumerate(known) if value is None}
    found: dict[str | int, T] = {}
    for key, value in zip(new, work([*new.values()]) if new else (), strict=True):
        found[key] = value
        if isinstance(key, str) and lasts(value):
            memo[key] = value
    return [found[keys[at] or at] if value is None else value for at, value in enumerate(known)]


class Cache:
    """Keeps work from one load for the next. This one keeps none; a case's is in `case.cache`."""

    def section(self, name: str, kind: type[T]) -> AbstractContextManager[Memo[T]]:
        """The entries of one job. Those that the block does not use may be forgotten.

        Args:
            name: Tells the job from any other, such as "diffs of FOLDER".
            kind: The type of the values: records, and whatever else msgspec can decode.
        """
        return nullcontext({})


@dataclass(frozen=True)
class ReadOptions:
    """What the analyst knows better than the archive does. What is left as None is worked out.

    Args:
        ref: The branch or commit of a git repository that holds the run.
        log: The score log: a file, or REV:FILE for one that git holds.
        metric: The name of the logged number that is the score.
        lower_is_better: The direction of that score.
        base_source: The source that the run started from, where the archive holds only patches.
        file: The one file of the folder that was asked for. `read_archive` sets it.
        decimal: The log's decimal mark.
        target: A value that the metric should come close to, in place of a direction.
        cache: What earlier loads worked out. A load sets it.
        workers: The other cores. A load sets them.
    """

    ref: str | None = None
    log: str | None = None
    metric: str | None = None
    lower_is_better: bool | None = None
    base_source: Path | None = None
    file: str | None = None
    decimal: Literal[".", ","] | None = None
    target: float | None = None
    cache: Cache = field(default=Cache(), compare=False, repr=False)
    workers: Workers = field(default=Workers(1), compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.target is not None and not math.isfinite(self.target):
            raise WorkbenchError(f"The target must be a finite number, not {self.target}.")
        if self.target is not None and self.lower_is_better is not None:
            raise WorkbenchError("Give a target or a direction, not both.")


class NoRunError(ArchiveError):
    """Nothing in the folder is damaged, and nothing is a run, as in an ordinary repository."""


class Reader(Protocol):
    """One format. docs/plugins.md shows how another package adds one."""

    format: str

    def recognises(self, folder: Path, names: frozenset[str]) -> bool:
        """Whether `folder`, which holds `names`, is of this format. Asked of every folder."""

    def read(self, folder: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
        """Yield the folder's runs. Raise `ArchiveError` only if nothing in it can be read."""
