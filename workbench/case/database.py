"""case.duckdb: read in place, replaced whole.

DuckDB lets a writer block every reader. So a load writes to a copy and renames it into place:
readers never wait, and a load that dies leaves the case as it was.

Values reach DuckDB as quoted literals. Binding any parameter makes it import pandas, which would
double the time of most commands.
"""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import duckdb

from workbench._util import locks
from workbench._util.files import publish
from workbench.errors import CaseError

Connection: TypeAlias = duckdb.DuckDBPyConnection

_BATCH_CHARACTERS = 4_000_000
_SURROGATE = re.compile("[\ud800-\udfff]")
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


FORMAT_VERSION = 2
FILE_NAME = "case.duckdb"
# What the workbench's own statements raise where a table, a column or a block is not as written.
DAMAGE = (duckdb.ProgrammingError, duckdb.DataError, duckdb.IOException, duckdb.InternalError)

_ATTACH = "ATTACH ? AS stored (TYPE duckdb, READ_ONLY)"
# A draft that is cut short is thrown away, so it needs no write-ahead log.
# Rows stay in memory until their group is full, so the groups are small.
# FSST takes longer to set up for each column than a small run takes to write.
_ATTACH_DRAFT = (
    "ATTACH ? AS stored (TYPE duckdb, RECOVERY_MODE no_wal_writes, ROW_GROUP_SIZE 8192);"
    " SET write_buffer_row_group_count = 1; SET disabled_compression_methods = 'fsst'"
)
# The first version with zstd. Left to itself, DuckDB 2 makes a file that DuckDB 1 cannot read.
# A load writes some blocks for each table, however little it adds, so they are small.
_ATTACH_NEW = _ATTACH_DRAFT.replace(")", ", STORAGE_VERSION 'v1.2.0', BLOCK_SIZE 65536)")
_UPGRADE = "Upgrade the workbench to open it."
# What format 2 added. Views read it as `latest.details`, which is there in either format.
_DETAILS = "details (run_id VARCHAR, kind VARCHAR, data JSON)"
# Only a load reads it, and can do without its rows, so it is no part of the format.
_CONTENTS = (
    "CREATE TABLE IF NOT EXISTS stored.contents (run_id VARCHAR, loaded DOUBLE, tables JSON)"
)


def script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def connect(file: Path, draft: Path | None = None) -> Connection:
    """A private in-memory database with `file` as `stored`, or with its `draft` to write to."""
    connection, read_only = private_database(), draft is None
    try:
        execute(connection, _ATTACH if read_only else _ATTACH_DRAFT, str(draft or file))
        [(version,)] = connection.execute("SELECT version FROM stored.format").fetchall()
        if version <= FORMAT_VERSION:
            _bring_up_to_date(connection, version, read_only)
    except (duckdb.Error, ValueError) as error:
        connection.close()
        raise unreadable(file, str(error).replace(str(draft or file), str(file))) from error
    refuse_newer(file, version, FORMAT_VERSION)
    return connection


def _bring_up_to_date(connection: Connection, version: int, read_only: bool) -> None:
    """A draft is migrated. A case that is only read stays as it is: it may not be writable."""
    if not read_only:
        if version == 1:
            connection.execute(f"CREATE TABLE stored.{_DETAILS}")
            connection.execute("UPDATE stored.format SET version = 2")
    elif version == 1:
        connection.execute(f"CREATE SCHEMA latest; CREATE TABLE latest.{_DETAILS}")
    else:
        connection.execute("CREATE SCHEMA latest")
        connection.execute("CREATE VIEW latest.details AS FROM stored.details")


def unreadable(file: Path, error: Exception | str) -> CaseError:
    cause = str(error).partition("\n")[0]
    if "we can only read versions" in cause:
        return CaseError(f"{file} is from a newer release: {cause}", _UPGRADE)
    return CaseError(
        f"{file} cannot be read as a case: {cause}",
        "Move that file away and load the archive again; verdicts are kept beside it.",
    )


