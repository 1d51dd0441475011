"""Reading the files that people write for the arena."""

import os
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec

from workbench.errors import ArenaError
from workbench.model import File, Tree, content_id
from workbench.readers.files import read_bytes, read_text

Shape = TypeVar("Shape")


def read_toml(path: Path, shape: type[Shape]) -> Shape:
    real = path.resolve()
    text = read_text(real, real.parent).replace("\r\n", "\n").replace("\r", "\n")
    try:
        return msgspec.toml.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ArenaError(f"{path}: {str(error).replace('`$.', '`')}") from None


def read_folder(folder: Path) -> Tree:
    """An agent's files."""
    tree = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in ("__pycache__", ".git")]
        for path in (Path(parent, name) for name in names):
            tree[path.relative_to(folder).as_posix()] = File(read_bytes(path, folder))
    return dict(sorted(tree.items()))


def digest(tree: Tree) -> str:
    return content_id(*(f"{path} {sha256(tree[path].data).hexdigest()}" for path in sorted(tree)))
