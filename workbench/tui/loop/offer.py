"""What can be done about a loop from the run on the screen, as the command that does it."""

import argparse
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from workbench.case import Case
from workbench.errors import WorkbenchError
from workbench.loop import DEFAULT_BRANCH, Loop, is_running
from workbench.model import Node, Run
from workbench.readers.git.repository import open_repository

_MORE_EXPERIMENTS = 100
# Each field of the lab's set-up, and its option.
_SCORING = {"eval": "--eval", "holdouts": "--holdout", "protect": "--protect", "metric": "--metric"}
_GRANTS = {
    "interpreter": "--interpreter",
    "mounts": "--mount",
    "variables": "--env",
    "hosts": "--host",
    "gpu": "--gpu",
    "timeout": "--timeout",
    "memory": "--memory",
    "processes": "--processes",
}


@dataclass(frozen=True)
class Offer:
    repo: Path
    options: Sequence[str]
    setup: Mapping[str, Any]  # the lab's, which the loop's run inherits
    about: str
    running: bool = False

    @property
    def branch(self) -> str:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--branch", nargs="?")
        return parser.parse_known_args(self.options)[0].branch or DEFAULT_BRANCH

    @property
    def command(self) -> str:
        return shlex.join(["workbench", "loop", str(self.repo), *self.options])


def offer_for(case: Case, run: Run, node: Node | None) -> Offer:
    repo, setup = Path(run.path), case.results.setup(run.run_id)
    if branch := run.origin.get("loop"):
        return _again(repo, branch, run, setup)
    if run.format != "git" or node is None or node.commit_sha is None:
        raise WorkbenchError("A loop starts from a commit, and this node has none.")
    with open_repository(repo) as repository:
        taken = {ref.split("/", 2)[-1].removeprefix("loops/") for ref in repository.refs()}
    branch = next(name for n in count(1) if (name := f"{DEFAULT_BRANCH}-{n}") not in taken)
    lower = setup.get("lower_is_better")
    lower = run.direction == "min" if lower is None else lower
    options = [
        *("--branch", branch, "--base", node.commit_sha[:12], "--guard"),
        *("--optimizer", os.environ.get("WORKBENCH_OPTIMIZER") or "keyless"),
        *("--experiments", str(_MORE_EXPERIMENTS)),
        *_options({**setup, "metric": setup.get("metric") or run.metric}, _SCORING | _GRANTS),
        "--lower-is-better" if lower else "--higher-is-better",
    ]
    about = "It adds a branch to the repository, and leaves the working tree alone."
    if not setup.get("eval"):
        about += " Unless the commit has a guard.toml, add --eval first."
    return Offer(repo, options, setup, about)


def _again(repo: Path, branch: str, run: Run, setup: Mapping[str, Any]) -> Offer:
    loop = Loop(repo, branch)
    if loop.plan is None:
        raise WorkbenchError(f"{repo} no longer has the loop {branch}.")
    if is_running(repo, branch):
        about = "It is running, and being watched. Once stopped, it can be resumed."
        return Offer(repo, ["--branch", branch, "--stop"], setup, about, running=True)
    made, most = len(run.nodes) - 1, loop.plan.experiments or 0
    options = [
        *("--branch", branch, "--optimizer", loop.plan.optimizer),
        *("--experiments", str(most if most > made else made + _MORE_EXPERIMENTS)),
        *_options(setup, _GRANTS),
    ]
    return Offer(repo, options, setup, f"It resumes, with the eval `{loop.policy.eval}`.")


def _options(setup: Mapping[str, Any], flags: Mapping[str, str]) -> Iterator[str]:
    for name, flag in flags.items():
        given = setup.get(name)
        for value in filter(None, given if isinstance(given, list) else [given]):
            yield from [flag] if value is True else [flag, str(value)]
