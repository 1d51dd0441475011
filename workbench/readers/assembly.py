"""What the analyst's options mean for a loop that maximises, and the `Run` that results."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from workbench.errors import ArchiveError
from workbench.model import Direction, Node, Run
from workbench.readers.archive import Archive
from workbench.readers.base import ReadOptions
from workbench.readers.files import names_in


def assemble(
    archive: Archive,
    options: ReadOptions,
    kind: str,
    run_ids: Sequence[str],
    nodes: Iterable[Node],
    metric: str,
    basis: str,
    base: Path | None,
) -> Run:
    """`run_ids` holds the run's id, then any that it had before."""
    nodes = tuple(nodes)  # first, since making them may add to the problems
    direction, why = asked_direction(options)
    return Run(
        run_ids[0],
        kind,
        str(archive.folder),
        archive.folder.name,
        metric,
        direction,
        nodes,
        basis=f"{basis}; {why}",
        origin={"base_source": str(base)} if base else {},
        former_ids=tuple(run_ids[1:]),
        problems=tuple(archive.problems),
    )


def asked_metric(asked: str, nodes: Iterable[Mapping[str, float]]) -> tuple[str, str]:
    """The metric that --metric names, and its basis. An error if no node has it."""
    names = sorted({name for metrics in nodes for name in metrics})
    if asked not in names:
        raise ArchiveError(
            f"No node has a metric called {asked}.",
            f"Give --metric one of: {', '.join(names)}." if names else "",
        )
    return asked, f"{asked}, from --metric"


def asked_direction(options: ReadOptions) -> tuple[Direction, str]:
    """The direction and its basis."""
    if options.lower_is_better:
        return "min", "the direction was given."
    return "max", "this kind of loop maximises."


def base_source(archive: Archive, options: ReadOptions, stored: Path | None = None) -> Path | None:
    """The root's source: the analyst's, else the copy that some loops keep at `stored`."""
    if options.base_source is None:
        return stored.resolve() if stored and names_in(stored) and archive.holds(stored) else None
    if not options.base_source.is_dir():
        raise ArchiveError(
            f"{options.base_source} is not a folder.",
            "Give --base-source the source of the agent that the run started from.",
        )
    return options.base_source.resolve()
