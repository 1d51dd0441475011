"""The patches of the `apply_patch` tool, which name files but give no line numbers."""

import re
from collections.abc import Iterator

from workbench.model import Change, Hunk
from workbench.patches import diff_texts

UNPLACED = "(position in the file not logged)"

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?", re.M)
_HUNK = re.compile(r"^@@.*\n", re.M)


def read_envelope(text: str) -> Iterator[Change]:
    patch = text.replace("\r\n", "\n").partition("*** Begin Patch")[2]
    parts = _FILE.split(patch.partition("\n*** End Patch")[0] + "\n")
    for action, path, moved, body in zip(*(parts[n::4] for n in range(1, 5)), strict=True):
        if action == "Add":
            yield diff_texts(path, None, "".join(row[1:] for row in _rows(body)))
        elif action == "Delete":
            yield Change(path, kind="deleted")
        else:
            pieces = ("".join(_rows(piece)) for piece in _HUNK.split(body))
            hunks = tuple(Hunk(1, 1, piece, UNPLACED) for piece in pieces if piece)
            yield Change(moved, hunks, "renamed", path) if moved else Change(path, hunks)


def _rows(body: str) -> Iterator[str]:
    for row in body.split("\n")[:-1]:
        if row[:1] in ("", " ", "+", "-"):
            yield f"{row or ' '}\n"
