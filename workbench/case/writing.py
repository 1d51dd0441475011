"""Many rows into the case, and of a run that was stored before, only those that differ.

A run that grows keeps most of its rows. So the case holds a digest of each stretch of the records
that a table is made from, and rows are made only from the first stretch that differs. They reach
DuckDB in bulk, through a file of JSON lines, which needs neither pandas nor Arrow.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import msgspec

from workbench._util.files import scratch_folder
from workbench.case.database import Connection, execute, file_pattern, memory_limit, well_formed
from workbench.model.compressed import digest_of

Row = Sequence[object]  # a float that is not finite must come as text

_STRETCH = 128  # records
_BATCH_BYTES = 2**20  # of one table
_WORTH_COMMITTING = 2**26  # bytes


class Rows(NamedTuple):
    """A run's rows in one table, without its id, yet to be made."""

    records: Iterable[Any]  # they hold all that the rows depend on
    of: Callable[[list[Any]], Iterable[Row]] = iter  # makes the rows of some records


class Stretch(NamedTuple):
    """Some records that have been stored."""

    digest: str
    records: int
    rows: int


class RowWriter:
    """Gathers rows, also of many small runs, and hands each batch to DuckDB on another thread."""

    def __init__(self, connection: Connection, thread: Executor, file: Path) -> None:
        self._connection, self._thread, self._file = connection, thread, file
        self._running: Future[object] | None = None
        self._waiting: defaultdict[tuple[str, int], bytearray] = defaultdict(bytearray)
        self._uncommitted = 0  # bytes

    def replace(
        self, table: str, run_id: str, rows: Rows, stored: Sequence[Stretch] | None
    ) -> list[Stretch]:
        """Make these the run's rows, in order. None of its earlier ones may be waiting.

        Args:
            table: In the schema `stored`. Its first column is the run's id.
            stored: What this returned the last time, or None if it is not known what is there.
        """
        written, rest = _after_stored(iter(rows.records), stored or ())
        if stored is None or len(written) < len(stored):
            kept = sum(stretch.rows for stretch in written)
            self._submit(partial(_delete, self._connection, table, run_id, kept))
        # A short last stretch is filled up, or each load of a growing run would add one.
        old_records = old_rows = 0
        if written and written[-1].records < _STRETCH:
            _, old_records, old_rows = written.pop()
        while records := list(islice(rest, _STRETCH)):
            self.append(table, run_id, new := [*rows.of(records[old_records:])])
            written.append(Stretch(digest_of(records), len(records), old_rows + len(new)))
            old_records = old_rows = 0
        return written

    def append(self, table: str, run_id: str, rows: Sequence[Row]) -> None:
        if not rows:
            return
        start = _lines([[run_id]]).removesuffix(b"]\n") + b","
        batch = self._waiting[key := (table, 1 + len(rows[0]))]
        batch += start + _lines(rows)[1:].replace(b"\n[", b"\n" + start)
        if len(batch) >= _BATCH_BYTES:
            self._submit(partial(_forget_written_rows, self._connection, 32))
            self._hand_over(*key)

    def flush(self) -> None:
        """When this returns, all rows are in the tables and the connection is free."""
        for table, width in [*self._waiting]:
            self._hand_over(table, width)
        self._wait()

    def free_memory(self) -> None:
        """DuckDB holds each table's last rows until they are committed, here only to a draft."""
        if self._uncommitted >= _WORTH_COMMITTING:
            self.flush()
            self._connection.execute("COMMIT; CHECKPOINT stored; BEGIN")
            _forget_written_rows(self._connection, 8)
            self._uncommitted = 0

    def _hand_over(self, table: str, width: int) -> None:
        lines = self._waiting.pop((table, width))
        self._uncommitted += len(lines)
        self._submit(partial(_insert, self._connection, table, width, lines, self._file))

    def _submit(self, statement: Callable[[], object]) -> None:
        self._wait()
        self._running = self._thread.submit(statement)

    def _wait(self) -> None:
        running, self._running = self._running, None
        if running:
            running.result()


@contextmanager
def row_writer(connection: Connection) -> Iterator[RowWriter]:
    with scratch_folder() as folder, ThreadPoolExecutor(1) as thread:
        yield (writer := RowWriter(connection, thread, folder / "rows"))
        writer.flush()


def _after_stored(
    records: Iterator[Any], stored: Sequence[Stretch]
) -> tuple[list[Stretch], Iterator[Any]]:
    """The first stretches that are stored already, and the records after the last full one."""
    kept: list[Stretch] = []
    for stretch in stored:
        held = list(islice(records, _STRETCH))
        if digest_of(held[: stretch.records]) != stretch.digest:
            return kept, chain(held, records)
        kept.append(stretch)
        if stretch.records != _STRETCH:
            return kept, chain(held, records)
    return kept, records


def _lines(rows: Sequence[Row]) -> bytes:
    try:
        return msgspec.json.Encoder(enc_hook=str).encode_lines(rows)
    except UnicodeEncodeError:
        lines = (json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows)
        return well_formed("".join(lines)).encode()


def _delete(connection: Connection, table: str, run_id: str, kept: int) -> None:
    """All of the run's rows but the first so many."""
    of_run = f"FROM stored.{table} WHERE run_id = ?"
    if kept:
        first = f"SELECT rowid {of_run} ORDER BY rowid LIMIT 1 OFFSET ?"
        execute(connection, f"DELETE {of_run} AND rowid >= ({first})", run_id, run_id, kept)
    else:
        execute(connection, f"DELETE {of_run}", run_id)


def _insert(connection: Connection, table: str, width: int, lines: bytearray, file: Path) -> None:
    file.write_bytes(lines)
    cells = ", ".join(f"row[{column + 1}]" for column in range(width))
    execute(
        connection,
        f"INSERT INTO stored.{table} SELECT {cells} FROM read_json(?, records = false,"
        " format = 'newline_delimited', columns = {row: 'VARCHAR[]'}, hive_partitioning = false,"
        " maximum_object_size = ?)",
        file_pattern(file),
        len(lines),
    )


def _forget_written_rows(connection: Connection, megabytes: int) -> None:
    """DuckDB keeps what it has written until memory is short. A lasting limit could fail a load."""
    with (
        connection.cursor() as aside,  # an error must not end the load's transaction
        suppress(duckdb.OutOfMemoryException),
        memory_limit(aside, megabytes),
    ):
        pass
