import json

from click.testing import CliRunner

from tests.labs import Bench
from workbench.cli import main
from workbench.lab import Design
from workbench.loading import load

SCORER = """\
import os, random
from level import LEVEL
print("score:", LEVEL + random.Random(os.environ["WORKBENCH_SEED"]).gauss(0, 0.1))
"""
VERDICT = "SELECT verdict, basis FROM progress"


def printed(bench, *words):
    result = CliRunner().invoke(main, [*words, "--case", str(bench.case.folder)])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_trials_revise_the_verdict_and_a_new_load_keeps_them(tmp_path):
    first = {"score.py": SCORER, "level.py": "LEVEL = 1\n"}
    bench = Bench(tmp_path, (first, 1.0), ({"level.py": "LEVEL = 3\n"}, 3.0))
    assert bench.rows(VERDICT) == [("unknown", None)]

    bench.lab.measure("best", Design(repeats=4))
    assert bench.rows(VERDICT) == [("gain", "repeats")]
    assert ": gain\n" in printed(bench, "progress")
    stored = bench.case.sql("FROM progress").records()
    assert json.loads(printed(bench, "progress", "--format", "json")) == stored
    low, high = json.loads(printed(bench, "progress", "--intervals", "--format", "json"))
    assert low["low"] < 1 < low["high"] < high["low"] < 3 < high["high"]

    bench.lab.measure(bench.shas[0], Design(repeats=3))
    load(bench.case, [bench.repo.path])
    assert bench.rows(VERDICT) == [("gain", "rescore")]
    assert "audit   gain. The gain of 2 (1 → 3) holds" in printed(
        bench, "load", str(bench.repo.path)
    )
