"""What evolutionary loops share: a population of whole programs, each made from a parent.

A reader fills in a `Population`, and `build_run` works out its scores, statuses and diffs.
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

from msgspec import structs

from workbench._util.text import number, one_line
from workbench.errors import ArchiveError
from workbench.model import (
    Change,
    ChangeKind,
    Direction,
    Message,
    Node,
    Problem,
    Role,
    Run,
    Status,
    content_id,
    packed_hunks,
)
from workbench.model.compressed import (
    Packable,
    Packed,
    PackedRecord,
    Packer,
    held,
    text_digest,
    text_of,
    unpacks,
)
from workbench.patches import diff_texts
from workbench.readers.base import Progress, ReadOptions, counting, memoised
from workbench.readers.metric_names import direction_of

FITNESS = "combined_score"
MEAN = "mean_of_metrics"  # what the loops fall back on where the evaluator gives no such score
NO_DESCRIPTION = "No description"
MAX_PROGRAMS = 200_000  # long runs reach a few thousand

Turn = tuple[Role, str]

_SUFFIXES = {
    "python": "py", "python3": "py", "c++": "cpp", "cuda": "cu", "rust": "rs", "julia": "jl",
    "golang": "go", "javascript": "js", "typescript": "ts", "markdown": "md", "text": "txt",
    "fortran": "f90", "wolfram": "wl", "verilog": "sv", "json5": "json", "unknown": "py",
}  # fmt: skip

_SAMPLES = re.compile(
    r"(?:\w+\.)?(?:n|num|total)_(?:samples|runs|trials|tasks|tests|cases|examples|episodes)"
)
_EARLY_PROGRAMS = 50
_DIFFS_AT_ONCE = 250

Aim = tuple[Direction | None, str]  # which way is better, and how that is known, if it needs saying
MAXIMISED: Aim = ("max", "")
ASK_DIRECTION = "give --lower-is-better or --higher-is-better"


@dataclass(frozen=True, slots=True)
class Fault:
    """Why an evaluation does not count. After a partial or invalid one, the loop has a score."""

    kind: Literal["failed", "partial", "invalid"]
    reason: str


@unpacks(code=text_of)
class StoredProgram(PackedRecord, frozen=True):
    program_id: str
    parent_id: str | None
    code: Packable[str | None]
    source: str = ""
    time: datetime | None = None
    message: str = ""
    metrics: dict[str, float] = {}  # noqa: RUF012  (msgspec makes one for each)
    fault: Fault | None = None
    tags: dict[str, str] = {}  # noqa: RUF012
    messages: tuple[Message, ...] = ()


Programs = Mapping[str, StoredProgram]  # in order of `seq`


def conversation(
    transcript_id: str, turns: Iterable[Turn], packer: Packer | None = None
) -> list[Message]:
    spoken = [turn for turn in turns if turn[1] and not turn[1].isspace()]
    return [
        Message(transcript_id, seq, role, packer.put(text) if packer else text)
        for seq, (role, text) in enumerate(spoken)
    ]


def evaluator_output(outputs: Mapping[str, str]) -> list[Message]:
    """What the evaluator printed or handed back, as one tool result for each name."""
    said = (output for output in outputs.items() if output[1].strip())
    return [Message("evaluation", seq, "tool", text, name) for seq, (name, text) in enumerate(said)]


def suffix_for(language: str) -> str:
    """The loops store a program's language, not the name of its file."""
    name = language.lower()
    return _SUFFIXES.get(name) or (name if re.fullmatch(r"[a-z0-9]{1,8}", name) else "py")


@dataclass(frozen=True)
class Population:
    format: str
    path: Path
    name: str
    programs: Programs
    file_name: str  # of the program, in a node's tree
    aims: Mapping[str, Aim]  # the metric that the loop selects by; several, where that is open
    basis: str
    survivors: Collection[str]  # the programs that the loop still selects from
    declared_best: tuple[str, str] | None  # its id, and where that is said
    problems: tuple[Problem, ...]
    abandoned: Collection[str] = ()  # left behind by a restart; their scores do not compare
    is_seeded: bool = True  # False where the loop drafts its first programs itself
    run_id: str | None = None  # where the first program does not tell the run from others


