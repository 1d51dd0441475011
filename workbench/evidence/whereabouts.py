"""Where an exported run lies on this machine, if it does. An export holds no local path."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from workbench.case import Case, locate
from workbench.errors import CaseError
from workbench.evidence.manifest import Source
from workbench.places import data_home


@dataclass(frozen=True)
class Place:
    root: Path
    log: Path | None = None  # a score log outside it
    case: Case | None = None  # one that has it loaded


@dataclass(frozen=True)
class Whereabouts:
    folders: Sequence[Path] = ()  # the runs' folders, or folders above them
    case: Case | None = None

    def find(self, source: Source) -> Place | None:
        """Among the folders, if any were given; else wherever a case here has the same run."""
        if self.folders:
            return next((Place(root) for root in self._candidates(source) if root.exists()), None)
        for case in self._cases():
            with suppress(CaseError):
                for run in case.runs():
                    if run.run_id == source.run_id and Path(run.path).exists():
                        log = run.origin.get("log_file")
                        return Place(Path(run.path), Path(log) if log else None, case)
        return None

    def _candidates(self, source: Source) -> Iterator[Path]:
        for folder in self.folders:
            yield from (path for path in (folder, *folder.rglob("*")) if path.name == source.name)
        for folder in self.folders:  # it may have been renamed
            holds_a_file = any((folder / name).exists() for name in list(source.files)[:50])
            if holds_a_file or (not source.files and len(self.folders) == 1):
                yield folder

    def _cases(self) -> Iterator[Case]:
        if self.case:
            yield self.case
        with suppress(CaseError):
            yield Case(locate.last_opened())
        yield from map(Case, sorted((data_home() / "cases").glob("*")))
