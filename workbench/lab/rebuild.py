"""A node's files: a git commit, or a base source with the node's chain of changes."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from workbench.case import Snapshot
from workbench.errors import ArchiveError, LabError
from workbench.lab.data import looks_secret
from workbench.lab.edits import Place
from workbench.model import Change, File, Node, Run, Tree
from workbench.patches import apply_hunks
from workbench.readers.arena.trees import read_tree
from workbench.readers.files import is_dead_end, read_bytes
from workbench.readers.git.repository import open_repository
from workbench.readers.git.trees import CommitTrees

_LARGEST_SOURCE_FILE = 8 * 2**20  # a larger one is data, and is mounted instead


class Rebuilder:
    def __init__(self, snapshot: Snapshot, run: Run, base_source: str | None) -> None:
        self._snapshot = snapshot
        self._run = run
        self._commits = CommitTrees(Path(run.path)) if run.format == "git" else None
        folder = run.path if self._commits else base_source or run.origin.get("base_source")
        self.project = Path(folder) if folder else None
        if base_source and not Path(base_source).is_dir():
            raise LabError(f"{base_source}, given with --base-source, is not a folder.")
        if self.project and not self.project.is_dir():
            raise LabError(
                f"{self.project} is gone.", "Load the archive again from where it is now."
            )

    def tree(self, node: Node) -> Tree:
        if node.code is None:
            raise LabError(
                f"The code of {node.node_id} is not in the archive, so it cannot be run."
            )
        if self._commits:
            return self._commits.tree(node.code)
        if self._run.format == "arena":  # with its adapter, which no chain of changes holds
            return read_tree(Path(self._run.path), node.code)
        tree = dict(self._source)
        for step in reversed([node, *self._run.ancestors(node)]):
            for change in self._snapshot.changes(self._run.run_id, step.node_id):
                self._apply(change, tree, step)
        if not tree:
            raise self._needs_source(f"{node.node_id} has no files of its own.")
        return tree

    def commit(self, name: str) -> str | None:
        """The commit that git knows by this name, whether or not it is a node."""
        if not (self._commits and self.project and name.isprintable()):
            return None
        with open_repository(self.project) as repository:
            [found] = repository.look_up([name], "commit")
        return found.sha if found else None

    def first_commit_on(self, place: Place, commits: str) -> str | None:
        """The oldest in this range that changed these lines of its last."""
        lines = f"-L{place.start},{place.end}:{place.path}"
        with suppress(ArchiveError), open_repository(Path(self._run.path)) as repository:
            found = repository.run("log", "--no-patch", "--format=%H", lines, commits).split()
            return found[-1].decode() if found else None
        return None

    @cached_property
    def code_paths(self) -> set[str]:
        """The files in the project's folder that are its code, not its data."""
        return self._commits.tracked_paths() if self._commits else set(self._source)

    @cached_property
    def _source(self) -> Tree:
        return dict(_files_under(self.project)) if self.project else {}

    def _apply(self, change: Change, tree: dict[str, File], step: Node) -> None:
        if change.binary:  # a patch does not hold the content
            return
        old = tree.pop(change.old_path or change.path, None)
        if change.kind == "deleted":
            return
        mode = old.mode if old else "file"
        if change.kind == "added" and change.after is not None:
            tree[change.path] = File(change.after.encode(), mode)
            return
        if old is None and change.kind != "added":
            raise self._needs_source(f"{step.node_id} changes {change.path}, which is not there.")
        before = old.data.decode(errors="surrogateescape") if old and change.kind != "added" else ""
        try:
            after = apply_hunks(before, change.hunks)
        except ValueError as error:
            cause = f"The patch of {step.node_id} does not fit {change.path}: {error}."
            raise self._needs_source(cause) from error
        tree[change.path] = File(after.encode(errors="surrogateescape"), mode)

    def _needs_source(self, cause: str) -> LabError:
        return LabError(cause, "Give the source that the run started from with --base-source DIR.")


def _files_under(root: Path) -> Iterator[tuple[str, File]]:
    for folder, subfolders, files in os.walk(root):
        if is_dead_end(Path(folder), frozenset(subfolders + files)):
            subfolders.clear()
            continue
        for path in (Path(folder, name) for name in files + subfolders):
            name = path.relative_to(root).as_posix()
            if path.is_symlink():
                yield name, File(bytes(path.readlink()), "link")
            elif path.is_file() and not _is_left_out(path):
                executable = path.stat().st_mode & 0o100
                yield name, File(read_bytes(path, root), "executable" if executable else "file")


def _is_left_out(path: Path) -> bool:
    return looks_secret(path.name) or path.stat().st_size > _LARGEST_SOURCE_FILE
