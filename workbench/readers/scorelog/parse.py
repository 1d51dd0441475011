"""From a log's text to its rows: what each column is, and what each cell says."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache

from workbench._util.text import one_line
from workbench.model import Direction, Problem, Status
from workbench.readers import metric_names
from workbench.readers.scorelog.cells import (
    PLAIN_NUMBER,
    DecimalMark,
    Role,
    decimal_mark,
    hash_of,
    in_one_time_unit,
    is_blank,
    is_number,
    read_number,
    read_times,
    role_of,
    stated_direction,
    status_of,
    truth_of,
)
from workbench.readers.scorelog.delimited import read_delimited, tables_in
from workbench.readers.scorelog.jsonl import read_jsonl
from workbench.readers.scorelog.records import LogRow, ScoreLog, Table

SNIFFED_CHARACTERS = 16_000
# A number with its spread or a remark after it: "0.93 ± 0.02", "0.93 (best)", "0.93 ⭐".
_ANNOTATED = re.compile(r"(.*?\d\S*?)\s*(?:(?:±|\+/?-)\s*([\d.,]+)\S*|\s\(.*\)|[*←-⯿🀀-🫿]\W*)")
_COUNT = re.compile(r"[0-9]{1,15}(\.0)?")


def looks_like_log(text: str) -> bool:
    """Whether the start of a file has a score log's shape, even if no row has been written."""
    return bool(_tables(text[:SNIFFED_CHARACTERS]))


def parse_logs(text: str, source: str, decimal: DecimalMark | None = None) -> list[ScoreLog]:
    """The runs in a log: more than one if it starts over with another metric."""
    tables = _tables(text)
    if tables and not text.endswith(("\n", "\r")):
        _drop_half_written_row(tables[-1])
    logs = (_Columns(table, source, decimal).log() for table in tables if table.records)
    return [log for log in logs if log.rows]


def _drop_half_written_row(table: Table) -> None:
    """Its last number may lack digits. A missing status, where the row before has one, shows it."""
    decided = [any(map(status_of, cells.values())) for _, cells in table.records[-2:]]
    if decided == [True, False] and len(table.records[-1][1]) < len(table.records[-2][1]):
        table.notes.append((table.records.pop()[0], "skipped: the last row is not whole yet"))


def _tables(text: str) -> list[Table]:
    start = text[:SNIFFED_CHARACTERS]
    if not start.startswith("{") and (page := tables_in(text)):
        return _log_on_page(page, text)
    if start.startswith('{"') and start.rstrip().count("\n") == start.count('\n{"'):
        return read_jsonl(text)  # nothing but JSON lines, which are slow to try as a table
    is_json = re.search(r'^\s*\[?\s*\{\s*"', start, re.MULTILINE)
    return (read_jsonl(text) if is_json else []) or read_delimited(text)


def _log_on_page(tables: Sequence[str], text: str) -> list[Table]:
    """The longest table that records commits or statuses; else one that has most of the rows."""
    rows = sum(bool(line) for table in tables for line in table.splitlines())
    for log in (log for log in map(read_delimited, tables) if log and log[0].records):
        roles = set(map(role_of, log[0].records[0][1]))
        if roles & {"commit", "status"} or 2 * (len(log[0].records) + 1) > rows:
            log[0].remarks = re.sub(r"(?m)^.*\|.*$", "", text)
            return log
    return []


