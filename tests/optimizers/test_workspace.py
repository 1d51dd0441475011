import os

import pytest

from workbench.model import File
from workbench.optimizers import OptimizerError
from workbench.optimizers.workspace import Workspace

SOURCE = {
    "a/b.py": File(b"\xff\r\n"),
    "run.sh": File(b"true", "executable"),
    "links/data": File(b"../../data", "link"),
}


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "tree", SOURCE)


def test_the_source_comes_back_as_it_went(workspace):
    assert sorted(path.name for path in workspace.root.iterdir()) == ["a", "run.sh"]
    assert workspace.read() == SOURCE


def test_edits_come_back_and_litter_does_not(workspace):
    (workspace.root / "run.sh").rename(workspace.root / "go.sh")
    for folder in (".git", "a/.GIT", "a/__pycache__"):
        (workspace.root / folder).mkdir()
        (workspace.root / folder / "config").touch()
    assert workspace.read().keys() == {"a/b.py", "go.sh", "links/data"}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda root: (root / "up").symlink_to(root.parent), "'up' is a link"),
        (lambda root: os.mkfifo(root / "a/pipe"), "'a/pipe' is a link or a special file"),
        (lambda root: os.truncate(root / "run.sh", 2**30), "grew by more than 16 MB"),
        (lambda root: [(root / str(n)).touch() for n in range(2010)], "too many"),
        (lambda root: (root / ("d/" * 40)).mkdir(parents=True), "too deep"),
        (lambda root: (root / "a\x1b[2J").touch(), "cannot be used"),
        (lambda root: (root / "links/data").mkdir(parents=True), "cannot be used"),
        (lambda root: (root / "links").touch(), "cannot be used"),
    ],
)
def test_what_is_refused(workspace, make, cause):
    make(workspace.root)
    with pytest.raises(OptimizerError, match=cause):
        workspace.read()


def test_an_update_replaces_files_and_does_not_count_against_the_agent(tmp_path):
    before = {"adapter": File(b"in the way"), "kept": File(b"1")}
    after = {"adapter/weights": File(bytes(17 * 2**20)), "kept": File(b"1")}
    workspace = Workspace(tmp_path / "tree", before)
    workspace.update(before, after)
    assert workspace.read() == after


def test_an_update_follows_no_link_that_was_made_meanwhile(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "weights").write_text("mine")
    workspace, after = Workspace(tmp_path / "tree", {}), {"adapter/weights": File(b"new")}
    (folder := workspace.root / "adapter").symlink_to(outside)
    with pytest.raises(OptimizerError, match="'adapter/weights' cannot be written"):
        workspace.update({}, after)
    folder.unlink()
    folder.mkdir()
    (folder / "weights").symlink_to(outside / "weights")
    workspace.update({}, after)
    assert workspace.read() == after and (outside / "weights").read_text() == "mine"
