"""The change to judge in a repository: its newest commit, or its working tree."""

import os
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import LabError
from workbench.lab.data import Data, looks_secret
from workbench.model import File, Tree
from workbench.readers.files import read_bytes
from workbench.readers.git.logs import is_table
from workbench.readers.git.repository import open_repository
from workbench.readers.git.trees import CommitTrees

_LARGEST_NEW_FILE = 2**20  # a larger untracked file is data
_LEFT_BY_A_RUN = (".log", ".pyc", ".out")


@dataclass(frozen=True)
class Proposed:
    root: Path
    base: Tree
    candidate: Tree
    description: str


def proposed_in(folder: Path, base: str | None) -> Proposed:
    """The working tree against HEAD if a tracked file differs, else HEAD against its parent."""
    here = folder.resolve()
    root = next((above for above in (here, *here.parents) if (above / ".git").exists()), None)
    if root is None or not here.is_dir():
        raise LabError(f"{folder} is not in the working tree of a git repository.")
    trees, head = CommitTrees(root), _commit(root, "HEAD")
    committed = _without_logs(trees.tree(head))
    working = {path: file for path in committed if (file := _on_disk(root, path))}
    edited = working != committed
    start = _commit(root, base or ("HEAD" if edited else "HEAD~1"))
    if edited or start == head:
        candidate, name = _without_logs({**_untracked(root, head), **working}), "the working tree"
    else:
        candidate, name = committed, head[:7]
    return Proposed(
        root, _without_logs(trees.tree(start)), candidate, f"{name} against {start[:7]}"
    )


def _commit(root: Path, revision: str) -> str:
    with open_repository(root) as repository:
        [found] = repository.look_up([revision], "commit")
    if found is None:
        raise LabError(f"{root} has no commit {revision}.", "Name the last kept state with --base.")
    return found.sha


def _without_logs(tree: Tree) -> Tree:
    return {path: file for path, file in tree.items() if not is_table(path)}


def _on_disk(root: Path, path: str) -> File | None:
    file = root / path
    if not file.parent.resolve().is_relative_to(root):
        return None
    if file.is_symlink():
        return File(bytes(file.readlink()), "link")
    if not file.is_file():
        return None
    return File(read_bytes(file, root), "executable" if file.stat().st_mode & 0o100 else "file")


def _untracked(root: Path, head: str) -> Tree:
    """New source files that git does not ignore. Data stays outside the tree, and is mounted."""
    with open_repository(root) as repository:
        repository.run("read-tree", head)
        listing = ("ls-files", "-z", "--others", "--exclude-standard")
        names = repository.run("-C", str(root), "--work-tree=.", *listing).split(b"\0")[:-1]
    data = Data(root, CommitTrees(root).tracked_paths(), ())
    paths = (
        path
        for path in map(os.fsdecode, names)
        if not (path.endswith(_LEFT_BY_A_RUN) or looks_secret(Path(path).name) or data.find(path))
        and not path.startswith((".venv/", "venv/"))
        and (root / path).lstat().st_size <= _LARGEST_NEW_FILE
    )
    return {path: file for path in paths if (file := _on_disk(root, path))}
