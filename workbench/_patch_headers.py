"""The lines of a patch that name a file. unidiff misreads quoted paths and some with spaces."""

import re
from typing import NamedTuple

from workbench.model import Change, ChangeKind

_HEADER = re.compile(
    r"""^(?:
        diff\ --git\ (?P<pair>.+)\n
        (?P<extended>(?:
            (?:(?:old|new|new\ file|deleted\ file)\ mode|(?:rename|copy)\ (?:from|to)
            |(?:(?:dis)?similarity\ )?index)\ .*\n
        )*+)
      | (?:diff\ -.*\n|Index:\ .*\n=+\n)?(?=---\ .*\n\+\+\+\ .*\n\Z|Binary\ files\ .+\ differ$)
    )(?:
        ---\ (?P<old>.*)\n\+\+\+\ (?P<new>.*)\n
      | Binary\ files\ (?P<binary>.+)\ differ\n
      | (?P<blob>GIT\ binary\ patch\n(?:(?:literal|delta)\ \d+\n(?:\S+\n)*+\n?)*+)
    )?""",
    re.M | re.X,
)
_MOVE = re.compile(r"^(rename|copy) from (.+)\n\1 to (.+)", re.M)
_ABSENT = re.compile(r"(/dev/null|NUL)(\t.*)?|[^\t]*\t(1970-01-01|1969-12-31) .*")  # diff -N
_ESCAPES = {"\t": "\\t", "\n": "\\n", "\r": "\\r", '"': '\\"', "\\": "\\\\"}
_LETTERS = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))


class Header(NamedTuple):
    change: Change  # without its hunks
    start: int
    end: int
    promises_hunks: bool


def find_header(text: str, position: int) -> Header | None:
    """The next file header in a text that ends where the next hunk starts."""
    match = _HEADER.search(text, position)
    if not match:
        return None
    change = _change(match)
    edited = change.kind == "modified" and "old mode" not in (match["extended"] or "")
    promises_hunks = match["new"] is not None or (edited and not change.binary)
    return Header(change, match.start(), match.end(), promises_hunks)


def format_header(change: Change) -> str:
    source = change.old_path or change.path
    old, new = _quote(f"a/{source}"), _quote(f"b/{change.path}")
    lines = [f"diff --git {old} {new}"]
    if source != change.path:
        verb = "copy" if change.kind == "added" else "rename"
        lines += [f"{verb} from {_quote(source)}", f"{verb} to {_quote(change.path)}"]
    elif change.kind == "added":
        lines, old = [*lines, "new file mode 100644"], "/dev/null"
    elif change.kind == "deleted":
        lines, new = [*lines, "deleted file mode 100644"], "/dev/null"
    if change.hunks:  # a tab marks the end of a name that holds a space
        lines += [f"--- {old}" + "\t" * (" " in old), f"+++ {new}" + "\t" * (" " in new)]
    return "\n".join(lines) + "\n"


def _change(header: re.Match[str]) -> Change:
    extended, binary = header["extended"] or "", bool(header["binary"] or header["blob"])
    kind: ChangeKind
    if move := _MOVE.search(extended):
        kind = "renamed" if move[1] == "rename" else "added"
        return Change(_unquote(move[3]), kind=kind, old_path=_unquote(move[2]), binary=binary)
    old, new = header["old"] or "", header["new"] or ""
    if header["binary"]:
        old, new = _halves(header["binary"], " and ")
    added = "new file mode" in extended or _ABSENT.fullmatch(old)
    deleted = "deleted file mode" in extended or _ABSENT.fullmatch(new)
    kind = "added" if added else "deleted" if deleted else "modified"
    if header["pair"] and (added or deleted or not new):
        old, new = _halves(header["pair"], " ")
    old, new = (_unquote(name.partition("\t")[0]) for name in (old, new))
    return Change(_path(old, new), kind=kind, binary=binary)


def _halves(pair: str, separator: str) -> tuple[str, str]:
    """Two names that may hold the separator. They are of one length where they name one file."""
    half = (len(pair) - len(separator)) // 2
    if pair[half:].startswith(separator):
        return pair[:half], pair[half + len(separator) :]
    old, _, new = pair.partition(separator)
    return old, new


def _path(old: str, new: str) -> str:
    """The path without the prefix that tells the two sides apart, such as a/ and b/."""
    if old == new:
        return new
    rest = new.partition("/")[2]
    if rest and rest == old.partition("/")[2]:
        return rest
    return old.removeprefix("a/") if _ABSENT.fullmatch(new) else new.removeprefix("b/")


def _unquote(name: str) -> str:
    if len(name) < 2 or not name[0] == name[-1] == '"':
        return name

    def byte(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        return bytes([int(code, 8) if len(code) == 3 else _LETTERS.get(code[0], code[0])])

    quoted = name[1:-1].encode(errors="replace")
    return re.sub(rb"\\([0-3][0-7]{2}|.)", byte, quoted).decode(errors="replace")


def _quote(name: str) -> str:
    quoted = re.sub(r'[\x00-\x1f"\\]', lambda m: _ESCAPES.get(m[0], f"\\{ord(m[0]):03o}"), name)
    return name if quoted == name and name == name.strip() else f'"{quoted}"'
