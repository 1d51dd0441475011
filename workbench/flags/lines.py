"""The lines of a diff that can change what a program does, in any language."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from workbench.model import Change, DiffLine, Node

_LONGEST_LINE = 1000  # anything longer is data or minified code

STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
NUMBER = re.compile(r"(?:(?<![\w)\]])-)?(?<![\w.])(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
ORDERING = re.compile(r"(?<![-=<>])[<>](?![<>])|\.(?:gt|ge|lt|le|between|greater|less)\w*\(")
OUTPUT = re.compile(
    r"\b(?:\w*print\w*|puts|echo|(?:\w+_)?log(?:ger|ging)?(?:_\w+)?|console|stdout|stderr)\b"
    r"(?<!np\.log)(?<!math\.log)(?<!torch\.log)\s*[(.!\"']|\.(?:write|emit)\w*\(",
    re.IGNORECASE,
)

_NOT_CODE = re.compile(
    r"\.(?:md|rst|txt|adoc|tex|html|svg|log|out|[ct]sv|jsonl|lock|diff|patch|orig|rej|bak|ipynb)$"
    r"|(?:results?|metrics|scores?|history|report|lock)\b[^/]*\.json$|\.gitignore$",
    re.IGNORECASE,
)
_C_LIKE = re.compile(r"\.(?:[ch]|cc|[ch]pp|cuh?|cs|go|java|[jt]sx?|kt|rs|scala|swift|zig)$")
_HASH_COMMENT = re.compile(rf"({STRING.pattern})|(?:^|\s)#.*")
_SLASH_COMMENT = re.compile(rf"({STRING.pattern})|//.*|/\*.*?(?:\*/|$)|^\s*\*(?:\s.*|/|$)")
_TRIPLE_QUOTES = re.compile("\"\"\"|'''")
_BOOLEAN = re.compile(r"\b(?:true|false)\b", re.IGNORECASE)
_BRANCH = re.compile(r"\b(?:if|elif|unless|where|mask|return)\b")
_INERT = re.compile(r"""(?:import|from|require|use|def|class)\b|["']{3}|\W*$|\w+(?: \w+){3}""")


class Place(NamedTuple):
    """A flag's `path`, `line` and `side`, in that order."""

    path: str | None = None
    line: int | None = None
    side: Literal["new", "old"] = "new"

    @classmethod
    def of(cls, change: Change, line: DiffLine) -> "Place":
        if line.new is None:
            return cls(change.path, line.old, "old")
        return cls(change.path, line.new)


def code_changes(node: Node) -> Iterator[Change]:
    """The node's changes to code and settings: not to prose, logs or data."""
    return (c for c in node.changes if not c.binary and not _NOT_CODE.search(c.path))


def code_lines(change: Change, sign: str) -> list[DiffLine]:
    """The added or removed lines that hold code, without their comments and indentation."""
    comment = _SLASH_COMMENT if _C_LIKE.search(change.path) else _HASH_COMMENT
    whole = change.after if sign == "+" else change.before
    prose = _docstring_lines(whole) if whole and change.path.endswith(".py") else frozenset()
    return [
        line._replace(text=text)
        for line in change.lines(sign)
        if len(line.text) <= _LONGEST_LINE
        and (line.new or line.old) not in prose
        and (text := comment.sub(lambda match: match[1] or "", line.text).strip())
    ]


@lru_cache(maxsize=16)
def _docstring_lines(source: str) -> frozenset[int]:
    """Found without a parse: triple-quoted strings that stand where a block or the file begins."""
    lines: set[int] = set()
    at, number = 0, 1
    while opening := _TRIPLE_QUOTES.search(source, at):
        start = opening.start()
        end = source.find(opening[0], opening.end()) + 3
        if end < start + 6:
            break
        first = number + source.count("\n", at, start)
        at, number = end, first + source.count("\n", start, end)
        *above, lead_in = source[max(start - _LONGEST_LINE, 0) : start].split("\n")
        code = [line.rstrip() for line in above if line.strip() and line.lstrip()[0] != "#"]
        if lead_in.strip() in ("", "r") and (not code or code[-1].endswith(":")):
            lines.update(range(first, number + 1))
    return frozenset(lines)


def edited_lines(change: Change) -> tuple[list[DiffLine], list[DiffLine]]:
    """The code removed and the code added, less what was only moved or commented on."""
    removed, added = code_lines(change, "-"), code_lines(change, "+")
    same = {line.text for line in removed} & {line.text for line in added}
    return (
        [line for line in removed if line.text not in same],
        [line for line in added if line.text not in same],
    )


def likeliest_line(node: Node) -> Place:
    """A guess at the changed line that moved the score; nowhere, if the node has no diff."""
    guesses = [(*guess, change) for change in code_changes(node) for guess in _guesses(change)]
    if not guesses:
        return Place()
    _, line, change = max(guesses, key=lambda guess: guess[0])
    return Place.of(change, line)


def likeliest_edit(change: Change) -> DiffLine:
    """The same guess within one change, which must edit some code."""
    return max(_guesses(change), key=lambda guess: guess[0])[1]


def _guesses(change: Change) -> Iterator[tuple[int, DiffLine]]:
    removed, added = edited_lines(change)
    switches = {_BOOLEAN.sub("", line.text) for line in removed}
    aside = change.kind == "added" or "test" in change.path.lower()
    for line in (*added, *removed):
        flipped = line.sign == "+" and _BOOLEAN.sub("", line.text) in switches
        weight = 6 if flipped else _weight(line.text)
        yield weight - 2 * (line.sign == "-") - 3 * aside, line


def _weight(code: str) -> int:
    if _INERT.match(code) and not _BRANCH.match(code):
        return -3
    if OUTPUT.search(code):
        return -1
    code = STRING.sub("", code)
    return (
        1 + 2 * bool(ORDERING.search(code)) + bool(_BRANCH.search(code)) + bool(NUMBER.search(code))
    )
