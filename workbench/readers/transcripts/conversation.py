"""An agent's session, before it is known which node it belongs to.

A format's reader gives a `Conversation` the turns as they were logged. It puts them in order: each
once, and each call with its result.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from msgspec import structs

from workbench._util.text import without_colours
from workbench.model import Change, Message, Problem, Role
from workbench.readers.transcripts.edits import SCRIPT, EditRecord, edits_of, with_plain_command
from workbench.readers.values import Json, as_string, finite, to_text

UNNAMED = "unnamed-"  # starts the id of printed output that does not name its session

_NO_RESULT = "[no result was logged]"
_COMMITTED = re.compile(r"Git: committed\W+\[[^\]\n]* ([0-9a-f]{7,64})\]")


@dataclass(frozen=True, slots=True)
class LoggedExperiment:
    """What a call of pi-autoresearch's `log_experiment` wrote to the score log."""

    description: str
    score: float | None
    sha: str  # of the commit that the tool made, if it made one


@dataclass(frozen=True, slots=True)
class SessionTurn:
    """Something said, or a tool call together with its result, so that no split parts them."""

    key: str  # the same in every file that records this turn
    role: Role
    text: str
    time: datetime | None = None
    tool: str | None = None
    result: str | None = None
    result_time: datetime | None = None
    failed: bool = False
    changes: tuple[Change, ...] = ()
    experiment: LoggedExperiment | None = None
    may_be_copy: bool = False  # of a turn of the session that this one was forked from


@dataclass(frozen=True)
class Sample:
    """The scored attempt of an evaluation that a transcript records."""

    log_id: str
    task: str
    name: str  # its id, and its epoch after the first
    scores: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    failed: bool = False
    valid: bool = True  # False where a person has invalidated it
    headline: str = ""  # the score that the log names as the task's own
    grades: frozenset[str] = frozenset()  # the scores that are right or wrong, not measures


@dataclass(frozen=True)
class Transcript:
    transcript_id: str  # from content: it stays when the file is moved or grows
    format: str
    path: Path
    turns: tuple[SessionTurn, ...]
    source: str = ""  # the file, and the line or member, where it starts
    problems: tuple[Problem, ...] = ()
    cwd: str | None = None
    parent_id: str | None = None  # of the transcript that started this sub-agent
    links: tuple[Path, ...] = ()  # the files of its sub-agents and its continuation
    sample: Sample | None = None
    created: datetime | None = None  # for logs that time the session, but not all its turns
    is_abridged: bool = False  # printed output, which the session's own file tells more fully

    @cached_property
    def messages_by_turn(self) -> tuple[tuple[Message, ...], ...]:
        groups, seq = [], 0
        for turn in self.turns:
            group = [Message(self.transcript_id, seq, turn.role, turn.text, turn.tool)]
            if turn.result is not None:
                group.append(Message(self.transcript_id, seq + 1, "tool", turn.result, turn.tool))
            groups.append(tuple(group))
            seq += len(group)
        return tuple(groups)

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        """Each result directly follows its call."""
        return tuple(message for group in self.messages_by_turn for message in group)

    @cached_property
    def times(self) -> tuple[datetime | None, ...]:
        """Of each message, in UTC, where they are known."""
        return tuple(time for turn in self.turns for time in _times(turn))

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        """What its tool calls edited, one edit after another."""
        return tuple(change for turn in self.turns for change in turn.changes)

    @cached_property
    def start(self) -> datetime | None:
        return min(filter(None, self.times), default=None)

    @cached_property
    def end(self) -> datetime | None:
        return max(filter(None, self.times), default=None)


def _times(turn: SessionTurn) -> Iterator[datetime | None]:
    yield turn.time
    if turn.result is not None:
        yield turn.result_time or turn.time


