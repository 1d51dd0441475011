"""Which nodes of a run have the same code."""

import re
from collections.abc import Iterator, Mapping

from workbench.flags.ancestry import handed_down
from workbench.model import Change, Node, Run, content_id

# For each file that differs from the root's: its first version and its present one.
_Code = Mapping[str, tuple[str, str]]

_SAYS_REPEAT = re.compile(
    r"\b(re-?(run|ran|measur|scor|eval|test)|repeat|replicat|confirmation run|noise check"
    r"|(same|identical|unchanged) code|no code change)",
    re.IGNORECASE,
)
_ONCE_MORE = re.compile(r"\W+(again|run|take|seed|#)[\W\d]*", re.IGNORECASE)
_LOGGED_AGAIN = re.compile(r"([0-9a-f]{7}.*)~\d+")  # the id of a later row for one commit


def twins(run: Run) -> dict[str, str]:
    """For each node, the first one that is known to have had its code: often itself."""
    codes = handed_down(run, _code)
    first: dict[frozenset[tuple[str, tuple[str, str]]], str] = {}
    found: dict[str, str] = {}
    earlier = dict(_logged_again(run))
    # Rows that share a commit but describe different edits were not all run on that commit.
    unsure = {
        node.node_id
        for later, original in earlier.items()
        if run.by_id[later].changes and not _repeats(run.by_id[later], original)
        for node in (run.by_id[later], original)
    }
    for node in run.nodes:
        if node.node_id in earlier and _repeats(node, earlier[node.node_id]):
            original = earlier[node.node_id].node_id
            found[node.node_id] = found.get(original, original)
        elif node.node_id in unsure:
            found[node.node_id] = node.node_id
        else:
            key = frozenset(codes[node.node_id].items())
            found[node.node_id] = first.setdefault(key, node.node_id)
    return found


def _logged_again(run: Run) -> Iterator[tuple[str, Node]]:
    """Each later row for a commit, and the first row for it."""
    for node in run.nodes:
        if (again := _LOGGED_AGAIN.fullmatch(node.node_id)) and again[1] in run.by_id:
            yield node.node_id, run.by_id[again[1]]


def _repeats(later: Node, original: Node) -> bool:
    added = later.message.removeprefix(original.message)
    is_same_row = later.message == original.message or _ONCE_MORE.fullmatch(added)
    says_so = bool(is_same_row or _SAYS_REPEAT.search(later.message))
    return says_so or (later.status == "kept" and not later.changes)


def _code(node: Node, inherited: _Code | None) -> _Code:
    if inherited is None or node.code is None or not (node.changes or _ran_as_recorded(node)):
        return {"": ("", node.node_id)}  # like nothing before it
    code = dict(inherited)
    for change in node.changes:
        before, after = _versions(change, node)
        original = code.pop(change.path, (before, after))[0]
        if original != after:
            code[change.path] = original, after
    return code


def _versions(change: Change, node: Node) -> tuple[str, str]:
    known = change.kind == "modified" and change.before != change.after
    if not known or change.before is None or change.after is None:
        return "", node.node_id
    return content_id(change.before), content_id(change.after)


def _ran_as_recorded(node: Node) -> bool:
    """A loop often undoes a discard and then logs it, under a commit that holds none of it."""
    is_snapshot = node.code is not None and node.commit_sha is None
    return is_snapshot or node.status != "discarded" or bool(_SAYS_REPEAT.search(node.message))
