"""The runs of `workbench loop`.

The loop keeps a ledger: a ref of its own, whose commits hold JSON files. It states every parent
and status, so none is guessed.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from msgspec import structs

from workbench._util.files import scratch_folder
from workbench.errors import ArchiveError
from workbench.model import Direction, Message, Node, Problem, Run, Status
from workbench.readers.base import Memo, ReadOptions
from workbench.readers.git.history import Diffs, PairDiff
from workbench.readers.git.repository import Repository
from workbench.readers.metric_names import direction_of
from workbench.readers.transcripts.reading import read_transcripts

LEDGERS = "refs/workbench/loops/"
PLAN_FILE = "loop.json"
VERSION = 1

_EPOCH = datetime(1970, 1, 1)
_LAST_SECOND = 2**37  # of a date that can be written


@dataclass(frozen=True)
class LoopPlan:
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
    plan: LoopPlan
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
        return Ledger(tip, _record(LoopPlan, plan), experiments, blobs)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ArchiveError(
            f"{LEDGERS}{branch} in {repository.folder} is damaged: {error!r}"
        ) from error


_Record = TypeVar("_Record", LoopPlan, Experiment)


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


def asked_loops(repository: Repository, options: ReadOptions) -> dict[str, str]:
    """The ledger of the loop that --ref names, or without it those of all the loops."""
    tips = {} if options.log else ledger_tips(repository)
    if not options.ref:
        return tips
    name = re.sub(r"^(refs/)?(heads|remotes/[^/]+)/|^origin/", "", options.ref)
    return {branch: tip for branch, tip in tips.items() if branch in (options.ref, name)}


def read_loop(repository: Repository, branch: str, tip: str, options: ReadOptions) -> Run:
    ledger = read_ledger(repository, branch, tip)
    plan, problems = ledger.plan, list[Problem]()
    metric = options.metric or plan.metric
    if metric != plan.metric and not any(metric in each.metrics for each in ledger.experiments):
        raise ArchiveError(f"The loop {branch} has no metric {metric!r}.")
    direction = plan.direction if metric == plan.metric else direction_of(metric)
    if options.lower_is_better is not None:
        direction = "min" if options.lower_is_better else "max"
    with options.cache.section(f"diffs of {repository.folder} {branch}", PairDiff) as memo:
        nodes = tuple(_nodes(repository, branch, ledger, metric, problems, memo))
    return Run(
        run_id=plan.run_id,
        format="git",
        path=str(repository.folder),
        name=f"{repository.folder.name}@{branch}",
        metric=metric,
        direction=direction,
        basis=f"The loop went by {plan.metric} ({plan.direction}), with the {plan.optimizer}"
        f" optimizer and the guard {'on' if plan.guarded else 'off'}.",
        origin={"ref": branch, "loop": branch},
        nodes=nodes,
        problems=tuple(problems),
    )


def node_id(experiment: Experiment) -> str:
    return experiment.commit[:10]


def _nodes(
    repository: Repository,
    branch: str,
    ledger: Ledger,
    metric: str,
    problems: list[Problem],
    memo: Memo[PairDiff],
) -> Iterator[Node]:
    experiments = ledger.experiments
    commits = [each.commit for each in experiments]
    found = [each and each.sha for each in repository.look_up(commits, "commit")]
    if found != commits or len(set(map(node_id, experiments))) < len(commits):
        raise ArchiveError(f"{LEDGERS}{branch} in {repository.folder} has lost a commit.")
    pairs = {e.seq: (commits[e.parent], e.commit) for e in experiments if e.parent is not None}
    diffs = Diffs(repository, lambda _path: False, problems, memo).read(list(pairs.values()))
    talk = _messages(repository, ledger, problems)
    paid = any(each.dollars or each.tokens for each in experiments)
    for each in experiments:
        costs = {"cost_dollars": each.dollars, "cost_tokens": each.tokens} if paid else {}
        tags = {"guard": each.verdict, "feedback": each.feedback}
        yield Node(
            node_id=node_id(each),
            parent_id=None if each.parent is None else node_id(experiments[each.parent]),
            seq=each.seq,
            status=each.status,
            score=each.score if metric == ledger.plan.metric else each.metrics.get(metric),
            message=each.message,
            source=f"{LEDGERS}{branch}:{each.folder}/experiment.json",
            kind="experiment" if each.seq else "baseline",
            commit_sha=each.commit,
            time=_EPOCH + timedelta(seconds=each.time) if 0 <= each.time < _LAST_SECOND else None,
            code=each.commit,
            metrics={**each.metrics, **(costs if each.seq else {})},
            changes=diffs[pairs[each.seq]] if each.seq else (),
            messages=tuple(talk.get(each.seq, ())),
            tags={name: text for name, text in tags.items() if text},
        )


def _messages(
    repository: Repository, ledger: Ledger, problems: list[Problem]
) -> dict[int, Sequence[Message]]:
    blobs = {e.seq: ledger.blobs.get(f"{e.folder}/transcript.json") for e in ledger.experiments}
    contents = repository.contents(filter(None, blobs.values()))
    messages: dict[int, Sequence[Message]] = {}
    with scratch_folder() as scratch:
        for seq, blob in blobs.items():
            if blob not in contents:
                continue
            file = scratch / f"transcript-{seq}.json"
            file.write_bytes(contents[blob])
            try:
                messages[seq] = [
                    structs.replace(message, transcript_id=f"{seq}-{message.transcript_id}")
                    for transcript in read_transcripts(file, file.parent)
                    for message in transcript.messages
                ]
            except ArchiveError as error:
                cause = error.message.replace(str(file), "its transcript")
                problems.append(Problem(f"experiment {seq}", cause))
    return messages
