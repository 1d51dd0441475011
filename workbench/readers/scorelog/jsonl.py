"""A log of JSON objects, such as autoresearch.jsonl. A config line starts a new run."""

import json
import re
from collections.abc import Iterator, Mapping

from workbench.readers.scorelog.records import Table
from workbench.readers.scorelog.words import column_name, role_of, status_of

_NEXT_OBJECT = re.compile(r"\{")
_LINE_OPENING = re.compile(r"^\{", re.MULTILINE)
_NOT_MEASURED = frozenset({"segment", "type", "confidence"})  # autoresearch.jsonl's bookkeeping


def read_jsonl(text: str) -> list[Table]:
    tables = [Table(decimal=".")]
    for line, entry in _objects(re.sub(r"\r\n?", "\n", text)):
        if entry is None:
            tables[-1].notes.append((line, "skipped, not a whole JSON object"))
        elif entry.get("type") == "config":
            if tables[-1].records:
                tables.append(Table(decimal="."))
            _configure(tables[-1], entry)
        else:
            tables[-1].records.append((line, _cells(entry, tables[-1].metric)))
    roles = {role_of(name) for table in tables for _, cells in table.records for name in cells}
    return tables if roles & {"commit", "status", "tag"} or tables[0].metric else []


def _objects(text: str) -> Iterator[tuple[int, dict[str, object] | None]]:
    """Each object and its line, also where they are indented or share a line."""
    decoder = json.JSONDecoder(strict=False)
    line, counted_to = 1, 0
    opening = _NEXT_OBJECT.search(text)
    while opening:
        line, counted_to = line + text.count("\n", counted_to, opening.start()), opening.start()
        try:
            entry, end = decoder.raw_decode(text, counted_to)
            opening = _NEXT_OBJECT.search(text, end)
        except (ValueError, RecursionError):
            entry, opening = None, _LINE_OPENING.search(text, counted_to + 1)
        yield line, entry


def _configure(table: Table, config: Mapping[str, object]) -> None:
    table.metric = str(config.get("metricName") or "metric")
    better = str(config.get("bestDirection")).lower()
    table.direction = "min" if better == "lower" else "max" if better == "higher" else None


def _cells(entry: Mapping[str, object], metric: str | None) -> dict[str, str]:
    cells = {column_name(key): _cell(value) for key, value in entry.items()}
    if metric:
        cells = {name: cell for name, cell in cells.items() if name not in _NOT_MEASURED}
        cells = {metric: cells.pop("metric", ""), **cells}
        if status_of(cells.get("status", "")) != "kept":
            cells["commit"] = ""  # it names the last kept commit, which is not this row's code
    for key in ("metrics", "scores", "results"):
        if isinstance(nested := entry.get(key), dict):
            cells |= {name: _cell(value) for name, value in nested.items() if not cells.get(name)}
    return cells


def _cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).strip() if isinstance(value, str | int) else ""
