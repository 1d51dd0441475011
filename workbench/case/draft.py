"""A load in progress: the runs that it stores, and those that it finds unchanged."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from workbench.case.database import Connection, execute, insert, rewriting
from workbench.case.journal import Journal
from workbench.case.noise import NoiseAudit, Observation
from workbench.case.reconcile import reconcile
from workbench.case.rows import Texts, node_rows, other_rows, run_row
from workbench.case.snapshot import Snapshot
from workbench.case.writing import Rows, RowWriter, Stretch, row_writer
from workbench.model import Flag, Lead, Problem, Run

_DROP_UNUSED_TEXTS = """
    DELETE FROM stored.texts WHERE run_id = ? AND text_id NOT IN (
        SELECT split_part(id, ':', 1) FROM (
            SELECT unnest([before_id, after_id]) AS id FROM stored.changes WHERE run_id = ?
        ) WHERE id IS NOT NULL
    )
"""


class _Contents(msgspec.Struct):
    """A run's row of the table `contents`."""

    made_from: str | None
    tables: dict[str, list[Stretch]]


class Draft:
    """A copy of the case's database, which takes its place when the load ends well."""

    def __init__(
        self, connection: Connection, writer: RowWriter, file: Path, journal: Journal
    ) -> None:
        self._connection, self._writer = connection, writer
        self._file, self._journal = file, journal
        self._positions = dict(execute(connection, "SELECT run_id, position FROM stored.runs"))
        self._contents: dict[str, _Contents] = {}
        self._begun: Run | None = None  # its nodes are stored, and the rest is not yet
        # A release that keeps no contents leaves the old ones behind, with the old time of loading.
        sql = "SELECT run_id, tables FROM stored.contents JOIN stored.runs USING (run_id, loaded)"
        for run_id, text in execute(connection, sql):
            with suppress(msgspec.DecodeError):
                self._contents[run_id] = msgspec.json.decode(text, type=_Contents)
        self._by_source = {each.made_from: run_id for run_id, each in self._contents.items()}

    def stored_from(self, made_from: str) -> str | None:
        """The id of the run that was stored with this digest, unless it has been replaced."""
        run_id = self._by_source.get(made_from)
        return run_id if run_id and self._contents[run_id].made_from == made_from else None

    def reconcile(self, run: Run) -> Run:
        """The run with the ids, and any vanished nodes, of its earlier loads."""
        return reconcile(run, self._positions.keys(), self._snapshot, self._journal)

    def whole_run(self, run_id: str) -> Run:
        return self._snapshot().whole_run(run_id)

    def store_nodes(self, run: Run) -> None:
        """The bulk of `store`, for a caller that will have less memory to spare by then."""
        run_id, packs = run.run_id, set()
        if run_id in self._positions:
            self._writer.flush()
            sql = "SELECT text_id FROM stored.texts WHERE run_id = ?"
            packs = {name for (name,) in execute(self._connection, sql, run_id)}
        self._replace(run_id, node_rows(run, texts := Texts()))
        for row in texts.rows(packs):
            self._writer.append("texts", run_id, [row])
        if packs:
            self._writer.flush()
            execute(self._connection, _DROP_UNUSED_TEXTS, run_id, run_id)
        self._writer.free_memory()
        self._begun = run

    def store(
        self,
        run: Run,
        flags: Sequence[Flag] = (),
        leads: Sequence[Lead] = (),
        observations: Sequence[Observation] = (),
        noise_audit: NoiseAudit | None = None,
        made_from: str | None = None,
    ) -> None:
        """Store a run in place of any with its id, at that run's place in the list.

        Args:
            observations, noise_audit: What the noise audit went by, and its answer.
            made_from: A digest of all that these depend on, by which `stored_from` finds the run.
        """
        run_id, begun = run.run_id, self._begun
        if not (begun and begun.run_id == run_id and begun.nodes is run.nodes):
            self.store_nodes(run)
        self._replace(run_id, other_rows(run, flags, leads, observations, noise_audit))
        self._contents[run_id].made_from, self._begun = made_from, None
        contents = msgspec.json.encode(self._contents[run_id]).decode()
        stored = self._unless_known(run_id)
        position, loaded = self._positions.setdefault(run_id, len(self._positions)), time.time()
        self._writer.replace("runs", run_id, Rows([run_row(run, position, loaded)]), stored)
        self._writer.replace("contents", run_id, Rows([(loaded, contents)]), stored)

    def confirm(self, run_ids: Sequence[str]) -> None:
        """Record that these runs were read just now, and found as they are stored."""
        self._writer.flush()
        now = repr(time.time())
        for table in ("runs", "contents") if run_ids else ():
            sql = f"UPDATE stored.{table} SET loaded = ?::DOUBLE WHERE run_id IN ?"
            execute(self._connection, sql, now, list(run_ids))

    def store_order(self, run_ids: Sequence[str]) -> None:
        """List these runs in this order, in the places that they hold between them."""
        places = zip(run_ids, sorted(self._positions[run_id] for run_id in run_ids), strict=True)
        if moved := {run_id: at for run_id, at in places if at != self._positions[run_id]}:
            self._positions |= moved
            self._writer.flush()
            execute(
                self._connection,
                "UPDATE stored.runs SET position = place"
                " FROM (SELECT unnest(?) AS moved, unnest(?) AS place) WHERE run_id = moved",
                list(moved),
                list(moved.values()),
            )

    def store_unread(self, roots: Sequence[Path], problems: Sequence[Problem]) -> None:
        """Replace the problems under `roots` that belong to no run."""
        self._writer.flush()
        connection, delete = self._connection, "DELETE FROM stored.problems WHERE run_id IS NULL"
        execute(connection, f"{delete} AND source IN ?", [problem.source for problem in problems])
        for root in dict.fromkeys(roots):
            execute(connection, f"{delete} AND starts_with(source || '/', ?)", f"{root}/")
        insert(connection, "stored.problems", ((None, p.source, p.message) for p in problems))

    def _replace(self, run_id: str, tables: Mapping[str, Rows]) -> None:
        held = self._contents.setdefault(run_id, _Contents(None, {})).tables
        for name, rows in tables.items():
            stored = held.get(name, self._unless_known(run_id))
            held[name] = self._writer.replace(name, run_id, rows, stored)

    def _unless_known(self, run_id: str) -> list[Stretch] | None:
        """What a table has of a run, where `contents` does not say: nothing, if the run is new."""
        return None if run_id in self._positions else []

    def _snapshot(self) -> Snapshot:
        self._writer.flush()
        return Snapshot(self._connection, self._file)


@contextmanager
def drafting(file: Path, journal: Journal) -> Iterator[Draft]:
    with rewriting(file) as connection, row_writer(connection) as writer:
        yield Draft(connection, writer, file, journal)
