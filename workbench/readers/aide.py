"""AIDE's journal.json: a tree of whole scripts, each scored by a model that read its output."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from msgspec import structs

from workbench._util.text import counted, number, one_line, without_colours
from workbench.errors import ArchiveError
from workbench.model import Direction, Message, Problem, Run, content_id
from workbench.readers.archive import Archive
from workbench.readers.base import Progress, ReadOptions
from workbench.readers.files import read_bytes, read_text
from workbench.readers.metric_names import direction_of, is_measure_word, words_of
from workbench.readers.population import (
    ASK_DIRECTION,
    MAX_PROGRAMS,
    NO_DESCRIPTION,
    Aim,
    Fault,
    Population,
    StoredProgram,
    build_run,
)
from workbench.readers.scorelog.cells import column_name
from workbench.readers.values import (
    Fields,
    as_fields,
    as_list,
    as_score,
    as_text,
    as_time,
    parse_file,
    read_config,
    tags_from,
)

METRIC = "validation_metric"  # AIDE's own words: the journal does not name it

_OWN_KEY = re.compile(r'"(?:node2parent|_term_out|is_buggy)"\s*:')
_HEAD = 2**18  # the first node's script and plan come before those keys
_BETTER = {"min": "lower", "max": "higher"}
_STATEMENT = re.compile(
    r"\b(?:(?P<min>lower|smaller)|(?P<max>higher|larger|greater))\b"
    r"(?: (?:the )?(?:value|score|number)s?)?,? (?:is|are|the|means?|indicates?) (?:a )?better",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3}\b)*(?:\.\d+)?(?:[eE][-+]?\d+)?")
_VAGUE = frozenset({"score", "return"})  # a "CV score" may be an error
_NEGATED = re.compile(r"\bneg(?:ative|ated)?[ _]", re.IGNORECASE)


class AideReader:
    format = "aide"

    def recognises(self, folder: Path, names: frozenset[str]) -> bool:
        return bool(_journals(folder, names))

    def read(self, folder: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
        folder = folder.resolve()
        names = frozenset([options.file] if options.file else (p.name for p in folder.iterdir()))
        for path in _journals(folder, names):
            yield build_run(_population(path), options, progress)


@dataclass(frozen=True)
class _Step:
    program: StoredProgram
    stated: dict[str, Direction]  # which way the reviewing model said that each metric is better
    label: str | None  # what the script printed before its score; None if it printed no such score


def _journals(folder: Path, names: frozenset[str]) -> list[Path]:
    """MLE-bench also saves the path to the best node alone, as filtered_journal.json."""
    if "journal.json" in names:
        names -= {"filtered_journal.json"}
    found = []
    for name in sorted(name for name in names if "journal" in name and name.endswith(".json")):
        with suppress(ArchiveError):
            if _OWN_KEY.search(read_text(folder / name, folder, _HEAD)):
                found.append(folder / name)
    return found


def _population(path: Path) -> Population:
    archive = Archive(path.parent)
    try:
        journal = parse_file(read_bytes(path, archive.folder))
    except ValueError as error:
        raise ArchiveError(
            f"The AIDE journal {path} is damaged or cut short: {error}.",
            "AIDE writes it anew after each step. If the run is going on, load it again.",
        ) from None
    steps = _steps(journal, path, archive)
    if not steps:
        raise archive.nothing_readable("AIDE run")
    config = _config(archive)
    names = Counter(name for step in steps if not step.program.fault for name in step.stated)
    if names and METRIC not in names:
        aims = {name: _aim_of_reviews(steps, name) for name in names}
        choices = ", ".join(name for name, _ in names.most_common(5))
        basis = "a model named each node's metrics"
        basis += f": give --metric, such as {choices}" if len(names) > 1 else ""
    else:
        direction, why = _aim(steps, config, _task(config, archive.folder))
        aims = {METRIC: (direction, why)}
        basis = f"{METRIC} is what a model read from each node's output"
        steps = [_checked(step, direction, archive) for step in steps]
    programs = {step.program.program_id: step.program for step in steps}
    file_name = PureWindowsPath(as_text(as_fields(config.get("exec")).get("agent_file_name"))).name
    # Each stage of The AI Scientist begins its journal with a node of the stage before.
    stage = archive.folder.name if re.match(r"stage_\d+_", archive.folder.name) else ""
    return Population(
        AideReader.format,
        archive.folder,
        _run_name(archive.folder),
        programs,
        file_name if file_name.endswith(".py") else "runfile.py",
        aims,
        basis,
        survivors={name for name, program in programs.items() if not program.fault},
        declared_best=None,
        problems=tuple(archive.problems),
        is_seeded=False,
        run_id=content_id(AideReader.format, next(iter(programs)), stage),
    )


def _run_name(folder: Path) -> str:
    """MLE-bench keeps each run's journal in a folder called logs."""
    return f"{folder.parent.name}/logs" if folder.name == "logs" else folder.name


