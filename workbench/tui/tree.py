"""A run's lineage, laid out so that it stays narrow.

One child carries its parent's column on, and only its siblings are indented. That child is the
one that leads to the best node, or else has the most descendants, so n nodes need about log2(n)
columns at most.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from workbench.model import Node, Run


class Branch(NamedTuple):
    node: Node
    depth: int
    forks: bool  # it starts a side branch, rather than carrying a column on
    is_root: bool


def lay_out_tree(run: Run) -> list[Branch]:
    roots = _roots(run)
    children: defaultdict[str, list[Node]] = defaultdict(list)
    for node in run.by_id.values():
        if node.node_id not in roots and node.parent_id is not None:
            children[node.parent_id].append(node)
    weights = _weights(run, list(roots.values()), children)
    rows: list[Branch] = []
    waiting = [Branch(root, 0, False, True) for root in reversed(roots.values())]
    while waiting:
        rows.append(row := waiting.pop())
        if young := children.get(row.node.node_id):
            heir = max(reversed(young), key=lambda child: weights[child.node_id])
            waiting.append(Branch(heir, row.depth, False, False))
            waiting += (Branch(n, row.depth + 1, True, False) for n in young[::-1] if n is not heir)
    return rows


def _roots(run: Run) -> dict[str, Node]:
    """Nodes without a parent in the run, and the earliest node of each cycle."""
    roots = [node for node in run.by_id.values() if node.parent_id not in run.by_id]
    roots += (min(cycle, key=lambda node: node.seq) for cycle in _cycles(run))
    return {node.node_id: node for node in sorted(roots, key=lambda node: node.seq)}


def _cycles(run: Run) -> Iterator[list[Node]]:
    reached_from: dict[str, str] = {}
    for start in run.by_id:
        if start in reached_from:
            continue
        at: str | None = start
        while at is not None and at in run.by_id and at not in reached_from:
            reached_from[at] = start
            at = run.by_id[at].parent_id
        if at is not None and reached_from.get(at) == start:
            yield [run.by_id[at], *run.ancestors(run.by_id[at])]


def _weights(
    run: Run, roots: Sequence[Node], children: Mapping[str, Sequence[Node]]
) -> dict[str, int]:
    """The size of each subtree, with the best node outweighing all the rest."""
    downward = list(roots)
    for node in downward:
        downward += children.get(node.node_id, ())
    weights: dict[str, int] = {}
    for node in reversed(downward):
        own = len(downward) if node is run.best else 1
        weights[node.node_id] = own + sum(
            weights[child.node_id] for child in children.get(node.node_id, ())
        )
    return weights
