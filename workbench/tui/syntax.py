"""Syntax colours for a piece of code, line by line."""

from functools import cache, lru_cache
from pathlib import PurePosixPath

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, _TokenType
from pygments.util import ClassNotFound
from rich.text import Span

_STYLES = (
    (Comment, "code.comment"),
    (String.Doc, "code.comment"),
    (String, "code.string"),
    (Number, "code.number"),
    (Keyword, "code.keyword"),
    (Operator.Word, "code.keyword"),
    (Name.Builtin, "code.builtin"),
    (Name.Decorator, "code.builtin"),
    (Name.Constant, "code.builtin"),
    (Name.Function, "code.name"),
    (Name.Class, "code.name"),
    (Name.Tag, "code.name"),
)
_LONGEST_LINE = 1000  # a longer one is data, and some lexers take quadratic time over it


@lru_cache(maxsize=64)
def colours(path: str, code: str) -> list[list[Span]]:
    """The spans of each line of `code`; none if its language is unknown."""
    texts = code.split("\n")
    lexer = _lexer(PurePosixPath(path).name)
    if lexer is None:
        return [[] for _ in texts]
    source = "".join(f"{text}\n" if len(text) <= _LONGEST_LINE else "\n" for text in texts)
    lines: list[list[Span]] = [[]]
    column = 0
    for _, token, value in lexer.get_tokens_unprocessed(source):
        style = _style(token)
        for index, piece in enumerate(value.split("\n")):
            if index:
                lines.append([])
                column = 0
            if style and piece:
                lines[-1].append(Span(column, column + len(piece), style))
            column += len(piece)
    return lines[: len(texts)] + [[] for _ in texts[len(lines) :]]


@lru_cache(maxsize=256)
def _lexer(file_name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(file_name)
    except ClassNotFound:
        return None


@cache
def _style(token: _TokenType) -> str:
    return next((style for family, style in _STYLES if token[: len(family)] == family), "")
