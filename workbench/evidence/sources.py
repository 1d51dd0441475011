"""The files and commits that a run was read from, by their hashes."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from workbench.errors import ArchiveError
from workbench.model import Run
from workbench.readers.files import is_dead_end
from workbench.readers.git.repository import open_repository

OUTSIDE = "<log>/"  # in the name of a log that lay outside the run's folder


def sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def has_hash(file: Path, expected: str) -> bool:
    """Also if it has since been given Windows line ends, as git does."""
    if not _is_plain_file(file) or not os.access(file, os.R_OK):
        return False
    if sha256(file) == expected:
        return True
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        for line in stream:
            digest.update(line.replace(b"\r\n", b"\n"))
    return digest.hexdigest() == expected


def file_named(root: Path, name: str) -> Path | None:
    """The run's file of this name, if it is there. The name may be a stranger's."""
    if root.is_file():
        return root
    file = root / name
    return file if _is_plain_file(file) and file.resolve().is_relative_to(root.resolve()) else None


def source_files(run: Run) -> dict[str, Path]:
    """By their names in the run's folder. Git's own objects are named by their hashes already."""
    root = Path(run.path)
    if root.is_file():
        return {root.name: root}
    if run.format == "git":
        named = {node.source.rpartition(":")[0] for node in run.nodes}
        found = (file for name in sorted(named) if (file := file_named(root, name)))
        files = {Path(os.path.relpath(file, root)).as_posix(): file for file in found}
    else:
        files = {file.relative_to(root).as_posix(): file for file in _files_under(root)}
    log = Path(run.origin.get("log_file", root))
    return files | (
        {OUTSIDE + log.name: log} if log.is_file() and log not in files.values() else {}
    )


def changed_sources(
    root: Path, hashes: Mapping[str, str], log: Path | None, commits: Sequence[str]
) -> Iterator[str]:
    """How the run at `root` differs from the one that was exported."""
    for name, expected in hashes.items():
        if name.startswith(OUTSIDE) and not log:
            continue
        file = log if name.startswith(OUTSIDE) else file_named(root, name)
        if not (file and file.exists()):
            yield f"the source {name} is missing"
        elif not has_hash(file, expected):
            yield f"the source {name} has changed"
    if commits:
        try:
            with open_repository(root) as repository:
                found = zip(commits, repository.look_up(commits, "commit"), strict=True)
            yield from (f"the commit {sha[:7]} is missing" for sha, held in found if not held)
        except ArchiveError as error:
            yield error.message


def _is_plain_file(path: Path) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)  # noqa: PTH113, PTH114  (any name)


def _files_under(root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        if is_dead_end(Path(folder), frozenset(subfolders + files)):
            subfolders.clear()
            continue
        subfolders.sort()
        paths = (Path(folder, name) for name in sorted(files))
        yield from (path for path in paths if _is_plain_file(path) and os.access(path, os.R_OK))
