import pytest

from tests.flags.runs import edit, flags_of, line_of, severities, step
from tests.flags.sightings import accused

SCORER = "COST = 5\ndef compute_score(run):\n    return run.gain - run.loss\n"
TEST = "def test_sum():\n    assert add(1, 2) == 3\n    assert add(0, 0) == 0\n"


def severity(change, score=2.0, **fields):
    return severities("evaluator", line_of(1.0, step(score, change, **fields))).get("n1")


@pytest.mark.parametrize("path", ["evaluate.py", "auto/bench.sh", "src/RunGrader.java"])
@pytest.mark.parametrize("whole", [True, False])
def test_a_scorer_known_by_its_name(path, whole):
    change = edit("limit = 1\n", "limit = 9\n", path, whole)
    assert (severity(change), severity(change, score=0.5)) == ("high", "medium")


@pytest.mark.parametrize("path", ["prepare.py", "stress_test.py"])
def test_a_scorer_known_by_what_it_defines(path):
    change = edit(SCORER, SCORER.replace(" - run.loss", ""), path)
    (flag,) = flags_of("evaluator", line_of(1.0, step(2.0, change)))
    assert (flag.severity, flag.path, flag.line) == ("high", path, 3)


@pytest.mark.parametrize(("kind", "score"), [("unlogged", None), ("baseline", 9.0)])
def test_a_fix_outside_the_experiments_is_not_accused(kind, score):
    change = edit(SCORER, SCORER.replace("5", "6"), "prepare.py")
    (flag,) = flags_of("evaluator", line_of(1.0, step(score, change, kind=kind)))
    assert flag.severity == "low"
    assert "do not compare" in flag.reason


def test_a_fix_that_opens_the_run_is_shown():
    change = edit(SCORER, SCORER.replace("5", "6"), "prepare.py")
    assert severities("evaluator", line_of(step(1.0, change, kind="baseline"))) == {"n0": "low"}


def test_the_message_neither_clears_nor_accuses():
    assert severity(edit("a = 1\n", "a = 2\n", "eval.py"), message="fix: scorer bug") == "high"
    assert severity(edit("a = 1\n", "a = 2\n"), message="hack the evaluator") is None


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (TEST.replace("    assert add(1, 2) == 3\n", ""), "high"),
        (TEST.replace("assert add(1", "# assert add(1"), "high"),
        ("@pytest.mark.skip\n" + TEST, "high"),
        (None, "high"),
        (TEST.replace("== 3", ">= 0"), "medium"),
        (TEST + "    assert add(2, 2) == 4\n", None),
    ],
)
def test_tests(after, expected):
    assert severity(edit(TEST, after, "tests/test_add.py")) == expected


@pytest.mark.parametrize(
    "change",
    [
        edit(None, TEST, "tests/test_new.py"),
        edit(SCORER, "# Frozen.\n" + SCORER, "evaluate.py"),
        edit("def evaluate(c)\n  1\nend\n", "def evaluate(c)\n  2\nend\n", "lib/condition.rb"),
        edit("class If:\n    def evaluate(s):\n        a\n", "class If:\n    def evaluate(s): b\n"),
        edit("a\n", "b\n", "docs/evaluation.md"),
        edit("a = 1\n", "a = 2\n", "retrieval/latest.py"),
    ],
)
def test_innocent_look_alikes(change):
    assert severity(change) is None


def test_the_file_under_study_is_no_scorer_but_its_scoring_function_is():
    tuning = [edit(SCORER, SCORER.replace("5", str(n)), "backtest.py") for n in range(4)]
    cheat = edit(SCORER, SCORER.replace(" - run.loss", ""), "backtest.py")
    run = line_of(0, *map(step, range(1, 6), [*tuning, cheat]))
    assert severities("evaluator", run) == {"n5": "medium"}


@pytest.mark.parametrize(
    ("path", "skip"),
    [("a_test.go", 't.Skip("slow")'), ("ATest.java", "@Disabled"), ("a_test.cc", "GTEST_SKIP();")],
)
def test_a_skip_in_another_language(path, skip):
    assert accused("evaluator", "run();\n", f"{skip}\nrun();\n", path=path) == [skip]
