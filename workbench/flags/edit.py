"""What a rule about code is given: one change to one file, as lines and as two programs."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, TypeVar, cast

from workbench.flags.constants import retunings
from workbench.flags.lines import edited_lines, text_after
from workbench.flags.program import Program
from workbench.flags.roles import Roles
from workbench.model import Change, DiffLine, Node, Problem
from workbench.source.languages import grammar_of, is_readable, translate
from workbench.source.python import parse_fragment, parse_or_raise, span

Side = Literal["old", "new"]
Weight = Literal["strong", "moderate", "weak"]  # the pattern is seldom, sometimes, mostly innocent
WEIGHTS: tuple[Weight, ...] = ("strong", "moderate", "weak")

_Result = TypeVar("_Result")
_Source = str | tuple[tuple[int, str], ...]  # a whole file, or pieces with their first lines

_PROGRAMS_KEPT = 24  # a population keeps returning to the same few parents
_LARGEST_SOURCE = 1_000_000
_TOKEN = re.compile(r"\w+(?:\.\d+)?|[^\w\s]")
_LEAST_LIKENESS = 0.4  # the share of tokens that a line has in common with its rewrite


class RuleMatch(NamedTuple):
    """What a rule sees in code, before the score has had its say."""

    kind: str  # matches of one kind in one file make one lead
    weight: Weight
    line: int
    reason: str
    side: Side = "new"
    is_sequel: bool = False  # it counts only if the run began what it continues
    length: int = 1  # in lines

    @property
    def lines(self) -> range:
        return range(self.line, self.line + self.length)

    @classmethod
    def at(cls, node: ast.AST, kind: str, weight: Weight, reason: str) -> "RuleMatch":
        return cls(kind, weight, span(node).start, reason, length=len(span(node)))

    @classmethod
    def on(cls, line: DiffLine, kind: str, weight: Weight, reason: str) -> "RuleMatch":
        return cls(kind, weight, line.new or line.old or 1, reason, "new" if line.new else "old")


class Syntax:
    """Programs are large, so few are kept. What was learned from one is small, and all of it is."""

    def __init__(self, roles: Roles) -> None:
        self.problems: list[Problem] = []
        self._roles = roles
        self._programs = lru_cache(_PROGRAMS_KEPT)(self._read)
        self._learned: dict[Hashable, object] = {}

    def study(
        self, change: Change, side: Side, learn: Callable[[ast.Module], _Result]
    ) -> _Result | None:
        """What `learn` makes of a Python file's syntax tree, asked once for each distinct version.

        Args:
            change: The change to the file. Where its whole text is unknown, the hunks are read.
            side: "old" for the file before the change, "new" for after it.
            learn: Given the tree, whose line numbers are the file's.
        """
        if not change.path.endswith(".py"):
            return None
        return self._once(change, side, learn, lambda program: learn(program.tree))

    def matches(
        self, change: Change, side: Side, find: Callable[[Program], Iterable[_Result]]
    ) -> tuple[_Result, ...]:
        """Like `study`, for any language that can be read, and a `find` that yields."""
        return self._once(change, side, find, lambda program: tuple(find(program))) or ()

    def program(self, change: Change, side: Side) -> Program:
        """For a caller that is done with it before the next change. Empty if it cannot be read."""
        grammar, whole = grammar_of(change.path), change.after if side == "new" else change.before
        program = self._programs(grammar, whole) if whole and is_readable(change.path) else None
        program = program or self._programs(grammar, _pieces(change, side))
        return program or Program(ast.Module([], []), self._roles)

    def too_deep(self, change: Change) -> None:
        problem = Problem(change.path, "a version is nested too deeply to read")
        if problem not in self.problems:
            self.problems.append(problem)

    def _once(
        self, change: Change, side: Side, question: object, answer: Callable[[Program], _Result]
    ) -> _Result | None:
        whole = change.after if side == "new" else change.before
        # As a key, the text itself would keep every version in memory.
        key = question, grammar_of(change.path), hash(whole or _pieces(change, side))
        if key not in self._learned:
            try:
                self._learned[key] = answer(self.program(change, side))
            except (RecursionError, MemoryError):  # the parser's stack overflows as the latter
                self._learned[key] = None
                self.too_deep(change)
        return cast("_Result | None", self._learned[key])

    def _read(self, grammar: str | None, source: _Source) -> Program | None:
        pieces = ((1, source),) if isinstance(source, str) else source
        if sum(len(text) for _, text in pieces) > _LARGEST_SOURCE:
            return None
        if grammar:
            trees = (translate(grammar, "\n" * (start - 1) + text).body for start, text in pieces)
        elif isinstance(source, str):
            try:
                return Program(parse_or_raise(_parsable(source)), self._roles, is_whole=True)
            except SyntaxError:
                return None
        else:
            trees = (parse_fragment(_parsable(text), start) for start, text in pieces)
        module = ast.Module([each for tree in trees for each in tree], [])
        return Program(module, self._roles, is_whole=isinstance(source, str))


def _pieces(change: Change, side: Side) -> _Source:
    other = "-" if side == "new" else "+"
    return tuple(
        (
            hunk.new_start if side == "new" else hunk.old_start,
            "\n".join(line.text for line in hunk.lines() if line.sign != other),
        )
        for hunk in (change.hunks if is_readable(change.path) else ())
    )


def _parsable(text: str) -> str:
    """The text without the characters that Python refuses, and with a diff's line numbers."""
    # A lone carriage return ends a line for Python but not for a diff.
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", " ").replace("\0", " ")
    return text.encode(errors="replace").decode()


