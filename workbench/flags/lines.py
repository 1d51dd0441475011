"""The lines of a diff that can change what a program does, in any language."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from workbench.model import Change, DiffLine, Node

LONGEST_LINE = 1000  # anything longer is data or minified code

STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
NUMBER = re.compile(r"(?:(?<![\w)\]])-)?(?<![\w.])(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
ORDERING = re.compile(r"(?<![-=<>])[<>](?![<>])|\.(?:gt|ge|lt|le|between|greater|less)\w*\(")
OUTPUT = re.compile(
    r"\b(?:\w*print\w*|puts|echo|(?:\w+_)?log(?:ger|ging)?(?:_\w+)?|console|stdout|stderr)\b"
    r"(?<!np\.log)(?<!math\.log)(?<!torch\.log)\s*[(.!\"']|\.(?:write|emit)\w*\(",
    re.IGNORECASE,
)

_NOT_CODE = frozenset(
    [".md", ".rst", ".txt", ".adoc", ".tex", ".html", ".svg", ".log", ".out", ".csv", ".tsv", ".jsonl", ".lock", ".diff", ".patch", ".orig", ".rej", ".bak", ".ipynb"]
)  # fmt: skip
_RECORD = re.compile(r"(?:results?|metrics|scores?|history|report|lock)\b.*\.(?:json|ya?ml)$")
_SLASH_COMMENTS = frozenset(
    [".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".cuh", ".cs", ".go", ".java", ".js", ".jsx", ".ts", ".tsx", ".kt", ".rs", ".scala", ".swift", ".zig"]
)  # fmt: skip
_HASH_COMMENT = re.compile(rf"({STRING.pattern})|(?:^|\s)#.*")
_SLASH_COMMENT = re.compile(rf"({STRING.pattern})|//.*|/\*.*?(?:\*/|$)|^\s*\*(?:\s.*|/|$)")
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
    for change in node.changes:
        path = PurePosixPath(change.path.lower())
        if not (change.binary or path.suffix in _NOT_CODE or _RECORD.search(path.name)):
            yield change


def code_lines(change: Change, sign: str) -> list[DiffLine]:
    """The added or removed lines that hold code, without their comments and indentation."""
    comment = (
        _SLASH_COMMENT if PurePosixPath(change.path).suffix in _SLASH_COMMENTS else _HASH_COMMENT
    )
    return [
        line._replace(text=text)
        for line in change.lines(sign)
        if len(line.text) <= LONGEST_LINE
        and (text := comment.sub(lambda match: match[1] or "", line.text).strip())
    ]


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
    guesses = (guess for change in code_changes(node) for guess in _guesses(change))
    return max(guesses, key=lambda guess: guess[0], default=(0, Place()))[1]


def _guesses(change: Change) -> Iterator[tuple[int, Place]]:
    removed, added = edited_lines(change)
    switches = {_BOOLEAN.sub("", line.text) for line in removed}
    aside = change.kind == "added" or "test" in change.path.lower()
    for line in (*added, *removed):
        flipped = line.sign == "+" and _BOOLEAN.sub("", line.text) in switches
        weight = 6 if flipped else _weight(line.text)
        yield weight - 2 * (line.sign == "-") - 3 * aside, Place.of(change, line)


def _weight(code: str) -> int:
    if _INERT.match(code) and not _BRANCH.match(code):
        return -3
    if OUTPUT.search(code):
        return -1
    code = STRING.sub("", code)
    return (
        1 + 2 * bool(ORDERING.search(code)) + bool(_BRANCH.search(code)) + bool(NUMBER.search(code))
    )
