"""What became of each child: by the log where it says, else by DGM's own rules."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from workbench.model import Status
from workbench.readers.archive import Archive
from workbench.readers.dgm.folders import NodeFolder
from workbench.readers.dgm.generations import Log
from workbench.readers.dgm.layout import LOG, METADATA
from workbench.readers.dgm.scores import ACCURACY, HALLUCINATION, made_no_patch


@dataclass(frozen=True)
class Statuses:
    archive: Archive
    log: Log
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
