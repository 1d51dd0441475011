"""What a run ranked its programs by, and which evaluations do not count.

OpenEvolve's `get_fitness_score` ranks by combined_score. Where the evaluator gives none, it takes
the mean of a program's metrics, less those that the config makes dimensions of the MAP-Elites grid.
"""

import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from workbench.model import Problem
from workbench.readers.population import FITNESS, MEAN, Fault, StoredProgram
from workbench.readers.values import (
    Fields,
    as_fields,
    as_list,
    as_number,
    as_score,
    as_text,
    described,
    read_config,
)

_DEFAULT_FEATURES = frozenset({"complexity", "diversity"})
_CONFIG_KEYS = frozenset({"database", "llm", "max_iterations", "checkpoint_interval"})
_BY_MEAN = f"with no {FITNESS}, OpenEvolve selects by the mean of a program's metrics"

Features = frozenset[str]

_STAGE_PASSED = re.compile(r"stage([1-9])_passed")
_VERDICT = re.compile(r"(?:is_)?(?:valid|correct|feasible)|validity|correctness|runs_successfully")
_OWN_MARKS = {"error", "timeout", "stage1_passed"}  # all that OpenEvolve logs of a crash
_NO_ERROR = {"", "none", "null", "ok"}


@dataclass(frozen=True)
class Fitness:
    basis: str
    # What each mean leaves out. There is none beside combined_score, and several while it is open.
    means: Mapping[str, Features] = field(default_factory=dict)
    problems: Sequence[Problem] = ()

    def added_to(self, program: StoredProgram, logged: Fields) -> StoredProgram:
        """The program, with the means of the metrics that were `logged` for it among its own."""
        means = ((name, mean_of(logged, features)) for name, features in self.means.items())
        known = {name: mean for name, mean in means if mean is not None}
        return replace(program, metrics={**program.metrics, **known}) if known else program


def find_fitness(
    programs: Sequence[StoredProgram],
    logged: Mapping[str, Fields],
    metadata: Fields,
    folder: Path,
    configs: Sequence[list[Path]],
) -> Fitness:
    """What the run ranked its programs by.

    Args:
        programs: Those that take part in the ranking.
        logged: Each program's metrics as they were written, by its id.
        metadata: The last checkpoint's.
        folder: The run's output folder.
        configs: The files that may be its config, in groups, the likeliest group first.
    """
    # Some evaluators give a combined_score only when they fail.
    sound = [program for program in programs if not program.fault] or programs
    names = {name for program in sound for name in logged[program.program_id]}
    if FITNESS in names:
        mix = ", of which 30% is a model's opinion of the code" if "llm_average" in names else ""
        return Fitness(f"{FITNESS} is what OpenEvolve selects by{mix}")
    problems: list[Problem] = []
    sources = defaultdict(list)
    for features, source in _stated_features(metadata, configs, folder, problems):
        # Where nothing else is measured, OpenEvolve averages the features after all.
        is_all = all(mean_of(logged[program.program_id], features) is None for program in sound)
        sources[frozenset() if is_all else features & names].append(source)
    if len(sources) > 1:
        means = {_name(features): features for features in sources}
        choices = (f"--metric {name} ({', '.join(sources[means[name]])})" for name in means)
        conflict = f"the configs disagree on which to leave out: give {' or '.join(choices)}"
        return Fitness(f"{_BY_MEAN}, and {conflict}", means, problems)
    [(features, said_in)] = sources.items()
    less = f", less the feature dimensions in {said_in[0]}: {', '.join(sorted(features))}"
    return Fitness(_BY_MEAN + less * bool(features), {MEAN: features}, problems)


def _stated_features(
    metadata: Fields, configs: Sequence[list[Path]], folder: Path, problems: list[Problem]
) -> list[tuple[Features, str]]:
    """Each statement of the feature dimensions, and its source. Only the strongest kind counts."""
    if stats := as_fields(metadata.get("feature_stats")):  # a config may have been edited since
        return [(frozenset(stats), "the checkpoint")]
    if "feature_map" in metadata and "feature_stats" not in metadata:
        return [(frozenset(), "")]  # versions this old average every metric
    for files in configs:
        if stated := list(_configured(files, folder, problems)):
            return stated
    return [(_DEFAULT_FEATURES, "its default config")]


def _configured(
    files: list[Path], folder: Path, problems: list[Problem]
) -> Iterator[tuple[Features, str]]:
    for file in files:
        source = Path(os.path.relpath(file, folder)).as_posix()
        try:
            config = read_config(file)
        except ValueError as error:
            problems.append(Problem(source, f"Skipped what may be the run's config: {error}."))
            continue
        if _CONFIG_KEYS & config.keys():
            listed = as_list(as_fields(config.get("database")).get("feature_dimensions"))
            yield frozenset(map(as_text, listed)) or _DEFAULT_FEATURES, source


def _name(left_out: Features) -> str:
    return f"mean_without_{'_and_'.join(sorted(left_out))}" if left_out else MEAN


def mean_of(metrics: Fields, features: Collection[str]) -> float | None:
    """The mean of the numbers among `metrics`, less the `features`. True and false are none."""
    values = (v for name, v in metrics.items() if name not in features and type(v) is not bool)
    counted = [number for number in map(as_number, values) if number is not None]
    return math.fsum(number / len(counted) for number in counted) if counted else None


def fault_of(metrics: Fields, artifacts: Fields) -> Fault | None:
    """A number under `error` may be a measurement, so only text or OpenEvolve's mark counts."""
    error = _error_text(metrics)
    detail = error or _error_text(artifacts) or as_text(artifacts.get("stderr")).strip()
    timed_out = metrics.get("timeout") is True
    how = "timed out" if timed_out else "failed"
    stage = _broken_stage(metrics)
    if stage == 1 or (metrics.keys() <= _OWN_MARKS and metrics.get("error") == 0):
        return Fault("failed", detail or f"the evaluation {how}")
    score = as_score(metrics[FITNESS]) if FITNESS in metrics else mean_of(metrics, ())
    if FITNESS in metrics and score is None:
        return Fault("failed", error or f"{FITNESS} is {described(metrics[FITNESS])}")
    if stage:
        return Fault("partial", f"stage {stage} {how}, and the score of stage {stage - 1} was kept")
    if reason := error or ("the evaluation timed out" if timed_out else _objection(metrics)):
        return Fault("invalid" if score is not None and score > 0 else "failed", reason)
    return None


def _error_text(fields: Fields) -> str:
    said = (fields.get(key) for key in ("error", "error_message"))
    texts = (as_text(text).strip() for text in said if isinstance(text, str))
    return next((text for text in texts if text.lower() not in _NO_ERROR), "")


def _broken_stage(metrics: Fields) -> int | None:
    stages = filter(None, map(_STAGE_PASSED.fullmatch, metrics))
    return min((int(stage[1]) for stage in stages if metrics[stage[0]] == 0), default=None)


def _objection(metrics: Fields) -> str:
    names = (name for name, value in metrics.items() if _VERDICT.fullmatch(name) and value == 0)
    return next((f"{name} is 0" for name in names), "")
