"""What the rules find in each node on its own: the slow part of flagging, done once for a node.

It goes by the node's edits and transcripts, never by a score, so it stands as the run goes on.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from workbench._util.workers import Workers
from workbench.flags.context import NodeFacts
from workbench.flags.edit import FileEdit, Syntax
from workbench.flags.lines import is_code
from workbench.flags.roles import Roles
from workbench.flags.rule import Reads, shipped_rules
from workbench.flags.turns import Transcript, agents_turns, transcripts
from workbench.model import Change, Message, Node, NodeKind, Problem, Run
from workbench.model.compressed import digest_of
from workbench.readers.base import Memo, memoised

_Content = tuple[NodeKind, tuple[Change, ...], tuple[Message, ...]]  # all that is read of a node

_BATCHES, _LARGEST_BATCH = 16, 100  # nodes that follow one another share versions of their files
_REMEMBERED = 5000  # nodes, after which what was learned of their files is dropped
_TOO_DEEP = (RecursionError, MemoryError)  # the parser's stack overflows as the latter


def find_facts(
    run: Run,
    roles: Roles,
    memo: Memo[NodeFacts],
    workers: Workers,
    progress: Callable[[float], object],
) -> dict[str, NodeFacts]:
    """By node: from the memo, or else found now. The arguments are those of `examined`."""
    contents = {
        node.node_id: (node.kind, node.changes, turns)
        for node, turns in zip(run.nodes, agents_turns(run), strict=True)
        if node.changes or turns
    }
    of_roles = digest_of(msgspec.to_builtins(roles, order="deterministic"))
    keys = [digest_of((of_roles, content)) for content in contents.values()]

    def work(new: list[_Content]) -> Iterator[NodeFacts]:
        batch = min(len(new) // _BATCHES + 1, _LARGEST_BATCH)
        return workers.map(_Examiner(roles), new, batch, progress)

    def lasts(facts: NodeFacts) -> bool:
        return not any(map(may_pass, facts.problems))

    return dict(zip(contents, memoised(memo, keys, [*contents.values()], work, lasts), strict=True))


def stopped_early(rule: str, error: Exception) -> Problem:
    message = f"stopped early, so its flags may be missing: {type(error).__name__}: {error}"
    return Problem(f"rule {rule}", message)


def may_pass(problem: Problem) -> bool:
    """Whether the machine may be at fault, so that another try could go better."""
    return problem.source.startswith("rule ") or "cannot be read" in problem.message


class _Examiner:
    """Gives a node the same facts whichever it was shown before, but parses a version only once."""

    def __init__(self, roles: Roles) -> None:
        self._roles, self._count = roles, 0
        self._syntax: Syntax | None = None

    def __call__(self, contents: Sequence[_Content]) -> list[NodeFacts]:
        found = []
        for kind, changes, turns in contents:
            self._syntax = self._syntax or Syntax(self._roles)
            node = Node("", None, 0, "unscored", kind=kind, changes=changes, messages=turns)
            found.append(facts := examine(node, self._roles, self._syntax))
            self._count += 1
            if facts.problems or not self._count % _REMEMBERED:  # a `Syntax` tells a problem once
                self._syntax = None
        return found


def examine(node: Node, roles: Roles, syntax: Syntax) -> NodeFacts:
    """Show a node's edits and transcripts to every rule: an edit while its trees are at hand."""
    matches: list[tuple[str, int, Any]] = []
    problems = []
    for reads, at, subject in _subjects(node, roles, syntax):
        for rule in shipped_rules():
            try:
                if rule.find and rule.reads == reads:
                    matches.extend((rule.name, at, match) for match in rule.find(subject))
            except Exception as error:
                if isinstance(subject, FileEdit) and isinstance(error, _TOO_DEEP):
                    syntax.too_deep(subject.change)
                else:
                    problems.append(stopped_early(rule.name, error))
    return NodeFacts(tuple(matches), (*problems, *syntax.problems))


def _subjects(
    node: Node, roles: Roles, syntax: Syntax
) -> Iterator[tuple[Reads, int, FileEdit | Transcript]]:
    for at, change in enumerate(node.changes if node.kind != "baseline" else ()):
        if not change.binary and change.kind != "deleted" and is_code(change.path):
            edit = FileEdit(node, change, roles, syntax)
            # People edit scorers and tests between experiments.
            if node.kind == "experiment" or edit.role == "other":
                yield "code", at, edit
    for at, transcript in enumerate(transcripts(node, roles)):
        yield "transcripts", at, transcript
