"""From an output folder, or a lone checkpoint, to a `Run`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from workbench._util.text import counted
from workbench.errors import ArchiveError
from workbench.model import Problem, Run
from workbench.readers.base import Progress, ReadOptions, silent
from workbench.readers.files import names_in
from workbench.readers.openevolve.checkpoints import Checkpoint, Merger
from workbench.readers.openevolve.files import (
    BEST,
    BEST_INFO,
    config_files,
    early_checkpoints,
    find_databases,
    has_best,
    program_name,
    run_name,
)
from workbench.readers.openevolve.scores import find_fitness, mean_of
from workbench.readers.population import (
    FITNESS,
    MAXIMISED,
    NO_DESCRIPTION,
    Population,
    StoredProgram,
    build_run,
)
from workbench.readers.values import Fields, as_list, as_text, as_time, tags_from


class OpenEvolveReader:
    format = "openevolve"

    def __init__(self) -> None:
        # A checkpoint is a run of its own only if the search did not come to it through its run.
        self._parts_of_runs: set[Path] = set()

    def recognises(self, folder: Path, names: frozenset[str]) -> bool:
        if folder in self._parts_of_runs:
            return False
        databases = find_databases(folder, names)
        self._parts_of_runs |= {*databases, *(path.parent for path in databases if path != folder)}
        self._parts_of_runs.discard(folder)
        return bool(databases) or has_best(folder, names)

    def read(self, folder: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
        folder = folder.resolve()
        databases = find_databases(folder, names_in(folder))
        yield build_run(
            _population(Merger(folder, options), databases, progress), options, progress
        )


def read_start(folder: Path, options: ReadOptions, programs: int, of_at_least: int) -> Run | None:
    """About so many of a long run's first programs, in a time that does not grow with the run.

    They get the ids that they have in the whole. It is None unless the run is plain to see: it lies
    in `folder` or in its usual place there, and no restart has left older programs behind.
    """
    for place in (folder.resolve(), folder.resolve() / "openevolve_output"):
        databases = find_databases(place, names_in(place))
        if early := early_checkpoints(databases, programs, of_at_least):
            with suppress(ArchiveError):  # the whole read will tell of it
                population = _population(Merger(place, options), early, silent, is_whole=False)
                first = next(iter(population.programs.values()))
                [last] = Merger(place, options).add_checkpoints(databases[-1:], silent)
                if not first.parent_id and first.time and first.time < last.newest:
                    return build_run(population, options, silent)
    return None


def _population(
    merger: Merger, databases: list[Path], progress: Progress, is_whole: bool = True
) -> Population:
    folder = merger.folder
    checkpoints = merger.add_checkpoints(databases, progress)
    has_ended = is_whole and has_best(folder, names_in(folder))
    best_info = merger.add_best(folder / BEST) if has_ended else {}
    if not merger.programs:
        cause = "".join(f" {each.source}: {each.message}" for each in merger.problems[:1])
        raise ArchiveError(f"The OpenEvolve run {folder} holds no program that can be read.{cause}")
    latest = _latest(checkpoints)
    programs = sorted(merger.programs.values(), key=_birth)
    programs = [_as_copy(program, merger.programs) for program in programs]
    metadata = latest[0].metadata if latest else {}
    abandoned, restarts = _restarts(programs, metadata, merger.logged)
    current = [program for program in programs if program.program_id not in abandoned]
    fitness = find_fitness(current, merger.logged, metadata, folder, config_files(folder))
    if fitness.means:
        programs = [fitness.added_to(p, merger.logged[p.program_id]) for p in programs]
    language = programs[0].tags.get("language", "")
    return Population(
        OpenEvolveReader.format,
        folder,
        run_name(folder),
        {program.program_id: program for program in programs},
        program_name(folder, [folder / BEST, *databases], language),
        dict.fromkeys(fitness.means or [FITNESS], MAXIMISED),
        fitness.basis,
        survivors={member for each in (*latest, *checkpoints[-1:]) for member in each.members},
        declared_best=_declared_best(best_info, latest),
        problems=(*restarts, *fitness.problems, *merger.problems),
        abandoned=abandoned,
    )


def _latest(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    """The last whole checkpoint, and any begun since. After a restart, numbers do not tell."""
    by_time = sorted(checkpoints, key=lambda checkpoint: checkpoint.newest)
    return by_time[max((at for at, each in enumerate(by_time) if each.metadata), default=0) :]


def _birth(program: StoredProgram) -> tuple[datetime, int, str]:
    iteration = program.tags.get("iteration", "")
    return program.time or datetime.max, len(iteration), iteration


def _as_copy(program: StoredProgram, programs: Mapping[str, StoredProgram]) -> StoredProgram:
    """A migrant, or the filling of an empty island, has its parent's score and no evaluation."""
    parent, is_migrant = programs.get(program.parent_id or ""), "migrant" in program.tags
    is_alike = parent and program.message == NO_DESCRIPTION and parent.metrics == program.metrics
    if not is_migrant and not (parent and is_alike and parent.code == program.code):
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
    claims.insert(len(claims) if is_stale else 0, (info.get("id"), f"best/{BEST_INFO}"))
    return next(((as_text(name), source) for name, source in claims if as_text(name)), None)


def _restarts(
    programs: list[StoredProgram], metadata: Fields, logged: Mapping[str, Fields]
) -> tuple[set[str], list[Problem]]:
    """The programs that a restart in the same folder left behind, and the problem that says so.

    People restart after changing the evaluator. So the last start that got anywhere counts, and
    another only if its initial program got the same score.
    """
    starts = _starts(programs, metadata)
    if len(starts) == 1:
        return set(), []

    def first_score(start: list[StoredProgram]) -> float | None:
        return start[0].metrics.get(FITNESS, mean_of(logged[start[0].program_id], ()))

    last = max(reversed(starts), key=lambda start: min(2, sum(not p.fault for p in start)))
    score = first_score(last)
    others = [s for s in starts if s is not last and (score is None or first_score(s) != score)]
    abandoned = {program.program_id for start in others for program in start}
    message = f"There are {len(starts)} initial programs, so several runs share this folder. "
    if others:
        message += (
            f"{len(others)} of them began at another score than this one, so the evaluator may "
            f"have changed. That leaves {counted(len(abandoned), 'program')} out of the ranking."
        )
    else:
        message += "They began at the same score, so they are ranked together."
    return abandoned, [Problem(last[0].source, message)]


def _starts(programs: list[StoredProgram], metadata: Fields) -> list[list[StoredProgram]]:
    """The programs of each start, which begins with an initial program and an empty database."""
    starts: list[list[StoredProgram]] = []
    for program in programs:
        if not starts or program.parent_id is None:
            starts.append([])
        starts[-1].append(program)
    # Some forks begin one run with several programs, which then live on side by side.
    islands = as_list(metadata.get("islands"))
    alive = {as_text(name) for island in islands for name in as_list(island)}
    alive.update(program.parent_id or "" for program in starts[-1])
    is_one = any(program.program_id in alive for start in starts[:-1] for program in start)
    return [programs] if is_one else starts
