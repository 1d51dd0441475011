"""An output folder's checkpoints, merged. Each holds only the programs that were alive then."""

import math
import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from workbench._util.encoding import decode
from workbench._util.files import file_versions
from workbench._util.text import one_line
from workbench.errors import ArchiveError
from workbench.model import Problem
from workbench.model.compressed import Packer
from workbench.readers.base import Memo, Progress, ReadOptions, counting, memoised
from workbench.readers.files import file_reader, read_bytes
from workbench.readers.openevolve.files import (
    BEST_INFO,
    METADATA,
    PROGRAMS,
    best_code_file,
    program_names,
)
from workbench.readers.openevolve.scores import fault_of
from workbench.readers.population import (
    FITNESS,
    MAX_PROGRAMS,
    NO_DESCRIPTION,
    StoredProgram,
    Turn,
    conversation,
    evaluator_output,
    packed_code,
)
from workbench.readers.values import (
    Fields,
    as_fields,
    as_list,
    as_score,
    as_text,
    as_time,
    described,
    numbers_in,
    parse_file,
    parse_object,
    tags_from,
)

T = TypeVar("T")

_DAMAGED = "Skipped JSON that is damaged or cut short: {}."
_FILES_AT_ONCE = 250
_TYPES = {"code": str, "parent_id": str, "metrics": dict, "metadata": dict, "prompts": dict}
_SAYS_NOTHING = ("", "empty", "Full rewrite")


class Packers(NamedTuple):
    code: Packer  # apart, because the case stores its packs as they are
    messages: Packer


@dataclass(frozen=True)
class Checkpoint:
    metadata: Fields  # empty while the checkpoint is being written: it comes last
    metadata_source: str
    members: frozenset[str]
    newest: datetime


class _Place(msgspec.Struct, frozen=True, eq=False, gc=False):
    """Where a program's file lies in the run."""

    folder: str
    name: str
    version: str | None = None  # where a change would show in one

    @property
    def source(self) -> str:
        return f"{self.folder}/{self.name}"


