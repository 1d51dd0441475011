"""From an output folder, or a lone checkpoint, to a `Run`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from workbench.errors import ArchiveError
from workbench.model import Problem, Run
from workbench.readers.base import Progress, ReadOptions
from workbench.readers.files import names_in
from workbench.readers.openevolve import layout
from workbench.readers.openevolve.checkpoints import Checkpoint, Merger
from workbench.readers.openevolve.evaluations import mean_of
from workbench.readers.population.programs import FITNESS, NO_DESCRIPTION, Program
from workbench.readers.population.runs import Population, build_run
from workbench.readers.population.values import Fields, as_fields, as_text, as_time, tags_from

_MEAN = "mean_of_metrics"
_BASES = {
    FITNESS: f"{FITNESS} is what OpenEvolve selects by",
    _MEAN: f"with no {FITNESS}, OpenEvolve selects by the mean of a program's metrics",
}


class OpenEvolveReader:
    format = "openevolve"

    def __init__(self) -> None:
        # A checkpoint is a run of its own only if the search did not come to it through its run.
        self._parts_of_runs: set[Path] = set()

    def recognises(self, folder: Path, names: frozenset[str]) -> bool:
        if folder in self._parts_of_runs:
            return False
        databases = layout.databases(folder, names)
        self._parts_of_runs |= {*databases, *(path.parent for path in databases if path != folder)}
        self._parts_of_runs.discard(folder)
        return bool(databases) or layout.has_best(folder, names)

    def read(self, folder: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
        yield build_run(_population(folder.resolve(), progress), options, progress)


def _population(folder: Path, progress: Progress) -> Population:
    names = names_in(folder)
    databases = layout.databases(folder, names)
    merger = Merger(folder)
    checkpoints = []
    for count, database in enumerate(databases, 1):
        progress(f"Reading checkpoint {count} of {len(databases)}")
        checkpoints.append(merger.add_checkpoint(database))
    best_info = merger.add_best(folder / layout.BEST) if layout.has_best(folder, names) else {}
    if not merger.programs:
        cause = "".join(f" {each.source}: {each.message}" for each in merger.problems[:1])
        raise ArchiveError(f"The OpenEvolve run {folder} holds no program that can be read.{cause}")
    latest = _latest(checkpoints)
    programs = sorted(merger.programs.values(), key=_birth)
    programs = [_as_copy(program, merger.programs) for program in programs]
    fitness = FITNESS if any(FITNESS in logged for logged in merger.logged.values()) else _MEAN
    if fitness == _MEAN:
        features = as_fields(latest[0].metadata.get("feature_stats")) if latest else {}
        programs = [_with_mean(p, merger.logged[p.program_id], features) for p in programs]
    language = programs[0].tags.get("language", "")
    return Population(
        OpenEvolveReader.format,
        folder,
        layout.run_name(folder),
        {program.program_id: program for program in programs},
        layout.program_name(folder, [folder / layout.BEST, *databases], language),
        fitness,
        _BASES[fitness],
        survivors={member for each in (*latest, *checkpoints[-1:]) for member in each.members},
        declared_best=_declared_best(best_info, latest),
        problems=(*_restarts(programs), *merger.problems),
    )


def _latest(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    """The last whole checkpoint, and any begun since. After a restart, numbers do not tell."""
    by_time = sorted(checkpoints, key=lambda checkpoint: checkpoint.newest)
    return by_time[max((at for at, each in enumerate(by_time) if each.metadata), default=0) :]


def _birth(program: Program) -> tuple[datetime, int, str]:
    iteration = program.tags.get("iteration", "")
    return program.time or datetime.max, len(iteration), iteration


def _with_mean(program: Program, logged: Fields, features: Fields) -> Program:
    mean = mean_of(logged, features)
    return program if mean is None else replace(program, metrics={**program.metrics, _MEAN: mean})


def _as_copy(program: Program, programs: Mapping[str, Program]) -> Program:
    """A migrant, or the filling of an empty island, has its parent's score and no evaluation."""
    parent, is_migrant = programs.get(program.parent_id or ""), "migrant" in program.tags
    is_same = parent and (parent.code, parent.metrics) == (program.code, program.metrics)
    if not is_migrant and not (is_same and program.message == NO_DESCRIPTION):
        return program
    home = parent.tags.get("island") if parent and is_migrant else None
    return replace(
        program,
        message=f"Copy of {program.parent_id} for island {program.tags.get('island', '?')}",
        tags={**program.tags, **tags_from(copy_of=program.parent_id, migrated_from=home)},
    )


def _declared_best(info: Fields, latest: list[Checkpoint]) -> tuple[str, str] | None:
    """A resumed run leaves the `best/` of its first part in place until it ends."""
    saved = as_time(info.get("saved_at")) or datetime.max
    claims = [(each.metadata.get("best_program_id"), each.metadata_source) for each in latest]
    is_stale = any(checkpoint.newest > saved for checkpoint in latest)
    claims.insert(len(claims) if is_stale else 0, (info.get("id"), f"best/{layout.BEST_INFO}"))
    return next(((as_text(name), source) for name, source in claims if as_text(name)), None)


def _restarts(programs: list[Program]) -> Iterator[Problem]:
    roots = [program for program in programs if program.parent_id is None]
    if len(roots) > 1:
        message = (
            f"There are {len(roots)} initial programs, so several runs share this folder. "
            "Their scores compare only if the evaluator stayed the same."
        )
        yield Problem(roots[1].source, message)
