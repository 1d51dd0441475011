"""A stamp of all that a load depends on, taken without reading the archive.

Where a change could go unseen there is no stamp, and the load is done in full.
"""

import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from workbench._util.files import file_versions
from workbench._util.imports import plug_ins
from workbench.case.case import Case
from workbench.errors import ArchiveError, CaseError
from workbench.model import Run
from workbench.model.compressed import digest_of
from workbench.readers.base import ReadOptions
from workbench.readers.files import is_dead_end

_PLUG_INS = ("workbench.readers", "workbench.rules")
_NODES_AT_ONCE = 100


class _UnsureError(Exception):
    pass


def stamp(paths: Sequence[Path], options: ReadOptions, *others: object) -> str | None:
    """Differs whenever loading `paths` could give another result, or `others` differ."""
    if has_plug_ins():  # they may read anything
        return None
    try:
        return _digest([repr((options, others)), product_version(), *_inputs(paths, options)])
    except (_UnsureError, ArchiveError, OSError):
        return None


def has_plug_ins() -> bool:
    return any(map(plug_ins, _PLUG_INS))


def run_digest(run: Run, settings: str) -> str:
    """Differs whenever anything in the run does, or the digest of the `settings`."""
    parts = (run.nodes[at : at + _NODES_AT_ONCE] for at in range(0, len(run.nodes), _NODES_AT_ONCE))
    return digest_of((settings, replace(run, nodes=()), [*map(digest_of, parts)]))


def _inputs(paths: Sequence[Path], options: ReadOptions) -> Iterator[str]:
    for path in map(Path.resolve, paths):
        if path.name == ".git" or not path.is_dir():  # these stand for what lies beside them
            raise _UnsureError
        yield _digest(_archive(str(path)))
    if options.base_source:
        yield _digest(_everything(str(options.base_source.resolve())))
    if log := options.log:
        named = filter(Path.is_file, (Path(log), *(path / log for path in paths)))
        yield from (_files(str(file.parent), [file.name]) for file in map(Path.resolve, named))


@cache
def product_version() -> str:
    """Differs after any change to the workbench's own code and data, or to what it runs on."""
    sites = [folder for folder in sys.path if folder.endswith("-packages")]  # an install shows here
    tools = [os.path.realpath(name) for name in (*sites, shutil.which("git")) if name]
    own = (
        f"{folder}/{name}"
        for folder, _, names in sorted(os.walk(Path(__file__).parents[1]))
        if "__pycache__" not in folder
        for name in sorted(names)
    )
    paths = filter(os.path.lexists, (*tools, *own))
    marks = (f"{path} {(s := os.lstat(path)).st_size} {s.st_ctime_ns}" for path in paths)
    return _digest([sys.version, *time.tzname, *marks])


def _archive(root: str) -> Iterator[str]:
    for folder, subfolders, files in os.walk(root, onerror=_give_up):
        names = frozenset(subfolders + files)
        yield from _listed(folder, subfolders, files)
        if ".git" in names or {"HEAD", "objects", "refs"} <= names:
            yield from _repository(Path(folder))
        if is_dead_end(Path(folder), names):
            subfolders.clear()
        subfolders[:] = [name for name in subfolders if name != ".git"]


def _repository(folder: Path) -> Iterator[str]:
    """A linked work tree keeps its history elsewhere."""
    from workbench.readers.git.repository import git_folders

    for git_dir in dict.fromkeys(git_folders(folder)):
        if (git_dir / "objects" / "info" / "alternates").exists():
            raise _UnsureError
        yield from _everything(str(git_dir))


def _everything(root: str) -> Iterator[str]:
    for folder, subfolders, files in os.walk(root, onerror=_give_up):
        if any(Path(folder, name).is_symlink() for name in {"objects", "pack"} & {*subfolders}):
            raise _UnsureError
        yield from _listed(folder, subfolders, files)


def _listed(folder: str, subfolders: list[str], files: list[str]) -> Iterator[str]:
    subfolders.sort()
    links = [name for name in subfolders if os.path.islink(f"{folder}/{name}")]  # noqa: PTH114
    yield from (*subfolders, _files(folder, sorted(files + links)))


def _files(folder: str, names: Sequence[str]) -> str:
    if not all(versions := file_versions(folder, names)):
        raise _UnsureError
    return "\0".join(filter(None, (folder, *versions)))


def _give_up(error: OSError) -> None:
    raise error


def _digest(parts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode(errors="surrogatepass") + b"\0")
    return digest.hexdigest()


def lab_state(case: Case) -> list[object]:
    """Changes with the trials and settings that a load's noise audit goes by."""
    trials = "SELECT run_id, trial_id, status, score, time FROM trials WHERE variant = 'full'"
    return [*case.journal.rows(trials), *case.journal.rows("SELECT * FROM setups ORDER BY run_id")]


def recall_load(case: Case, request: str, stamp: str) -> tuple[str, ...] | None:
    """The runs of the load that had this stamp, if no other has replaced one of them since."""
    sql = "SELECT run_ids, began, ended FROM loads WHERE request = ? AND stamp = ?"
    for listed, began, ended in case.journal.rows(sql, request, stamp) if case.exists() else ():
        times = dict(case.snapshot().rows("SELECT run_id, loaded FROM stored.runs"))
        run_ids = tuple(json.loads(listed))
        if all(began <= times.get(run_id, -1) <= ended for run_id in run_ids):
            return run_ids
    return None


def remember_load(
    case: Case, request: str, stamp: str, run_ids: Sequence[str], during: tuple[float, float]
) -> None:
    row = (request, stamp, json.dumps(run_ids), *during)
    with suppress(CaseError), case.journal.writing() as journal:  # the load itself has landed
        journal.execute("REPLACE INTO loads VALUES (?, ?, ?, ?, ?)", row)
