"""The stored tables, read back as records."""

import json
from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import duckdb

from workbench._util.imports import collector_paused
from workbench.case.database import DAMAGE, Connection, execute, memory_limit, unreadable
from workbench.errors import CaseError
from workbench.model import (
    Change,
    Detail,
    EpisodeRow,
    Flag,
    Hunk,
    Lead,
    Message,
    Node,
    Problem,
    Run,
)
from workbench.model.compressed import unpacked

# The columns, in the order of each record's fields.
_NODE = (
    "node_id, parent_id, seq, status, score, samples, message, source, kind, commit_sha, time,"
    " author, code, valid"
)
_FLAG = "node_id, rule, severity, reason, path, line, side, story"
_SCAN_MEGABYTES = 128


class Snapshot:
    """The case as one load left it. Safe to share between threads."""

    def __init__(self, connection: Connection, file: Path) -> None:
        self._connection = connection
        self._file = file
        self._lock = Lock()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self._lock:
            try:
                return execute(self._connection, sql, *parameters)
            except DAMAGE as error:
                raise unreadable(self._file, error) from error

    def scan(self, sql: str, *parameters: object) -> list[Any]:
        """As `rows`, for a query that reads much and finds little.

        DuckDB would keep all that it reads, and fresh memory costs more time than the reading.
        """
        with (
            self._lock,
            suppress(duckdb.OutOfMemoryException, *DAMAGE),  # `rows` tries again, or tells of it
            memory_limit(self._connection, _SCAN_MEGABYTES),
        ):
            return execute(self._connection, sql, *parameters)
        return self.rows(sql, *parameters)

    def runs(self) -> list[Run]:
        """Every run, without its nodes."""
        return self._runs("true")

    def _runs(self, where: str, *parameters: object) -> list[Run]:
        rows = self.rows(
            "SELECT run_id, format, path, name, coalesce(metric, ''), direction, basis, note,"
            f" origin FROM stored.runs WHERE {where} ORDER BY position",
            *parameters,
        )
        return [
            replace(Run(*row), basis=basis, note=note, origin=json.loads(origin))
            for *row, basis, note, origin in rows
        ]

    def outline(self, run_id: str, node_ids: Sequence[str] | None = None) -> Run:
        """A run and its nodes, or only some, without their metrics, changes or messages."""
        run = next(iter(self._runs("run_id = ?", run_id)), None)
        if run is None:
            raise CaseError(f"The case holds no run {run_id}.")
        nodes = tuple(self._nodes(run_id, node_ids))
        return replace(run, nodes=nodes, problems=tuple(self.problems(run_id)))

    def outlines(self, run_ids: Sequence[str]) -> list[Run]:
        """As `outline`, without problems or tags, but in two queries however many the runs."""
        runs = {run.run_id: run for run in self._runs("run_id IN ?", [*run_ids])}
        sql = f"SELECT run_id, {_NODE} FROM stored.nodes WHERE run_id IN ? ORDER BY rowid"
        nodes = defaultdict(list)
        with collector_paused():
            for run_id, *row in self.rows(sql, [*runs]):
                nodes[run_id].append(Node(*row))
        return [replace(runs[run_id], nodes=tuple(nodes[run_id])) for run_id in run_ids]

    def whole_run(self, run_id: str) -> Run:
        """A run with all that its reader gave."""
        run = self.outline(run_id)
        columns = "episode_id, node_id, organism, arm, outcome, score"
        episodes = self._select(columns, "episodes", run_id, None)
        details = self._select("kind, data", "details", run_id, None)
        return replace(
            run,
            nodes=tuple(self.whole(run_id, None).values()),
            episodes=tuple(EpisodeRow(*row) for row in episodes),
            details=tuple(Detail(kind, json.loads(data)) for kind, data in details),
        )

    def metric_names(self, run_id: str) -> list[str]:
        """The names of the numbers that the run logged, in the order in which they first appear."""
        sql = "SELECT name FROM stored.metrics WHERE run_id = ? GROUP BY name ORDER BY min(rowid)"
        return [name for (name,) in self.rows(sql, run_id)]

    def last_times(self) -> dict[str, datetime]:
        """The time of each run's last node, where that is known."""
        sql = "SELECT run_id, max(time) FROM stored.nodes WHERE time IS NOT NULL GROUP BY run_id"
        return dict(self.rows(sql))

    def node(self, run_id: str, node_id: str) -> Node:
        """One node, whole."""
        for node in self.whole(run_id, [node_id]).values():
            return node
        raise CaseError(f"Run {run_id} has no node {node_id}.")

    def whole(self, run_id: str, node_ids: Sequence[str] | None) -> dict[str, Node]:
        """Those of these nodes that the run has, with their metrics, changes and messages."""
        metrics = self._by_node("name, value", "metrics", run_id, node_ids)
        changes = self._changes(run_id, node_ids)
        said = self._by_node("transcript_id, seq, role, text, tool", "messages", run_id, node_ids)
        return {
            node.node_id: replace(
                node,
                metrics=dict(metrics[node.node_id]),
                changes=changes.get(node.node_id, ()),
                messages=tuple(Message(*row) for row in said[node.node_id]),
            )
            for node in self._nodes(run_id, node_ids)
        }

    def metrics(self, run_id: str, node_id: str) -> dict[str, float]:
        return dict(*self._by_node("name, value", "metrics", run_id, [node_id]).values())

    def messages(self, run_id: str, node_id: str) -> list[Message]:
        columns = "transcript_id, seq, role, text, tool"
        return [Message(*row) for row in self._select(columns, "messages", run_id, [node_id])]

    def changes(self, run_id: str, node_id: str) -> tuple[Change, ...]:
        return tuple(*self._changes(run_id, [node_id]).values())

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
        texts = _read_texts(self.rows, run_id, (text_id for (text_id,) in rows))
        return list(dict.fromkeys(texts.values()))

    def flags(self, run_id: str, node_ids: Sequence[str] | None = None) -> list[Flag]:
        return [Flag(*row) for row in self._select(_FLAG, "flags", run_id, node_ids)]

    def leads(self, run_id: str, most_nodes: int | None = None) -> list[Lead]:
        """With `most_nodes`, the first leads only, of which the last may be cut short."""
        rows = self.rows(
            "SELECT rank, list(node_id ORDER BY position), severity, summary"
            " FROM (FROM stored.leads WHERE run_id = ? LIMIT ?) GROUP BY ALL ORDER BY rank",
            run_id,
            most_nodes,
        )
        return [Lead(rank, tuple(nodes), *story) for rank, nodes, *story in rows]

    def size(self, run_id: str) -> int:
        [(nodes,)] = self.rows("SELECT count(*) FROM stored.nodes WHERE run_id = ?", run_id)
        return int(nodes)

    def best_id(self, run: Run) -> str | None:
        """As `Run.best`, without reading the nodes."""
        if not run.is_settled:
            return None
        rows = self.rows(
            "SELECT node_id FROM stored.nodes WHERE run_id = ? AND status = 'kept' AND valid"
            " AND NOT isnan(score) ORDER BY ? * score DESC, rowid LIMIT 1",
            run.run_id,
            run.sign,
        )
        return next((str(node_id) for (node_id,) in rows), None)

    def problems(self, run_id: str | None) -> list[Problem]:
        """A run's problems; for None, the folders that could not be read at all."""
        sql = "SELECT source, message FROM stored.problems WHERE run_id IS NOT DISTINCT FROM ?"
        return [Problem(*row) for row in self.rows(f"{sql} ORDER BY rowid", run_id)]

    def search(self, run_id: str, text: str) -> set[str]:
        """The nodes whose id, commit, message, diff or transcript holds `text`, in any case."""
        rows = self.scan(
            """
            SELECT DISTINCT node_id FROM (
                SELECT run_id, node_id, concat_ws(' ', node_id, commit_sha, message) AS text
                FROM stored.nodes
                UNION ALL SELECT run_id, node_id, path || chr(10) || text FROM stored.hunks
                UNION ALL SELECT run_id, node_id, text FROM stored.messages
            ) WHERE run_id = ? AND regexp_matches(text, ?, 'il')
            """,
            run_id,
            text,
        )
        return {node_id for (node_id,) in rows}

    def _select(
        self, columns: str, table: str, run_id: str, node_ids: Sequence[str] | None
    ) -> list[Any]:
        """In the order in which they were stored."""
        sql = f"SELECT {columns} FROM stored.{table} WHERE run_id = ?"
        if node_ids is None:
            return self.rows(sql, run_id)
        if len(node_ids) == 1:
            return self.rows(f"{sql} AND node_id = ?", run_id, node_ids[0])
        return self.rows(f"{sql} AND node_id IN ? ORDER BY rowid", run_id, list(node_ids))

    def _by_node(
        self, columns: str, table: str, run_id: str, node_ids: Sequence[str] | None
    ) -> defaultdict[str, list[Any]]:
        found = defaultdict(list)
        for node_id, *row in self._select(f"node_id, {columns}", table, run_id, node_ids):
            found[node_id].append(row)
        return found

    def _nodes(self, run_id: str, node_ids: Sequence[str] | None) -> list[Node]:
        tags_in = cache(lambda text: json.loads(text or "{}"))  # most nodes' are alike
        with collector_paused():
            rows = self._select(f"tags, {_NODE}", "nodes", run_id, node_ids)
            return [Node(*row[1:], tags=tags_in(row[0]).copy()) for row in rows]  # type: ignore[misc]

    def _changes(
        self, run_id: str, node_ids: Sequence[str] | None
    ) -> dict[str, tuple[Change, ...]]:
        hunks = defaultdict(list)
        columns = "node_id, change, old_start, new_start, text, section"
        for node_id, change, *hunk in self._select(columns, "hunks", run_id, node_ids):
            hunks[node_id, change].append(Hunk(*hunk))
        columns = "position, path, kind, old_path, is_binary, before_id, after_id"
        changes = self._by_node(columns, "changes", run_id, node_ids)
        wanted = [text for rows in changes.values() for row in rows for text in row[-2:] if text]
        texts = _read_texts(self.rows, run_id, wanted) if wanted else {}
        return {
            node_id: tuple(
                Change(path, tuple(hunks[node_id, at]), kind, old, binary, *map(texts.get, sides))
                for at, path, kind, old, binary, *sides in rows
            )
            for node_id, rows in changes.items()
        }


def _read_texts(
    query: Callable[..., list[Any]], run_id: str, text_ids: Iterable[str]
) -> dict[str, str]:
    """The texts with these ids. In format 1 an id is a hash, and its row is the plain text."""
    places = {text_id: text_id.split(":") for text_id in text_ids}
    sql = "SELECT text_id, text FROM stored.texts WHERE run_id = ? AND text_id IN ?"
    stored = dict(query(sql, run_id, list({place[0] for place in places.values()})))
    compressed = cache(lambda row: b64decode(stored[row]))

    def read(row: str, *bounds: str) -> str:
        if not bounds:
            return str(stored[row])
        return unpacked(compressed(row))[slice(*map(int, bounds))].decode(errors="surrogatepass")

    return {text_id: read(*place) for text_id, place in places.items()}
