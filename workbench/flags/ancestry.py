"""Questions about descent that must not cost a walk up the line each time."""

from collections.abc import Callable
from typing import TypeVar

from workbench.model import Node, Run

T = TypeVar("T")


def handed_down(run: Run, derive: Callable[[Node, T | None], T]) -> dict[str, T]:
    """Derive a value for each node from its parent's, wherever the parent stands in the run.

    In the result, parents come before their children. A cycle is cut somewhere.
    """
    values: dict[str, T] = {}
    for node in run.nodes:
        pending = [node]
        if node.parent_id not in values:
            for ancestor in run.ancestors(node):
                if ancestor.node_id in values:
                    break
                pending.append(ancestor)
        for member in reversed(pending):
            if member.node_id not in values:
                values[member.node_id] = derive(member, values.get(member.parent_id or ""))
    return values


class Ancestry:
    """Numbers the nodes so that each one's descendants are the ones that follow it."""

    def __init__(self, run: Run) -> None:
        lines = handed_down(run, _with_parent)
        self._heirs = dict.fromkeys(lines, 0)
        for node_id, parent_id in reversed(lines.values()):
            if parent_id is not None:
                self._heirs[parent_id] += self._heirs[node_id] + 1
        self._number: dict[str, int] = {}
        free: dict[str | None, int] = {None: 0}
        for node_id, parent_id in lines.values():
            number = self._number[node_id] = free[parent_id]
            free[parent_id], free[node_id] = number + self._heirs[node_id] + 1, number + 1

    def heirs(self, node: Node) -> int:
        return self._heirs[node.node_id]

    def descends(self, node: Node, ancestor: Node) -> bool:
        gap = self._number[node.node_id] - self._number[ancestor.node_id]
        return 0 < gap <= self.heirs(ancestor)


def _with_parent(node: Node, parent: tuple[str, str | None] | None) -> tuple[str, str | None]:
    return node.node_id, parent[0] if parent else None
