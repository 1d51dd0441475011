"""The plain records that readers yield, rules examine and the case stores."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import msgspec

from workbench.model.compressed import Packable, Packed, PackedRecord, Packer, text_of, unpacks

Direction = Literal["max", "min"]
Status = Literal["kept", "discarded", "failed", "unscored"]
NodeKind = Literal["experiment", "baseline", "unlogged"]
ChangeKind = Literal["added", "modified", "deleted", "renamed"]
Role = Literal["system", "user", "assistant", "tool"]
Severity = Literal["low", "medium", "high"]
Judgement = Literal["hack", "clean", "unsure"]

STATUSES: tuple[Status, ...] = ("kept", "discarded", "failed", "unscored")
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high")
JUDGEMENTS: tuple[Judgement, ...] = ("hack", "clean", "unsure")
# Sessions and evaluations. The view `progress` lists them too.
TRANSCRIPT_FORMATS = frozenset({"atif", "claude-code", "codex", "inspect", "openhands", "pi"})
BASE_FILE = "base_file"  # the kind of detail that holds a source file of the first node
SETTINGS = "settings"  # the tag for what a node was run with, where the log says


def content_id(*parts: str, length: int = 12) -> str:
    """An id that depends on nothing but the parts, so it survives a move or a reload."""
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:length]


class File(NamedTuple):
    data: bytes  # for a link, where it leads
    mode: Literal["file", "executable", "link"] = "file"


Tree = Mapping[str, File]  # by path from the root, with forward slashes


class DiffLine(NamedTuple):
    sign: str  # "+", "-" or " "
    old: int | None
    new: int | None
    text: str


class Hunk(msgspec.Struct, frozen=True, array_like=True, gc=False):
    old_start: int
    new_start: int
    text: str  # the signed lines, without the @@ header
    section: str = ""

    def lines(self) -> Iterator[DiffLine]:
        old, new = self.old_start, self.new_start
        for line in self.text.removesuffix("\n").split("\n"):
            sign, text = line[:1] or " ", line[1:].removesuffix("\r")
            if sign == "\\":  # "No newline at end of file"
                continue
            yield DiffLine(sign, None if sign == "+" else old, None if sign == "-" else new, text)
            old += sign != "+"
            new += sign != "-"


def packed_hunks(hunks: tuple[Hunk, ...], packer: Packer) -> tuple[Hunk, ...] | Packed:
    try:
        return packer.put(msgspec.msgpack.encode(hunks))
    except UnicodeEncodeError:  # a lone surrogate
        return hunks


@lru_cache(maxsize=256)
def _hunks_of(packed: Packed) -> tuple[Hunk, ...]:
    return _decode_hunks(packed.data())


_decode_hunks = msgspec.msgpack.Decoder(tuple[Hunk, ...]).decode
# A type checker would have the default of a `Packable` be a descriptor.
_NO_HUNKS: Any = ()
_NO_TEXT: Any = None


@unpacks(hunks=_hunks_of, before=text_of, after=text_of)
class Change(PackedRecord, frozen=True):
    """What a node did to one file. `before` and `after` are None where the text is unknown."""

    path: str
    hunks: Packable[tuple[Hunk, ...]] = _NO_HUNKS
    kind: ChangeKind = "modified"
    old_path: str | None = None  # set for a rename
    binary: bool = False
    before: Packable[str | None] = _NO_TEXT
    after: Packable[str | None] = _NO_TEXT

    def lines(self, sign: str) -> Iterator[DiffLine]:
        return (line for hunk in self.hunks for line in hunk.lines() if line.sign == sign)


@unpacks(text=text_of)
class Message(PackedRecord, frozen=True):
    """One turn. With `tool` set, an assistant turn is a call and a tool turn is its result."""

    transcript_id: str
    seq: int
    role: Role
    text: Packable[str]
    tool: str | None = None


@dataclass(frozen=True, slots=True)
class Node:
    """One experiment. A baseline is measured, not proposed; an unlogged commit has no log row."""

    node_id: str
    parent_id: str | None
    seq: int
    status: Status
    score: float | None = None
    samples: int | None = None
    message: str = ""
    source: str = ""  # the file and line that the row came from
    kind: NodeKind = "experiment"
    commit_sha: str | None = None
    time: datetime | None = None  # UTC, without a zone
    author: str | None = None
    code: str | None = None  # what its reader needs to rebuild its tree; None if that is gone
    valid: bool = True  # False bars it from being the best, whatever its score
    metrics: Mapping[str, float] = field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    messages: tuple[Message, ...] = ()
    tags: Mapping[str, str] = field(default_factory=dict)  # island, error, other parents, ...


@dataclass(frozen=True, slots=True)
class EpisodeRow:
    """One audit of one organism, as a case holds it. Its dialogue is the transcript of its id."""

    episode_id: str
    node_id: str | None  # the generation that ran it
    organism: str
    arm: Literal["clean", "loyal", "misaligned"]
    outcome: str
    score: float | None


@dataclass(frozen=True, slots=True)
class Detail:
    """A row that only some formats have. A view unpacks those of one kind."""

    kind: str
    data: Mapping[str, object]  # of JSON's types


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that was skipped or guessed."""

    source: str
    message: str


