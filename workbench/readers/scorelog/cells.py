"""Delimited text, split into cells. Agents write logs with echo, so quoting is often absent."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence

SPACES = "  "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_LINES_SAMPLED = 40
_LONGEST_QUOTE = 50  # lines
_MARKDOWN_RULE = re.compile(r"[\s|:+=-]*")


def lines_of(text: str) -> list[str]:
    """The lines, with the literal \\t that some shells' echo leaves turned into a tab."""
    return [
        line.replace("\\t", "\t") if line.count("\\t") > max(line.count("\t"), 1) else line
        for line in re.split(r"\r*\n|\r", text.replace("\0", "").rstrip("\x1a"))
    ]


def separators_of(lines: Sequence[str]) -> list[str]:
    """The separators that could be this file's, likeliest first."""
    sample = [line for line in lines[: _LINES_SAMPLED * 4] if line.strip()][:_LINES_SAMPLED]

    def lines_split(separator: str) -> int:
        widths = Counter(len(_split(line, separator)) for line in sample)
        # A tab is hardly ever part of a cell, so it need not split evenly.
        counts = [count for width, count in widths.items() if width > 1]
        return sum(counts) if separator == "\t" else max(counts, default=0)

    return sorted(filter(lines_split, _SEPARATORS), key=lines_split, reverse=True)


def split_cells(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds something, with its line number."""
    at = 0
    while at < len(lines):
        cells, length = _quoted_row(lines, at, separator) or (_split(lines[at], separator), 1)
        if any(cells) and not _MARKDOWN_RULE.fullmatch(lines[at]):
            yield at + 1, cells
        at += length


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return re.split(r"\s{2,}", line.strip())
    if separator == "|":
        line = line.strip().removeprefix("|").removesuffix("|")
    return [cell.strip() for cell in line.split(separator)]


def _quoted_row(lines: Sequence[str], at: int, separator: str) -> tuple[list[str], int] | None:
    """A row with well-formed quotes and the lines it takes. A bare quote swallows no other row."""
    if '"' not in lines[at] or separator == SPACES or lines[at].startswith("|"):
        return None
    following = (line + "\n" for line in lines[at : at + _LONGEST_QUOTE])
    reader = csv.reader(following, delimiter=separator, strict=True, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    inner_lines = (line for cell in cells for line in cell.split("\n")[1:])
    if any(line.count(separator) >= max(len(cells) - 1, 1) for line in inner_lines):
        return None
    return [cell.strip() for cell in cells], reader.line_num
