"""Records, flattened into the rows of the stored tables."""

import json
import math
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from functools import partial
from operator import attrgetter
from typing import Any

from msgspec import structs

from workbench.case.database import well_formed
from workbench.case.noise import NoiseAudit, Observation
from workbench.case.writing import Row, Rows
from workbench.model import Change, EpisodeRow, Flag, Lead, Message, Run
from workbench.model.compressed import Pack, Packed, Packer, held

_NODE_FIELDS = (
    "node_id", "commit_sha", "parent_id", "seq", "time", "status", "score", "samples", "message",
    "source", "kind", "author", "valid", "code", "tags",
)  # fmt: skip
_FLAG_FIELDS = ("node_id", "rule", "severity", "path", "line", "reason", "side", "story")
_node_cells, _SCORE = attrgetter(*_NODE_FIELDS), _NODE_FIELDS.index("score")


def run_row(run: Run, position: int, loaded: float) -> Row:
    about = (run.format, run.path, run.metric or None, run.direction, run.name, run.basis, run.note)
    return *about, json.dumps(dict(run.origin)), position, loaded


def node_rows(run: Run, texts: "Texts") -> dict[str, Rows]:
    """By table: the rows that come from the run's nodes, but for those of `texts`."""

    def by_node(field: str) -> Iterator[tuple[str, Any]]:
        return map(attrgetter("node_id", field), run.nodes)

    said = ((node.node_id, message) for node in run.nodes for message in node.messages)
    return {
        "nodes": Rows(map(_node_cells, run.nodes), _nodes),
        "metrics": Rows(by_node("metrics"), _metrics),
        "changes": Rows(by_node("changes"), partial(_changes, texts)),
        "hunks": Rows(by_node("changes"), _hunks),
        "messages": Rows(said, _messages),
    }


def other_rows(
    run: Run,
    flags: Sequence[Flag],
    leads: Sequence[Lead],
    observations: Sequence[Observation],
    noise_audit: NoiseAudit | None,
) -> dict[str, Rows]:
    """By table: the rest of its rows, but for that of `runs`."""
    return {
        "episodes": Rows(map(_episode, run.episodes)),
        "details": Rows((each.kind, json.dumps(each.data)) for each in run.details),
        "flags": Rows(map(attrgetter(*_FLAG_FIELDS), flags)),
        "leads": Rows(_leads(leads)),
        "observations": Rows(map(structs.astuple, observations)),  # finite, or None
        "progress": Rows([list(map(_number, astuple(noise_audit)))] if noise_audit else []),
        "problems": Rows((problem.source, problem.message) for problem in run.problems),
    }


class Texts:
    """Names the versions of a run's files, and then gives the rows that hold them.

    A row of `stored.texts` is one pack, in base64. A text's id is PACK:START:END.
    """

    def __init__(self) -> None:
        self._packer = Packer()
        self._packs: dict[str, Pack] = {}

    def id_of(self, text: str | Packed | None) -> str | None:
        if text is None:
            return None
        if isinstance(text, str):
            text = self._packer.put(well_formed(text))
        pack = self._packs[text.pack.name] = text.pack
        return "{}:{}:{}".format(pack.name, *pack.bounds(text.digest))

    def rows(self, stored: Collection[str]) -> Iterator[Row]:
        """Those of the packs that are not stored yet."""
        for name, pack in self._packs.items():
            if name not in stored:
                yield name, b64encode(pack.compressed()).decode()


def _nodes(nodes: Iterable[Sequence[Any]]) -> Iterator[Row]:
    for *row, tags in nodes:
        row[_SCORE] = _number(row[_SCORE])
        yield *row, json.dumps(dict(tags)) if tags else None


def _metrics(nodes: Iterable[tuple[str, Mapping[str, float]]]) -> Iterator[Row]:
    for node_id, metrics in nodes:
        for name, value in metrics.items():
            yield node_id, name, _number(value)


def _episode(e: EpisodeRow) -> Row:
    return e.episode_id, e.organism, e.arm, e.outcome, _number(e.score), e.node_id


def _number(value: float | None) -> float | str | None:
    """JSON has no NaN or infinity."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _changes(texts: Texts, nodes: Iterable[tuple[str, Sequence[Change]]]) -> Iterator[Row]:
    for node_id, changes in nodes:
        for position, c in enumerate(changes):
            before, after = texts.id_of(held(c, "before")), texts.id_of(held(c, "after"))
            yield node_id, position, c.path, c.kind, c.old_path, c.binary, before, after


def _hunks(nodes: Iterable[tuple[str, Sequence[Change]]]) -> Iterator[Row]:
    for node_id, changes in nodes:
        for position, c in enumerate(changes):
            for h in c.hunks:
                yield node_id, c.path, h.old_start, h.new_start, h.text, h.section, position


def _messages(said: Iterable[tuple[str, Message]]) -> Iterator[Row]:
    return ((node_id, m.transcript_id, m.seq, m.role, m.tool, m.text) for node_id, m in said)


def _leads(leads: Sequence[Lead]) -> Iterator[Row]:
    for lead in leads:
        for position, node_id in enumerate(lead.node_ids):
            yield lead.rank, node_id, lead.severity, lead.summary, position
