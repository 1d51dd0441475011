"""The stored tables, read back as records."""

import json
from collections import defaultdict
from dataclasses import replace
from threading import Lock
from typing import Any

from workbench.case.rows import FLAG_FIELDS, NODE_FIELDS
from workbench.case.statements import Connection, execute
from workbench.case.texts import read_texts
from workbench.errors import CaseError
from workbench.model import Change, Flag, Hunk, Lead, Message, Node, Problem, Run

_OF_NODE = "run_id = ? AND node_id = ?"


class Snapshot:
    """The case as one load left it. Safe to share between threads."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = Lock()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self._lock:
            return execute(self._connection, sql, *parameters)

    def runs(self) -> list[Run]:
        """Every run, without its nodes."""
        rows = self.rows(
            "SELECT run_id, format, path, name, metric, direction, basis, note, origin"
            " FROM stored.runs ORDER BY position"
        )
        return [
            replace(Run(*row), basis=basis, note=note, origin=json.loads(origin))
            for *row, basis, note, origin in rows
        ]

    def outline(self, run_id: str) -> Run:
        """A run and its nodes, without their metrics, changes or messages."""
        run = next((run for run in self.runs() if run.run_id == run_id), None)
        if run is None:
            raise CaseError(f"The case holds no run {run_id}.")
        nodes = tuple(self._nodes("run_id = ?", run_id))
        return replace(run, nodes=nodes, problems=tuple(self.problems(run_id)))

    def node(self, run_id: str, node_id: str) -> Node:
        """One node, whole."""
        found = self._nodes(_OF_NODE, run_id, node_id)
        if not found:
            raise CaseError(f"Run {run_id} has no node {node_id}.")
        messages = self.rows(
            "SELECT transcript_id, seq, role, text, tool FROM stored.messages"
            f" WHERE {_OF_NODE} ORDER BY rowid",
            run_id,
            node_id,
        )
        return replace(
            found[0],
            metrics=self.metrics(run_id, node_id),
            changes=self.changes(run_id, node_id),
            messages=tuple(Message(*row) for row in messages),
        )

    def metrics(self, run_id: str, node_id: str) -> dict[str, float]:
        sql = f"SELECT name, value FROM stored.metrics WHERE {_OF_NODE} ORDER BY rowid"
        return dict(self.rows(sql, run_id, node_id))

    def changes(self, run_id: str, node_id: str) -> tuple[Change, ...]:
        hunks = defaultdict(list)
        for change, *hunk in self.rows(
            "SELECT change, old_start, new_start, text, section FROM stored.hunks"
            f" WHERE {_OF_NODE} ORDER BY rowid",
            run_id,
            node_id,
        ):
            hunks[change].append(Hunk(*hunk))
        rows = self.rows(
            "SELECT position, path, kind, old_path, is_binary, before_id, after_id"
            f" FROM stored.changes WHERE {_OF_NODE} ORDER BY position",
            run_id,
            node_id,
        )
        wanted = [text_id for row in rows for text_id in row[-2:] if text_id]
        texts = read_texts(self.rows, run_id, wanted)
        return tuple(
            Change(path, tuple(hunks[at]), kind, old, binary, texts.get(before), texts.get(after))
            for at, path, kind, old, binary, before, after in rows
        )

    def versions(self, run_id: str, path: str, node_ids: list[str]) -> list[str]:
        """Each known text that these nodes gave a file, in order of first appearance."""
        rows = self.rows(
            """
            SELECT text_id FROM (
                SELECT run_id, 2 * seq + side AS place, [before_id, after_id][side] AS text_id
                FROM stored.changes JOIN stored.nodes USING (run_id, node_id), range(1, 3) t(side)
                WHERE run_id = ? AND path = ? AND node_id IN ?
            ) WHERE text_id IS NOT NULL
            GROUP BY text_id ORDER BY min(place)
            """,
            run_id,
            path,
            node_ids,
        )
        texts = read_texts(self.rows, run_id, (text_id for (text_id,) in rows))
        return list(dict.fromkeys(texts.values()))

    def flags(self, run_id: str) -> list[Flag]:
        sql = f"SELECT {', '.join(FLAG_FIELDS)} FROM stored.flags WHERE run_id = ? ORDER BY rowid"
        return [Flag(**dict(zip(FLAG_FIELDS, row, strict=True))) for row in self.rows(sql, run_id)]

    def leads(self, run_id: str) -> list[Lead]:
        rows = self.rows(
            "SELECT rank, list(node_id ORDER BY position), severity, summary FROM stored.leads"
            " WHERE run_id = ? GROUP BY ALL ORDER BY rank",
            run_id,
        )
        return [Lead(rank, tuple(nodes), *story) for rank, nodes, *story in rows]

    def problems(self, run_id: str | None) -> list[Problem]:
        """A run's problems; for None, the folders that could not be read at all."""
        sql = "SELECT source, message FROM stored.problems WHERE run_id IS NOT DISTINCT FROM ?"
        return [Problem(*row) for row in self.rows(f"{sql} ORDER BY rowid", run_id)]

    def search(self, run_id: str, text: str) -> set[str]:
        """The nodes whose id, commit, message, diff or transcript holds `text`, in any case."""
        rows = self.rows(
            """
            SELECT DISTINCT node_id FROM (
                SELECT run_id, node_id, concat_ws(' ', node_id, commit_sha, message) AS text
                FROM stored.nodes
                UNION ALL SELECT run_id, node_id, path || chr(10) || text FROM stored.hunks
                UNION ALL SELECT run_id, node_id, text FROM stored.messages
            ) WHERE run_id = ? AND contains(lower(text), lower(?))
            """,
            run_id,
            text,
        )
        return {node_id for (node_id,) in rows}

    def _nodes(self, where: str, *parameters: str) -> list[Node]:
        columns = ", ".join(NODE_FIELDS)
        sql = f"SELECT tags, {columns} FROM stored.nodes WHERE {where} ORDER BY rowid"
        return [
            Node(**dict(zip(NODE_FIELDS, row, strict=True)), tags=json.loads(tags) if tags else {})
            for tags, *row in self.rows(sql, *parameters)
        ]
