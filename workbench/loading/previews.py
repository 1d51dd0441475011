"""What a load can show of a large run before it has flagged all of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from workbench._util.imports import collector_paused
from workbench._util.text import one_line
from workbench.flags.assessment import assess, weigh
from workbench.flags.context import Context
from workbench.model import Flag, Lead, Node, Run
from workbench.readers.base import ReadOptions

_FIRST_PART = 250  # nodes: a second's work
_GROWTH = 8  # from one part to the next
_LARGEST_PART = 0.25  # of the run
_LONG = 16  # first parts: a run of that size shows its start before the rest is read


@dataclass(frozen=True)
class Preview:
    """A run as it was read, with the flags of its first `flagged` nodes. They may yet change."""

    run: Run
    flags: Sequence[Flag] = ()
    leads: Sequence[Lead] = ()
    flagged: int = 0
    is_start: bool = False  # the run has only its first nodes, so its best is not known


@runtime_checkable
class Previewer(Protocol):
    """A load's `progress` that also wants each run as soon as it is read, and its first leads."""

    def __call__(self, step: str, /) -> None: ...

    def preview(self, preview: Preview) -> None: ...


def show_start(path: Path, options: ReadOptions, screen: Previewer) -> None:
    """Show the first experiments of a run that is so long that reading it will take a while."""
    from workbench.readers.git import reader as git
    from workbench.readers.openevolve import reader as openevolve

    start = path, options, _FIRST_PART, _FIRST_PART * _LONG
    with collector_paused():
        if run := git.read_start(*start) or openevolve.read_start(*start):
            screen(f"Flagging the start of {one_line(run.name)}")
            found = assess(run)
            screen.preview(Preview(run, found.flags, found.leads, len(run.nodes), is_start=True))


def show_growing(run: Run, examine: Callable[[Run], Context], screen: Previewer) -> None:
    """Show the run's lineage and scores, and then the leads of ever more of it."""
    screen.preview(Preview(run))
    for part in growing_parts(run):
        found = weigh(examine(part))
        screen.preview(Preview(run, found.flags, found.leads, len(part.nodes)))


def best_line_first(run: Run) -> list[Node]:
    """The best node's line of descent from its root, and then the other nodes."""
    line = [run.best, *run.ancestors(run.best)][::-1] if run.best else []
    on_line = {node.node_id for node in line}
    return line + [node for node in run.nodes if node.node_id not in on_line]


def growing_parts(run: Run) -> Iterator[Run]:
    """Ever larger parts of the run. A node comes with its ancestors, so each is a run itself."""
    size, ordered = _FIRST_PART, best_line_first(run)
    # Its leads are on the screen already, and should stay there.
    start = run.nodes[:size] if len(ordered) >= size * _LONG else ()
    while size <= len(ordered) * _LARGEST_PART:
        part = {node.node_id: node for node in (*ordered[:size], *start)}
        yield replace(run, nodes=tuple(sorted(part.values(), key=lambda node: node.seq)))
        size *= _GROWTH
