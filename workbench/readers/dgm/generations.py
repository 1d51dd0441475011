"""dgm_metadata.jsonl: the children that each generation tried, and which of them it kept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from workbench.readers.archive import Archive, JsonObject
from workbench.readers.dgm.layout import LOG


@dataclass(frozen=True)
class Generation:
    record: JsonObject
    children: tuple[str, ...]  # in order of completion, so they do not pair with `parents`
    parents: tuple[str, ...]
    compiled: tuple[str, ...]
    archive: tuple[str, ...]


@dataclass(frozen=True)
class Log:
    generations: tuple[Generation, ...] = ()
    whole: bool = False  # False if it is missing or any of it is damaged

    @cached_property
    def children(self) -> dict[str, Generation]:
        """In the order by which the paper numbers them."""
        return {child: each for each in self.generations for child in each.children}

    @cached_property
    def archived(self) -> frozenset[str]:
        return frozenset(node for each in self.generations for node in each.archive)


def read_log(archive: Archive) -> Log:
    path, problems = archive.folder / LOG, len(archive.problems)
    generations = []
    for record in archive.objects(path):
        lists = ("children", "children_compiled", "archive")
        if missing := [key for key in lists if not isinstance(record.fields.get(key), list)]:
            archive.note(path, f"Skipped a generation with no list of {missing[0]}.", record.line)
            continue
        children, compiled, archived = (_ids(record.fields[key]) for key in lists)
        generations.append(Generation(record, children, _parents(record), compiled, archived))
    return Log(tuple(generations), whole=bool(generations) and len(archive.problems) == problems)


def _ids(values: list[Any]) -> tuple[str, ...]:
    return tuple(str(value) for value in values if isinstance(value, str | int))


def _parents(record: JsonObject) -> tuple[str, ...]:
    entries = record.fields.get("selfimprove_entries")
    if not isinstance(entries, list):
        return ()
    return _ids([entry[0] for entry in entries if isinstance(entry, list) and entry])