def refuse_newer(file: Path, version: int, known: int) -> None:
    if version > known:
        raise CaseError(
            f"{file} has format {version}, from a newer release; this one reads up to {known}.",
            _UPGRADE,
        )


@contextmanager
def rewriting(file: Path) -> Iterator[Connection]:
    """A connection to a draft of `file`, which takes its place if the block ends well."""
    if "?" in str(file):
        raise CaseError(f"DuckDB cannot write to a path with a question mark: {file.parent}")
    draft = file.with_suffix(".draft")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with locks.holding(file.with_suffix(".lock")):
            try:
                with _start_draft(file, draft) as connection:
                    connection.execute(f"BEGIN; {_CONTENTS}")
                    yield connection
                    connection.execute("COMMIT; CHECKPOINT stored")
                publish(draft, file)
            finally:
                draft.unlink(missing_ok=True)
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as e:
        raise CaseError(f"Cannot write {file}: {e}", "The case is as it was.") from e
    except DAMAGE as e:
        raise unreadable(file, e) from e


def private_database() -> Connection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",  # the default is the current folder, which may be an archive
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


@contextmanager
def _start_draft(file: Path, draft: Path) -> Iterator[Connection]:
    draft.unlink(missing_ok=True)  # left by a load that was killed
    if file.exists():
        shutil.copyfile(file, draft)
        with connect(file, draft) as connection:
            yield connection
    else:
        with private_database() as connection:
            execute(connection, f"{_ATTACH_NEW}; USE stored", str(draft))
            connection.execute(script("tables.sql"))
            connection.execute(f"INSERT INTO format VALUES ({FORMAT_VERSION}); USE memory")
            yield connection


def execute(connection: Connection, sql: str, *values: object) -> list[Any]:
    """Run `sql` with each `?` standing for the next value, and return its rows."""
    first, *rest = sql.split("?")
    bound = "".join(_literal(value) + part for value, part in zip(values, rest, strict=True))
    return connection.execute(first + bound).fetchall()


@contextmanager
def memory_limit(connection: Connection, megabytes: int) -> Iterator[None]:
    """Within the block, DuckDB drops what it has read or written, to keep under the limit."""
    [(usual,)] = execute(connection, "SELECT current_setting('memory_limit')")
    try:
        execute(connection, "SET memory_limit = ?", f"{megabytes}MB")
        yield
    finally:
        execute(connection, "SET memory_limit = ?", usual)  # RESET leaves the low limit in force


def insert(connection: Connection, table: str, rows: Iterable[Sequence[object]]) -> None:
    """Append rows as JSON, which is far quicker than a statement for each."""
    for width, batch in _batches(rows):
        cells = ", ".join(f"row[{column + 1}]" for column in range(width))
        unpacked = """SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS row"""
        execute(connection, f"INSERT INTO {table} SELECT {cells} FROM ({unpacked})", batch)


def file_pattern(file: Path) -> str:
    """DuckDB reads a file's name as a pattern. This one matches only the file."""
    return re.sub(r"([*?\[])", r"[\1]", str(file))


def well_formed(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _batches(rows: Iterable[Sequence[object]]) -> Iterator[tuple[int, str]]:
    batch: list[str] = []
    size = 0
    for row in rows:
        batch.append(_encode(row))
        size += len(batch[-1])
        if size >= _BATCH_CHARACTERS:
            yield len(row), f"[{','.join(batch)}]"
            batch, size = [], 0
    if batch:
        yield len(row), f"[{','.join(batch)}]"


def _literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case int():
            return str(value)
        case list():
            return f"[{', '.join(map(_literal, value))}]"
        case str():
            text = well_formed(value)
            quoted = "'" + text.replace("'", "''") + "'"
            if "\0" in text:  # which would end the statement
                return "(" + quoted.replace("\0", "' || chr(0) || '") + ")"
            return quoted
    raise TypeError(f"no SQL literal for {type(value).__name__}")
