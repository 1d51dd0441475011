"""ShinkaEvolve's results folders: each SQLite database in one is a run.

A database is read through a copy, since opening it in place would write beside it. Where it was
left out, as it often is of a repository, the run is read from its `gen_N` folders.
"""

import json
import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from workbench._util.encoding import MAX_FILE_BYTES, decode
from workbench._util.files import scratch_folder
from workbench._util.text import counted, one_line
from workbench.errors import ArchiveError
from workbench.model import Problem, Run, content_id
from workbench.readers.base import Progress, ReadOptions
from workbench.readers.files import names_in, read_bytes, read_text
from workbench.readers.population import (
    FITNESS,
    MAX_PROGRAMS,
    MAXIMISED,
    MEAN,
    NO_DESCRIPTION,
    Fault,
    Population,
    StoredProgram,
    Turn,
    build_run,
    conversation,
    evaluator_output,
    suffix_for,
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
    parse_object,
    tags_from,
)

MAX_DATABASE_BYTES = 8 * 2**30  # a row takes 10 to 100 KB

_USUAL_NAMES = ("programs.sqlite", "evolution_db.sqlite")
_SUFFIXES = (".sqlite", ".sqlite3", ".db")
_OWN_COLUMN = b"archive_inspiration_ids"
_HEAD = 2**16  # the schema is on the first pages
_COPY_ATTEMPTS = 3

_JSON_COLUMNS = {
    "public_metrics": dict,
    "private_metrics": dict,
    "metadata": dict,
    "archive_inspiration_ids": list,
    "top_k_inspiration_ids": list,
    "migration_history": list,
}
COLUMNS = (
    "id", "code", "language", "parent_id", "generation", "timestamp", FITNESS, "correct",
    "text_feedback", "island_idx", *_JSON_COLUMNS,
)  # fmt: skip

Note = Callable[[str], None]


