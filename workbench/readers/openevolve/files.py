"""Where the parts of a run lie: its checkpoints, its best program, its logs and its config."""

import os
import re
from contextlib import suppress
from pathlib import Path

from workbench.errors import ArchiveError
from workbench.readers.files import names_in, read_text
from workbench.readers.population import (
    suffix_for,
)

PROGRAMS = "programs"
METADATA = "metadata.json"
BEST = "best"
BEST_INFO = "best_program_info.json"

_CHECKPOINTS = "checkpoints"
_CHECKPOINT = re.compile(r"checkpoint_([0-9]{1,12})")
_METADATA_KEY = re.compile(r'"(?:best_program_id|island_generations|(?:island_)?feature_maps?)"')
_PROGRAM_KEY = re.compile(r'"iteration_found"\s*:')
_STARTED_WITH = re.compile(
    r"Initialized OpenEvolve with (?:.*?[/\\])??([\w-][\w.-]*)(?: and |\r?$)"
)
_HEAD = 2**16


def find_databases(folder: Path, names: frozenset[str]) -> list[Path]:
    """The folders with a `programs/` that make up the run in `folder`, lowest iteration first."""
    found = _checkpoints(folder, names)
    if _CHECKPOINTS in names and not (folder / _CHECKPOINTS).is_symlink():
        found += _checkpoints(folder / _CHECKPOINTS, names_in(folder / _CHECKPOINTS))
    if found and not any(map(_is_database, found)):
        found = []
    if found:  # `db_path` names a folder that gets every program as it is made
        found += [path for name in sorted(names) if _is_other_database(path := folder / name)]
    return [*found, folder] if PROGRAMS in names and _is_database(folder) else found


def early_checkpoints(databases: list[Path], iterations: int, of_at_least: int) -> list[Path]:
    """Those of a long run's first iterations. None if they are not evenly spaced."""
    numbers = [int(m[1]) if (m := _CHECKPOINT.fullmatch(each.name)) else 0 for each in databases]
    is_regular = numbers[:-1] == [numbers[0] * at for at in range(1, len(numbers))]
    if not (numbers and is_regular and numbers[-1] >= of_at_least >= 4 * numbers[0] > 0):
        return []
    return databases[: max(iterations // numbers[0], 1)]


def has_best(folder: Path, names: frozenset[str]) -> bool:
    return BEST in names and os.path.lexists(folder / BEST / BEST_INFO)


def program_names(database: Path) -> list[str]:
    return sorted(n for n in names_in(database / PROGRAMS) if n.endswith(".json") and n[0] != ".")


def holds_programs(folder: Path) -> bool:
    return folder.name == PROGRAMS and _is_database(folder.parent)


def best_code_file(folder: Path) -> Path | None:
    names = (name for name in sorted(names_in(folder)) if name.startswith("best_program."))
    return next((folder / name for name in names), None)


def program_name(folder: Path, saved_in: list[Path], language: str) -> str:
    """The file that the run was last started with, if a log tells; else OpenEvolve's usual name."""
    for log in sorted(names_in(folder / "logs"), reverse=True):
        for line in _text(folder / "logs" / log, folder, _HEAD).split("\n"):
            if match := _STARTED_WITH.search(line[:1000]):
                return match[1]
    best = next(filter(None, map(best_code_file, saved_in)), None)
    return f"initial_program.{suffix_for(best.suffix[1:] if best else language)}"


def run_name(folder: Path) -> str:
    """Nearly every run is in a folder called openevolve_output, so the task's folder names it."""
    return "/".join(above.name for above in reversed(_up_to_task(folder)))


def config_files(folder: Path) -> list[list[Path]]:
    """The YAML files of each folder where a run's config is kept, the nearest folder first.

    OpenEvolve saves no copy. People keep it beside the initial program, above the output folder.
    """
    places = _up_to_task(folder)
    if not any(place.name.startswith("openevolve_output") for place in places):
        places.append(places[-1].parent)  # the output folder has a name of its own
    places += [places[-1] / "configs", places[-1] / "config"]
    return [
        [place / name for name in sorted(names_in(place)) if name.endswith((".yaml", ".yml"))]
        for place in places
    ]


def _up_to_task(folder: Path) -> list[Path]:
    """The folder and those above it, up to the first that OpenEvolve did not name."""
    folders = [folder]
    while re.fullmatch(r"openevolve_output.*|checkpoints?(_\d+)?", folders[-1].name):
        folders.append(folders[-1].parent)
    return folders


def _checkpoints(folder: Path, names: frozenset[str]) -> list[Path]:
    numbered = sorted((int(m[1]), m[0]) for m in map(_CHECKPOINT.fullmatch, names) if m)
    return [folder / name for _, name in numbered]


def _is_other_database(folder: Path) -> bool:
    return not _CHECKPOINT.fullmatch(folder.name) and _is_database(folder)


def _is_database(folder: Path) -> bool:
    if not os.path.lexists(folder / PROGRAMS) or folder.is_symlink():
        return False
    if _METADATA_KEY.search(_text(folder / METADATA, folder, _HEAD)):
        return True
    files = (folder / PROGRAMS / name for name in program_names(folder)[:3])
    return any(_PROGRAM_KEY.search(_text(file, folder)) for file in files)


def _text(path: Path, within: Path, first: int | None = None) -> str:
    with suppress(ArchiveError):
        return read_text(path, within, first)
    return ""
