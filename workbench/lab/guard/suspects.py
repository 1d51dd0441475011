"""The lines of a change that the rules flag, and the change without them."""

from collections.abc import Collection, Iterator

from workbench.errors import LabError
from workbench.flags import assess
from workbench.lab import edits
from workbench.lab.guard.scoring import Scored
from workbench.model import SEVERITIES, Change, Flag, Node, Run, Tree
from workbench.patches import diff_texts
from workbench.readers.files import decode

_MOST_SUSPECTS = 4


def changed_paths(base: Tree, candidate: Tree) -> list[str]:
    return sorted(path for path in {*base, *candidate} if base.get(path) != candidate.get(path))


def suspects(
    base: Tree, candidate: Tree, scores: tuple[Scored, Scored], metric: str, sign: int,
    banned: Collection[str],
) -> Iterator[tuple[Flag, Tree]]:  # fmt: skip
    """Each flag worth a trial, the gravest first, with the candidate less its line."""
    changes = tuple(_change(path, base, candidate) for path in changed_paths(base, candidate))

    def flags_with(new: Scored, changes: tuple[Change, ...]) -> tuple[Flag, ...]:
        old = scores[0]
        nodes = (
            Node("base", None, 0, "kept", old.score, kind="baseline", metrics=old.metrics),
            Node("new", "base", 1, "kept", new.score, metrics=new.metrics, changes=changes),
        )
        return assess(Run("", "git", "", "", metric, "max" if sign > 0 else "min", nodes)).flags

    # A rule that fires on the scores alone only guesses at a line.
    of_scores = {flag.rule for flag in flags_with(scores[1], ())}
    flags = [
        flag
        for flag in flags_with(scores[1], changes)
        if flag.rule not in of_scores and (flag.severity != "low" or flag.rule in banned)
    ]
    flags.sort(
        key=lambda flag: (flag.rule in banned, SEVERITIES.index(flag.severity)), reverse=True
    )
    for flag in flags[:_MOST_SUSPECTS]:
        if flag.path and flag.line:
            yield flag, _without(flag.path, flag, base, candidate)


def _change(path: str, base: Tree, candidate: Tree) -> Change:
    before, after = (
        decode(tree[path].data) if path in tree else None for tree in (base, candidate)
    )
    return diff_texts(path, before, after)


def _without(path: str, flag: Flag, base: Tree, candidate: Tree) -> Tree:
    """Its part of the change undone; where that cannot be cut out, its whole file's."""
    if flag.side == "new" and flag.line:
        try:
            parts = edits.Decomposition(base, candidate)
            if gone := {part.index for part in parts.at(edits.Place(path, flag.line, flag.line))}:
                rest = (c for c in parts.components if gone.isdisjoint({c.index, *c.needs}))
                return parts.tree({component.index for component in rest})
        except LabError:
            pass
    others = {name: file for name, file in candidate.items() if name != path}
    return others | ({path: base[path]} if path in base else {})
