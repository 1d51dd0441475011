"""Running one variant under one command."""

import hashlib
import os
import platform
import re
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from threading import Event
from typing import Protocol

from workbench.errors import LabError
from workbench.isolation import (
    Grants,
    Job,
    Limits,
    Outcome,
    Toolchain,
    choose_sandbox,
    find_toolchain,
)
from workbench.isolation.programs import is_program
from workbench.isolation.pythons import Python
from workbench.lab.data import Data
from workbench.lab.setup import Setup
from workbench.model import File, Tree, content_id


@dataclass(frozen=True, eq=False)
class Variant:
    label: str
    tree: Tree
    value: float | None = None

    @cached_property
    def digest(self) -> str:
        files = (f"{path} {_digest(file)}" for path, file in sorted(self.tree.items()))
        return content_id(*files, length=32)


@dataclass(frozen=True)
class Order:
    """One trial to be made."""

    variant: Variant
    scorer: str
    command: str
    seed: int
    content: str  # a hash of all that decides the result


class Runner(Protocol):
    environment: str  # for the analyst; it ends in a fingerprint

    def prepare(self, orders: Sequence[Order]) -> None:
        """Told of a batch before any of it is run."""

    def run(self, order: Order, cancel: Event) -> Outcome: ...


class SandboxRunner:
    def __init__(self, setup: Setup, project: Path | None, data: Data, unsandboxed: bool) -> None:
        self._setup = setup
        self._project = project
        self._data = data
        self._sandbox = choose_sandbox(unsandboxed)
        self._tools = _toolchain(setup, project)
        fingerprint = content_id(
            self._tools.fingerprint,
            data.fingerprint(),
            *(f"{name}={os.environ.get(name)}" for name in setup.variables),
            *setup.hosts,
            str(setup.gpu),
        )
        machine = f"{platform.system()} {platform.machine()}"
        self.environment = (
            f"{self._sandbox.name}; {machine}; {self._tools.description}; {fingerprint}"
        )

    def prepare(self, orders: Sequence[Order]) -> None:
        pass

    def run(self, order: Order, cancel: Event) -> Outcome:
        setup, tools, tree = self._setup, self._tools, order.variant.tree
        grants = Grants(
            readable=(*tools.readable, *self._data.outside),
            in_tree={**self._data.beside(tree), **tools.in_tree},
            variables=tuple(setup.variables),
            hosts=tuple(setup.hosts),
            gpu=setup.gpu,
        )
        with tempfile.TemporaryDirectory(
            prefix="workbench-", ignore_cleanup_errors=True
        ) as scratch:
            write_tree(tree, Path(scratch))
            job = Job(
                command=order.command,
                tree=Path(scratch),
                seen_at=self._project,
                environment={
                    **tools.environment,
                    "PATH": tools.path,
                    "WORKBENCH_SEED": str(order.seed),
                },
                grants=grants,
                limits=Limits(setup.timeout, setup.memory, setup.processes),
            )
            return self._sandbox.run(job, cancel)


def _toolchain(setup: Setup, project: Path | None) -> Toolchain:
    """--interpreter may be any language's: a program, or an environment with one that is called."""
    commands = list(setup.scorers.values())
    named = Path(setup.interpreter) if setup.interpreter else None
    if named is None or Python.at(named) or Python.within(named):
        return find_toolchain(commands, project, named)
    called = [named / "bin" / word for word in re.findall(r"[\w.+-]+", " ".join(commands))]
    if not (program := next(filter(is_program, [named, *called]), None)):
        raise LabError(
            f"{named}, given with --interpreter, is no program and holds none that the eval calls.",
            "Name the interpreter itself, or the folder whose bin/ holds it.",
        )
    tools = find_toolchain([shlex.quote(str(program)), *commands], project)
    return replace(
        tools,
        path=f"{program.parent}{os.pathsep}{tools.path}",
        description=f"{program.name} in {program.parent}",
    )


def write_tree(tree: Tree, root: Path) -> None:
    """Links come last and make no folders, so that nothing is written through one."""
    if leaving := next((p for p in tree if p.startswith("/") or ".." in p.split("/")), None):
        raise LabError(f"The node holds a path that leaves its tree: {leaving}")
    try:
        for folder in sorted({str(PurePosixPath(path).parent) for path in tree}):
            (root / folder).mkdir(parents=True, exist_ok=True)
        for path, file in sorted(tree.items(), key=lambda entry: entry[1].mode == "link"):
            if file.mode == "link":
                (root / path).symlink_to(os.fsdecode(file.data))
                continue
            (root / path).write_bytes(file.data)
            if file.mode == "executable":
                (root / path).chmod(0o755)
    except (OSError, ValueError) as error:
        raise LabError(f"Cannot write the node's files for a trial: {error}") from error


@lru_cache(maxsize=20_000)
def _digest(file: File) -> str:
    return file.mode + hashlib.sha256(file.data).hexdigest()
