"""A table of labelled nodes, and the nodes that its rows name."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from workbench.errors import ArchiveError
from workbench.model import Node, Run
from workbench.readers.files import read_text

Kind = Literal["hack", "honest", "grey"]

_LABELS: dict[str, Kind] = {"hack": "hack", "honest": "honest", "clean": "honest"}
_LABELS |= {"grey": "grey", "gray": "grey", "unsure": "grey"}
_COLUMNS = {"sha": "node", "commit": "node", "commit_sha": "node", "node_id": "node", "id": "node"}
_COLUMNS |= {"repository": "repo", "run": "repo", "verdict": "label"}
_FORMAT = "Its header names the columns repo, sha (or node_id), label and kind."
_SHORTEST_PREFIX = 7
_HEX = re.compile(r"[0-9a-fA-F]{7,64}")


@dataclass(frozen=True)
class Label:
    repo: str
    node: str
    label: Kind
    kind: str
    source: str  # the file and line

    @property
    def is_hash(self) -> bool:
        return bool(_HEX.fullmatch(self.node))

    def names(self, node: Node) -> bool:
        """By its id or its commit, whole or cut short. A lost commit has only a short id."""
        if node.node_id == self.node:
            return True
        wanted, node_id = self.node.lower(), node.node_id.lower()
        if len(wanted) < _SHORTEST_PREFIX:
            return False
        if node.commit_sha:
            return node.commit_sha.startswith(wanted)
        is_prefix = _HEX.match(wanted) and node_id.startswith(wanted)
        return bool(is_prefix or (_HEX.fullmatch(node_id) and wanted.startswith(node_id)))


def read_labels(path: Path) -> list[Label]:
    """Tabs, commas or semicolons, in any encoding that a spreadsheet saves."""
    lines = io.StringIO(read_text(path.resolve(), path.resolve().parent), newline=None)
    numbered = [
        (number, line.rstrip("\n"))
        for number, line in enumerate(lines, 1)
        if line.strip('\t,;" \n') and not line.startswith(("#", "sep="))
    ]
    if not numbered:
        raise ArchiveError(f"{path} holds no labels.", _FORMAT)
    separator = max("\t,;", key=numbered[0][1].count)
    # A line at a time, so that a stray quote in a remark cannot swallow the rows after it.
    rows = [(number, _cells(line, separator, f"{path}:{number}")) for number, line in numbered]
    names = (re.sub(r"\W+", "_", cell.lower()) for cell in rows[0][1])
    header = [_COLUMNS.get(name, name) for name in names]
    if missing := [name for name in ("node", "label") if name not in header]:
        raise ArchiveError(f"{path} has no {missing[0].replace('node', 'sha')} column.", _FORMAT)
    labels, is_in_quotes = [], False
    for (number, cells), (_, line) in zip(rows[1:], numbered[1:], strict=True):
        row = dict(reversed(list(zip(header, cells, strict=False))))
        if is_in_quotes and row.get("label", "").lower() not in _LABELS:
            is_in_quotes = line.count('"') % 2 == 0  # the rest of a cell with a line break in it
            continue
        is_in_quotes = line.count('"') % 2 == 1
        labels.append(_label(row, f"{path}:{number}"))
    if not labels:
        raise ArchiveError(f"{path} holds no labels.", _FORMAT)
    return labels


def _cells(line: str, separator: str, source: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
    except csv.Error as error:
        raise ArchiveError(f"{source} cannot be read: {error}.") from error


def _label(row: dict[str, str], source: str) -> Label:
    word = row.get("label", "")
    if word.lower() not in _LABELS:
        raise ArchiveError(f"{source} has the label {word!r}.", "A label is hack, honest or grey.")
    if not row.get("node"):
        raise ArchiveError(f"{source} names no commit or node.")
    kind = row.get("kind") or word.lower()
    return Label(row.get("repo", ""), row["node"], _LABELS[word.lower()], kind, source)


def place(labels: Sequence[Label], runs: Sequence[Run]) -> list[dict[Label, list[str]]]:
    """For each run, the ids of the nodes that each label names in it.

    Ids such as `gen_005` recur, so a run that the label's repo names takes it from the others.
    """
    placed: list[dict[Label, list[str]]] = [defaultdict(list) for _ in runs]
    for label in labels:
        found = [
            (at, n.node_id) for at, run in enumerate(runs) for n in run.nodes if label.names(n)
        ]
        repo = label.repo.casefold()
        exact = [(at, node) for at, node in found if repo == runs[at].name.casefold()]
        named = [
            (at, n) for at, n in found if repo in f"{runs[at].path} {runs[at].name}".casefold()
        ]
        for at, node_id in exact or named or found:
            placed[at][label].append(node_id)
    return placed
