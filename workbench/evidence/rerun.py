"""Repeat an export's trials in the sandbox, and tell drift from noise."""

import json
import math
import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, variance
from threading import Event
from typing import Any

from workbench.case import Case
from workbench.case.csv_tables import Tables
from workbench.errors import WorkbenchError
from workbench.evidence.manifest import Source
from workbench.evidence.redaction import LOCAL
from workbench.evidence.verify import Failure, Verification
from workbench.evidence.whereabouts import Place, Whereabouts
from workbench.lab.data import Data
from workbench.lab.edits import apply_patch
from workbench.lab.printed import read_printed
from workbench.lab.rebuild import Rebuilder
from workbench.lab.runner import Order, SandboxRunner, Variant
from workbench.lab.setup import Setup
from workbench.loading import load
from workbench.readers import Progress, ReadOptions
from workbench.readers.base import silent
from workbench.readers.files import read_bytes
from workbench.text import counted, number

_DRIFT_IN_STANDARD_ERRORS = 4  # high, since an export has many variants and each is tested
_VARIANTS = """
    SELECT node_id, min(variant), command, min(trial_id), any_value(metric),
           list(seed ORDER BY seed, trial_id), list(score ORDER BY seed, trial_id)
    FROM trials JOIN (SELECT DISTINCT trial_id, metric FROM cells) USING (trial_id)
    WHERE run_id = $run AND status = 'ok' AND environment NOT LIKE 'scored elsewhere%'
    GROUP BY node_id, patch, command, metric ORDER BY ALL
"""


@dataclass(frozen=True)
class _Recorded:
    node_id: str
    variant: str
    command: str
    trial_id: str
    metric: str
    seeds: list[int]
    scores: list[float]


def commands_of(checked: Verification) -> list[str]:
    """All that `rerun` would run."""
    if not checked.tables:
        return []
    recorded = (r for s in checked.manifest.sources for r in _recorded(checked.tables, s))
    return sorted({each.command for each in recorded})


def rerun(
    folder: Path,
    checked: Verification,
    at_hand: Whereabouts,
    setup: Setup,
    progress: Progress = silent,
) -> None:
    """Add to `checked`. The grants are those of `setup`: an export can ask for none."""
    for source in checked.manifest.sources:
        if not checked.tables or not (recorded := _recorded(checked.tables, source)):
            continue
        try:
            if not (place := at_hand.find(source)):
                raise WorkbenchError("its sources are not at hand; name them with --source")
            with tempfile.TemporaryDirectory() as scratch:
                case = place.case or _loaded(Case(scratch), place, source, checked.tables)
                results = list(_repeat(folder, case, source, recorded, setup, progress))
        except WorkbenchError as error:
            checked.failures.append(Failure(f"run {source.name}", f"cannot be run again: {error}"))
            continue
        verdicts = [_judge(each, scores) for each, scores in zip(recorded, results, strict=True)]
        for each, verdict in zip(recorded, verdicts, strict=True):
            if verdict not in ("same", "noise"):
                where = f"claim cells: {each.node_id}, {each.variant}, `{each.command}`"
                checked.failures.append(Failure(where, verdict))
        checked.notes.append(
            f"Ran {counted(len(recorded), 'variant')} of {source.name} again:"
            f" {verdicts.count('same')} gave the same scores, {verdicts.count('noise')} differed"
            " within their noise."
        )


def _recorded(tables: Tables, source: Source) -> list[_Recorded]:
    return [_Recorded(*row) for row in tables.sql(_VARIANTS, {"run": source.run_id}).rows]


def _loaded(case: Case, place: Place, source: Source, tables: Tables) -> Case:
    [(origin,)] = tables.sql(
        "SELECT origin FROM runs WHERE run_id = $run", {"run": source.run_id}
    ).rows
    ref = json.loads(origin).get("ref")
    load(case, [place.root], ReadOptions(ref=ref if ref != "HEAD" else None))
    return case


def _repeat(
    folder: Path,
    case: Case,
    source: Source,
    recorded: Sequence[_Recorded],
    setup: Setup,
    progress: Progress,
) -> Iterator[list[float] | str]:
    """Each variant's new scores, or why there are none."""
    run = case.snapshot().outline(source.run_id)
    own: dict[str, Any] = case.results.setup(run.run_id)  # what this analyst set up before
    places = {n: getattr(setup, n) or own.get(n) for n in ("interpreter", "base_source", "mounts")}
    commands = [_runnable(each.command, source, run.path) for each in recorded]
    setup = replace(
        setup, eval=commands[0], holdouts=commands, **{n: v for n, v in places.items() if v}
    )
    rebuilder = Rebuilder(case.snapshot(), run, setup.base_source)
    data = Data(rebuilder.project, rebuilder.code_paths, setup.mounts)
    runner, cancel = SandboxRunner(setup, rebuilder.project, data, unsandboxed=False), Event()

    def score(order: Order, metric: str) -> float:
        outcome = runner.run(order, cancel)
        if outcome.ending != "ok":
            raise ValueError(outcome.cause)
        return read_printed(outcome.stdout).score(metric)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for count, (each, command) in enumerate(zip(recorded, commands, strict=True), 1):
            progress(f"Running variant {count} of {len(recorded)} of {source.name}")
            try:
                tree = rebuilder.tree(case.snapshot().node(run.run_id, each.node_id))
                patch = read_bytes(folder / "trials" / f"{each.trial_id}.patch", folder).decode()
                variant = Variant(each.variant, apply_patch(tree, patch) if patch else tree)
                # A lone trial is repeated, so that there is some noise to judge a change by.
                seeds = each.seeds if len(each.seeds) > 1 else each.seeds * 3
                orders = [Order(variant, "eval", command, seed, "") for seed in seeds]
                yield list(pool.map(score, orders, [each.metric] * len(orders)))
            except (ValueError, WorkbenchError) as error:
                yield f"it gives no score now: {error}"
            except BaseException:
                cancel.set()
                raise


def _runnable(command: str, source: Source, root: str) -> str:
    """With the paths that the export left out: the run's own, and programs by their names."""
    return command.replace(f"<{source.name}>", shlex.quote(root)).replace(LOCAL, "")


def _judge(recorded: _Recorded, scores: list[float] | str) -> str:
    if isinstance(scores, str):
        return scores
    then = recorded.scores
    if all(math.isclose(a, b, rel_tol=1e-6) for a, b in zip(then * 3, scores, strict=False)):
        return "same"
    spread = max(variance(sample) for sample in (then, scores) if len(sample) > 1)
    error = math.sqrt(spread / len(then) + spread / len(scores))
    if abs(fmean(then) - fmean(scores)) <= _DRIFT_IN_STANDARD_ERRORS * error:
        return "noise"
    return f"drift: {recorded.metric} was {number(fmean(then))} and is now {number(fmean(scores))}"
