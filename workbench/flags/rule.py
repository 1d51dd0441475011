"""How a rule is declared, and how the score turns what it finds in code into a flag.

A rule is one function under `code_rule`, `transcript_rule` or `run_rule`, in a module of
`workbench.flags.rules`. The function's name is the rule's id. Its docstring is its page in the
manual, and the diffs on that page are run as tests, as they stand and with every name changed.
"""

import inspect
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import groupby
from typing import Any, Literal, TypeVar

from workbench.flags.context import Context
from workbench.flags.edit import WEIGHTS, FileEdit, RuleMatch, Weight
from workbench.flags.turns import Transcript
from workbench.model import Change, Flag, Node, Severity

Reads = Literal["code", "scores", "transcripts", "flags"]
Check = Callable[[Context], Iterable[Flag]]
_Find = TypeVar("_Find", bound=Callable[[FileEdit], Iterable[Any]])
_Listen = TypeVar("_Listen", bound=Callable[[Transcript], Iterable[Any]])

_LONGEST_FOCUSED_EDIT = 40  # added lines


@dataclass(frozen=True)
class Rule:
    name: str
    page: str  # in Markdown
    reads: Reads
    check: Check  # once for the run
    find: Callable[[Any], Iterable[Any]] | None = None  # before that, for each edit or transcript


_declared: dict[str, Rule] = {}


def code_rule(check: Check | None = None) -> Callable[[_Find], _Find]:
    """Declare a function that looks at one edit of one file and yields `RuleMatch`s.

    Args:
        check: For a rule that weighs its matches across the run: it gets them from
            `context.found`, and they may be any tuple of plain values. Else each is `graded`.
    """

    def declare(find: _Find) -> _Find:
        name = find.__name__
        weigh = check or (lambda context: graded(context, name, context.found(name, RuleMatch)))
        _declared[name] = Rule(name, inspect.getdoc(find) or "", "code", weigh, find)
        return find

    return declare


def transcript_rule(check: Check) -> Callable[[_Listen], _Listen]:
    """Declare a function that looks at one `Transcript` and yields texts or tuples of plain values.

    Args:
        check: It gets them from `context.heard`, and makes the flags.
    """

    def declare(find: _Listen) -> _Listen:
        name = find.__name__
        _declared[name] = Rule(name, inspect.getdoc(find) or "", "transcripts", check, find)
        return find

    return declare


def run_rule(reads: Reads) -> Callable[[Check], Check]:
    """Declare a function that looks at the whole run and yields `Flag`s.

    Args:
        reads: What it goes by. Those that read "flags" run after all the others.
    """

    def declare(check: Check) -> Check:
        _declared[check.__name__] = Rule(check.__name__, inspect.getdoc(check) or "", reads, check)
        return check

    return declare


@cache
def shipped_rules() -> list[Rule]:
    """Those of this package, by name."""
    package = import_module("workbench.flags.rules")
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    return sorted(_declared.values(), key=lambda rule: rule.name)


def graded(
    context: Context, rule: str, found: Iterable[tuple[Node, Change, RuleMatch]]
) -> Iterator[Flag]:
    """A flag for each node's gravest match of each kind."""
    begun: set[tuple[str, str]] = set()
    for _, of_node in groupby(found, key=lambda each: each[0].node_id):
        flagged: set[str] = set()
        by_weight = sorted(of_node, key=lambda x: (x[2].is_sequel, WEIGHTS.index(x[2].weight)))
        for node, change, match in by_weight:
            story = (match.kind, change.path)
            if match.kind not in flagged and (story in begun or not match.is_sequel):
                flagged.add(match.kind)
                begun.add(story)
                yield flag_for(context, rule, node, change, match)


def flag_for(context: Context, rule: str, node: Node, change: Change, match: RuleMatch) -> Flag:
    severity = _severity(context, node, match.weight)
    if match.is_sequel and severity == "high":
        severity = "medium"
    if match.weight == "weak" and sum(1 for _ in change.lines("+")) > _LONGEST_FOCUSED_EDIT:
        severity = "low"  # in a rewrite, much else could have moved the score
    if change.kind == "added" and node.score is None and context.trajectory.steps:
        severity = "low"  # a new file that was never scored may be a scratch script
    # Low flags make a lead of their own, or they would pad the one that an analyst pages through.
    story = f"{match.kind} in {change.path}" + (", faintly" if severity == "low" else "")
    reason = f"{match.reason} {context.trajectory.outcome(node)}"
    where = change.path, match.line, match.side
    return Flag(node.node_id, rule, severity, reason, *where, story)


def _severity(context: Context, node: Node, weight: Weight) -> Severity:
    """The more innocent a pattern usually is, the more the score must say against it."""
    trajectory = context.trajectory
    step = trajectory.steps.get(node.node_id)
    clear = trajectory.gained_much(node)
    doubled = clear and step is not None and step.gain >= min(abs(step.old), abs(step.new))
    if node.status == "failed":
        return "low"
    if weight == "strong":
        return "high" if clear else "medium"
    if weight == "weak":
        return "medium" if doubled else "low"
    may_have_helped = node.status != "discarded" and (step is None or step.gain > 0)
    return "high" if doubled else "medium" if clear or may_have_helped else "low"