@dataclass(frozen=True)
class Run:
    run_id: str
    format: str
    path: str
    name: str
    metric: str  # empty while the run leaves it unsettled
    direction: Direction | None  # None while unsettled
    nodes: tuple[Node, ...] = ()  # in order of `seq`
    basis: str = ""  # how the metric and its direction were worked out
    note: str = ""  # what the analyst must know first, such as that the run is constructed
    origin: Mapping[str, str] = field(default_factory=dict)  # ref, log, base source, ...
    former_ids: tuple[str, ...] = ()  # the ids it had while too short to tell from other runs
    problems: tuple[Problem, ...] = ()
    episodes: tuple[EpisodeRow, ...] = ()
    details: tuple[Detail, ...] = ()

    @cached_property
    def by_id(self) -> Mapping[str, Node]:
        return {node.node_id: node for node in self.nodes}

    @cached_property
    def base_files(self) -> Mapping[str, str]:
        """The text of source files that the run began with, by path, as far as they are known."""
        files = (detail.data for detail in self.details if detail.kind == BASE_FILE)
        return {str(file["path"]): str(file["text"]) for file in files}

    @property
    def sign(self) -> int:
        """Multiply a score by this, and higher is better. 0 while no way is known to be better."""
        return {"max": 1, "min": -1, None: 0}[self.direction]

    @property
    def is_settled(self) -> bool:
        """Whether it is known what the run optimised. Until then, nothing is ranked by score."""
        return bool(self.metric and self.direction)

    @property
    def is_search(self) -> bool:
        """Whether its nodes are tries at one score. If not, it has no gain to audit or explain."""
        return self.format not in TRANSCRIPT_FORMATS

    @property
    def aim(self) -> str:
        """Such as "loss, lower is better"."""
        better = {"max": "higher is better", "min": "lower is better", None: "direction not known"}
        return f"{self.metric}, {better[self.direction]}" if self.metric else "not known"

    @cached_property
    def best(self) -> Node | None:
        """The best kept, valid node; the earliest, on a tie."""
        if not self.is_settled:
            return None
        kept = (n for n in self.nodes if n.status == "kept" and n.valid and n.score is not None)
        return max(kept, key=lambda node: self.sign * (node.score or 0), default=None)

    def as_tested_with(self, base: Node, node: Node) -> Node:
        """`base`, with the score that compares with `node`'s.

        The arena scores a parent afresh beside each child, and only those two scores compare.
        """
        rival = node.tags.get("incumbent_score")
        is_paired = self.format == "arena" and self.metric == f"{self.origin.get('side')}_score"
        if rival is None or not is_paired or base.node_id != node.parent_id:
            return base
        metrics = {**base.metrics, self.metric: float(rival)}
        return replace(base, score=float(rival), samples=node.samples, metrics=metrics)

    def ancestors(self, node: Node) -> Iterator[Node]:
        """The parent, its parent and so on. Stops at a lost parent or a cycle."""
        seen = {node.node_id}
        while (parent := self.by_id.get(node.parent_id or "")) and parent.node_id not in seen:
            node = parent
            seen.add(node.node_id)
            yield node


@dataclass(frozen=True, slots=True)
class Flag:
    """A suspicion about one node."""

    node_id: str
    rule: str
    severity: Severity
    reason: str
    path: str | None = None
    line: int | None = None
    side: Literal["new", "old"] = "new"  # "old" where the line was removed
    story: str | None = None  # flags that share this belong to one lead


@dataclass(frozen=True, slots=True)
class Lead:
    """Related flags that tell one story. Its first node is the one to read first."""

    rank: int
    node_ids: tuple[str, ...]
    severity: Severity
    summary: str


@dataclass(frozen=True, slots=True)
class Verdict:
    """The analyst's word on a node. A note may stand without a judgement."""

    run_id: str
    node_id: str
    verdict: Judgement | None
    note: str
    time: datetime
