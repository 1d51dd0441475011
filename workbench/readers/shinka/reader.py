"""From each database in a results folder to a `Run`."""

import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from workbench.errors import ArchiveError
from workbench.model import Problem, Run
from workbench.readers.base import Progress, ReadOptions
from workbench.readers.population.languages import suffix_for
from workbench.readers.population.programs import FITNESS, MAX_PROGRAMS, Program
from workbench.readers.population.runs import Population, build_run
from workbench.readers.population.values import as_text
from workbench.readers.shinka.database import find_databases, opened, rows_of
from workbench.readers.shinka.rows import COLUMNS, read_program
from workbench.text import counted


class ShinkaReader:
    format = "shinka"

    def recognises(self, folder: Path, names: frozenset[str]) -> bool:
        return bool(find_databases(folder, names))

    def read(self, folder: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
        folder = folder.resolve()
        names = [options.file] if options.file else [path.name for path in folder.iterdir()]
        failures = []
        for path in find_databases(folder, frozenset(names)):
            try:
                population = _Tables(path).population(progress)
            except ArchiveError as error:
                failures.append(error)
            else:
                yield build_run(population, options, progress)
        if failures:
            raise ArchiveError(" ".join(error.message for error in failures))


class _Tables:
    """What cannot be read becomes a problem, and the rows before it stand."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._programs: dict[str, Program] = {}
        self._problems: list[Problem] = []

    def population(self, progress: Progress) -> Population:
        path, programs, declared = self._path, self._programs, None
        try:
            with opened(path) as connection:
                self._read_programs(connection, progress)
                declared = self._declared_best(connection)
                self._note_failed_proposals(connection)
        except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote the file
            self._note(path.name, f"The database is damaged or cut short: {error}.")
        if not programs:
            cause = "".join(f" {problem.message}" for problem in self._problems[:1])
            raise ArchiveError(f"The ShinkaEvolve database {path} holds no program.{cause}")
        language = next(iter(programs.values())).tags.get("language", "")
        return Population(
            ShinkaReader.format,
            path.parent,
            path.parent.name,
            programs,
            f"initial.{suffix_for(language)}",
            FITNESS,
            f"{FITNESS} is what ShinkaEvolve selects by",
            survivors={name for name, program in programs.items() if not program.fault},
            declared_best=declared,
            problems=tuple(self._problems),
        )

    def _read_programs(self, connection: sqlite3.Connection, progress: Progress) -> None:
        for count, row in enumerate(rows_of(connection, "programs", *COLUMNS), 1):
            if count > MAX_PROGRAMS:
                raise ArchiveError(f"{self._path} is over the limit of {MAX_PROGRAMS:,} programs.")
            progress(f"Reading program {count}")
            source = f"{self._path.name}:{row['rowid']}"
            note = partial(self._note, source)
            try:
                program = read_program(row, self._path.parent, source, note)
            except ValueError as error:
                note(f"Skipped a row that is not a program: {error}.")
                continue
            if self._programs.setdefault(program.program_id, program) is not program:
                note(f"Skipped a second row with the id {program.program_id}.")

    def _declared_best(self, connection: sqlite3.Connection) -> tuple[str, str] | None:
        for row in rows_of(connection, "metadata_store", "key", "value"):
            name = as_text(row.get("value"))
            if row.get("key") == "best_program_id" and name not in ("", "None"):
                return name, self._path.name
        return None

    def _note_failed_proposals(self, connection: sqlite3.Connection) -> None:
        rows = rows_of(connection, "attempt_log", "status")
        if failed := sum(row.get("status") == "failed" for row in rows):
            message = f"Left out {counted(failed, 'failed attempt')} that only attempt_log holds."
            self._note(self._path.name, message)

    def _note(self, source: str, message: str) -> None:
        self._problems.append(Problem(source, message))
