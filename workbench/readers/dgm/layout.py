"""Telling a run's folder and a node's folder from any other."""

import os
import re
from datetime import datetime
from itertools import islice
from pathlib import Path

from workbench.errors import ArchiveError
from workbench.readers.files import names_in, read_text

LOG = "dgm_metadata.jsonl"
ROOT = "initial"
METADATA = "metadata.json"
PATCH = "model_patch.diff"
TRANSCRIPT = "self_evo.md"

_RUN_FILES = frozenset({LOG, "dgm_outer.log"})
_CHILD_FILES = frozenset({PATCH, TRANSCRIPT, "self_improve.log"})
_TIMESTAMP = re.compile(r"\d{8}_\d{6}_\d{6}")
_NODE_KEY = re.compile(
    r'"(run_id|parent_commit|(?:overall|hallucination)_performance|total_resolved_ids)"\s*:'
)


def is_run(folder: Path, names: frozenset[str]) -> bool:
    if names & _RUN_FILES:
        return True
    if _has_a_log(names):
        return False
    # With no log it takes a family: DGM's checkout holds two roots and is no run.
    candidates = names - {ROOT} if ROOT in names else filter(_TIMESTAMP.fullmatch, names)
    children = (name for name in candidates if _is_child(folder / name))
    needed = 1 if ROOT in names else 2
    return len(list(islice(children, needed))) == needed


def is_lone_node(folder: Path, names: frozenset[str]) -> bool:
    """A node's folder that belongs to no run, such as the roots that DGM ships."""
    if METADATA not in names:
        return False
    text = _metadata_text(folder)
    if not names & _CHILD_FILES and len(set(_NODE_KEY.findall(text))) < 2:
        return False
    parent = folder.resolve().parent
    beside = names_in(parent)
    return not (_has_a_log(beside) or is_run(parent, beside))


def is_node(folder: Path) -> bool:
    """Whether a folder inside a run is one of its nodes."""
    if folder.name == ROOT or _TIMESTAMP.fullmatch(folder.name):
        return not os.path.isfile(folder)  # noqa: PTH113 - Path.is_file may raise
    return _is_child(folder)


def time_of(node_id: str) -> datetime | None:
    """When work on the node began, by the clock of the machine that ran it."""
    try:
        return datetime.strptime(node_id, "%Y%m%d_%H%M%S_%f")
    except ValueError:
        return None


def _has_a_log(names: frozenset[str]) -> bool:
    """DGM's descendants, such as HGM, keep its node folders and name the log after themselves."""
    return any(name.endswith("gm_metadata.jsonl") for name in names)


def _is_child(folder: Path) -> bool:
    if folder.is_symlink():
        return False
    names = names_in(folder)
    if names & _CHILD_FILES:
        return METADATA in names or bool(_TIMESTAMP.fullmatch(folder.name))
    return METADATA in names and bool(re.search(r'"parent_commit"\s*:\s*"', _metadata_text(folder)))


def _metadata_text(folder: Path) -> str:
    try:
        return read_text(folder / METADATA, folder)
    except ArchiveError:
        return ""
