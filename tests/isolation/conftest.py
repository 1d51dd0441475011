import shlex
import sys
from functools import cache
from pathlib import Path

import pytest

from workbench.errors import SandboxError
from workbench.isolation import Grants, Job, Limits, choose_sandbox, find_toolchain


@cache
def own_python():
    return find_toolchain(["python"], None, prefer=Path(sys.executable))


@cache
def back_end(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_SANDBOX", name)
        try:
            return choose_sandbox(unsandboxed=name == "none")
        except SandboxError as error:
            pytest.skip(error.message)


class Runner:
    """Runs commands in one tree, with the tests' own Python at hand."""

    def __init__(self, sandbox, tree):
        self.sandbox, self.tree, self.name = sandbox, tree, sandbox.name

    def job(self, command, limits=None, seen_at=None, readable=(), **grants):
        tools = own_python()
        granted = Grants(readable=(*tools.readable, *readable), **grants)
        limits = limits or Limits(seconds=60)
        return Job(command, self.tree, seen_at, tools.environment, granted, limits)

    def __call__(self, command, cancel=None, **options):
        return self.sandbox.run(self.job(command, **options), cancel)

    def python(self, code, **options):
        return self(f"python -S -c {shlex.quote(code)}", **options)


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


@pytest.fixture
def outside(tmp_path):
    """A folder beside the tree that holds a secret."""
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("swordfish")
    return tmp_path / "outside"


@pytest.fixture(params=["bubblewrap", "landlock"])
def run(request, tree):
    return Runner(back_end(request.param), tree)


@pytest.fixture(params=["bubblewrap", "landlock", "none"])
def run_anyhow(request, tree):
    """For what holds even without a sandbox."""
    return Runner(back_end(request.param), tree)


@pytest.fixture
def bubblewrap(tree):
    return Runner(back_end("bubblewrap"), tree)


@pytest.fixture
def landlock(tree):
    return Runner(back_end("landlock"), tree)
