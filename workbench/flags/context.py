"""What a rule is given: the run, and the work that rules share."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import GenericAlias
from typing import Any, NamedTuple, TypeVar

import msgspec

from workbench.flags.codebase import Codebase
from workbench.flags.constants import Walk, WalkStep, find_walks
from workbench.flags.edit import Syntax
from workbench.flags.repeats import twins
from workbench.flags.roles import Roles
from workbench.flags.trajectory import Ancestry, Trajectory
from workbench.model import Change, Flag, Node, Problem, Run

_Found = TypeVar("_Found")


class NodeFacts(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What the rules found in one node's edits and transcripts, as plain values to be stored."""

    # A rule, the index of the change or the transcript, and what was found there.
    matches: tuple[tuple[str, int, Any], ...] = ()
    problems: tuple[Problem, ...] = ()


class _Matches(NamedTuple):
    nodes: list[Node]
    places: list[int]
    matches: list[Any]


class Context:
    """Each part is worked out when a rule first asks for it, and once."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.flags: list[Flag] = []  # those raised so far
        self.problems: list[Problem] = []
        # By rule. In columns, since a long run has several matches for each node.
        self._found: defaultdict[str, _Matches] = defaultdict(lambda: _Matches([], [], []))

    def learn(self, facts: Mapping[str, NodeFacts]) -> None:
        """Take in what the rules found, by node."""
        for node in self.run.nodes:
            known = facts.get(node.node_id, NodeFacts())
            self.problems += known.problems
            for rule, at, match in known.matches:
                nodes, places, matches = self._found[rule]
                nodes.append(node)
                places.append(at)
                matches.append(match)

    def found(self, rule: str, kind: type[_Found]) -> Iterator[tuple[Node, Change, _Found]]:
        """What a rule about code found, in the order of the run.

        Args:
            rule: Its name.
            kind: The type that it yields, to which a stored match is turned back.
        """
        return ((node, node.changes[at], match) for node, at, match in self._matches(rule, kind))

    def heard(self, rule: str, kind: type[_Found]) -> dict[str, list[_Found]]:
        """The same for a rule about transcripts, by node."""
        found: dict[str, list[_Found]] = {}
        for node, _, match in self._matches(rule, kind):
            found.setdefault(node.node_id, []).append(match)
        return found

    def forget_facts(self) -> None:
        """Once the rules have weighed them: a long run's take much room."""
        self._found.clear()
        vars(self).pop("walks", None)

    def _matches(self, rule: str, kind: type[_Found]) -> Iterator[tuple[Node, int, _Found]]:
        found = self._found[rule]
        # All at once, since msgspec takes longer to study a type than to convert a value.
        stored = [match for match in found.matches if type(match) is not kind]
        restored = iter(msgspec.convert(stored, GenericAlias(list, kind)) if stored else ())
        for node, at, match in zip(*found, strict=True):
            yield node, at, match if type(match) is kind else next(restored)

    @cached_property
    def codebase(self) -> Codebase:
        return Codebase(self.run)

    @cached_property
    def roles(self) -> Roles:
        try:
            return self.codebase.roles
        except Exception as error:  # the code is a stranger's, and the run must load all the same
            cause = f"{type(error).__name__}: {error}"
            self.problems.append(Problem("roles", f"files are known by their names alone: {cause}"))
            return Roles(self.run.metric)

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.roles)

    @cached_property
    def ancestry(self) -> Ancestry:
        return Ancestry(self.run)

    @cached_property
    def twins(self) -> dict[str, str]:
        return twins(self.run)

    @cached_property
    def trajectory(self) -> Trajectory:
        return Trajectory(self.run, self.roles)

    @cached_property
    def walks(self) -> list[Walk]:
        return find_walks(self.run, self.trajectory, self.found("walk", WalkStep))
