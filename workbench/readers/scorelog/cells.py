"""What a log's cells mean: words, numbers and dates, as people and spreadsheets write them."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple
from unicodedata import normalize

from workbench.model import Direction, Status

Role = Literal["commit", "tag", "status", "description", "time", "samples"]

_ROLES: dict[Role, str] = {
    "commit": r"(git_|head_|short_)?(commit|sha|hash|rev|revision)(_(id|sha|hash))?",
    "tag": r"#|id|no|tag|label|(exp|experiment|run|iter|iteration|trial|round|attempt)"
    r"(_(id|no|num|number|name|tag))?",
    "status": r"status|event|decision|outcome|verdict|action|kept|keep|accepted|improved"
    r"|promoted|is_best",
    "description": r"desc|description|notes?|message|summary|changes?|comments?|hypothesis|idea",
    "time": r"date|time|timestamp|datetime|ts|when|(created|started|finished)(_at)?",
    "samples": r"n|(n_|num_)?samples|sample_size",
}
_STATUSES: dict[Status, str] = {
    "kept": r"keep|kept|baseline|pass(ed)?|accept(ed)?|improved|best|new best|promoted?|success"
    r"|create|evolve|stable|fork|ok|better|win|winner|committed|merged|adopt(ed)?|retain(ed)?"
    r"|(new )?champion|保留",
    "discarded": r"discard(ed)?|revert(ed)?|reject(ed)?|kill(ed)?|drop(ped)?|reset|worse"
    r"|rollback|rolled back|regress(ed|ion)|same|tied?|equal|neutral|no ?op"
    r"|no (change|improvement|gain|effect)s?|not (kept|improved|better)|abandon(ed)?"
    r"|丢弃|舍弃|回滚",
    "failed": r"crash(ed)?|error|time(d )?out|oom|fail(ed|ure)?|checks failed|invalid|broken",
}
_STATUS = re.compile("|".join(rf"(?P<{name}>(?:{words})\b)" for name, words in _STATUSES.items()))
_SIGNS = dict.fromkeys("✓✔✅", "keep") | dict.fromkeys("✗✘❌", "discard")
_HASH = re.compile(r"(?:['`]|\*\*)?([0-9a-f]{6,64}|\d{5})(?:`|[-+]dirty|\*{1,2})?")
_YES, _NO = frozenset({"true", "yes"}), frozenset({"false", "no"})
_BLANK = frozenset({"", "-", "--", "–", "—", "?", "n/a", "na", "#n/a", "none", "null"})

DecimalMark = Literal[".", ","]

_NUMBER = re.compile(
    r"""
    (?P<open>\()? [~≈']? (?P<sign>[-+])? [$€£¥]?\s? (?P<late_sign>-)?
    (?P<digits> \d{1,3}(?:[\s'’_]\d{3})+(?:[.,]\d+)? | \d+(?:[.,]\d+)*\.? | [.,]\d+ )
    (?P<exponent>e[-+]?\d+)?
    \s? (?P<unit> [%$€£¥×] | [^\W\d_]{1,5}(?:/[a-z]+)? )? (?(open)\)|(?P<last_sign>-)?)
    """,
    re.VERBOSE | re.IGNORECASE,
)
PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")  # nearly every cell, and far quicker
_SPECIAL = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
_MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6}
_SECONDS = {"ns": 1e-9, "us": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600}
_GROUPED = {mark: re.compile(rf"[1-9]\d{{0,2}}(\{mark}\d{{2}})*(\{mark}\d{{3}})+") for mark in ".,"}

_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_DAY_OR_MONTH_FIRST = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2}")


@lru_cache(maxsize=4096)
def column_name(cell: str) -> str:
    return re.sub(r"\s+", "_", cell.strip().lower())


@lru_cache(maxsize=1024)
def role_of(column: str) -> Role | None:
    name = column.replace("-", "_")
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, name)), None)


@lru_cache(maxsize=1024)
def status_of(cell: str) -> Status | None:
    """By the first word, so that "KEEP (marginal)" counts."""
    spelt = re.sub(r"[\W_]+", " ", normalize("NFKC", cell)).strip().lower()
    match = _STATUS.match(spelt or _SIGNS.get(cell[:1], ""))
    return next((status for status in _STATUSES if match and match[status]), None)


def truth_of(cell: str) -> bool | None:
    word = cell.lower()
    return True if word in _YES else False if word in _NO else None


def is_blank(cell: str) -> bool:
    return cell.lower() in _BLANK


def hash_of(cell: str) -> str | None:
    """The commit that a cell names. A spreadsheet drops the leading zeros of one like 0640555."""
    match = _HASH.fullmatch(cell.lower())
    return match and (match[1].zfill(7) if match[1].isdigit() else match[1])


def stated_direction(cell: str) -> Direction | None:
    """The direction that a config or a column spells out, as `max` or `lower_is_better`."""
    way = re.match(r"(max|high|up)|min|low|down", cell.strip().lower())
    return None if way is None else "max" if way[1] else "min"


class Quantity(NamedTuple):
    value: float
    unit: str = ""


def is_number(cell: str) -> bool:
    return bool(PLAIN_NUMBER.fullmatch(cell) or read_number(cell, ".") or read_number(cell, ","))


def read_number(cell: str, decimal: DecimalMark = ".") -> Quantity | None:
    """None where the cell is no number, or cannot be one with this decimal mark."""
    if (decimal == "." and PLAIN_NUMBER.fullmatch(cell)) or _SPECIAL.fullmatch(cell):
        return Quantity(float(cell))
    if not (match := _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).replace("−", "-"))):
        return None
    grouping = "," if decimal == "." else "."
    whole, _, fraction = re.sub(r"[\s'’_]", "", match["digits"]).partition(decimal)
    if (grouping in whole and not _GROUPED[grouping].fullmatch(whole)) or re.search(
        r"\D", fraction
    ):
        return None
    value = float(f"{whole.replace(grouping, '') or 0}.{fraction}{match['exponent'] or ''}")
    if match["open"] or "-" in (match["sign"], match["late_sign"], match["last_sign"]):
        value = -value
    unit = match["unit"] or ""
    return Quantity(value * _MULTIPLIERS[unit]) if unit in _MULTIPLIERS else Quantity(value, unit)


def in_one_time_unit(column: Sequence[Quantity | None]) -> list[Quantity | None]:
    """Each time in the unit of the first, since benchmarks print `1.2 s` and then `950 ms`."""
    unit = next((each.unit for each in column if each and each.unit in _SECONDS), "")
    return [
        Quantity(float(f"{each.value * _SECONDS[each.unit] / _SECONDS[unit]:.12g}"), unit)
        if each and each.unit in _SECONDS and each.unit != unit
        else each
        for each in column
    ]


def decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The mark that the first telling cell shows. 1,234 tells nothing; 0,234 does."""
    for cell in cells:
        if "." in cell or "," in cell:
            point, comma = read_number(cell, "."), read_number(cell, ",")
            if (point is None) != (comma is None):
                return "." if point else ","
    return None


def read_times(cells: Sequence[str]) -> list[datetime | None]:
    """Times in UTC. Raises ValueError where day and month cannot be told apart."""
    day_first = _day_first(cells)
    return [_in_utc(_read_time(cell, day_first)) for cell in cells]


def _day_first(cells: Sequence[str]) -> bool:
    dates = [match for cell in cells if (match := _DAY_OR_MONTH_FIRST.match(cell))]
    if any(int(date[1]) > 12 or date[2] == "." for date in dates):
        return True
    unclear = [date for date in dates if int(date[1]) != int(date[3])]
    if unclear and all(int(date[3]) <= 12 for date in dates):
        raise ValueError(f"{unclear[0].string!r} may give the day or the month first")
    return False


def _read_time(cell: str, day_first: bool) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(cell)
    if re.fullmatch(r"\d+([.,]\d+)?", cell):
        return _from_number(float(cell.replace(",", ".")))
    if not re.search(r"\d{4}|\d+\W\w+\W\d\d", cell):  # without a year, dateutil takes today's
        return None
    from dateutil import parser

    with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        return parser.parse(cell, dayfirst=day_first and not cell[:4].isdigit())
    return None


def _from_number(number: float) -> datetime | None:
    if 40_000 < number < 60_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6):
        if 1e9 < number / per_second < 4e9:
            return datetime.fromtimestamp(number / per_second, UTC)
    return None


def _in_utc(time: datetime | None) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return time.astimezone(UTC).replace(tzinfo=None) if time and time.tzinfo else time
    return None