class _Columns:
    """A table read column by column, since only a whole column shows how its cells are meant."""

    def __init__(self, table: Table, source: str, decimal: DecimalMark | None) -> None:
        self._table = table
        self._source = source
        self._decimal = table.decimal or decimal
        self._notes = list(table.notes)
        self._lines = [line for line, _ in table.records]
        names = dict.fromkeys(name for _, cells in table.records for name in cells)
        self._free = {name: [cells.get(name, "") for _, cells in table.records] for name in names}

    def log(self) -> ScoreLog:
        labels, tags = self._take("commit"), self._take("tag")
        verdicts, descriptions = self._take_statuses(), self._take("description")
        times, sizes = self._take_times(), self._take("samples")
        direction = self._table.direction or self._take_direction()
        written = dict(self._free)
        values, measures = self._take_values()
        commits = [hash_of(label) for label in labels]
        series = self._series(commits)
        settings = self._settings(written, commits)
        has_statuses = any(verdicts)
        rows: list[LogRow] = []
        for at, line in enumerate(self._lines):
            tag = _first_filled(labels[at] if commits[at] is None else "", tags[at])
            row = LogRow(
                source=f"{self._source}:{line}",
                description=descriptions[at],
                commit=commits[at],
                tag=tag,
                series=series[at] or None,
                status=self._status(verdicts[at], values[at], line),
                baseline=_is_baseline(verdicts[at], tag, descriptions[at], first=not rows),
                time=times[at],
                samples=int(float(sizes[at])) if _COUNT.fullmatch(sizes[at]) else None,
                values=values[at],
                settings={name: cells[at] for name, cells in settings.items()}
                | dict(self._table.settings.get(line, {})),
            )
            if _is_footer(row, has_statuses):
                self._notes.append((line, "skipped, not an experiment"))
            else:
                rows.append(row)
        problems = tuple(Problem(f"{self._source}:{n}", note) for n, note in sorted(self._notes))
        return ScoreLog(
            source=self._source,
            rows=tuple(rows),
            measures=measures,
            metric=self._table.metric,
            direction=direction,
            problems=problems,
            remarks=self._table.remarks,
            has_decisions=any(row.status == "discarded" for row in rows)
            or not {"ok", "success"} & {verdict.lower() for verdict in verdicts},
        )

    def _named(self, role: Role) -> list[str]:
        named = (name for name in self._free if role_of(name) == role)
        return [name for name in named if name != self._table.metric]

    def _take(self, role: Role) -> list[str]:
        name = next(iter(self._named(role)), None)
        return self._free.pop(name) if name else [""] * len(self._lines)

    def _take_statuses(self) -> list[str]:
        """Of several such columns, the one that records the choice, not whether the run worked."""
        columns: dict[str, list[str]] = {}
        for name, cells in self._free.items():
            is_named = role_of(name) == "status" and name != self._table.metric
            if is_named and not _mostly_numbers(cells):
                columns[name] = cells
            elif is_named and set(cells) <= {"0", "1", ""}:
                columns[name] = ["no" if cell == "0" else cell and "yes" for cell in cells]
            elif _mostly_statuses(cells) and not role_of(name):
                columns[name] = cells

        def fitness(name: str) -> tuple[bool, bool, bool]:
            fates = {_fate(cell) for cell in set(columns[name])}
            return "discarded" in fates, bool(role_of(name)), "kept" in fates

        if not columns:
            return [""] * len(self._lines)
        best = max(columns, key=fitness)
        del self._free[best]
        # A crash is a crash, whatever became of the change.
        others = [cells for name, cells in columns.items() if name != best and role_of(name)]
        return [
            next((cell for cell in beside if _is_crash(cell, chosen)), chosen)
            for chosen, *beside in zip(columns[best], *others, strict=True)
        ]

    def _take_direction(self) -> Direction | None:
        """A column that says in each row which way is better."""
        for name, cells in self._free.items():
            if re.fullmatch(r"(metric_|best_?)?direction", name):
                ways = {stated_direction(cell) for cell in cells if cell}
                return ways.pop() if len(ways) == 1 else None
        return None

    def _settings(
        self, columns: Mapping[str, list[str]], commits: Sequence[str | None]
    ) -> dict[str, list[str]]:
        """The columns that say what a row was run with, as against what came of it."""
        named = list(filter(None, commits))
        is_sweep = 2 * len(set(named)) <= len(named)

        def is_setting(name: str, cells: Sequence[str]) -> bool:
            if len(set(cells)) < 2 or metric_names.is_bookkeeping(name):
                return False
            if metric_names.is_setting(name):
                return True
            is_result = metric_names.direction_of(name) or metric_names.is_expense(name)
            return bool(named) and is_sweep and not is_result and all(map(_is_round, cells))

        return {name: cells for name, cells in columns.items() if is_setting(name, cells)}

    def _take_times(self) -> Sequence[datetime | None]:
        for name in self._named("time"):
            cells = self._free[name]
            try:
                times = read_times(cells)
            except ValueError as doubt:
                self._notes.append((self._lines[0], f"{name} not read: {doubt}; use YYYY-MM-DD"))
                continue
            # A numeric `time` is how long it took.
            if any(times) and not (name == "time" and _mostly_numbers(cells)):
                del self._free[name]
                return times
        return [None] * len(self._lines)

    def _take_values(self) -> tuple[list[dict[str, float]], tuple[str, ...]]:
        values: list[dict[str, float]] = [{} for _ in self._lines]
        self._split_annotations()
        numeric = {name: cells for name, cells in self._free.items() if _mostly_numbers(cells)}
        file_mark = decimal_mark(cell for cells in numeric.values() for cell in cells)
        for name, cells in list(self._free.items()):
            truths = [] if name in numeric else [truth_of(cell) for cell in cells]
            if name in numeric:
                column = self._numbers(name, cells, file_mark)
            elif any(truth is not None for truth in truths):
                column = [None if truth is None else float(truth) for truth in truths]
            else:
                continue
            del self._free[name]
            for row, value in zip(values, column, strict=True):
                if value is not None:
                    row[name] = value
        return values, tuple(name for name in numeric if role_of(name) != "tag")

    def _split_annotations(self) -> None:
        """Leave the number in its cell. A spread goes to a column of its own."""
        for name, cells in list(self._free.items()):
            if all(map(PLAIN_NUMBER.fullmatch, cells)):
                continue
            found = [None if is_number(cell) else _ANNOTATED.fullmatch(cell[:80]) for cell in cells]
            bare = [match[1] if match else cell for match, cell in zip(found, cells, strict=True)]
            if any(found) and _mostly_numbers(bare):
                self._free[name] = bare
                if any(spreads := [(match and match[2]) or "" for match in found]):
                    self._free.setdefault(f"{name}_sd", spreads)

    def _numbers(
        self, name: str, cells: Sequence[str], file_mark: DecimalMark | None
    ) -> list[float | None]:
        mark = self._decimal or decimal_mark(cells) or file_mark or self._guess_mark(name, cells)
        if mark == "." and all(map(PLAIN_NUMBER.fullmatch, cells)):
            return [*map(float, cells)]
        other: DecimalMark = "," if mark == "." else "."
        quantities = [read_number(cell, mark) or read_number(cell, other) for cell in cells]
        for line, cell, quantity in zip(self._lines, cells, quantities, strict=True):
            if not quantity and not is_blank(cell):
                self._notes.append((line, f"{name} is not a number: {one_line(cell, 40)}"))
        quantities = in_one_time_unit(quantities)
        units = sorted({quantity.unit for quantity in quantities if quantity and quantity.value})
        if len(units) > 1:
            listed = ", ".join(unit or "none" for unit in units)
            self._notes.append((self._lines[0], f"{name} mixes units ({listed}); not converted"))
        return [quantity.value if quantity else None for quantity in quantities]

    def _guess_mark(self, name: str, cells: Sequence[str]) -> DecimalMark:
        for line, cell in zip(self._lines, cells, strict=True):
            if "," in cell:
                mark: DecimalMark = "," if self._table.decimal_comma_likely else "."
                meaning, flag = ("a decimal", "point") if mark == "," else ("thousands", "comma")
                note = (
                    f"the comma in {name} {cell} was read as {meaning}; else use --decimal {flag}"
                )
                self._notes.append((line, note))
                return mark
        return "."

    def _series(self, commits: Sequence[str | None]) -> list[str]:
        """The column that tells apart rows of one commit, where several things are scored."""
        named = [commit for commit in commits if commit]
        for cells in self._free.values() if len(set(named)) < len(named) else ():
            pairs = Counter(pair for pair in zip(commits, cells, strict=True) if pair[0])
            recurs = 2 * len(set(cells)) <= len(cells) or len(set(named)) == 1
            if all(cells) and recurs and len(pairs) - len(set(named)) > len(named) - len(pairs):
                return cells
        return [""] * len(commits)

    def _status(self, word: str, values: dict[str, float], line: int) -> Status | None:
        status = _fate(word)
        if status is None and not is_blank(word):
            self._notes.append((line, f"unknown status {one_line(word, 30)!r}; it was inferred"))
        # Beside PASS, FAIL with a result means that the result was not good enough.
        if word.lower() == "fail" and any(values.values()):
            return "discarded"
        return status


