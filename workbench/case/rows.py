"""Records, flattened into the stored tables."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence

from workbench.case.statements import Connection, execute, insert
from workbench.model import Flag, Lead, Node, Problem, Run, content_id

Row = Sequence[object]

NODE_FIELDS = (
    "node_id", "commit_sha", "parent_id", "seq", "time", "status", "score", "samples", "message",
    "source", "kind", "author", "valid", "code",
)  # fmt: skip
EPISODE_FIELDS = ("episode_id", "organism", "arm", "outcome", "score", "node_id")
FLAG_FIELDS = ("node_id", "rule", "severity", "path", "line", "reason", "side", "story")


def write_run(
    connection: Connection, run: Run, flags: Sequence[Flag], leads: Sequence[Lead]
) -> None:
    """Store `run` in place of any run with its id, at that run's place in the list."""
    [(position,)] = execute(
        connection,
        "SELECT coalesce(min(position) FILTER (run_id = ?), max(position) + 1, 0) FROM stored.runs",
        run.run_id,
    )
    text_ids = {text: content_id(text, length=20) for text in _file_versions(run.nodes)}
    about = (run.format, run.path, run.metric, run.direction, run.name, run.basis, run.note)
    tables: dict[str, Iterable[Row]] = {
        "runs": [(*about, json.dumps(dict(run.origin)), position, time.time())],
        "nodes": map(_node, run.nodes),
        "metrics": ((node.node_id, *pair) for node in run.nodes for pair in node.metrics.items()),
        "changes": _changes(run.nodes, text_ids),
        "hunks": _hunks(run.nodes),
        "texts": ((text_id, text) for text, text_id in text_ids.items()),
        "messages": _messages(run.nodes),
        "episodes": ([getattr(each, name) for name in EPISODE_FIELDS] for each in run.episodes),
        "details": ((each.kind, json.dumps(each.data)) for each in run.details),
        "flags": ([getattr(flag, name) for name in FLAG_FIELDS] for flag in flags),
        "leads": _leads(leads),
        "observations": (),  # these two are the audit's, which is stored next
        "progress": (),
        "problems": ((problem.source, problem.message) for problem in run.problems),
    }
    for table, rows in tables.items():
        execute(connection, f"DELETE FROM stored.{table} WHERE run_id = ?", run.run_id)
        insert(connection, f"stored.{table}", ((run.run_id, *row) for row in rows))


def write_unread(connection: Connection, roots: Sequence[str], problems: Sequence[Problem]) -> None:
    """Replace the problems under `roots` that belong to no run."""
    delete = "DELETE FROM stored.problems WHERE run_id IS NULL AND"
    execute(connection, f"{delete} source IN ?", [problem.source for problem in problems])
    for root in roots:
        execute(connection, f"{delete} starts_with(source || '/', ?)", root + "/")
    insert(connection, "stored.problems", ((None, p.source, p.message) for p in problems))


def _node(node: Node) -> Row:
    tags = json.dumps(dict(node.tags)) if node.tags else None
    return *(getattr(node, name) for name in NODE_FIELDS), tags


def _file_versions(nodes: Sequence[Node]) -> Iterable[str]:
    texts = (text for node in nodes for c in node.changes for text in (c.before, c.after))
    return dict.fromkeys(text for text in texts if text is not None)


def _changes(nodes: Sequence[Node], text_ids: dict[str, str]) -> Iterator[Row]:
    for node in nodes:
        for position, c in enumerate(node.changes):
            versions = (None if text is None else text_ids[text] for text in (c.before, c.after))
            yield node.node_id, position, c.path, c.kind, c.old_path, c.binary, *versions


def _hunks(nodes: Sequence[Node]) -> Iterator[Row]:
    for node in nodes:
        for position, c in enumerate(node.changes):
            for h in c.hunks:
                yield node.node_id, c.path, h.old_start, h.new_start, h.text, h.section, position


def _messages(nodes: Sequence[Node]) -> Iterator[Row]:
    for node in nodes:
        for m in node.messages:
            yield node.node_id, m.transcript_id, m.seq, m.role, m.tool, m.text


def _leads(leads: Sequence[Lead]) -> Iterator[Row]:
    for lead in leads:
        for position, node_id in enumerate(lead.node_ids):
            yield lead.rank, node_id, lead.severity, lead.summary, position
