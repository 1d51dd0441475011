"""What is left when there is no archive: a score log, a folder of patches, or both.

Patches may be plain, or as `git format-patch` writes them.
"""

import email
import email.policy
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parseaddr, parsedate_to_datetime
from pathlib import Path

from msgspec import structs

from workbench._util.text import counted
from workbench.errors import ArchiveError
from workbench.model import Change, Problem, Run, content_id
from workbench.patches import apply_hunks, parse_patch
from workbench.readers.base import Progress, ReadOptions
from workbench.readers.brief import documents_beside
from workbench.readers.files import read_text
from workbench.readers.git.history import Commit
from workbench.readers.git.lineage import find_crashes, statuses_from_scores, to_nodes
from workbench.readers.git.logs import SNIFFED_BYTES, is_table, may_be_log
from workbench.readers.git.messages import log_from_messages
from workbench.readers.git.steps import RunStep
from workbench.readers.objective import log_objective
from workbench.readers.scorelog.parse import looks_like_log, parse_logs
from workbench.readers.scorelog.records import LogRow, ScoreLog
from workbench.readers.scores import Objective

_PATCH_SUFFIXES = (".patch", ".diff")

_MAIL_START = re.compile(r"^(?=From [0-9a-f]{40,64} )", re.MULTILINE)
_DIFF_START = re.compile(r"^(diff --git |--- \S)", re.MULTILINE)
_SIGNATURE = re.compile(r"^-- \r?\n\S[^\n]*\s*\Z", re.MULTILINE)

_BASE = "base"  # the code of a baseline row: the source that the patches start from


@dataclass(frozen=True)
class PatchFile:
    name: str
    message: str
    changes: tuple[Change, ...]
    commit: Commit | None = None  # where it says which it was


def read_patches(files: Iterable[Path], within: Path, problems: list[Problem]) -> list[PatchFile]:
    """In the order of their names, with 2 before 10."""
    patches: list[PatchFile] = []
    for file in sorted(files, key=lambda path: natural_order(path.name)):
        try:
            mails = [mail for mail in _MAIL_START.split(read_text(file, within)) if mail.strip()]
        except ArchiveError as error:
            problems.append(Problem(file.name, error.message))
            continue
        for text in mails or [""]:
            start = match.start() if (match := _DIFF_START.search(text)) else len(text)
            parsed = parse_patch(_SIGNATURE.sub("", text[start:]))
            problems += (Problem(file.name, note) for note in parsed.skipped)
            if not parsed.changes:
                problems.append(Problem(file.name, "skipped: it holds no diff"))
                continue
            commit = _commit(text[:start], order=len(patches))
            message = commit.message if commit else text[:start].strip()
            patches.append(PatchFile(file.stem, message or file.stem, parsed.changes, commit))
    return patches


def with_texts(changes: Sequence[Change], files: dict[str, str], base: Path) -> Iterator[Change]:
    """The changes with whole files, where they apply. `files` holds the edits so far."""
    for change in changes:
        if change.binary:
            yield change
            continue
        with suppress(ArchiveError, ValueError):
            path = change.old_path or change.path
            added = change.kind == "added"
            before = "" if added else files[path] if path in files else read_text(base / path, base)
            files[change.path] = apply_hunks(before, change.hunks)
            after = None if change.kind == "deleted" else files[change.path]
            change = structs.replace(change, before=None if added else before, after=after)
        yield change


