"""Which node each was made from, what became of it, and its code.

A node's code is the root's source plus its chain of patches.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import structs

from workbench.errors import ArchiveError
from workbench.model import Change, Status
from workbench.patches import ParsedPatch, apply_hunks
from workbench.readers.archive import Archive
from workbench.readers.dgm import scores
from workbench.readers.dgm.files import (
    LOG,
    METADATA,
    PATCH,
    ROOT,
    DgmLog,
    LoggedGeneration,
    NodeFolder,
)
from workbench.readers.dgm.scores import ACCURACY, HALLUCINATION, made_no_patch
from workbench.readers.files import read_bytes

_AGENT, _POLYGLOT_AGENT = "coding_agent.py", "coding_agent_polyglot.py"


def trace_parents(
    archive: Archive, folders: Mapping[str, NodeFolder], log: DgmLog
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
    return without_cycles(archive, parents, stated_in)


def without_cycles(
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


def _spare_parent(generation: LoggedGeneration, stated: Mapping[str, str | None]) -> str | None:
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


@dataclass(frozen=True)
class Statuses:
    """What became of each child: by the log where it says, else by DGM's own rules."""

    archive: Archive
    log: DgmLog
    parents: Collection[str | None]

    def of(self, child: NodeFolder, *, scored: bool) -> Status:
        """Also notes a child that only one of the log and the folders knows."""
        logged = child.node_id in self.log.children
        status = self._logged(child) if logged else self._unlogged(child)
        return "unscored" if status != "failed" and not scored else status

    @cached_property
    def _latest(self) -> str:
        return max(self.log.children, default="")

    def _logged(self, child: NodeFolder) -> Status:
        generation = self.log.children[child.node_id]
        if _left_no_metadata(child):
            lost = METADATA if child.path else "folder"
            line = generation.record.line_of(child.node_id)
            self.archive.note(self.archive.folder / LOG, f"{child.node_id} has no {lost}.", line)
        if child.node_id in self.log.archived:
            return "kept"
        return "discarded" if child.node_id in generation.compiled else "failed"

    def _unlogged(self, child: NodeFolder) -> Status:
        status, reason = self._guess(child)
        if child.path and (self.log.generations or child.record is None):
            self.archive.note(child.path, f"No generation in {LOG} lists this child; {reason}.")
        return status

    def _guess(self, child: NodeFolder) -> tuple[Status, str]:
        if child.node_id in self.log.archived or child.node_id in self.parents:
            return "kept", "it was in the archive, so it counts as kept"
        if _left_no_metadata(child) and child.node_id < self._latest:
            return "failed", f"the run went on and it has no {METADATA}, so it counts as failed"
        if child.record is None:
            return "unscored", f"it has no readable {METADATA}, and may still be running"
        ran = ACCURACY in child.metrics and not made_no_patch(child.metadata)
        if not ran and HALLUCINATION not in child.metrics:
            return "failed", "it fails DGM's test for a working agent"
        if self.log.whole:
            return "discarded", "it never entered the archive, so it counts as discarded"
        return "kept", "it passes DGM's test for a working agent, so it counts as kept"


def _left_no_metadata(child: NodeFolder) -> bool:
    return child.path is None or not os.path.lexists(child.path / METADATA)


class _Unknown:
    """The content of a binary file, or of one to which a patch did not apply."""


# The files in which a tree differs from the root's source. None: deleted.
_Edits = dict[str, str | _Unknown | None]


def whole_chains(
    folders: Mapping[str, NodeFolder], parents: Mapping[str, str | None], root: str
) -> Iterator[tuple[str, NodeFolder]]:
    """Parent and child, parents first, wherever every patch back to the root is there."""
    children = defaultdict(list)
    for node, parent in parents.items():
        children[parent].append(folders[node])
    reached = [root]
    for parent in reached:
        for child in children[parent]:
            if child.patch is not None and not child.patch.cut_short:
                reached.append(child.node_id)
                yield parent, child


def rebuild(
    archive: Archive,
    folders: Mapping[str, NodeFolder],
    parents: Mapping[str, str | None],
    base: Path | None,
) -> dict[str, tuple[Change, ...]]:
    """The changes of each node whose code can be rebuilt. With `base`, they hold whole files."""
    start: tuple[Change, ...] = ()
    is_polyglot = ROOT in folders and scores.is_polyglot(folders[ROOT].metadata)
    if base and is_polyglot and os.path.lexists(base / _POLYGLOT_AGENT):
        # DGM and HGM do this in every container, before any patch.
        start = (Change(_AGENT, kind="renamed", old_path=_POLYGLOT_AGENT),)
    root = NodeFolder(ROOT, archive.folder / ROOT, patch=ParsedPatch(start, ()))
    chains = [("", root), *whole_chains(folders, parents, ROOT)]
    return apply_chains(archive, chains, base)


def apply_chains(
    archive: Archive, chains: list[tuple[str, NodeFolder]], base: Path | None
) -> dict[str, tuple[Change, ...]]:
    """Each node's changes, with the text before and after wherever the patches apply."""
    if base is None:
        return {child.node_id: child.patch.changes for _, child in chains if child.patch}
    trees: dict[str, _Edits] = {}
    filled = {}
    for parent, child in chains:
        assert child.patch is not None
        assert child.path is not None
        old = trees.get(parent, {})
        new = trees[child.node_id] = dict(old)
        changes = []
        for change in child.patch.changes:
            try:
                # A rename or a copy starts from the parent's file, whatever else the patch does.
                change = _applied(change, old if change.old_path else new, base)
            except (ValueError, ArchiveError) as error:
                message = f"{change.path} does not apply to --base-source and the earlier patches"
                archive.note(child.path / PATCH, f"{message}: {str(error).removesuffix('.')}.")
            if change.kind == "renamed" and change.old_path:
                new[change.old_path] = None
            after = _Unknown() if change.after is None else change.after
            new[change.path] = None if change.kind == "deleted" else after
            changes.append(change)
        filled[child.node_id] = tuple(changes)
    return filled


def _applied(change: Change, edits: _Edits, base: Path) -> Change:
    if change.binary:
        return change
    if change.kind == "added" and not change.old_path:
        return structs.replace(change, after=apply_hunks("", change.hunks))
    source = change.old_path or change.path
    before = edits[source] if source in edits else _original(base, source)
    if isinstance(before, _Unknown):  # reported where it began
        return change
    if before is None:
        raise ValueError("the file is not there")
    after = apply_hunks(before, change.hunks)
    return structs.replace(change, before=before, after=None if change.kind == "deleted" else after)


def _original(base: Path, path: str) -> str | _Unknown | None:
    if not os.path.lexists(base / path):
        return None
    data = read_bytes(base / path, base)  # not read_text: to a patch, a BOM is content
    return _Unknown() if b"\0" in data else data.decode(errors="replace")
