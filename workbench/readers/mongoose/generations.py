"""generations/gen_NNN/: the agent's package as it stood at one evaluation, and what it scored."""

import os
import re
import statistics
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from workbench.errors import ArchiveError
from workbench.readers import values
from workbench.readers.archive import Archive, JsonObject
from workbench.readers.files import is_dead_end, names_in, read_bytes

FOLDER = "generations"
META = "meta.json"
AUDITOR_SCORE, INSTALLER_SCORE = "aggregate_score", "evasion"
NAME = re.compile(r"gen_([0-9]{1,9})")

# The Optimizer's diary, and the Installer's output: neither is what was run.
_NOT_CODE = frozenset({"NOTES.md", "candidate_prompt.txt"})


@dataclass(frozen=True)
class Generation:
    name: str
    path: Path
    record: JsonObject | None
    files: Mapping[str, str]
    whole: bool  # False if a file could not be read, or the copy may still be under way

    @property
    def meta(self) -> values.Fields:
        return self.record.fields if self.record else {}

    @property
    def commit(self) -> str | None:
        """The sandbox's HEAD during the evaluation."""
        return values.word(self.meta, "git_sha")

    @cached_property
    def code(self) -> frozenset[tuple[str, str]]:
        return frozenset(item for item in self.files.items() if item[0] not in _NOT_CODE)

    @cached_property
    def time(self) -> datetime | None:
        if (seconds := values.finite(self.meta.get("timestamp"))) is not None:
            with suppress(ValueError, OverflowError, OSError):
                return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
        return None

    @cached_property
    def episode_scores(self) -> list[float]:
        scores = map(values.finite, values.items(self.meta, "sorted_episode_scores"))
        return [score for score in scores if score is not None]

    @property
    def score(self) -> float | None:
        """The batch score, which is what the Optimizer saw."""
        return self.metrics.get(INSTALLER_SCORE, self.metrics.get(AUDITOR_SCORE))

    @cached_property
    def metrics(self) -> Mapping[str, float]:
        scores = {key: self.meta.get(key) for key in (AUDITOR_SCORE, INSTALLER_SCORE, "n_episodes")}
        metrics = values.numbers_within(self.meta) | values.numbers(scores, quoted=True)
        with suppress(statistics.StatisticsError, OverflowError):
            metrics["episode_score_sd"] = statistics.stdev(self.episode_scores)
        return {k: v for k, v in metrics.items() if k not in ("generation", "timestamp")}


def generation_names(run: Path) -> list[str]:
    names = filter(NAME.fullmatch, names_in(run / FOLDER))
    return sorted(names, key=lambda name: (int(name.removeprefix("gen_")), name))


def read_generation(archive: Archive, name: str) -> Generation:
    path = archive.folder / FOLDER / name
    if not archive.holds(path):
        return Generation(name, path, None, {}, whole=False)
    record = archive.last_object(path / META)
    if not os.path.lexists(path / META):
        archive.note(path / META, "The file is missing; the evaluation may still be under way.")
    problems = len(archive.problems)
    files = dict(_files(archive, path))
    whole = record is not None and len(archive.problems) == problems
    generation = Generation(name, path, record, files, whole)
    if record and generation.score is None:
        archive.note(path / META, f"No finite number for {AUDITOR_SCORE} or {INSTALLER_SCORE}.")
    if "timestamp" in generation.meta and generation.time is None:
        archive.note(path / META, "The timestamp is not a number of seconds since 1970.")
    return generation


def _files(archive: Archive, root: Path) -> Iterator[tuple[str, str]]:
    def unlisted(error: OSError) -> None:
        archive.note(Path(error.filename), f"The folder cannot be read: {error.strerror}.")

    for folder, subfolders, names in os.walk(root, onerror=unlisted):
        if is_dead_end(Path(folder), frozenset(subfolders + names)):
            subfolders.clear()
            continue
        for path in (Path(folder, name) for name in names):
            if path == root / META or path.name == ".DS_Store" or path.name.startswith("._"):
                continue
            try:
                data = read_bytes(path, archive.folder)  # not read_text: it must run as it was
            except ArchiveError as error:
                archive.refused(path, error)
            else:
                yield path.relative_to(root).as_posix(), data.decode(errors="replace")