def _mostly_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[:200] if not is_blank(cell) and not status_of(cell)]
    return bool(filled) and 2 * sum(map(is_number, filled)) >= len(filled)


def _mostly_statuses(cells: Sequence[str]) -> bool:
    known = [bool(status_of(cell)) and " " not in cell for cell in cells[:200]]
    return 4 * sum(known) >= 3 * len(known)


@lru_cache(maxsize=256)
def _fate(cell: str) -> Status | None:
    truth = truth_of(cell)
    return status_of(cell) if truth is None else "kept" if truth else "discarded"


def _is_crash(cell: str, chosen: str) -> bool:
    return _fate(chosen) != "kept" and _fate(cell) == "failed" and cell.lower() != "fail"


def _is_round(cell: str) -> bool:
    """As a value that somebody chose is: a word, a power of two, or two digits at most."""
    if cell.isascii() and cell.isdigit() and len(cell) < 10 and int(cell).bit_count() == 1:
        return True
    return len(re.sub(r"e.*|\D", "", cell).strip("0")) <= 2


def _first_filled(*cells: str) -> str | None:
    return next((cell for cell in cells if not is_blank(cell)), None)


def _is_baseline(status: str, tag: str | None, description: str, first: bool) -> bool:
    if "baseline" in (status.lower(), (tag or "").lower()):
        return True
    if first:
        return bool(re.match(r"\W*(\w+\W+){0,2}baseline\b", description, re.IGNORECASE))
    return False


def _is_footer(row: LogRow, has_statuses: bool) -> bool:
    """A line of totals or remarks under the table."""
    if row.commit or row.status:
        return False
    summary = re.match(r"(grand )?(total|sum|average|mean)s?\b", row.tag or "", re.IGNORECASE)
    unexplained = has_statuses and not row.description and not row.values
    return bool(summary or unexplained)