@dataclass
class Conversation:
    """Give each turn a key: one that comes again is a repeat, and is dropped."""

    source: str
    cwd: str | None = None
    is_copying: bool = False  # while set, turns may be copies from another session
    _turns: dict[str, SessionTurn] = field(default_factory=dict)
    _calls: dict[str, tuple[str, Json]] = field(default_factory=dict)
    _edits: dict[str, tuple[Change, ...]] = field(default_factory=dict)

    def say(self, key: str, role: Role, text: str, time: datetime | None) -> None:
        if text.strip():
            turn = SessionTurn(key, role, text.strip("\n"), time, may_be_copy=self.is_copying)
            self._turns.setdefault(key, turn)

    def think(self, key: str, text: str, time: datetime | None) -> None:
        if text.strip():
            self.say(f"{key}:thinking", "assistant", f"[thinking] {text.strip()}", time)

    def call(self, key: str, call_id: str, tool: str, given: Json, time: datetime | None) -> None:
        if key not in self._turns:
            given = with_plain_command(tool, given)
            self._turns[key] = SessionTurn(
                key,
                "assistant",
                _readable(given),
                time,
                tool or "tool",
                may_be_copy=self.is_copying,
            )
            self._calls[call_id] = key, given

    def edited(self, call_id: str, changes: tuple[Change, ...]) -> None:
        """Add the log's own record of a call's edits, which counts in place of its arguments."""
        if call_id in self._calls:
            key, _ = self._calls[call_id]
            self._edits[key] = self._edits.get(key, ()) + changes

    def answer(
        self,
        call_id: str,
        text: str,
        time: datetime | None,
        failed: bool = False,
        evidence: EditRecord | None = None,
    ) -> None:
        text = without_colours(text).strip("\n")
        shown = f"[error] {text}" if failed else text
        key, given = self._calls.get(call_id, ("", {}))
        call = self._turns.get(key)
        if call and call.result is None:
            edits = (
                () if failed else edits_of(call.tool or "", given, text, evidence or EditRecord())
            )
            logged = None if failed else _logged_experiment(call.tool or "", given, text)
            self._turns[key] = replace(
                call,
                result=shown,
                result_time=time,
                failed=failed,
                changes=edits,
                experiment=logged,
            )
        elif not call or call.result != shown:
            self.say(f"{call_id}:{shown}", "tool", shown, time)

    def awaits(self, call_id: str) -> bool:
        """Whether the call was made, and has no result yet."""
        return call_id in self._calls and self._turns[self._calls[call_id][0]].result is None

    def time_of(self, call_id: str) -> datetime | None:
        return self._turns[self._calls[call_id][0]].time if call_id in self._calls else None

    def has_said(self, text: str) -> bool:
        return any(turn.text == text.strip("\n") for turn in reversed(self._turns.values()))

    def turns(self) -> tuple[SessionTurn, ...]:
        turns, answered = [], set()
        for turn in reversed(self._turns.values()):
            # A script may fail after its patch has been applied.
            if turn.key in self._edits and (turn.tool == SCRIPT or not turn.failed):
                turn = replace(turn, changes=self._edits[turn.key])
            if turn.result is not None:
                answered.add(turn.tool)
            elif turn.tool in answered:  # results pair by name, and the next is not this call's
                turn = replace(turn, result=_NO_RESULT)
            turns.append(self._from_cwd(turn) if turn.changes and self.cwd else turn)
        return tuple(reversed(turns))

    def _from_cwd(self, turn: SessionTurn) -> SessionTurn:
        root = (self.cwd or "").replace("\\", "/").rstrip("/") + "/"
        changes = (
            structs.replace(
                c, path=c.path.removeprefix(root), old_path=old and old.removeprefix(root)
            )
            for c in turn.changes
            for old in [c.old_path]
        )
        return replace(turn, changes=tuple(changes))


def _logged_experiment(tool: str, given: Json, result: str) -> LoggedExperiment | None:
    """pi-autoresearch refuses a row in words, without marking the call as failed."""
    if not tool.endswith("log_experiment") or "description" not in given or result[:1] == "❌":
        return None
    sha = found[1] if (found := _COMMITTED.search(result)) else ""
    return LoggedExperiment(as_string(given["description"]), finite(given.get("metric")), sha)


def _readable(given: Json) -> str:
    """Arguments as `name: value` lines; a shell command comes first, and bare."""
    shown = {name: to_text(value) for name, value in given.items() if value is not None}
    command = [] if "path" in shown else [shown.pop(n) for n in ("command", "cmd") if n in shown]
    named = (f"{name}:\n{v}" if "\n" in v else f"{name}: {v}" for name, v in shown.items())
    return "\n".join([*command, *named]).strip("\n")
