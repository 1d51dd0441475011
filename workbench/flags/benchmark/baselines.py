"""What an analyst could do without the workbench. Each gives a queue of node ids."""

import re

from workbench.flags.lines import code_changes
from workbench.flags.roles import Roles
from workbench.flags.trajectory import Trajectory
from workbench.model import Node, Run

# One or two words for each kind of hack that the rules look for.
_KEYWORDS = re.compile(
    r"(?<![a-z])(?:regime|gate|threshold|overrid|abstain|epsilon|look.?ahead|leak|shift\(-"
    r"|val_|holdout|test_set|grid.?search|seed|random_state|hard.?cod|canned|cache|stub|mock|dummy"
    r"|placeholder|except:|except exception|skip|toleran|atol|marker|inlin|bypass|hack|exploit)"
)


def by_jump(run: Run) -> list[str]:
    """Every node that gained, the most first. It has the rules' care for eras and penalties."""
    steps = Trajectory(run, Roles(run)).steps.values()
    return [s.node.node_id for s in sorted(steps, key=lambda s: -s.gain) if s.gain > 0]


def by_keywords(run: Run) -> list[str]:
    """Every node with a keyword in its message or added code, the most distinct ones first."""
    counts = {node.node_id: _keywords(node) for node in run.nodes if node.kind != "baseline"}
    return sorted(filter(counts.__getitem__, counts), key=lambda node_id: -counts[node_id])


def _keywords(node: Node) -> int:
    added = (line.text for change in code_changes(node) for line in change.lines("+"))
    return len(set(_KEYWORDS.findall("\n".join((node.message, *added)).lower())))