class _ProgramFile(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What one file came to."""

    program: StoredProgram | None
    logged: Fields | None  # its metrics as written, unless the program's own say all of it
    notes: tuple[str, ...]
    checksum: str = ""  # empty if it could not be read


@dataclass
class Merger:
    """What cannot be read becomes a problem, and reading goes on."""

    folder: Path
    options: ReadOptions
    programs: dict[str, StoredProgram] = field(default_factory=dict)
    logged: dict[str, Fields] = field(default_factory=dict)  # each program's metrics, as written
    problems: list[Problem] = field(default_factory=list)

    def add_checkpoints(self, databases: Sequence[Path], progress: Progress) -> list[Checkpoint]:
        """Most files repeat an earlier one byte for byte, and are not parsed again."""
        listings = self._listings(databases)
        with self.options.cache.section(f"programs of {self.folder}", _ProgramFile) as memo:
            files = self._files([*chain(*listings)], memo, progress)
        added: dict[_Place, str | None] = {}
        checkpoints = []
        for database, places in zip(databases, listings, strict=True):
            members = set()
            for original, file in map(files.__getitem__, places):
                if original not in added:
                    added[original] = self._add(file, original)
                members.add(added[original])
            checkpoints.append(self._checkpoint(database, frozenset(filter(None, members))))
        return checkpoints

    def add_best(self, folder: Path) -> Fields:
        """The run's last word on its best program, which may be newer than every checkpoint."""
        path = folder / BEST_INFO
        info = self._object(path)
        if info and as_text(info.get("id")) not in self.programs:
            file = best_code_file(folder)
            data = self._bytes(file) if file else None
            code = None if data is None else decode(data).replace("\r\n", "\n")
            place = _Place(self.source(folder), BEST_INFO)
            packers = Packers(Packer(), Packer())
            self._add(_program_file({**info, "code": code}, place, packers), place)
        return info

    def source(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _listings(self, databases: Sequence[Path]) -> list[list[_Place]]:
        names = [*map(program_names, databases)]
        if len(set().union(*names)) > MAX_PROGRAMS:
            raise ArchiveError(f"{self.folder} is over the limit of {MAX_PROGRAMS:,} programs.")
        return [*map(self._places, databases, names)]

    def _places(self, database: Path, names: Sequence[str]) -> list[_Place]:
        path = str(database / PROGRAMS)
        # A folder can be moved out of the run and linked back, and none of its files shows it.
        versions = file_versions(path, names) if os.path.realpath(path) == path else repeat(None)
        return [*map(partial(_Place, self.source(database / PROGRAMS)), names, versions)]

    def _files(
        self, places: Sequence[_Place], memo: Memo[_ProgramFile], progress: Progress
    ) -> dict[_Place, tuple[_Place, _ProgramFile]]:
        """For each file: the first that has its name and its bytes, and what that came to."""

        def parsed(some: Collection[_Place]) -> list[_ProgramFile]:
            keys = [each.version and f"{each.folder}/{each.version}" for each in some]
            work = self._spread(_parse_files, counting(progress, "Reading the programs"))
            return memoised(memo, keys, [*some], work, lambda file: bool(file.checksum))

        firsts: dict[str, _Place] = {}
        copies = [each for each in places if firsts.setdefault(each.name, each) is not each]
        files = dict(zip(firsts.values(), parsed(firsts.values()), strict=True))
        work = self._spread(_checksums, counting(progress, "Comparing the checkpoints"))
        with self.options.cache.section(f"checksums of {self.folder}", str) as known:
            checksums = memoised(known, [each.version for each in copies], copies, work, bool)
        originals = {(place.name, file.checksum): place for place, file in files.items()}
        same = {
            place: originals.setdefault((place.name, checksum), place) if checksum else place
            for place, checksum in zip(copies, checksums, strict=True)
        }
        others = [place for place, original in same.items() if original is place]
        files |= zip(others, parsed(others), strict=True)
        return {place: (first := same.get(place, place), files[first]) for place in places}

    def _spread(
        self, read: Callable[[Path, Sequence[_Place]], list[T]], progress: Callable[[float], object]
    ) -> Callable[[Sequence[_Place]], Iterable[T]]:
        work = partial(read, self.folder)
        return partial(self.options.workers.map, work, batch=_FILES_AT_ONCE, progress=progress)

    def _checkpoint(self, path: Path, members: frozenset[str]) -> Checkpoint:
        metadata = self._object(path / METADATA) if _has_metadata(path) else {}
        times = (self.programs[member].time for member in members)
        newest = max(filter(None, times), default=datetime.min)
        return Checkpoint(metadata, self.source(path / METADATA), members, newest)

    def _add(self, file: _ProgramFile, place: _Place) -> str | None:
        for note in file.notes:
            self._note(place.source, note)
        if (program := file.program) is None:
            return None
        first = self.programs.setdefault(program.program_id, program)
        if first is program:
            self.logged[program.program_id] = file.logged or program.metrics
        elif (first.code, first.metrics) != (program.code, program.metrics):
            what = "code" if first.code != program.code else "metrics"
            note = f"This copy has other {what} than {first.source}, which is shown."
            self._note(place.source, note)
        elif program.messages and not first.messages:  # `db_path` gets it before its prompts
            self.programs[program.program_id] = program
        return program.program_id

    def _object(self, path: Path) -> Fields:
        data = self._bytes(path)
        try:
            return {} if data is None else parse_file(data)
        except ValueError as error:
            self._note(self.source(path), _DAMAGED.format(error))
            return {}

    def _bytes(self, path: Path) -> bytes | None:
        try:
            return read_bytes(path, self.folder)
        except ArchiveError as error:
            self._note(self.source(path), _unread(path, error))
            return None

    def _note(self, source: str, message: str) -> None:
        self.problems.append(Problem(source, message))


def _contents(run: Path, places: Sequence[_Place]) -> Iterator[bytes | ArchiveError]:
    reader = cache(lambda folder: file_reader(run / folder, run))
    for place in places:
        try:
            yield reader(place.folder)(place.name)
        except ArchiveError as error:
            yield error


def _checksums(run: Path, places: Sequence[_Place]) -> list[str]:
    return [_checksum(data) if isinstance(data, bytes) else "" for data in _contents(run, places)]


def _checksum(data: bytes) -> str:
    return f"{len(data)} {zlib.crc32(data)}"


def _parse_files(run: Path, places: Sequence[_Place]) -> list[_ProgramFile]:
    packers = Packers(Packer(), Packer())

    def parsed(place: _Place, data: bytes | ArchiveError) -> _ProgramFile:
        if isinstance(data, ArchiveError):
            return _ProgramFile(None, None, (_unread(run / place.source, data),))
        try:
            file = _program_file(parse_file(data), place, packers)
        except ValueError as error:
            file = _ProgramFile(None, None, (_DAMAGED.format(error),))
        return msgspec.structs.replace(file, checksum=_checksum(data))

    with packers.code, packers.messages:
        return [*map(parsed, places, _contents(run, places))]


def _program_file(fields: Fields, place: _Place, packers: Packers) -> _ProgramFile:
    notes: list[str] = []
    try:
        program = read_program(fields, f"{place.source}:1", notes.append, packers)
    except ValueError as error:
        return _ProgramFile(None, None, (f"Skipped a file that is not a program: {error}.",))
    logged = as_fields(fields.get("metrics"))
    return _ProgramFile(program, None if _is_plain(logged) else logged, tuple(notes))


def _unread(path: Path, error: ArchiveError) -> str:
    return error.message.replace(str(path), "The file", 1)


def _is_plain(logged: Fields) -> bool:
    """Whether a program's own metrics say all of it, so that no second copy need be held."""
    return all(type(value) is float and math.isfinite(value) for value in logged.values())


def _has_metadata(database: Path) -> bool:
    """Every checkpoint should. The folder that `db_path` names need not."""
    return database.name.startswith("checkpoint_") or os.path.lexists(database / METADATA)


def read_program(
    fields: Fields, source: str, note: Callable[[str], None], packers: Packers
) -> StoredProgram:
    """Raises ValueError if the fields are not a program's. Lesser faults go to `note`."""
    program_id = as_text(fields.get("id"))
    if not program_id:
        raise ValueError("it has no id")
    for key, kind in _TYPES.items():
        if not isinstance(value := fields.get(key), kind) and (value is not None or key == "code"):
            note(f"Skipped the {key} of {program_id}, which is {described(value)}.")
    logged, metadata = as_fields(fields.get("metrics")), as_fields(fields.get("metadata"))
    metrics = numbers_in(logged)
    if (score := as_score(logged.get(FITNESS))) is not None:
        metrics[FITNESS] = score
    elif FITNESS in logged:
        note(f"The {FITNESS} of {program_id} is {described(logged[FITNESS])}, so it has no score.")
    elif quoted := [n for n, v in logged.items() if isinstance(v, str) and as_score(v) is not None]:
        names = one_line(", ".join(quoted), 80)
        note(f"{program_id} has numbers in quotes, which OpenEvolve leaves out too: {names}.")
    time = as_time(fields.get("timestamp"))
    if fields.get("timestamp") is not None and not time:
        note(f"Skipped the timestamp of {program_id}, which is {described(fields['timestamp'])}.")
    parent_id, artifacts = as_text(fields.get("parent_id")) or None, _artifacts(fields, note)
    is_migrant = bool(parent_id and metadata.get("migrant"))
    tags = tags_from(
        island=metadata.get("island"),
        generation=fields.get("generation"),
        iteration=None if is_migrant else fields.get("iteration_found", fields.get("iteration")),
        language=fields.get("language"),
        migrant="true" if is_migrant else None,
        failure_stage=artifacts.get("failure_stage"),
    )
    outputs = {as_text(name): as_text(v) for name, v in artifacts.items() if isinstance(v, str)}
    turns = {name: _turns(prompt) for name, prompt in as_fields(fields.get("prompts")).items()}
    packer = packers.messages
    messages = [said for name in turns for said in conversation(as_text(name), turns[name], packer)]
    code = as_text(fields["code"]) if isinstance(fields.get("code"), str) else None
    return StoredProgram(
        program_id,
        parent_id,
        code=packed_code(code, packers.code),
        source=source,
        time=time,
        message=_message(fields, turns.values()) if parent_id else "The initial program",
        metrics=metrics,
        fault=fault_of(logged, artifacts),
        tags=tags,
        messages=(*messages, *evaluator_output(outputs)),
    )


def _artifacts(fields: Fields, note: Callable[[str], None]) -> Fields:
    try:
        return parse_object(text) if (text := as_text(fields.get("artifacts_json"))) else {}
    except ValueError as error:
        note(f"Skipped the artifacts: {error}.")
        return {}


def _turns(value: object) -> list[Turn]:
    prompt = as_fields(value)
    turns: list[Turn] = [
        ("system", as_text(prompt.get("system"))),
        ("user", as_text(prompt.get("user"))),
    ]
    return turns + [("assistant", as_text(reply)) for reply in as_list(prompt.get("responses"))]


def _message(fields: Fields, conversations: Iterable[list[Turn]]) -> str:
    """The model's own account where there is one: OpenEvolve's summary only counts lines."""
    summary = as_text(as_fields(fields.get("metadata")).get("changes"))
    account = as_text(fields.get("changes_description")).strip()
    if account in _SAYS_NOTHING or account == summary:
        turns = chain.from_iterable(conversations)
        reply = next((text for role, text in turns if role == "assistant" and text.strip()), "")
        prose = reply.partition("```")[0].partition("<<<<<<<")[0].strip()
        is_the_program = prose and prose[:200] in as_text(fields.get("code"))
        lines = (line for line in prose[:2000].split("\n") if len(line.split()) > 3)  # no heading
        account = "" if is_the_program else one_line(next(lines, "").strip("#* "), 240)
    return "\n\n".join(filter(None, (account, summary))) or NO_DESCRIPTION
