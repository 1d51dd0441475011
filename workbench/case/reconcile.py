"""A run that is read again, fitted to what the case holds: ids stay, and no evidence is lost."""

from collections.abc import Callable, Collection, Mapping, Set
from dataclasses import replace
from pathlib import Path

from workbench._util.text import counted
from workbench.case.journal import Journal
from workbench.case.snapshot import Snapshot
from workbench.model import Node, Problem, Run, content_id
from workbench.readers.scores import score_of


def reconcile(
    fresh: Run, known: Set[str], read_case: Callable[[], Snapshot], journal: Journal
) -> Run:
    """The run as it should be stored.

    Args:
        fresh: The run as its reader gave it.
        known: The ids of the runs in the case.
        read_case: Asked only if the run may be among them, since most of a collection are not.
        journal: Its verdicts tell which vanished nodes to keep.
    """
    if known.isdisjoint((fresh.run_id, *fresh.former_ids)) and "log" not in fresh.origin:
        return fresh
    if fresh.run_id in known and _has_only_grown(fresh, read_case()):
        return fresh
    run_id, stored = _identify(fresh, known, snapshot := read_case())
    fresh = replace(fresh, run_id=run_id)
    if stored is None:
        return fresh
    fresh = _renamed(fresh, _stored_ids(fresh, stored))
    nodes = [_with_lost_code(node, stored, snapshot) for node in fresh.nodes]
    nodes = _with_lost_transcripts(nodes, run_id, snapshot)
    labelled = journal.rows("SELECT node_id FROM labels WHERE run_id = ?", run_id)
    judged = {*journal.verdicts(run_id), *(node_id for (node_id,) in labelled)}
    gone = _worth_keeping(stored, fresh, judged)
    if not gone:
        return replace(fresh, nodes=tuple(nodes))
    for node in (snapshot.node(run_id, node_id) for node_id in gone):
        is_stale = fresh.metric != stored.metric and node.status != "failed"
        score = score_of(fresh.metric, node.metrics) if is_stale else node.score
        nodes.append(replace(node, score=score))
    problem = Problem(
        fresh.path,
        f"kept {counted(len(gone), 'node')} from an earlier load that the archive no longer has: "
        + ", ".join(gone[:5]),
    )
    nodes.sort(key=lambda node: node.seq)
    return replace(fresh, nodes=tuple(nodes), problems=(*fresh.problems, problem))


def _has_only_grown(fresh: Run, snapshot: Snapshot) -> bool:
    """Whether it lies where it lay, and has lost nothing. That is usual, and quick to tell."""
    stored = snapshot.outline(fresh.run_id, [""])
    if (fresh.path, fresh.origin) != (stored.path, stored.origin):
        return False
    sql = "SELECT node_id, commit_sha FROM stored.nodes WHERE run_id = ?"
    commits = {(node.node_id, node.commit_sha) for node in fresh.nodes}
    if not commits.issuperset(snapshot.rows(sql, fresh.run_id)):
        return False
    sql = "SELECT DISTINCT transcript_id FROM stored.messages WHERE run_id = ?"
    read = {(message.transcript_id,) for node in fresh.nodes for message in node.messages}
    return read.issuperset(snapshot.rows(sql, fresh.run_id))


def _identify(fresh: Run, known: Set[str], snapshot: Snapshot) -> tuple[str, Run | None]:
    """The id to store the run under, and the earlier load of it, if there is one."""
    if fresh.run_id not in known:
        for former in filter(known.__contains__, fresh.former_ids):
            stored = snapshot.outline(former)
            if stored.path == fresh.path or not Path(stored.path).exists():
                return former, stored
        if stored_earlier := _read_otherwise(fresh, snapshot):
            return stored_earlier.run_id, stored_earlier
    run_id = fresh.run_id
    while run_id in known:
        stored = snapshot.outline(run_id)
        if not (parting := _parting(fresh, stored)):
            return run_id, stored
        run_id = content_id(run_id, parting)
    return run_id, None


def _read_otherwise(fresh: Run, snapshot: Snapshot) -> Run | None:
    """The same log under another id, which a release that read its first rows otherwise gave it."""
    ours = {_row(node) for node in _logged(fresh) if node.message}
    for run in snapshot.runs() if "log" in fresh.origin else ():
        if (run.path, run.origin.get("log")) == (fresh.path, fresh.origin["log"]):
            stored = snapshot.outline(run.run_id)
            theirs = {_row(node) for node in _logged(stored) if node.message}
            if 2 * len(ours & theirs) > max(min(len(ours), len(theirs)), 2):
                return stored
    return None


def _row(node: Node) -> tuple[str, str, str | None]:
    return node.source.rpartition(":")[2], node.message, node.commit_sha


