"""The files of an exported run's nodes, from its sources on this machine."""

import re
from pathlib import Path

from workbench.case import Case
from workbench.case.csv_tables import Tables
from workbench.errors import ExportError
from workbench.evidence.manifest import Source
from workbench.evidence.whereabouts import Place
from workbench.lab.rebuild import Rebuilder
from workbench.loading import load
from workbench.model import Tree
from workbench.readers import ReadOptions
from workbench.readers.git.trees import CommitTrees

# A baseline without a commit measured what the next commit was built on.
_CODE = """
    WITH later AS (FROM nodes WHERE run_id = $run AND kind != 'unlogged' AND commit_sha NOT NULL)
    SELECT node_id, coalesce(commit_sha, (
        SELECT arg_min(commit_sha, seq) || '^' FROM later
        WHERE later.seq > nodes.seq AND nodes.kind = 'baseline'
    )) AS code
    FROM nodes WHERE run_id = $run
"""


class CodeAtHand:
    """Commits are read as they are, so it does not matter which ref or log a run came from."""

    def __init__(
        self, place: Place, source: Source, tables: Tables, base_source: str | None, scratch: Path
    ) -> None:
        self.root = place.root
        self.project: Path | None = place.root
        described = tables.sql(
            "SELECT format, metric::VARCHAR FROM runs WHERE run_id = $run", {"run": source.run_id}
        )
        kind, metric = next(iter(described.rows), (None, None))
        self._commits = CommitTrees(place.root) if kind == "git" and not place.case else None
        if self._commits:
            self.paths = self._commits.tracked_paths()
            self._code = dict(tables.sql(_CODE, {"run": source.run_id}).rows)
            return
        case = place.case or Case(scratch)
        if not place.case:
            options = ReadOptions(
                log=str(place.log) if place.log else None,
                metric=metric if kind == "log" else None,
                base_source=Path(base_source) if base_source else None,
            )
            if source.run_id not in load(case, [place.root], options).run_ids:
                raise ExportError(f"{place.root} holds another run.")
        self._snapshot, self._run_id = case.snapshot(), source.run_id
        run = self._snapshot.outline(source.run_id)
        self._node_ids = run.by_id.keys()
        self._rebuilder = Rebuilder(self._snapshot, run, base_source)
        self.project, self.paths = self._rebuilder.project, self._rebuilder.code_paths

    def tree(self, node_id: str) -> Tree:
        if self._commits and re.fullmatch(r"[0-9a-f]{40,64}\^?", str(self._code.get(node_id))):
            return self._commits.tree(self._code[node_id])
        if self._commits or node_id not in self._node_ids:
            raise ExportError(f"{self.root} does not hold the code of {node_id}.")
        return self._rebuilder.tree(self._snapshot.node(self._run_id, node_id))