class ShinkaReader:
    format = "shinka"

    def recognises(self, folder: Path, names: frozenset[str]) -> bool:
        return bool(find_databases(folder, names)) or _has_generations(folder, names)

    def read(self, folder: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
        folder = folder.resolve()
        names = [options.file] if options.file else [path.name for path in folder.iterdir()]
        failures = []
        databases = find_databases(folder, frozenset(names))
        if not databases and _has_generations(folder, frozenset(names)):
            yield build_run(_from_generations(folder, progress), options, progress)
        for path in databases:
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
        self._programs: dict[str, StoredProgram] = {}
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
        return _population(path.parent, programs, self._problems, declared)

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


def _population(
    folder: Path,
    programs: dict[str, StoredProgram],
    problems: Sequence[Problem],
    declared: tuple[str, str] | None = None,
) -> Population:
    # Recent versions store every program as Python. The file that was evaluated tells.
    language = next(iter(programs.values())).tags.get("language", "")
    suffix = suffix_for(_evaluated_suffix(folder) or language)
    programs, metrics, basis = _fitness(programs, folder)
    return Population(
        ShinkaReader.format,
        folder,
        folder.name,
        programs,
        f"initial.{suffix}",
        dict.fromkeys(metrics, MAXIMISED),
        basis,
        survivors={name for name, program in programs.items() if not program.fault},
        declared_best=declared,
        problems=tuple(problems),
    )


def _evaluated_suffix(folder: Path) -> str:
    names = sorted(names_in(folder / "gen_0"))
    return next((name.removeprefix("main.") for name in names if name.startswith("main.")), "")


def _has_generations(folder: Path, names: frozenset[str]) -> bool:
    is_scored = "gen_0" in names and "correct.json" in names_in(folder / "gen_0/results")
    return is_scored and bool(_evaluated_suffix(folder))


def _from_generations(folder: Path, progress: Progress) -> Population:
    """Each folder has a copy of its parent's code, by which the parent is found."""
    suffix = _evaluated_suffix(folder)
    programs: dict[str, StoredProgram] = {}
    by_code: dict[str, str] = {}
    problems = [Problem(".", "There is no database, so the run is read from its gen_N folders.")]
    numbers = (name[4:] for name in names_in(folder) if re.fullmatch(r"gen_[0-9]{1,9}", name))
    for number in sorted(numbers, key=int)[:MAX_PROGRAMS]:
        progress(f"Reading generation {number}")
        name, tags = f"gen_{number}", {"generation": number}
        try:
            code = read_text(folder / name / f"main.{suffix}", folder)
        except ArchiveError:
            problems.append(Problem(name, "Skipped a generation that has no program."))
            continue
        original = ""
        with suppress(ArchiveError):
            original = read_text(folder / name / f"original.{suffix}", folder)
        scores, verdict = (result_file(folder, tags, n) for n in ("metrics.json", "correct.json"))
        row = {
            "id": name,
            "code": code,
            "parent_id": by_code.get(original.strip(), "lost") if programs else None,
            "correct": verdict.get("correct"),
            FITNESS: scores.get(FITNESS),
            "public_metrics": json.dumps(scores.get("public")),
            "private_metrics": json.dumps(scores.get("private")),
        }
        programs[name] = read_program(row | tags, folder, name, lambda _message: None)
        by_code.setdefault(code.strip(), name)
    if not programs:
        raise ArchiveError(f"The ShinkaEvolve folder {folder} holds no program that can be read.")
    # Runs of one task share their first program, and the folders hold no time.
    run_id = content_id(
        ShinkaReader.format, *(each.code or "" for each in [*programs.values()][:2])
    )
    return replace(_population(folder, programs, problems), run_id=run_id)


def _fitness(
    programs: dict[str, StoredProgram], folder: Path
) -> tuple[dict[str, StoredProgram], list[str], str]:
    """The programs, the metrics that they may have been ranked by, and the basis.

    Where the evaluator gives no combined_score, ShinkaEvolve stores 0 and breaks the tie by the
    mean of the public metrics.
    """
    usual = programs, [FITNESS], f"{FITNESS} is what ShinkaEvolve selects by"
    correct = [program for program in programs.values() if not program.fault]
    if any(program.metrics.get(FITNESS) for program in correct):
        return usual
    averaged = {name: _with_mean(program) for name, program in programs.items()}
    if len({averaged[program.program_id].metrics.get(MEAN) for program in correct}) < 2:
        return usual
    if not (result := result_file(folder, correct[0].tags, "metrics.json")):
        basis = (
            f"every {FITNESS} is 0, as when the evaluator gives none and ShinkaEvolve ranks by the "
            f"mean of the public metrics: give --metric {FITNESS} or --metric {MEAN}"
        )
        return averaged, [FITNESS, MEAN], basis
    basis = f"with no {FITNESS}, ShinkaEvolve ranks by the mean of a program's public metrics"
    return usual if FITNESS in result else (averaged, [MEAN], basis)


def _with_mean(program: StoredProgram) -> StoredProgram:
    public = [
        value
        for name, value in program.metrics.items()
        if name not in (FITNESS, "correct") and not name.startswith("private.")
    ]
    mean = {MEAN: sum(value / len(public) for value in public)} if public else {}
    return structs.replace(program, metrics={**program.metrics, **mean})


def find_databases(folder: Path, names: frozenset[str]) -> list[Path]:
    paths = sorted(folder / name for name in names if name.endswith(_SUFFIXES))
    return [path for path in paths if _is_database(path)]


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    with scratch_folder() as scratch:
        copy = scratch / "copy.sqlite"
        _copy_steadily(path, copy)
        with closing(sqlite3.connect(copy)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_FILE_BYTES)
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("PRAGMA writable_schema = ON")  # reads a file that is cut short
            yield connection


def rows_of(connection: sqlite3.Connection, table: str, *columns: str) -> Iterator[Fields]:
    """Those of the columns that the table stores. A view or a formula could run for ever."""
    kinds = connection.execute(
        "SELECT type, rootpage > 0 FROM sqlite_master WHERE name = ? COLLATE NOCASE "
        "AND type != 'trigger'",
        [table],
    )
    if kinds.fetchall() != [("table", 1)]:
        return
    stored = {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}
    names = ["rowid", *(column for column in columns if column in stored)]
    for row in connection.execute(f"SELECT {', '.join(names)} FROM {table} ORDER BY rowid"):
        yield dict(zip(names, row, strict=True))


def _is_database(path: Path) -> bool:
    heads = []
    for file in (path, _log_of(path)):
        with suppress(ArchiveError):
            heads.append(read_bytes(file, path.parent, _HEAD))
    if any(_OWN_COLUMN in head for head in heads):
        return True
    # A damaged one deserves a message. A sound one with other tables is another program's.
    return path.name in _USUAL_NAMES and not any(b"CREATE TABLE" in head for head in heads)


def _copy_steadily(path: Path, copy: Path) -> None:
    """Again if the run wrote meanwhile, since the file and its log must be of one moment."""
    for _ in range(_COPY_ATTEMPTS):
        before = _sizes_and_times(path)
        _copy(path, copy)
        _log_of(copy).unlink(missing_ok=True)
        if os.path.lexists(_log_of(path)):
            _copy(_log_of(path), _log_of(copy))
        if _sizes_and_times(path) == before:
            return


def _copy(path: Path, copy: Path) -> None:
    read_bytes(path, path.parent, first=1)  # refuses a link that leads out, and a pipe
    try:
        if path.stat().st_size > MAX_DATABASE_BYTES:
            raise ArchiveError(f"{path} is over the limit of {MAX_DATABASE_BYTES >> 30} GB.")
        shutil.copyfile(path, copy)
    except OSError as error:
        raise ArchiveError(f"{path} cannot be copied to be read: {error.strerror}.") from error


def _sizes_and_times(path: Path) -> list[tuple[int, int]]:
    found = []
    for file in (path, _log_of(path)):
        with suppress(OSError):
            status = file.stat()
            found.append((status.st_size, status.st_mtime_ns))
    return found


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def read_program(row: Fields, folder: Path, source: str, note: Note) -> StoredProgram:
    """Raises ValueError if the row is not a program. Lesser faults go to `note`."""
    row = {name: decode(cell) if isinstance(cell, bytes) else cell for name, cell in row.items()}
    program_id = as_text(row.get("id"))
    if not program_id:
        raise ValueError("it has no id")
    row = {**row, **{name: _parsed(row, name, note) for name in _JSON_COLUMNS}}
    metadata = row["metadata"]
    # An initial program whose evaluation raised is stored as correct, with a score of 0.
    is_evaluated = not metadata.get("evaluation_failed")
    is_correct = is_evaluated and str(row.get("correct")).lower() in ("1", "true")
    metrics = numbers_in(row["public_metrics"]) | numbers_in(row["private_metrics"], "private.")
    metrics["correct"] = float(is_correct)
    metrics.pop(FITNESS, None)
    if (score := as_score(row.get(FITNESS))) is not None:
        metrics[FITNESS] = score
    elif is_correct or row.get(FITNESS) is not None:  # SQLite stores NaN as NULL
        note(f"The {FITNESS} of {program_id} is {described(row.get(FITNESS))}, so it has no score.")
    if not isinstance(code := row.get("code"), str):
        note(f"Skipped the code of {program_id}, which is {described(code)}.")
    tags = _tags(row)
    outputs = {
        "feedback": as_text(row.get("text_feedback")),
        "stdout": as_text(metadata.get("stdout_log")),
        "stderr": as_text(metadata.get("stderr_log")),
    }
    turns = () if "copy_of" in tags else _turns(as_fields(metadata.get("llm_result")))
    fault = None
    if not is_evaluated:
        fault = Fault("failed", "the evaluation could not be run")
    elif not is_correct:
        reason = as_text(result_file(folder, tags, "correct.json").get("error"))
        reason = reason or one_line(outputs["stderr"].strip().rpartition("\n")[2], 400)
        fault = Fault(
            "invalid" if score else "failed", reason or "the evaluator found it incorrect"
        )
    return StoredProgram(
        program_id,
        as_text(row.get("parent_id")) or None,
        code=as_text(code) if isinstance(code, str) else None,
        source=source,
        time=as_time(row.get("timestamp")),
        message=_message(metadata, tags),
        metrics=metrics,
        fault=fault,
        tags=tags,
        messages=(*conversation("proposal", turns), *evaluator_output(outputs)),
    )


def result_file(folder: Path, tags: Mapping[str, str], name: str) -> Fields:
    """What the evaluator wrote for the program with these tags. The database holds only a part."""
    if (generation := tags.get("generation", "")).isdecimal():
        with suppress(ArchiveError, ValueError):
            return parse_object(read_text(folder / f"gen_{generation}" / "results" / name, folder))
    return {}


def _parsed(row: Fields, column: str, note: Note) -> Any:
    kind = _JSON_COLUMNS[column]
    try:
        value = json.loads(as_text(row.get(column)) or "null")
    except (ValueError, RecursionError) as error:
        note(f"Skipped {column}, which is damaged JSON: {error}.")
        return kind()
    if value is not None and not isinstance(value, kind):
        note(f"Skipped {column}, which is {described(value)}.")
    return value if isinstance(value, kind) else kind()


def _tags(row: Fields) -> dict[str, str]:
    metadata = row["metadata"]
    inspirations = [*row["archive_inspiration_ids"], *row["top_k_inspiration_ids"]]
    moves = [as_fields(move) for move in row["migration_history"]]
    original = metadata.get("_spawned_from_program_id") or metadata.get("_original_program_id")
    if metadata.get("_is_island_copy"):  # early versions do not say of which program
        original = original or "the initial program"
    return tags_from(
        island=row.get("island_idx"),
        generation=row.get("generation"),
        language=row.get("language"),
        model=metadata.get("model_name"),
        patch_type=metadata.get("patch_type"),
        inspirations=" ".join(dict.fromkeys(filter(None, map(as_text, inspirations)))),
        migrant="true" if moves else None,
        migrated_from=moves[-1].get("from") if moves else None,
        copy_of=original,
    )


def _message(metadata: Fields, tags: dict[str, str]) -> str:
    if "copy_of" in tags:
        return f"Copy of {tags['copy_of']} for island {tags.get('island', '?')}"
    said = (as_text(metadata.get(key)).strip() for key in ("patch_name", "patch_description"))
    return "\n\n".join(text for text in said if text not in ("", "none")) or NO_DESCRIPTION


def _turns(query: Fields) -> Iterator[Turn]:
    """The history has the retries after a patch that did not apply, and ends with this query."""
    yield "system", as_text(query.get("system_msg"))
    history: list[Turn] = [
        ("assistant" if turn.get("role") in ("assistant", "model") else "user", _content(turn))
        for turn in map(as_fields, as_list(query.get("new_msg_history")))
        if turn.get("role") != "system"
    ]
    if history and history[-1][0] == "assistant":
        history.pop()
    yield from history or [("user", as_text(query.get("msg")))]
    yield "assistant", as_text(query.get("thought"))
    yield "assistant", as_text(query.get("content"))


def _content(turn: Fields) -> str:
    blocks = (as_text(as_fields(block).get("text")) for block in as_list(turn.get("content")))
    return as_text(turn.get("content")) or "\n".join(filter(None, blocks))
