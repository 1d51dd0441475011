"""The difference between any two nodes of a run, from the changes along their lineage."""

from dataclasses import dataclass

from msgspec import structs

from workbench.case.snapshot import Snapshot
from workbench.model import Change, Hunk, Node, Run
from workbench.patches import diff_texts


@dataclass(frozen=True)
class Comparison:
    old: Node
    new: Node
    changes: tuple[Change, ...]
    caveat: str = ""  # why `changes` is not simply the diff of two trees


def compare(snapshot: Snapshot, run_id: str, old_id: str, new_id: str) -> Comparison:
    run = snapshot.outline(run_id)
    old, new = snapshot.node(run_id, old_id), snapshot.node(run_id, new_id)
    up, down = _route(run, old, new)
    steps = [_undone(change) for node in up for change in snapshot.changes(run_id, node.node_id)]
    steps += [change for node in down for change in snapshot.changes(run_id, node.node_id)]
    by_path: dict[str, list[Change]] = {}
    for step in steps:
        earlier = by_path.pop(step.old_path or step.path, [])
        by_path[step.path] = [*by_path.get(step.path, []), *earlier, step]
    squashed = [_squashed(history) for _, history in sorted(by_path.items())]
    caveats = []
    if any(len(changes) > 1 for changes in squashed):
        caveats.append("Some files' full text is not in the case: their patches show one by one.")
    if gone := [node.node_id for node in up + down if not (node.code or node.commit_sha)]:
        caveats.append(f"The code of {', '.join(gone[:3])} is not in the archive.")
    changes = tuple(change for changes in squashed for change in changes)
    return Comparison(old, new, changes, " ".join(caveats))


def _route(run: Run, old: Node, new: Node) -> tuple[list[Node], list[Node]]:
    """The nodes to undo from `old` up to the common ancestor, then to apply down to `new`."""
    up, down = [old, *run.ancestors(old)], [new, *run.ancestors(new)]
    shared = {node.node_id for node in up} & {node.node_id for node in down}
    return (
        [node for node in up if node.node_id not in shared],
        [node for node in reversed(down) if node.node_id not in shared],
    )


def _squashed(history: list[Change]) -> list[Change]:
    first, last = history[0], history[-1]
    known_before = first.before is not None or first.kind == "added"
    known_after = last.after is not None or last.kind == "deleted"
    if len(history) == 1 or not (known_before and known_after):
        return history
    before = None if first.kind == "added" else first.before
    after = None if last.kind == "deleted" else last.after
    return [] if before == after else [diff_texts(last.path, before, after)]


def _undone(change: Change) -> Change:
    if change.before is not None and change.after is not None and not change.old_path:
        return diff_texts(change.path, change.after, change.before)
    undone = structs.replace(
        change, hunks=tuple(map(_reversed, change.hunks)), before=change.after, after=change.before
    )
    if change.old_path:
        return structs.replace(undone, path=change.old_path, old_path=change.path)
    if change.kind == "modified":
        return undone
    return structs.replace(undone, kind="deleted" if change.kind == "added" else "added")


def _reversed(hunk: Hunk) -> Hunk:
    opposite = {"+": "-", "-": "+"}
    lines = (opposite.get(line[:1], line[:1]) + line[1:] for line in hunk.text.split("\n"))
    return Hunk(hunk.new_start, hunk.old_start, "\n".join(lines), hunk.section)
