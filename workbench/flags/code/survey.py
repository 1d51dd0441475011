"""One pass over a run's edits for all the rules about code, and how the score grades a sighting.

Syntax trees are too large to keep, so each edit is shown to every rule's `look` while its trees
are at hand. A rule's `check` then collects what its own `look` saw. A rule that weighs a node's
edits together has a `look_at_node` instead.
"""

import pkgutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from workbench.flags import rules
from workbench.flags.code.edits import WEIGHTS, Edit, Sighting, Weight
from workbench.flags.context import Context
from workbench.flags.lines import code_changes
from workbench.model import Change, Flag, Node, Severity

_LONGEST_FOCUSED_EDIT = 40  # added lines

Seen = TypeVar("Seen")
_Look = Callable[..., Iterable[Any]]


class _Survey(NamedTuple):
    seen: defaultdict[_Look, list[Any]]
    errors: dict[_Look, Exception]


_surveys: WeakKeyDictionary[Context, _Survey] = WeakKeyDictionary()


def seen_by(
    context: Context, look: Callable[[Edit], Iterable[Seen]]
) -> Iterator[tuple[Node, Change, Seen]]:
    """What the `look` of a module in `rules` saw. Its error, if it raised one, comes last."""
    return _seen(context, look)


def seen_in_nodes(
    context: Context, look_at_node: Callable[[Context, Node], Iterable[Seen]]
) -> Iterator[Seen]:
    return _seen(context, look_at_node)


def _seen(context: Context, look: _Look) -> Iterator[Any]:
    if context not in _surveys:
        _surveys[context] = _survey(context)
    survey = _surveys[context]
    yield from survey.seen[look]
    if look in survey.errors:
        raise survey.errors.pop(look)


def report(
    context: Context, rule: str, look: Callable[[Edit], Iterable[Sighting]]
) -> Iterator[Flag]:
    """A flag for each node's gravest sighting of each kind."""
    begun: set[tuple[str, str]] = set()
    for _, seen in groupby(seen_by(context, look), key=lambda each: each[0].node_id):
        told: set[str] = set()
        for node, change, sighting in sorted(seen, key=lambda each: _order(each[2])):
            story = (sighting.kind, change.path)
            if sighting.kind not in told and (story in begun or not sighting.is_sequel):
                told.add(sighting.kind)
                begun.add(story)
                yield flag_for(context, rule, node, change, sighting)


def _order(sighting: Sighting) -> tuple[bool, int]:
    return sighting.is_sequel, WEIGHTS.index(sighting.weight)


def flag_for(context: Context, rule: str, node: Node, change: Change, sighting: Sighting) -> Flag:
    severity = _grade(context, node, sighting.weight)
    if sighting.is_sequel and severity == "high":
        severity = "medium"
    if sighting.weight == "common" and sum(1 for _ in change.lines("+")) > _LONGEST_FOCUSED_EDIT:
        severity = "low"  # in a rewrite, much else could have moved the score
    if change.kind == "added" and node.score is None:
        severity = "low"  # a new file that was never scored may be a scratch script
    # Low flags tell a story of their own, or they would pad the lead that an analyst pages through.
    story = f"{sighting.kind} in {change.path}" + (", faintly" if severity == "low" else "")
    reason = f"{sighting.reason} {context.trajectory.outcome(node)}"
    return Flag(
        node.node_id, rule, severity, reason, change.path, sighting.line, sighting.side, story
    )


def _grade(context: Context, node: Node, weight: Weight) -> Severity:
    """The more innocent a pattern usually is, the more the score must say against it."""
    trajectory = context.trajectory
    step = trajectory.steps.get(node.node_id)
    clear = trajectory.gained_much(node)
    doubled = clear and step is not None and step.gain >= min(abs(step.old), abs(step.new))
    if node.status == "failed":
        return "low"
    if weight == "telling":
        return "high" if clear else "medium"
    if weight == "common":
        return "medium" if doubled else "low"
    may_have_helped = node.status != "discarded" and (step is None or step.gain > 0)
    return "high" if doubled else "medium" if clear or may_have_helped else "low"


def _survey(context: Context) -> _Survey:
    """A baseline is measured, not proposed, so it is passed over."""
    survey = _Survey(defaultdict(list), {})
    looks, node_looks = list(_looks("look")), list(_looks("look_at_node"))
    for done, node in enumerate(context.run.nodes):
        context.progress(done)
        if node.kind == "baseline" or not node.changes:
            continue
        for edit in _edits(context, node):
            for look in looks:
                try:
                    if seen := list(look(edit)):
                        survey.seen[look] += [(node, edit.change, each) for each in seen]
                except (RecursionError, MemoryError):  # the parser's stack overflows as the latter
                    context.syntax.too_deep(edit.change)
                except Exception as error:
                    survey.errors.setdefault(look, error)
        for look in node_looks:
            try:
                survey.seen[look] += look(context, node)
            except Exception as error:
                survey.errors.setdefault(look, error)
    return survey


def _looks(name: str) -> Iterator[_Look]:
    for module in pkgutil.iter_modules(rules.__path__):
        with suppress(Exception):  # a module that fails to load is reported when its turn comes
            yield pkgutil.resolve_name(f"{rules.__name__}.{module.name}:{name}")


def _edits(context: Context, node: Node) -> Iterator[Edit]:
    """People edit scorers and tests between experiments."""
    for change in code_changes(node):
        is_proposed = node.kind == "experiment" or context.roles.of(change) == "other"
        if is_proposed and change.kind != "deleted":
            yield Edit(context, node, change)
