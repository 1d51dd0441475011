"""Rows and patches, paired into steps and linked into a lineage."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.model import Problem
from workbench.readers.git.steps import Step
from workbench.readers.loose.patch_files import PatchFile, with_texts
from workbench.readers.scorelog import Row

_BASE = "base"  # the code of a baseline row: the source that the patches start from


def link(steps: Sequence[Step], in_series: bool, base: Path | None) -> None:
    """Each step builds on the last that was not rejected; commits, on the one before them."""
    standing: dict[str | None, Step] = {}
    files: dict[Step | None, dict[str, str]] = {None: {}}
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


def pair(rows: Sequence[Row], patches: Sequence[PatchFile], problems: list[Problem]) -> list[Step]:
    """A step for each row, and one for each patch that has no row, in its place."""
    by_key = {key: at for at, patch in reversed(list(enumerate(patches))) for key in _keys(patch)}
    places = [by_key.get(_key((row.commit or "")[:7] or row.tag or "")) for row in rows]
    tried = [at for at, row in enumerate(rows) if not row.baseline]
    if patches and len(tried) == len(patches) and not any(p is not None for p in places):
        problems.append(
            Problem(rows[0].source, "no row names a patch, so they were paired in order")
        )
        places = [tried.index(at) if at in tried else None for at in range(len(rows))]
    named = set(places)
    spare = [at for at in range(len(patches)) if at not in named]
    steps = []
    for row, place in zip(rows, places, strict=True):
        while spare and place is not None and spare[0] < place:
            steps.append(_step(None, patches[spare.pop(0)]))
        steps.append(_step(row, None if place is None else patches[place]))
    if patches and rows and rows[0].baseline and not steps[0].code:
        steps[0].code = _BASE
    return steps + [_step(None, patches[at]) for at in spare]


def _step(row: Row | None, patch: PatchFile | None) -> Step:
    if patch is None:
        return Step(row, None)
    if row is None and patch.commit is None:  # a row only to name it by
        row = Row(source=patch.name, tag=patch.name, description=patch.message, status="unscored")
    return Step(row, patch.commit, patch.name, changes=patch.changes)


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