def _parting(fresh: Run, stored: Run) -> str | None:
    """Where two runs that began alike part ways. None if `fresh` is `stored`, read again."""
    same_place = (fresh.path, fresh.origin) == (stored.path, stored.origin)
    if same_place or not Path(stored.path).exists():
        return None
    ours, theirs = _logged(fresh), _logged(stored)
    only_ours = [node.node_id for node in ours if node.node_id not in stored.by_id]
    only_theirs = [node for node in theirs if node.node_id not in fresh.by_id]
    if only_ours and only_theirs:
        return only_ours[0]
    # Rows that are only numbered have the same ids in every run.
    pairs = ((node, stored.by_id[node.node_id]) for node in ours if node.node_id in stored.by_id)
    unlike = (a for a, b in pairs if not a.commit_sha and a.score != b.score)
    first = next(unlike, None) if fresh.metric == stored.metric else None
    return f"{first.node_id} {first.score}" if first else None


def _logged(run: Run) -> list[Node]:
    return [node for node in run.nodes if node.kind != "unlogged"]


def _stored_ids(fresh: Run, stored: Run) -> dict[str, str]:
    """The ids of nodes that changed theirs: a commit that got its row, a row that was reworded."""
    missing = {node.node_id: node for node in stored.nodes if node.node_id not in fresh.by_id}
    by_commit = {node.commit_sha: node for node in missing.values() if node.commit_sha}
    last = next(reversed(_logged(stored)), None)
    by_row = {
        ours.node_id: theirs
        for ours, theirs in zip(_logged(fresh), _logged(stored), strict=False)
        # The last row may have been read while it was half written.
        if ours.source == theirs.source
        and (ours.score == theirs.score or ours.message == theirs.message or theirs is last)
        if not theirs.commit_sha
    }
    # A record that is no longer taken for an experiment may have had the id that its row now gets.
    by_line = {(node.source, node.message, node.score): node for node in missing.values()}
    ids = {}
    for node in fresh.nodes:
        twin = by_commit.get(node.commit_sha or "") or by_row.get(node.node_id)
        if was := stored.by_id.get(node.node_id):
            is_other = was.source != node.source and was.score is None
            twin = by_line.get((node.source, node.message, node.score)) if is_other else None
        if twin and missing.pop(twin.node_id, None):
            ids[node.node_id] = twin.node_id
    return ids


def _renamed(run: Run, ids: Mapping[str, str]) -> Run:
    if not ids:
        return run
    nodes = (
        replace(
            node,
            node_id=ids.get(node.node_id, node.node_id),
            parent_id=ids.get(node.parent_id or "", node.parent_id),
        )
        for node in run.nodes
    )
    return replace(run, nodes=tuple(nodes))


def _with_lost_code(node: Node, stored: Run, snapshot: Snapshot) -> Node:
    """A commit that git has pruned since the last load keeps the diff that was read then."""
    was = stored.by_id.get(node.node_id)
    if was is None or node.commit_sha or not was.commit_sha:
        return node
    changes = snapshot.changes(stored.run_id, node.node_id)
    return replace(node, commit_sha=was.commit_sha, time=was.time, changes=changes)


def _with_lost_transcripts(nodes: list[Node], run_id: str, snapshot: Snapshot) -> list[Node]:
    """A transcript that was attached from another path stays when only the run is loaded again."""
    read = {message.transcript_id for node in nodes for message in node.messages}
    sql = "SELECT DISTINCT node_id, transcript_id FROM stored.messages WHERE run_id = ?"
    bereft = {node for node, transcript in snapshot.rows(sql, run_id) if transcript not in read}

    def restored(node: Node) -> Node:
        was = snapshot.node(run_id, node.node_id)
        lost = tuple(message for message in was.messages if message.transcript_id not in read)
        return replace(node, messages=node.messages + lost, changes=node.changes or was.changes)

    return [restored(node) if node.node_id in bereft else node for node in nodes]


def _worth_keeping(stored: Run, fresh: Run, judged: Collection[str]) -> list[str]:
    """The vanished nodes that were logged or judged, and the vanished nodes they descend from."""
    keep: dict[str, None] = {}
    told = {"", *(node.message for node in fresh.nodes)}
    for node in stored.nodes:
        is_evidence = node.kind != "unlogged" and (
            node.message not in told or node.score is not None or node.code
        )
        if node.node_id not in fresh.by_id and (is_evidence or node.node_id in judged):
            keep[node.node_id] = None
            for ancestor in stored.ancestors(node):
                if ancestor.node_id in fresh.by_id or ancestor.node_id in keep:
                    break
                keep[ancestor.node_id] = None
    return list(keep)