def _steps(journal: Fields, path: Path, archive: Archive) -> list[_Step]:
    nodes, parents = as_list(journal.get("nodes")), as_fields(journal.get("node2parent"))
    if len(nodes) > MAX_PROGRAMS:
        raise ArchiveError(f"{path} is over the limit of {MAX_PROGRAMS:,} nodes.")
    # Forks that search by Monte Carlo hang the drafts from a root that is no script.
    roots = {as_text(n.get("id")) for n in map(as_fields, nodes) if n.get("stage") == "root"}
    steps: dict[str, _Step] = {}
    for place, node in enumerate(map(as_fields, nodes), 1):
        name = as_text(node.get("id"))
        if not name or name in steps:
            archive.note(path, f"Skipped node {place}, which has no id of its own.")
        elif name not in roots:
            parent = as_text(parents.get(name))
            parent = "" if parent in roots else parent
            stage = "improve" if parent else "draft"
            if parent in steps and steps[parent].program.fault:
                stage = "debug"
            steps[name] = _step(node, parent or None, stage, archive.source(path, place))
    return list(steps.values())


def _step(node: Fields, parent_id: str | None, stage: str, source: str) -> _Step:
    plan, analysis = as_text(node.get("plan")).strip(), as_text(node.get("analysis")).strip()
    lines = node.get("_term_out")
    output = "".join(map(as_text, lines)) if isinstance(lines, list) else as_text(lines)
    output = "" if output == "<OMITTED>" else without_colours(output)  # by a filtered journal
    metrics, stated = _metrics(as_fields(node.get("metric")))
    fault = None
    if node.get("is_buggy") or node.get("is_valid") is False:
        reason = ": ".join(filter(None, (as_text(node.get("exc_type")), analysis)))
        fault = Fault("failed", one_line(reason, 400) or "AIDE found it buggy")
    if (seconds := as_score(node.get("exec_time"))) is not None:
        metrics["exec_time"] = seconds
    label = _label(output, metrics[METRIC]) if output and METRIC in metrics else ""
    if label:  # so that the lab finds the logged score under the name that the script prints
        metrics.setdefault(label, metrics[METRIC])
    messages = (
        Message("plan", 0, "assistant", plan),
        Message("evaluation", 0, "tool", output, "output"),
        Message("review", 0, "assistant", analysis),
    )
    program = StoredProgram(
        as_text(node.get("id")),
        parent_id,
        code=as_text(node["code"]) if isinstance(node.get("code"), str) else None,
        source=source,
        time=as_time(node.get("ctime")),
        message=plan or NO_DESCRIPTION,
        metrics=metrics,
        fault=fault,
        tags=tags_from(
            stage=node.get("stage") or stage, exception=node.get("exc_type"), printed_as=label
        ),
        messages=tuple(message for message in messages if message.text.strip()),
    )
    return _Step(program, stated, label)


def _metrics(metric: Fields) -> tuple[dict[str, float], dict[str, Direction]]:
    """AIDE's one value; or The AI Scientist's named ones, each averaged over its data sets."""
    values: dict[str, float] = {}
    stated: dict[str, Direction] = {}
    if (value := as_score(metric.get("value"))) is not None:
        values[METRIC] = value
        if direction := _direction(metric.get("maximize")):
            stated[METRIC] = direction
    for named in map(as_fields, as_list(as_fields(metric.get("value")).get("metric_names"))):
        name = column_name(as_text(named.get("metric_name")))
        finals = (as_score(as_fields(row).get("final_value")) for row in as_list(named.get("data")))
        if name and (known := [final for final in finals if final is not None]):
            values[name] = sum(final / len(known) for final in known)
            stated[name] = "min" if named.get("lower_is_better") else "max"
    return values, stated


def _label(output: str, score: float) -> str | None:
    """The words before the last number that is the score, to the digits that either has."""
    digits = len(f"{score:.12f}".rstrip("0").partition(".")[2])
    printed_lines = output.rpartition("Execution time: ")[0] or output  # AIDE adds that line
    for line in reversed(printed_lines.splitlines()):
        start, label = 0, None
        for found in _NUMBER.finditer(line):
            printed = float(found[0].replace(",", ""))
            forms = (printed, printed / 100) if abs(score) <= 1 else (printed,)  # per cent
            if any(abs(form - abs(score)) <= 0.51 * 10.0 ** -max(digits, 2) for form in forms):
                label = line[start : found.start()]
            start = found.end()
        if label is not None:
            return one_line(label[-80:]).strip(" :=,-")
    return None


def _config(archive: Archive) -> Fields:
    path = archive.folder / "config.yaml"
    try:
        return read_config(path) if os.path.lexists(path) else {}
    except ValueError as error:
        archive.note(path, f"Skipped the config: {error}.")
        return {}


