"""The files of a commit, read without a checkout."""

from pathlib import Path

from workbench.errors import ArchiveError
from workbench.model import File, Tree
from workbench.readers.git.repository import Repository, open_repository


class CommitTrees:
    """A file that two commits share is read once, and is one object in both."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[tuple[str, str], File] = {}

    def tree(self, commit: str) -> Tree:
        with open_repository(self._folder) as repository:
            entries = _entries(repository, commit)
            wanted = set(entries.values()) - self._files.keys()
            blobs = repository.contents({sha for _, sha in wanted})
        for mode, sha in wanted:
            if sha not in blobs:
                raise ArchiveError(f"{self._folder} has lost a file of commit {commit[:7]}.")
            link, executable = mode == "120000", mode == "100755"
            file = File(blobs[sha], "link" if link else "executable" if executable else "file")
            self._files[mode, sha] = file
        return {path: self._files[entry] for path, entry in entries.items()}

    def tracked_paths(self) -> set[str]:
        """Those at HEAD. What else lies in the work tree is untracked."""
        with open_repository(self._folder) as repository:
            return set(_entries(repository, "HEAD")) if repository.look_up(["HEAD"])[0] else set()


def _entries(repository: Repository, commit: str) -> dict[str, tuple[str, str]]:
    if not repository.look_up([commit], "commit")[0]:
        raise ArchiveError(f"{repository.folder} no longer has commit {commit[:7]}.")
    entries = {}
    for entry in repository.run("ls-tree", "-r", "-z", commit).split(b"\0")[:-1]:
        facts, _, path = entry.decode(errors="surrogateescape").partition("\t")
        mode, kind, sha = facts.split()
        if kind == "blob":  # not a submodule
            entries[path] = mode, sha
    return entries