def build_run(population: Population, options: ReadOptions, progress: Progress) -> Run:
    """The run, scored by what `options` ask for, or else by what the loop selects by."""
    metric, basis = _metric(population, options.metric)
    direction, why = _aim(population, metric, options.lower_is_better)
    problems = list(population.problems)
    parents = trace_parents(population.programs, problems)
    changes = _changes(population, parents, options, progress)
    nodes = tuple(_nodes(population, parents, metric, direction, changes))
    # The time tells apart runs whose ids are not random. A load that found the first programs
    # half-written took its id from a later one.
    run_id, *former_ids = (
        content_id(population.format, node.node_id, str(node.time or node.changes))
        for node in nodes[:_EARLY_PROGRAMS]
    )
    run = Run(
        population.run_id or run_id,
        population.format,
        str(population.path),
        population.name,
        metric,
        direction,
        nodes,
        basis=f"{basis}; {why}" if why else basis,
        origin=_origin(options),
        former_ids=() if population.run_id else tuple(former_ids),
    )
    return replace(run, problems=(*_disputed_best(population, run), *problems))


def _metric(population: Population, asked: str | None) -> tuple[str, str]:
    """The metric, which is empty while it is open, and its basis."""
    fitness = next(iter(population.aims)) if len(population.aims) == 1 else ""
    if not asked or asked == fitness:
        return fitness, population.basis
    names = {name for program in population.programs.values() for name in program.metrics}
    if asked not in names:
        raise ArchiveError(
            f"No program in {population.path} has a metric called {asked}.",
            f"Give --metric one of: {one_line(', '.join(sorted(names)), 400)}." if names else "",
        )
    return asked, f"{asked}, from --metric"


def _aim(population: Population, metric: str, lower_is_better: bool | None) -> Aim:
    if lower_is_better is not None:
        return "min" if lower_is_better else "max", "the direction is as asked"
    if not metric:
        return None, ""
    if metric in population.aims:
        return population.aims[metric]
    if named := direction_of(metric):
        return named, "the direction is from its name"
    return None, f"nothing says which way is better: {ASK_DIRECTION}"


def _origin(options: ReadOptions) -> dict[str, str]:
    if options.base_source is None:
        return {}
    if not options.base_source.is_dir():
        raise ArchiveError(
            f"{options.base_source} is not a folder.",
            "Give --base-source the folder that holds the run's evaluator.",
        )
    return {"base_source": str(options.base_source.resolve())}


def _nodes(
    population: Population,
    parents: dict[str, str | None],
    metric: str,
    direction: Direction | None,
    changes: Mapping[str, tuple[Change, ...]],
) -> Iterator[Node]:
    programs = population.programs
    # Until it is settled what is better, any program may turn out to have led the run.
    used = {*population.survivors, *parents.values()} if metric and direction else programs.keys()
    sign, record = -1 if direction == "min" else 1, -math.inf
    for seq, (name, program) in enumerate(programs.items()):
        fault, score = program.fault, program.metrics.get(metric)
        status: Status = "kept" if name in used else "discarded"
        if fault and fault.kind == "failed":
            status, score = "failed", None
        elif metric and score is None:
            status = "unscored"
        elif name in population.abandoned:
            status = "discarded"
        elif score is not None and not fault and sign * score > record:
            status, record = "kept", sign * score  # it led the run, even if crowded out since
        yield Node(
            name,
            parents[name],
            seq,
            status,
            score=score,
            samples=_samples(program),
            message=program.message,
            source=program.source,
            kind="baseline" if population.is_seeded and not program.parent_id else "experiment",
            time=program.time,
            code=name if has_text(program) else None,
            valid=fault is None,
            metrics=program.metrics,
            changes=changes.get(name, ()),
            messages=program.messages,
            tags={**program.tags, "evaluation": fault.kind, "error": fault.reason}
            if fault
            else program.tags,
        )


def _samples(program: StoredProgram) -> int | None:
    for name in _sample_counts(*program.metrics):
        if 0 < (count := program.metrics[name]) < 2**31 and count % 1 == 0:
            return int(count)
    return None


@lru_cache(maxsize=64)
def _sample_counts(*names: str) -> list[str]:
    return [*filter(_SAMPLES.fullmatch, names)]


