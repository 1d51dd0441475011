"""Nodes with their diffs and transcripts, read a little ahead of the analyst."""

from collections.abc import Callable, Mapping, Sequence
from threading import Lock

from workbench.model import Node

_KEPT = 96


class WholeNodes:
    """A query scans the whole run, and costs no more for a dozen nodes than for one."""

    def __init__(self, read: Callable[[Sequence[str]], Mapping[str, Node]]) -> None:
        self._read = read
        self._known: dict[str, Node] = {}  # the latest to be asked for comes last
        self._lock = Lock()

    def has(self, node_id: str) -> bool:
        return node_id in self._known

    def get(self, node_ids: Sequence[str]) -> dict[str, Node]:
        with self._lock:
            found = {each: self._known[each] for each in node_ids if each in self._known}
        if missing := [each for each in dict.fromkeys(node_ids) if each not in found]:
            found |= self._read(missing)
        with self._lock:
            others = [each for each in self._known.items() if each[0] not in found]
            self._known = dict(others[-_KEPT:]) | found
        return found
