"""The record that `workbench loop` keeps: a ref of its own, whose commits hold JSON files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from workbench.errors import ArchiveError
from workbench.model import Direction, Status
from workbench.readers.git.repository import Repository

LEDGERS = "refs/workbench/loops/"
PLAN_FILE = "loop.json"
VERSION = 1


@dataclass(frozen=True)
class Plan:
    """What a loop was started with. Only the budgets can change."""

    run_id: str
    baseline: str
    metric: str
    direction: Direction
    policy: str  # as a guard.toml
    guarded: bool
    strategy: str
    optimizer: str
    seed: int
    edit: Sequence[str]
    brief: str
    model: str | None = None
    experiments: int | None = None
    minutes: float | None = None
    dollars: float | None = None
    version: int = VERSION


@dataclass(frozen=True)
class Experiment:
    seq: int  # 0 is the baseline
    parent: int | None
    commit: str
    message: str
    time: int  # seconds since the epoch
    status: Status = "unscored"  # until it has been evaluated
    score: float | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    gained: bool = False  # it beat all its ancestors, and was kept
    verdict: str = ""  # the guard's, if it was asked
    feedback: str = ""
    dollars: float = 0
    tokens: int = 0
    seconds: float = 0

    @property
    def folder(self) -> str:
        """Hundreds to a folder, so that no commit has to write a tree of thousands."""
        return f"{self.seq // 100:03}/{self.seq % 100:02}"


@dataclass(frozen=True)
class Ledger:
    tip: str
    plan: Plan
    experiments: Sequence[Experiment]
    blobs: Mapping[str, str]  # the hash of each file, by its path


def ledger_tips(repository: Repository) -> dict[str, str]:
    """By the name of the loop's branch."""
    listed = repository.run("for-each-ref", "--format=%(objectname) %(refname)", LEDGERS)
    pairs = (line.split(" ", 1) for line in listed.decode(errors="replace").split("\n")[:-1])
    return {name.removeprefix(LEDGERS): sha for sha, name in pairs}


def read_ledger(repository: Repository, branch: str, tip: str) -> Ledger:
    entries = repository.run("ls-tree", "-r", "-z", tip).decode(errors="replace").split("\0")[:-1]
    blobs = {entry.partition("\t")[2]: entry.split()[2] for entry in entries}
    paths = [PLAN_FILE, *(path for path in blobs if path.endswith("/experiment.json"))]
    texts = repository.contents(blobs[path] for path in paths if path in blobs)
    try:
        plan, *rows = (json.loads(texts[blobs[path]]) for path in paths)
        if plan["version"] > VERSION:
            raise ArchiveError(f"A newer workbench wrote the loop {branch}.", "Upgrade it.")
        experiments = sorted((_record(Experiment, row) for row in rows), key=lambda e: e.seq)
        for at, each in enumerate(experiments):
            parents = range(at) if at else [None]
            if each.seq != at or each.parent not in parents:
                raise ValueError(f"experiment {at} is missing or out of place")
        return Ledger(tip, _record(Plan, plan), experiments, blobs)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ArchiveError(
            f"{LEDGERS}{branch} in {repository.folder} is damaged: {error!r}"
        ) from error


_Record = TypeVar("_Record", Plan, Experiment)


def _record(kind: type[_Record], given: dict[str, Any]) -> _Record:
    known = {each.name: each.type for each in fields(kind) if each.name in given}
    if wrong := [name for name, expected in known.items() if not _fits(given[name], expected)]:
        raise TypeError(f"{wrong[0]} has the wrong type")
    return kind(**{name: given[name] for name in known})


def _fits(value: object, expected: Any) -> bool:
    origin, parts = get_origin(expected), get_args(expected)
    if origin is UnionType:
        return any(_fits(value, part) for part in parts)
    if origin is Mapping:
        return isinstance(value, dict) and all(_fits(each, parts[1]) for each in value.values())
    if origin is Sequence:
        return isinstance(value, list) and all(_fits(each, parts[0]) for each in value)
    return value in parts if origin else type(value) in {expected, expected is float and int}