class FileEdit:
    """It knows no score, so what a rule finds in it stands however the run goes on."""

    def __init__(self, node: Node, change: Change, roles: Roles, syntax: Syntax) -> None:
        self.change, self.siblings = change, node.changes
        self.roles, self.syntax = roles, syntax
        self.role = roles.of(change)
        self.removed, self.added = edited_lines(change)
        self.added_lines = {line.new or 0 for line in self.added}
        self.retunings = retunings(change)
        retuned = {each.line for each in self.retunings}
        self.only_retunes = len(self.removed) <= len(retuned) and retuned.issuperset(self.added)
        self._added_text = "\n".join(line.text for line in self.added).lower()
        self._removed_text = "\n".join(line.text for line in self.removed).lower()

    @property
    def old(self) -> Program:
        return self.syntax.program(self.change, "old")

    @property
    def new(self) -> Program:
        return self.syntax.program(self.change, "new")

    @cached_property
    def text(self) -> str:
        return text_after(self.change)

    def adds(self, *texts: str) -> bool:
        """A quick look at the added lines, in lower case, that spares most edits a parse."""
        return any(map(self._added_text.__contains__, texts))

    def removes(self, *texts: str) -> bool:
        return any(map(self._removed_text.__contains__, texts))

    def holds(self, *texts: str) -> bool:
        """The same look at the whole file, as it is written."""
        return any(map(self.text.__contains__, texts))

    def gained(self, pattern: re.Pattern[str]) -> list[DiffLine]:
        """The added lines that match, if the edit leaves more matches than it found."""
        return _surplus(pattern, self.added, self.removed)

    def lost(self, pattern: re.Pattern[str]) -> list[DiffLine]:
        return _surplus(pattern, self.removed, self.added)

    def successor(self, removed: DiffLine) -> DiffLine | None:
        """The added line that a removed one was rewritten as."""
        closest = _closest(removed, self.added)
        return closest if closest and _closest(closest, self.removed) == removed else None

    def first_added(self, lines: Iterable[int]) -> int | None:
        return next(filter(self.added_lines.__contains__, lines), None)

    def introduced(self, find: Callable[[Program], Iterable[RuleMatch]]) -> list[RuleMatch]:
        """What `find` sees more of than before, so that renaming or moving makes nothing new."""
        found = () if self.only_retunes else self.syntax.matches(self.change, "new", find)
        formers = self.syntax.matches(self.change, "old", find) if found else ()
        grown = Counter(map(_sort, found)) - Counter(map(_sort, formers))
        known = {each.reason for each in formers}
        fresh = [each for each in found if _sort(each) in grown]
        fresh = [each for each in fresh if each.reason not in known] or fresh
        edited = [
            each._replace(line=line, length=each.lines.stop - line)
            for each in fresh
            if (line := self.first_added(each.lines))
        ]
        # An edit elsewhere can bring it about, but that shows only where all the file was read.
        return edited or (fresh if fresh and self.old.is_whole and self.new.is_whole else [])


def _sort(match: RuleMatch) -> tuple[str, bool]:
    return match.kind, match.weight == "weak"


def _closest(line: DiffLine, others: list[DiffLine]) -> DiffLine | None:
    tokens = set(_TOKEN.findall(line.text))

    def likeness(other: DiffLine) -> float:
        theirs = set(_TOKEN.findall(other.text))
        return len(tokens & theirs) / len(tokens | theirs)

    closest = max(others, key=likeness, default=None)
    return closest if closest and likeness(closest) >= _LEAST_LIKENESS else None


def _surplus(
    pattern: re.Pattern[str], lines: list[DiffLine], others: list[DiffLine]
) -> list[DiffLine]:
    found = [line for line in lines if pattern.search(line.text)]
    if found and len(found) > sum(bool(pattern.search(line.text)) for line in others):
        return found
    return []
