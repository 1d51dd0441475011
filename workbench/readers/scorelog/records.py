"""A score log, as cells and as rows."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

import msgspec

from workbench.model import Direction, Problem, Status, content_id

SHORT_HASH = 7


@dataclass
class Table:
    """Named cells by line number, whatever the file's syntax was."""

    records: list[tuple[int, dict[str, str]]] = field(default_factory=list)
    notes: list[tuple[int, str]] = field(default_factory=list)
    decimal_comma_likely: bool = False
    decimal: Literal["."] | None = None  # where the syntax fixes it
    metric: str | None = None  # where the file declares them
    direction: Direction | None = None
    remarks: str = ""  # its title and comments, which may declare them in words
    settings: dict[int, Mapping[str, str]] = field(default_factory=dict)  # by line


class LogRow(msgspec.Struct, frozen=True, array_like=True, gc=False):
    source: str
    description: str = ""
    commit: str | None = None  # the hash as logged; it may be short, or of a commit that is gone
    tag: str | None = None  # the log's own name for the experiment, such as "exp5"
    series: str | None = None  # which of several strategies that share the log
    status: Status | None = None
    baseline: bool = False
    time: datetime | None = None
    samples: int | None = None
    values: Mapping[str, float] = msgspec.field(default_factory=dict)
    settings: Mapping[str, str] = msgspec.field(default_factory=dict)  # what it was run with

    @property
    def rejected(self) -> bool:
        return self.status in ("discarded", "failed")

    @property
    def identity(self) -> str:
        """What stays the same when the log is saved again or a status is revised."""
        if self.commit:
            return self.commit[:SHORT_HASH]
        text = unicodedata.normalize("NFKC", f"{self.tag or ''} {self.description}")
        return " ".join(re.findall(r"\w+", text.casefold())) or str(self.time or "")


@dataclass(frozen=True)
class ScoreLog:
    source: str
    rows: tuple[LogRow, ...]
    measures: tuple[str, ...]  # the columns that could be the score, in order
    metric: str | None = None  # where the log declares them
    direction: Direction | None = None
    problems: tuple[Problem, ...] = ()
    remarks: str = ""
    has_decisions: bool = True  # False where its statuses say only whether an experiment ran

    @property
    def run_id(self) -> str:
        """From the first two rows, since many runs start from the same baseline."""
        return self._id_from(2)

    @property
    def former_ids(self) -> tuple[str, ...]:
        return (self._id_from(1),) if len(self.rows) > 1 else ()

    def found_at(self, source: str) -> "ScoreLog":
        """A log that was parsed with no source, now with one."""
        rows = tuple(msgspec.structs.replace(row, source=source + row.source) for row in self.rows)
        problems = tuple(Problem(source + each.source, each.message) for each in self.problems)
        return replace(self, source=source, rows=rows, problems=problems)

    def _id_from(self, rows: int) -> str:
        return content_id("log", *(row.identity for row in self.rows[:rows]))
