"""Numbers and words out of JSON, which may hold any type in any place."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

Fields = Mapping[str, Any]


def block(fields: Fields, name: str) -> Fields:
    value = fields.get(name)
    return value if isinstance(value, dict) else {}


def items(fields: Fields, name: str) -> list[Any]:
    value = fields.get(name)
    return value if isinstance(value, list) else []


def word(fields: Fields, name: str) -> str | None:
    value = fields.get(name)
    return str(value) if isinstance(value, str | int) and value != "" else None


def finite(value: Any) -> float | None:
    """A finite number, also where it was written as a string."""
    if type(value) in (int, float, str):
        with suppress(ValueError, OverflowError):
            return float(value) if math.isfinite(float(value)) else None
    return None


def numbers(fields: Fields, *, quoted: bool = False) -> dict[str, float]:
    """The finite numbers among the fields; with `quoted`, also those written as strings."""
    found = {name: finite(v) for name, v in fields.items() if quoted or not isinstance(v, str)}
    return {name: value for name, value in found.items() if value is not None}


def numbers_within(fields: Fields) -> dict[str, float]:
    """The numbers among the fields, and those one level down as `outer.inner`."""
    inner = {f"{name}.{key}": v for name in fields for key, v in block(fields, name).items()}
    return numbers({**fields, **inner})


def count(value: float | None) -> int | None:
    return int(value) if value is not None and 1 <= value < 2**31 else None
