"""What every table of scores has to own up to."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from workbench.lab.cells import Cell
from workbench.text import counted

if TYPE_CHECKING:
    from workbench.lab.study import Study

_MOUNTS_LISTED = 8


def caveats(study: Study, table: Sequence[Cell]) -> Iterator[str]:
    if not table:
        return
    if all(len(cell.trials["eval"]) < 2 for cell in table):
        yield "Each variant ran once, so noise is not estimated; see --repeats."
    if not study.setup.holdouts:
        yield "All in sample: give --holdout to see whether a gain survives."
    if study.metric != study.run.metric and len(table) > 1:
        yield f"For {study.metric}, {'higher' if study.sign > 0 else 'lower'} counts as better."
    for path in _words(study.setup.eval):
        if path in study.own_tree and study.full.tree.get(path) != study.base_tree.get(path):
            yield f"{path} differs from the base's. If it is the scorer, --protect it."
    if mounted := list(study.data.in_tree):
        more = f" and {len(mounted) - _MOUNTS_LISTED} more" * (len(mounted) > _MOUNTS_LISTED)
        yield f"Untracked, mounted read-only: {', '.join(mounted[:_MOUNTS_LISTED])}{more}."
    used = len(study.bench.used)
    cached = used - study.bench.executed
    reused = f", {cached} from the cache" if cached else ""
    yield f"{counted(used, 'trial')}{reused}. The base is {study.base.node_id}."


def _words(command: str) -> list[str]:
    with suppress(ValueError):
        return [word.removeprefix("./") for word in shlex.split(command)]
    return []