def natural_order(name: str) -> list[str]:
    """A key that sorts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _commit(head: str, order: int) -> Commit | None:
    if not _MAIL_START.match(head):
        return None
    headers, _, body = head.replace("\r\n", "\n").partition("\n\n")
    with suppress(ValueError, TypeError, OverflowError, IndexError, AttributeError):  # bad headers
        mail = email.message_from_string(headers, policy=email.policy.default)
        subject = re.sub(r"^\[PATCH[^]]*\]\s*", "", str(mail["subject"]))
        message = f"{subject}\n\n{re.split(r'(?m)^---$', body)[0]}".strip()
        time: datetime = parsedate_to_datetime(str(mail["date"])).astimezone(UTC)
        author = parseaddr(str(mail["from"]))[0]
        return Commit(head.split()[1], (), time.replace(tzinfo=None), author, message, order)
    return None


def link(steps: Sequence[RunStep], in_series: bool, base: Path | None) -> None:
    """Each step builds on the last that was not rejected; commits, on the one before them."""
    standing: dict[str | None, RunStep] = {}
    files: dict[RunStep | None, dict[str, str]] = {None: {}}
    for step in steps:
        series = step.row.series if step.row else None
        step.parent = standing.get(series)
        if (
            step.parent
            and step.parent.code is None
            and not (step.parent.row and step.parent.row.baseline)
        ):
            step.code = None  # it builds on code that is gone
        files[step] = dict(files[step.parent])
        if base:
            step.changes = tuple(with_texts(step.changes, files[step], base))
        if not step.rejected or (in_series and step.commit):
            standing[series] = step


def pair(
    rows: Sequence[LogRow], patches: Sequence[PatchFile], problems: list[Problem]
) -> list[RunStep]:
    """A step for each row, and one for each patch that has no row, in its place."""
    by_key = {key: at for at, patch in reversed(list(enumerate(patches))) for key in _keys(patch)}
    places = [by_key.get(_key((row.commit or "")[:7] or row.tag or "")) for row in rows]
    tried = [at for at, row in enumerate(rows) if not row.baseline]
    if patches and len(tried) == len(patches) and not any(p is not None for p in places):
        problems.append(
            Problem(rows[0].source, "no row names a patch, so they were paired in order")
        )
        in_order = {at: place for place, at in enumerate(tried)}
        places = [in_order.get(at) for at in range(len(rows))]
    named = set(places)
    spare = deque(at for at in range(len(patches)) if at not in named)
    steps = []
    for row, place in zip(rows, places, strict=True):
        while spare and place is not None and spare[0] < place:
            steps.append(_step(None, patches[spare.popleft()]))
        steps.append(_step(row, None if place is None else patches[place]))
    if patches and rows and rows[0].baseline and not steps[0].code:
        steps[0].code = _BASE
    return steps + [_step(None, patches[at]) for at in spare]


def _step(row: LogRow | None, patch: PatchFile | None) -> RunStep:
    if patch is None:
        return RunStep(row, None)
    if row is None and patch.commit is None:  # a row only to name it by
        row = LogRow(
            source=patch.name, tag=patch.name, description=patch.message, status="unscored"
        )
    return RunStep(row, patch.commit, patch.name, changes=patch.changes)


def _keys(patch: PatchFile) -> Iterator[str]:
    """What a row could call it: its hash, its name, or a word of its name that holds a digit."""
    yield from (_key(patch.commit.sha[:7]),) if patch.commit else ()
    yield _key(patch.name)
    words = re.findall(r"[^\W_]+", patch.name)
    yield from (
        _key(word[:7] if len(word) > 30 else word) for word in words if re.search(r"\d", word)
    )


def _key(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]", "", name.lower()))


class LooseReader:
    """Asked only about folders that belong to no other reader."""

    format = "log"

    def __init__(self, transcripts: Collection[Path] = ()) -> None:
        self._transcripts = transcripts  # they are JSON lines too

    def recognises(self, folder: Path, names: frozenset[str]) -> bool:
        return any(may_be_log(n) or n.lower().endswith(_PATCH_SUFFIXES) for n in names)

    def read(self, folder: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
        problems: list[Problem] = []
        files = [folder / options.file] if options.file else sorted(folder.iterdir())
        files = [file for file in files if file not in self._transcripts or is_table(file.name)]
        found = _logs([Path(options.log)] if options.log else files, options, problems)
        if found and not options.file:
            files += patches_below(folder)
        patches = read_patches(filter(_is_patch, files), folder, problems)
        if patches and not found:
            commits = [patch.commit for patch in patches if patch.commit]
            found = [log_from_messages(commits, options.metric) or ScoreLog(folder.name, (), ())]
        if problems and not found:
            raise ArchiveError(f"{folder / problems[0].source} was {problems[0].message}.")
        for log in found:
            yield _run(folder, log, patches if log is found[0] else [], options, problems)
            problems = []


def patches_below(folder: Path) -> list[Path]:
    """A log's patches may lie in one folder beside it."""
    files = [file for file in folder.glob("*/*") if _is_patch(file)]
    return files if len({file.parent for file in files}) == 1 else []


