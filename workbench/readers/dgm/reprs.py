"""Reading what Python's repr() wrote. Nothing is ever evaluated."""

import re
import sys
from collections.abc import Iterator

# A string may run to the end of the text, where a log was cut short.
_STRING = r"""'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?"""
_NAMED_STRING = re.compile(rf"""(?:'(\w+)': |\b(\w++)=)?({_STRING})""", re.S)
_ARGUMENT = re.compile(rf"""\s*['"](\w+)['"]: ({_STRING}|[^,'"\[{{]+|\[[^\[\]]*\])(?:,|\Z)""", re.S)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|.)", re.S)
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


def named_strings(text: str, *names: str) -> Iterator[tuple[str, str]]:
    """The strings given as `'name': '…'` or `name='…'`, at any depth, in order."""
    for key, keyword, literal in _NAMED_STRING.findall(text):
        if (key or keyword) in names:
            yield key or keyword, unquote(literal)


def readable_arguments(text: str) -> str:
    """A dict of arguments as `name: value` lines. Anything else stays as it is."""
    if not (text.startswith("{") and text.endswith("}")):
        return text
    arguments, position = {}, 1
    while position < len(text) - 1:
        if not (match := _ARGUMENT.match(text, position, len(text) - 1)):
            return text
        if match[2] != "None":  # OpenAI's strict mode fills in every argument that was left out
            arguments[match[1]] = unquote(match[2]) if match[2][0] in "'\"" else match[2]
        position = match.end()
    if list(arguments) == ["command"]:
        return arguments["command"]
    return "\n".join(
        f"{name}:\n{value}" if "\n" in value else f"{name}: {value}"
        for name, value in arguments.items()
    )


def unquote(literal: str) -> str:
    return _ESCAPE.sub(_character, literal[1:].removesuffix(literal[0]))


def _character(escape: re.Match[str]) -> str:
    if len(escape[1]) == 1:
        return _LETTERS.get(escape[1], escape[0])
    code = int(escape[1][1:], 16)
    return "\ufffd" if code > sys.maxunicode or 0xD800 <= code <= 0xDFFF else chr(code)
