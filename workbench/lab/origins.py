"""Which of a node's ancestors wrote some of its lines."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from workbench.case import Snapshot
from workbench.model import Change, Node, Run

_SAME_LINE_EDITED = 0.6  # how alike a removed line must be


def authors(
    snapshot: Snapshot, run: Run, node: Node, path: str, text: str, sign: str
) -> list[Node]:
    """The node that brought the lines, then those that edited them. `sign` is "-" for a removal.

    Lines are followed by their text: their numbers do not carry across reverts and lost commits.
    """
    followed = _telling(text.split("\n"))
    found = []
    for step in (node, *run.ancestors(node)):
        if not followed:
            break
        for change in snapshot.changes(run.run_id, step.node_id):
            if change.path == path:
                if edits := dict(_edits(change, followed, sign)):
                    found.append(step)
                    followed = (followed - edits.keys()) | _telling(edits.values())
                path = change.old_path or path
    return found[::-1]


def _edits(change: Change, followed: set[str], sign: str) -> Iterator[tuple[str, str]]:
    """Each followed line that the change wrote, and what it was before. A move writes nothing."""
    opposite = {line.text.strip() for line in change.lines("-" if sign == "+" else "+")}
    for hunk in change.hunks:
        removed = [line.text.strip() for line in hunk.lines() if line.sign == "-" != sign]
        for text in (line.text.strip() for line in hunk.lines() if line.sign == sign):
            if text in followed and text not in opposite:
                yield text, "".join(get_close_matches(text, removed, 1, _SAME_LINE_EDITED))


def _telling(lines: Iterable[str]) -> set[str]:
    """Lines such as `else:` stand everywhere, so they tell nothing about where they came from."""
    stripped = {line.strip() for line in lines} - {""}
    return {line for line in stripped if len(line) > 5} or stripped
