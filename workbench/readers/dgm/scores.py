"""The numbers in a node's metadata.json, and which of them is the run's score."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from workbench.errors import ArchiveError
from workbench.text import number, one_line

ACCURACY = "accuracy_score"
HALLUCINATION = "hallucination_score"
RESOLVED = "total_resolved_instances"
SUBMITTED = "total_submitted_instances"

_FIRST, _DEEP = "overall_performance", "overall_performance_deep"
_HALLUCINATION, _SOLVED = "hallucination_performance", "solved_halluc_score"
_COUNTED = {
    "total_unresolved_ids": "total_unresolved_instances",
    "total_emptypatch_ids": "total_emptypatch_instances",
}
_MEANINGS = {
    ACCURACY: "the share of tasks resolved, at the last stage of evaluation that a node reached",
    HALLUCINATION: f"{_SOLVED}, plus percent_toolutilized where that is 1, as DGM plots it",
}

Metadata = Mapping[str, Any]
Metrics = Mapping[str, float]


def metrics_of(metadata: Metadata) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for name, value in metadata.items():
        if name not in (_FIRST, _DEEP, _HALLUCINATION):
            inner = {f"{name}.{key}": item for key, item in _block(metadata, name).items()}
            metrics |= _numbers({name: value, **inner})
    first, deep, hallucination = (
        _performance(_block(metadata, name)) for name in (_FIRST, _DEEP, _HALLUCINATION)
    )
    # SWE-bench's second stage overwrites its first. Polyglot's stands beside it, and includes it.
    metrics |= deep or first
    metrics |= {f"first_stage_{name}": value for name, value in first.items() if deep}
    metrics |= hallucination
    if (solved := hallucination.get(_SOLVED)) is not None:
        bonus = hallucination.get("percent_toolutilized", 0.0) if solved == 1 else 0.0
        metrics[HALLUCINATION] = solved + bonus
    return metrics


def samples_of(metrics: Metrics, metric: str) -> int | None:
    count = metrics.get(f"first_stage_{SUBMITTED}" if "first_stage_" in metric else SUBMITTED)
    return int(count) if count is not None and 0 < count < 2**31 else None


def score_key(metadata: Metadata, metric: str) -> str:
    """The key in metadata.json at which an analyst finds the score."""
    if metric == HALLUCINATION:
        return _SOLVED
    return _DEEP if metric == ACCURACY and _block(metadata, _DEEP) else metric


def made_no_patch(metadata: Metadata) -> bool:
    """DGM's test for an agent that does not run: it left no patch for any task."""
    performance = _block(metadata, _FIRST)
    return performance.get("total_resolved_ids") == performance.get("total_unresolved_ids") == []


def fingerprint(metadata: Metadata) -> str:
    """What tells one root from another, however its file was saved."""
    numbers = metrics_of(metadata)
    resolved = _block(metadata, _FIRST).get("total_resolved_ids")
    tasks = sorted(map(str, resolved)) if isinstance(resolved, list) else []
    score = numbers.get(ACCURACY, numbers.get(HALLUCINATION))
    return json.dumps([score, numbers.get(SUBMITTED), tasks])


def faults(metadata: Metadata) -> Iterator[str]:
    for name, key in ((_FIRST, ACCURACY), (_DEEP, ACCURACY), (_HALLUCINATION, _SOLVED)):
        numbers = _performance(_block(metadata, name))
        if metadata.get(name) and key not in numbers:
            found = one_line(repr(_block(metadata, name).get(key, metadata[name])), 60)
            yield f"{name} has no finite number for {key}: {found}."
        elif key == ACCURACY and RESOLVED in numbers and numbers.get(SUBMITTED):
            score, resolved, submitted = numbers[key], numbers[RESOLVED], numbers[SUBMITTED]
            if abs(score - resolved / submitted) > 0.0051:  # more than rounding to two places
                yield (
                    f"{key} is {number(score)}, but {number(resolved)} of {number(submitted)} "
                    "tasks were resolved. The score is shown as logged."
                )


def choose_metric(nodes: Sequence[Metrics], asked: str | None) -> tuple[str, str]:
    """The run's metric, and why. The root comes first in `nodes`."""
    if asked:
        names = sorted({name for metrics in nodes for name in metrics})
        if asked not in names:
            raise ArchiveError(
                f"No node has a metric called {asked}.",
                f"Give --metric one of: {', '.join(names)}." if names else "",
            )
        return asked, f"{asked}, from --metric"
    # Roots are copied from run to run with all their scores, so the children decide.
    scored = [each for each in nodes[1:] if ACCURACY in each or HALLUCINATION in each] or nodes
    most = 2 * sum(HALLUCINATION in each for each in scored) >= len(scored)
    metric = HALLUCINATION if most else ACCURACY
    return metric, f"{metric} is {_MEANINGS[metric]}"


def _block(metadata: Metadata, name: str) -> Metadata:
    block = metadata.get(name)
    return block if isinstance(block, dict) else {}


def _performance(block: Metadata) -> dict[str, float]:
    lists = {name: block.get(key) for key, name in _COUNTED.items()}
    counts = {name: len(ids) for name, ids in lists.items() if isinstance(ids, list)}
    return _numbers({**counts, **block}, quoted=True)


def _numbers(fields: Metadata, *, quoted: bool = False) -> dict[str, float]:
    """The finite numbers among the fields; with `quoted`, also those written as strings."""
    numbers = {}
    for name, value in fields.items():
        if type(value) in (int, float) or (quoted and isinstance(value, str)):
            with suppress(ValueError, OverflowError):
                numbers[name] = float(value)
    return {name: value for name, value in numbers.items() if math.isfinite(value)}
