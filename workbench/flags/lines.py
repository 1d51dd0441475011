"""The lines of a diff that can change what a program does, in any language."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, wraps
from typing import Literal, NamedTuple, TypeVar

from workbench.model import Change, DiffLine, Node

_Read = TypeVar("_Read")

_LONGEST_LINE = 1000  # anything longer is data or minified code
_CHANGES_KEPT = 64  # rules read one change in turn

STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
NUMBER = re.compile(  # the first look ahead only saves time
    r"(?=[-.\d])(?:(?<![\w)\]])-)?(?<![\w.])(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
)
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
_TRIPLE_QUOTES = ('"""', "'''")
_BOOLEAN = re.compile(r"\b(?:true|false)\b", re.IGNORECASE)
_BRANCH = re.compile(r"\b(?:if|elif|unless|where|mask|return)\b")
_INERT = re.compile(r"""(?:import|from|require|use|def|class)\b|["']{3}|\W*$|\w+(?: \w+){3}""")


class Location(NamedTuple):
    """A flag's `path`, `line` and `side`, in that order."""

    path: str | None = None
    line: int | None = None
    side: Literal["new", "old"] = "new"

    @classmethod
    def of(cls, change: Change, line: DiffLine) -> "Location":
        if line.new is None:
            return cls(change.path, line.old, "old")
        return cls(change.path, line.new)


def code_changes(node: Node) -> Iterator[Change]:
    """The node's changes to code and settings: not to prose, logs or data."""
    return (c for c in node.changes if not c.binary and is_code(c.path))


def known_text(change: Change) -> str:
    """The file before the change, or as much of it as the hunks show."""
    if change.before is not None:
        return change.before
    shown = (line.text for hunk in change.hunks for line in hunk.lines() if line.sign != "+")
    return "\n".join((*(hunk.section for hunk in change.hunks), *shown))


def text_after(change: Change) -> str:
    """The file after the change, or as much of it as the hunks show."""
    if change.after is not None:
        return change.after
    return "\n".join(
        line.text for hunk in change.hunks for line in hunk.lines() if line.sign != "-"
    )


def lines_with(name: str, text: str) -> list[str]:
    """The lines of a file that use a variable. None, if `name` is no variable's."""
    lines = [line for line in text.split("\n") if name in line] if name.isidentifier() else []
    return [line for line in lines if re.search(rf"\b{name}\b", line)]


@lru_cache(maxsize=4096)
def is_code(path: str) -> bool:
    return not _NOT_CODE.search(path)


def for_recent_changes(read: Callable[[Change], _Read]) -> Callable[[Change], _Read]:
    """Like `lru_cache`, but by identity: hashing a change would unpack its whole texts."""
    recent: dict[int, tuple[Change, _Read]] = {}

    @wraps(read)
    def remembering(change: Change) -> _Read:
        if (known := recent.get(id(change))) is None:
            if len(recent) >= _CHANGES_KEPT:
                recent.clear()
            known = recent[id(change)] = change, read(change)
        return known[1]

    return remembering


@for_recent_changes
def signed_lines(change: Change) -> Mapping[str, Sequence[DiffLine]]:
    """`Change.lines` of "-" and of "+", read once."""
    lines = [line for hunk in change.hunks for line in hunk.lines()]
    return {sign: [line for line in lines if line.sign == sign] for sign in "-+"}


@for_recent_changes
def code_lines(change: Change) -> Mapping[str, Sequence[DiffLine]]:
    """By sign, the lines that hold code, without their comments and indentation."""
    return {sign: _code_lines(change, sign) for sign in "-+"}


def _code_lines(change: Change, sign: str) -> list[DiffLine]:
    lines = signed_lines(change)[sign]
    comment, opener = (_SLASH_COMMENT, "") if _C_LIKE.search(change.path) else (_HASH_COMMENT, "#")
    whole = change.after if sign == "+" else change.before
    prose = _docstring_lines(whole) if lines and whole and change.path.endswith(".py") else ()
    found = []
    for _, old, new, text in lines:
        if len(text) <= _LONGEST_LINE and (new or old) not in prose:
            code = comment.sub(lambda match: match[1] or "", text) if opener in text else text
            if code := code.strip():
                found.append(DiffLine(sign, old, new, code))
    return found


@lru_cache(maxsize=16)
def _docstring_lines(source: str) -> frozenset[int]:
    """Found without a parse: triple-quoted strings that stand where a block or the file begins."""
    lines: set[int] = set()
    at, number = 0, 1
    kinds = [quotes for quotes in _TRIPLE_QUOTES if quotes in source]
    while starts := [found for quotes in kinds if (found := source.find(quotes, at)) >= 0]:
        start = min(starts)
        end = source.find(source[start : start + 3], start + 3) + 3
        if end < start + 6:
            break
        first = number + source.count("\n", at, start)
        at, number = end, first + source.count("\n", start, end)
        above, _, lead_in = source[max(start - _LONGEST_LINE, 0) : start].rpartition("\n")
        if lead_in.strip() in ("", "r") and _opens_block(above):
            lines.update(range(first, number + 1))
    return frozenset(lines)


def _opens_block(above: str) -> bool:
    """Whether the last line of code ends in a colon, or there is none."""
    while above:
        above, _, line = above.rpartition("\n")
        if (line := line.strip()) and line[0] != "#":
            return line.endswith(":")
    return True


@for_recent_changes
def edited_lines(change: Change) -> tuple[list[DiffLine], list[DiffLine]]:
    """The code removed and the code added, less what was only moved or commented on."""
    removed, added = code_lines(change).values()
    same = {line.text for line in removed} & {line.text for line in added}
    return (
        [line for line in removed if line.text not in same],
        [line for line in added if line.text not in same],
    )


def likeliest_line(node: Node) -> Location:
    """A guess at the changed line that moved the score; nowhere, if the node has no diff."""
    guesses = [(*guess, change) for change in code_changes(node) for guess in _guesses(change)]
    if not guesses:
        return Location()
    _, line, change = max(guesses, key=lambda guess: guess[0])
    return Location.of(change, line)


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
