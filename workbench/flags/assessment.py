"""Run every rule over a run, and keep a broken one from spoiling the rest."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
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


def assess(run: Run) -> Assessment:
    """Flag a run and rank its leads. The same run always gives the same answer."""
    return weigh(examined(run, {}, Workers(1)))


@collector_paused()
def examined(
    run: Run,
    memo: Memo[NodeFacts],
    workers: Workers,
    progress: Callable[[float], object] = lambda _: None,
) -> Context:
    """The first half of `assess`: what the rules find in each node on its own.

    Args:
        run: As a reader gave it.
        memo: Has the facts of the nodes that were examined before, and gets those of the rest.
        workers: The cores to examine them on.
        progress: Told now and then what share of them is done. It may raise, to stop the work.
    """
    if not run.is_settled:  # the rules see the code alone, since no score can be judged
        nodes = tuple(replace(node, score=None, metrics={}) for node in run.nodes)
        run = replace(run, metric=run.metric or "score", direction="max", nodes=nodes)
    context = Context(run)
    context.learn(find_facts(run, context.roles, memo, workers, progress))
    return context


@collector_paused()
def weigh(context: Context) -> Assessment:
    """The second half: what those facts and the scores come to, over the whole run."""
    problems = context.problems

    def apply(checks: Iterable[tuple[str, Check]]) -> None:
        for name, check in checks:
            try:
                for flag in check(context):
                    context.flags.append(_checked(flag, context.run))
            except Exception as error:
                problems.append(stopped_early(name, error))

    apply((rule.name, rule.check) for rule in shipped_rules() if rule.reads != "flags")
    apply((entry.name, partial(_load_and_check, entry)) for entry in plug_ins(ENTRY_POINT_GROUP))
    apply((rule.name, rule.check) for rule in shipped_rules() if rule.reads == "flags")
    context.forget_facts()
    by_id = context.run.by_id
    ordered = sorted(dict.fromkeys(context.flags), key=lambda flag: by_id[flag.node_id].seq)
    leads = rank_leads(ordered, context)
    problems += context.syntax.problems
    del context.syntax  # its trees are large
    first = {problem.source: problem for problem in reversed(problems)}
    return Assessment(tuple(ordered), leads, tuple(reversed(first.values())))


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
