"""Run every rule over a run, and keep a broken one from spoiling the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import EntryPoint

from workbench._util.imports import collector_paused, plug_ins
from workbench._util.workers import Workers
from workbench.flags.context import Context, NodeFacts
from workbench.flags.facts import find_facts, stopped_early
from workbench.flags.leads import rank_leads
from workbench.flags.rule import Check, shipped_rules
from workbench.model import SEVERITIES, Flag, Lead, Problem, Run
from workbench.readers.base import Memo

ENTRY_POINT_GROUP = "workbench.rules"


@dataclass(frozen=True)
class Assessment:
    flags: tuple[Flag, ...] = ()
    leads: tuple[Lead, ...] = ()
    problems: tuple[Problem, ...] = ()
    context: Context | None = field(default=None, compare=False, repr=False)


@collector_paused()
def assess(
    run: Run,
    progress: Callable[[float], object] = lambda _: None,
    memo: Memo[NodeFacts] | None = None,
    workers: Workers | None = None,
) -> Assessment:
    """Flag a run and rank its leads. The same run always gives the same answer.

    Args:
        run: As a reader gave it.
        progress: Told now and then what share of the nodes has been read. It may raise, to stop.
        memo: Has what the rules found in the nodes that they have read before, and gets the rest.
        workers: Other cores to read the nodes on.
    """
    if not run.is_settled:  # the rules see the code alone, since no score can be judged
        nodes = tuple(replace(node, score=None, metrics={}) for node in run.nodes)
        run = replace(run, metric=run.metric or "score", direction="max", nodes=nodes)
    context = Context(run)
    memo = {} if memo is None else memo
    context.facts = find_facts(run, context.roles, memo, workers or Workers(1), progress)
    problems = [problem for each in context.facts.values() for problem in each.problems]
    for name, check in _checks():
        try:
            for flag in check(context):
                context.flags.append(_checked(flag, run))
        except Exception as error:
            problems.append(stopped_early(name, error))
    ordered = sorted(dict.fromkeys(context.flags), key=lambda flag: run.by_id[flag.node_id].seq)
    leads = rank_leads(ordered, context)
    problems += (*context.problems, *context.syntax.problems)
    del context.syntax  # its trees are large
    first = {problem.source: problem for problem in reversed(problems)}
    return Assessment(tuple(ordered), leads, tuple(reversed(first.values())), context)


def _checks() -> Iterator[tuple[str, Check]]:
    yield from ((rule.name, rule.check) for rule in shipped_rules() if rule.reads != "flags")
    for entry in plug_ins(ENTRY_POINT_GROUP):
        yield entry.name, partial(_load_and_check, entry)
    yield from ((rule.name, rule.check) for rule in shipped_rules() if rule.reads == "flags")


def _load_and_check(entry: EntryPoint, context: Context) -> Iterator[Flag]:
    yield from entry.load()(context)


def _checked(flag: object, run: Run) -> Flag:
    if not isinstance(flag, Flag):
        raise TypeError(f"it gave a {type(flag).__name__} in place of a Flag")
    if flag.node_id not in run.by_id:
        raise ValueError(f"it flagged {flag.node_id!r}, which is no node of this run")
    if flag.severity not in SEVERITIES:
        raise ValueError(f"{flag.severity!r} is no severity")
    if not isinstance(flag.reason, str) or not flag.reason.strip():
        raise ValueError("it gave a flag without a reason")
    return flag
