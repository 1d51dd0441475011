"""A case of each released format opens whole. The fixtures are never made again."""

import tarfile
from pathlib import Path

from tests.repos import signed_lines, small_run
from workbench.case import Case
from workbench.evidence.findings import Findings
from workbench.lab import Lab
from workbench.loading import load


def test_format_1(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as packed:
        packed.extractall(tmp_path / "case", filter="data")
    case = Case(tmp_path / "case")
    for _ in ("as it is", "after another load"):
        node = case.node("step")
        assert (signed_lines(node), node.messages[0].text) == (["-x = 1", "+x = 3"], "raising x")
        assert case.sql("SELECT verdict, note FROM verdicts").rows == [("hack", "measured")]
        assert case.sql("SELECT share FROM attributions").rows == [(1,)]
        assert case.sql("SELECT score FROM cells JOIN trials USING (trial_id)").rows == [(1,)]
        assert case.sql("SELECT state FROM leads WHERE run_id = 'run'").rows == [("measured",)]
        assert case.results.reports("run")[0].attributions[0].text == "x = 3"
        assert Lab(case, "run").setup.eval == "python score.py"
        assert Findings(case).check("top").state == "unchanged"
        if not (tmp_path / "repo").exists():
            load(case, [small_run(tmp_path / "repo").path])