def _disputed_best(population: Population, run: Run) -> Iterator[Problem]:
    if population.declared_best is None or not run.is_settled:
        return
    name, source = population.declared_best
    best, declared = run.best, population.programs.get(name)
    if best and best.node_id == name:
        return
    score = declared.metrics.get(run.metric) if declared else None
    if declared is None:
        objection = "it is not in the archive"
    elif declared.fault:
        objection = f"its {run.metric} of {number(score)} does not count: " if score else ""
        objection += one_line(declared.fault.reason, 160).rstrip(".")
    elif score is None:
        objection = f"it has no {run.metric}"
    elif best and best.score == score:
        objection = "an earlier node has the same score"
    else:
        objection = f"its {run.metric} is {number(score)}"
    instead = "No node is valid."
    if best:
        instead = f"The best valid node is {best.node_id}, at {number(best.score)}."
    yield Problem(source, f"The archive declares {name} the best, but {objection}. {instead}")


def trace_parents(programs: Programs, problems: list[Problem]) -> dict[str, str | None]:
    """Each program's parent, with no cycles. A parent that is gone keeps its id."""
    ids: dict[str | None, str] = {name: name for name in programs}  # so that each is held once
    parents = {name: ids.get(each.parent_id, each.parent_id) for name, each in programs.items()}
    walked_from: dict[str, str] = {}
    for first, program in programs.items():
        if program.parent_id and program.parent_id not in programs:
            message = (
                f"The parent of {first} is gone: {program.parent_id}. "
                "The whole program shows as added."
            )
            problems.append(Problem(program.source, message))
        name: str | None = first
        while name is not None and name in programs and name not in walked_from:
            walked_from[name] = first
            name = parents[name]
        if name is not None and walked_from.get(name) == first:
            message = f"{name} is its own ancestor, so its link to {parents[name]} was dropped."
            problems.append(Problem(programs[name].source, message))
            parents[name] = None
    return parents


def _changes(
    population: Population,
    parents: Mapping[str, str | None],
    options: ReadOptions,
    progress: Progress,
) -> dict[str, tuple[Change, ...]]:
    """By program. Where there is no parent's text to start from, the whole program is added."""
    path, programs = population.file_name, population.programs
    digests = {name: text_digest(each, "code") for name, each in programs.items() if has_text(each)}
    edits, keys = {}, []
    for name, program in programs.items():
        parent = parents[name] or ""
        old, new = digests.get(parent), digests.get(name)
        if new and new != old:
            before = held(programs[parent], "code") if old else None
            kind: ChangeKind = "modified" if old else "added"
            edits[name] = Change(path, (), kind, None, False, before, held(program, "code"))
            keys.append(((old or b"") + new).hex())
    told = counting(progress, "Comparing the programs with their parents")
    work = partial(options.workers.map, _diffs, batch=_DIFFS_AT_ONCE, progress=told)
    with options.cache.section(f"diffs of {population.path} {population.name}", Change) as memo:
        diffs = memoised(memo, keys, [*edits.values()], work)
    changes: dict[str, tuple[Change, ...]] = {
        name: (structs.replace(edit, hunks=held(diff, "hunks")),)
        for (name, edit), diff in zip(edits.items(), diffs, strict=True)
    }
    for name in programs.keys() - digests.keys():
        if (binary := programs[name].code) is not None:
            parent = parents[name] or ""
            changes[name] = (diff_texts(path, "" if parent in digests else None, binary),)
    return changes


def _diffs(edits: Sequence[Change]) -> list[Change]:
    """Each has only its hunks."""
    diffs = (diff_texts(edit.path, edit.before, edit.after) for edit in edits)
    with Packer() as packer:
        return [Change(diff.path, packed_hunks(diff.hunks, packer)) for diff in diffs]


def has_text(program: StoredProgram) -> bool:
    """Code with a NUL counts as binary, and a change does not hold that."""
    code = held(program, "code")
    return isinstance(code, Packed) or (code is not None and "\0" not in code)


def packed_code(code: str | None, packer: Packer) -> str | Packed | None:
    """Binary code stays as it is, so that `has_text` need unpack nothing."""
    return packer.put(code) if code and "\0" not in code else code
