"""All of a run's checkpoints, merged. Each holds only the programs that were alive then."""

import os
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from workbench.errors import ArchiveError
from workbench.model import Problem
from workbench.readers.files import decode, read_bytes
from workbench.readers.openevolve import layout
from workbench.readers.openevolve.records import read_program
from workbench.readers.population.programs import MAX_PROGRAMS, Program
from workbench.readers.population.values import Fields, as_fields, as_text, parse_object


@dataclass(frozen=True)
class Checkpoint:
    metadata: Fields  # empty while the checkpoint is being written: it comes last
    metadata_source: str
    members: frozenset[str]
    newest: datetime


@dataclass
class Merger:
    """What cannot be read becomes a problem, and reading goes on."""

    folder: Path
    programs: dict[str, Program] = field(default_factory=dict)
    logged: dict[str, Fields] = field(default_factory=dict)  # each program's metrics, as written
    problems: list[Problem] = field(default_factory=list)
    _parsed: dict[tuple[str, int, int], str | None] = field(default_factory=dict)

    def add_checkpoint(self, path: Path) -> Checkpoint:
        members = frozenset(filter(None, map(self._add_file, layout.program_files(path))))
        metadata = self._object(path / layout.METADATA) if _has_metadata(path) else {}
        times = (self.programs[member].time for member in members)
        newest = max(filter(None, times), default=datetime.min)
        return Checkpoint(metadata, self.source(path / layout.METADATA), members, newest)

    def add_best(self, folder: Path) -> Fields:
        """The run's last word on its best program, which may be newer than every checkpoint."""
        path = folder / layout.BEST_INFO
        info = self._object(path)
        if info and as_text(info.get("id")) not in self.programs:
            file = layout.best_code_file(folder)
            data = self._bytes(file) if file else None
            code = None if data is None else decode(data).replace("\r\n", "\n")
            self._add({**info, "code": code}, path)
        return info

    def source(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _add_file(self, path: Path) -> str | None:
        """Most files repeat an earlier one byte for byte, and are not parsed again."""
        if (data := self._bytes(path)) is None:
            return None
        key = (path.name, len(data), zlib.crc32(data))
        if key not in self._parsed:
            fields = self._parse(data, path)
            self._parsed[key] = None if fields is None else self._add(fields, path)
        return self._parsed[key]

    def _add(self, fields: Fields, path: Path) -> str | None:
        try:
            program = read_program(fields, f"{self.source(path)}:1", lambda m: self._note(path, m))
        except ValueError as error:
            self._note(path, f"Skipped a file that is not a program: {error}.")
            return None
        first = self.programs.setdefault(program.program_id, program)
        self.logged.setdefault(program.program_id, as_fields(fields.get("metrics")))
        if len(self.programs) > MAX_PROGRAMS:
            raise ArchiveError(f"{self.folder} is over the limit of {MAX_PROGRAMS:,} programs.")
        if (first.code, first.metrics) != (program.code, program.metrics):
            what = "code" if first.code != program.code else "metrics"
            self._note(path, f"This copy has other {what} than {first.source}, which is shown.")
        elif program.messages and not first.messages:  # `db_path` gets it before its prompts
            self.programs[program.program_id] = program
        return program.program_id

    def _object(self, path: Path) -> Fields:
        data = self._bytes(path)
        return {} if data is None else self._parse(data, path) or {}

    def _parse(self, data: bytes, path: Path) -> Fields | None:
        try:
            return parse_object(decode(data))
        except ValueError as error:
            self._note(path, f"Skipped JSON that is damaged or cut short: {error}.")
            return None

    def _bytes(self, path: Path) -> bytes | None:
        try:
            return read_bytes(path, self.folder)
        except ArchiveError as error:
            self._note(path, error.message.replace(str(path), "The file", 1))
            return None

    def _note(self, path: Path, message: str) -> None:
        self.problems.append(Problem(self.source(path), message))


def _has_metadata(database: Path) -> bool:
    """Every checkpoint should. The folder that `db_path` names need not."""
    return database.name.startswith("checkpoint_") or os.path.lexists(database / layout.METADATA)