def _task(config: Fields, folder: Path) -> str:
    """The config names the description's file by a path on the machine where the run was made."""
    saved = config.get("desc_file")
    if name := PureWindowsPath(*map(as_text, as_list(saved) or [saved])).name:
        for place in (folder, *folder.parents[:2]):
            with suppress(ArchiveError):
                return read_text(place / name, place)
        return ""
    return f"{as_text(config.get('goal'))}\n{as_text(config.get('eval'))}"


def _aim(steps: Sequence[_Step], config: Fields, task: str) -> Aim:
    """The user's word comes first. A model's counts where nothing speaks against it.

    AIDE asks for the direction anew at each node, and some versions overwrite every answer with
    the first. So even nodes that agree are held against the name of the metric.
    """
    votes = _votes(steps, METRIC)
    scored = [step for step in steps if METRIC in step.stated and not step.program.fault]
    printed = {
        direction: f'the printed "{step.label}"'
        for step in scored
        if (direction := _named(step.label or ""))
    }

    def settled(direction: Direction, source: str) -> Aim:
        against = votes.total() - votes[direction]
        dissent = f", though {against} of {counted(votes.total(), 'review')} said otherwise"
        return direction, f"{_BETTER[direction]} is better by {source}{dissent * bool(against)}"

    def disputed(others: Mapping[Direction, str]) -> Aim:
        sides = (f"{_BETTER[direction]} by {source}" for direction, source in others.items())
        return None, f"{', and '.join([_tally(votes), *sides])}: {ASK_DIRECTION}"

    if direction := _direction(as_fields(config.get("agent")).get("metric_maximize")):
        return settled(direction, "config.yaml")
    said: set[Direction] = {"min" if found["min"] else "max" for found in _STATEMENT.finditer(task)}
    if len(said) == 1:
        [direction] = said
        if printed and direction not in printed and not votes[direction]:  # it is another metric
            return disputed({direction: "the task's description"})
        return settled(direction, "the task's description")
    evaluation = "" if config.get("desc_file") else as_text(config.get("eval"))
    if direction := _named(evaluation):
        source = f'the name in the task\'s "{one_line(evaluation, 60)}"'
        is_backed = votes[direction] or not votes
        return settled(direction, source) if is_backed else disputed({direction: source})
    if len(votes) == 1 and printed.keys() <= votes.keys():
        return next(iter(votes)), _tally(votes)
    if len(votes) > 1 and len(printed) == 1:
        [(direction, source)] = printed.items()
        # A review is overruled only by what its own node printed: that may be another metric.
        if all(direction in (step.stated[METRIC], _named(step.label or "")) for step in scored):
            return settled(direction, source)
    return disputed(printed)


def _aim_of_reviews(steps: Sequence[_Step], metric: str) -> Aim:
    votes = _votes(steps, metric)
    if len(votes) == 1:
        return next(iter(votes)), _tally(votes)
    return None, f"{_tally(votes)}: {ASK_DIRECTION}"


def _votes(steps: Sequence[_Step], metric: str) -> Counter[Direction]:
    return Counter(s.stated[metric] for s in steps if metric in s.stated and not s.program.fault)


def _tally(votes: Counter[Direction]) -> str:
    sides = (
        f"{_BETTER[said]} is better by {counted(count, 'review')}"
        for said, count in votes.most_common()
    )
    return ", and ".join(sides) or "no review says which way is better"


def _named(text: str) -> Direction | None:
    """None where the text names metrics of both kinds."""
    words = filter(is_measure_word, set(words_of(text)) - _VAGUE)
    directions = set(filter(None, map(direction_of, words)))
    return directions.pop() if len(directions) == 1 and not _NEGATED.search(text) else None


def _direction(maximize: object) -> Direction | None:
    return None if not isinstance(maximize, bool) else "max" if maximize else "min"


def _checked(step: _Step, direction: Direction | None, archive: Archive) -> _Step:
    """Holds a node's score against its output, from which a model copied it."""
    program = step.program
    if program.fault or METRIC not in program.metrics:
        return step
    if step.label is None:
        score = number(program.metrics[METRIC])
        message = f"The score of {program.program_id}, {score}, is nowhere in its output."
        archive.problems.append(Problem(program.source, message))
    stated = step.stated.get(METRIC)
    if not direction or not stated or stated == direction:
        return step
    message = f"{program.program_id} was reviewed as if {_BETTER[stated]} were better"
    if _named(step.label or "") != stated:
        archive.problems.append(Problem(program.source, f"{message}."))
        return step
    reason = f'its score is another metric, "{step.label}"'
    archive.problems.append(Problem(program.source, f"{message}, and {reason}."))
    return replace(step, program=structs.replace(program, fault=Fault("invalid", reason)))
