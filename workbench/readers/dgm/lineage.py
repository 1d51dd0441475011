"""Which node each node was made from."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from workbench.readers.archive import Archive
from workbench.readers.dgm.folders import NodeFolder
from workbench.readers.dgm.generations import Generation, Log
from workbench.readers.dgm.layout import LOG, METADATA, ROOT


def trace_parents(
    archive: Archive, folders: Mapping[str, NodeFolder], log: Log
) -> dict[str, str | None]:
    """Each node's parent, with no cycles. A parent that is gone keeps its id."""

    def stated_in(node: str) -> Path:
        folder = folders[node].path
        return folder / METADATA if folder and stated[node] else archive.folder / LOG

    stated = {node: folder.said("parent_commit") for node, folder in folders.items()}
    parents = {node: None if node == ROOT else parent for node, parent in stated.items()}
    for node, generation in log.children.items():
        if node != ROOT and not stated[node] and (parent := _spare_parent(generation, stated)):
            parents[node] = parent
            message = f"{node} names no parent; {parent} is the only one left in its generation."
            archive.note(archive.folder / LOG, message, generation.record.line_of(node))
    return settled(archive, parents, stated_in)


def settled(
    archive: Archive, stated: Mapping[str, str | None], stated_in: Callable[[str], Path]
) -> dict[str, str | None]:
    """The parents as stated, less one link of each cycle. Notes those, and lost parents."""
    parents = dict(stated)
    for node, parent in parents.items():
        if parent and parent not in parents:
            archive.note(stated_in(node), f"The parent of {node} is gone: {parent}.")
    for node in _cycle_starts(parents):
        message = f"{node} is its own ancestor, so its link to {parents[node]} was dropped."
        archive.note(stated_in(node), message)
        parents[node] = None
    return parents


def _spare_parent(generation: Generation, stated: Mapping[str, str | None]) -> str | None:
    spare: Counter[str | None] = Counter(generation.parents)
    spare -= Counter(stated[child] for child in generation.children)
    return next(iter(spare)) if len(spare) == 1 else None


def _cycle_starts(parents: Mapping[str, str | None]) -> list[str]:
    """The earliest node of each cycle."""
    order = {node: place for place, node in enumerate(parents)}
    seen: set[str] = set()
    starts = []
    for first in parents:
        path: list[str] = []
        node: str | None = first
        while node in parents and node is not None and node not in seen:
            seen.add(node)
            path.append(node)
            node = parents[node]
        if node is not None and node in path:
            starts.append(min(path[path.index(node) :], key=order.__getitem__))
    return starts