def _is_patch(file: Path) -> bool:
    return file.name.lower().endswith(_PATCH_SUFFIXES) and not file.is_dir()


def _logs(files: Sequence[Path], options: ReadOptions, problems: list[Problem]) -> list[ScoreLog]:
    """Any table that was named; of the others, those that record experiments."""
    named = bool(options.file or options.log)
    found = []
    for file in files:
        if _is_patch(file) or not (named or may_be_log(file.name)):
            continue
        within = file.resolve().parent if named else file.parent
        expected = named or is_table(file.name)
        try:
            shaped = looks_like_log(read_text(file, within, first=SNIFFED_BYTES))
            text = read_text(file, within) if shaped else ""
        except ArchiveError as error:
            problems += [Problem(file.name, f"skipped: {error.message}")] if expected else []
            continue
        latest_first = reversed(parse_logs(text, file.name, options.decimal))
        usable = [log for log in latest_first if log.measures]
        found += [
            log for log in usable if expected or any(r.commit or r.rejected for r in log.rows)
        ]
        if expected and not usable:
            cause = "skipped: it holds no rows with a score and a commit, tag or status"
            problems.append(Problem(file.name, cause))
    # Beside a log that a program can read, a page with a table is a report on it.
    return [log for log in found if not log.source.lower().endswith(".md")] or found


def _run(
    folder: Path,
    log: ScoreLog,
    patches: Sequence[PatchFile],
    options: ReadOptions,
    problems: list[Problem],
) -> Run:
    problems = [*problems, *log.problems]
    steps = pair(log.rows, patches, problems)
    objective = _objective(folder, log, options)
    _infer_statuses(steps, log, objective, problems)
    link(steps, in_series=any(patch.commit for patch in patches), base=options.base_source)
    nodes = to_nodes(steps, objective.metric, problems)
    first_edits = (hunk.text for patch in patches[:1] for c in patch.changes for hunk in c.hunks)
    source = {"base_source": str(options.base_source.resolve())} if options.base_source else {}
    return Run(
        run_id=log.run_id if log.rows else content_id("patches", *first_edits),
        former_ids=log.former_ids,
        format="patches" if patches else "log",
        path=str(folder if patches or options.log else folder / log.source),
        name=folder.name if patches else f"{folder.name}/{log.source}",
        metric=objective.metric,
        direction=objective.direction,
        basis=objective.basis,
        origin={"log": log.source} | source,
        nodes=tuple(replace(n, kind="unlogged") if n.status == "unscored" else n for n in nodes),
        problems=tuple(problems),
    )


def _objective(folder: Path, log: ScoreLog, options: ReadOptions) -> Objective:
    if not log.rows:
        return Objective("", None, "No score was found; give one with --log.")
    return log_objective(log, documents_beside(folder, log.source), options)


def _infer_statuses(
    steps: Sequence[RunStep], log: ScoreLog, objective: Objective, problems: list[Problem]
) -> None:
    logged = [step for step in steps if step.row and step.row.status != "unscored"]
    find_crashes(logged)
    statuses_from_scores(logged, objective)
    if undecided := sum(row.status is None for row in log.rows):
        note = f"no status in {counted(undecided, 'row')}: went by the best score so far"
        problems.append(Problem(log.source, note))
