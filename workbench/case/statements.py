"""Values, passed to DuckDB as quoted literals.

Binding any parameter makes DuckDB import pandas, which would double the time of most commands.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import duckdb

Connection: TypeAlias = duckdb.DuckDBPyConnection

_BATCH_CHARACTERS = 4_000_000
_SURROGATE = re.compile("[\ud800-\udfff]")
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


def execute(connection: Connection, sql: str, *values: object) -> list[Any]:
    """Run `sql` with each `?` standing for the next value, and return its rows."""
    first, *rest = sql.split("?")
    bound = "".join(_literal(value) + part for value, part in zip(values, rest, strict=True))
    return connection.execute(first + bound).fetchall()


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
