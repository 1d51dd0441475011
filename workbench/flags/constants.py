"""The numbers that a diff retunes, in any language."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from workbench.flags.lines import NUMBER, edited_lines
from workbench.flags.wording import quoted
from workbench.model import Change, DiffLine

_MOST_AT_ONCE = 3  # a line with more changed numbers than this is data
_LEAD_IN = 30
_DIGIT = re.compile(r"\d")
_NAMED = re.compile(r"""([A-Za-z_][\w.]*)["']?(?:\s*:\s*[\w:]+)?\s*(?::=|=|:)\s*$""")


class Retuning(NamedTuple):
    shape: str  # the line without its numbers: with `slot`, it tells constants apart
    slot: int
    name: str  # or, for a number written inline, the code that leads up to it
    old: str
    new: str
    line: DiffLine


def retunings(change: Change) -> Iterator[Retuning]:
    removed, added = edited_lines(change)
    removed = [line for line in removed if _DIGIT.search(line.text)] if added else []
    added = [line for line in added if _DIGIT.search(line.text)] if removed else []
    formers: defaultdict[str, deque[DiffLine]] = defaultdict(deque)
    for line in removed:
        formers[_shape(line)].append(line)
    for line in added:
        shape = _shape(line)
        if not formers[shape] or not any(map(str.isalpha, shape)):
            continue
        olds = NUMBER.findall(formers[shape].popleft().text)
        found = [
            Retuning(shape, slot, _name(line.text[: new.start()]), old, new[0], line)
            for slot, (old, new) in enumerate(zip(olds, NUMBER.finditer(line.text), strict=False))
            if value(old) != value(new[0])
        ]
        if len(found) <= _MOST_AT_ONCE:
            yield from found


def value(literal: str) -> float:
    return float(literal.replace("_", ""))


def _shape(line: DiffLine) -> str:
    return "".join(NUMBER.sub("\0", line.text).split())


def _name(lead_in: str) -> str:
    named = _NAMED.search(lead_in[-100:])
    cut = "…" if len(lead_in) > _LEAD_IN else ""
    return named[1] if named else quoted(f"{cut}{lead_in[-_LEAD_IN:]}_")
