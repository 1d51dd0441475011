"""A column of dates, however it is spelled."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_DAY_OR_MONTH_FIRST = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2}")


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
