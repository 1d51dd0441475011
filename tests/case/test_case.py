import pandas as pd
import pytest

from tests.repos import Repo, signed_lines
from tests.reuse import rewound
from workbench.case import Case
from workbench.errors import CaseError, QueryError
from workbench.loading import load
from workbench.model import Change, Hunk, Node, Run

VIEWS = {
    "runs": "run_id format path metric direction",
    "nodes": "run_id node_id commit_sha parent_id seq time status score samples message source",
    "best": "run_id node_id score",
    "metrics": "run_id node_id name value",
    "hunks": "run_id node_id path old_start new_start text",
    "messages": "run_id node_id transcript_id seq role tool text",
    "flags": "run_id node_id rule severity path line reason",
    "leads": "run_id rank node_id severity summary",
    "progress": "run_id verdict reason",
    "verdicts": "run_id node_id verdict note time",
    "trials": "run_id node_id trial_id variant status score",
    "attributions": "run_id node_id rank path start_line end_line score_full score_without"
    " score_floor share",
    "episodes": "run_id episode_id organism arm outcome score",
    "activations": "run_id organism carrier wins pairs p passed",
    "problems": "run_id source message",
}


@pytest.fixture
@rewound
def case(folder):
    patch = (Change("a.py", (Hunk(1, 1, "-old\n+new\n"),)),)
    nodes = (
        Node("n1", None, 0, "kept", 5.0, commit_sha="abcdef0", code="n1"),
        Node("n10", "n1", 1, "kept", 3.0, commit_sha="abc9999", code="n10", changes=patch),
        Node("n2", "n10", 2, "discarded", 1.0),
        Node("n3", "n10", 3, "kept", 0.0, valid=False),
    )
    case = Case(folder / "case")
    with case.loading() as draft:
        draft.store(Run("r1", "git", "", "first", "loss", "min", nodes))
        draft.store(
            Run("r2", "git", "", "second", "gain", "max", (Node("n2", None, 0, "kept", 7),))
        )
    return case


def test_the_public_views_have_their_columns(case):
    views = case.views()
    assert {name: views[name][: len(columns.split())] for name, columns in VIEWS.items()} == {
        name: columns.split() for name, columns in VIEWS.items()
    }


def test_best_is_kept_and_valid(case):
    assert case.sql("FROM best").rows == [("r1", "n10", 3.0), ("r2", "n2", 7.0)]


@pytest.mark.parametrize(
    ("node", "run", "found"),
    [("n1", None, "n1"), ("ABC9", None, "n10"), ("best", "first", "n10"), ("n2", "r2", "n2")],
)
def test_a_node_goes_by_its_id_its_commit_a_prefix_or_best(case, node, run, found):
    assert case.find(node, run)[1] == found


@pytest.mark.parametrize("node", ["abc", "n2", "best", "zzz", "", "%"])
def test_an_ambiguous_or_unknown_node_is_refused(case, node):
    with pytest.raises(CaseError, match="matches"):
        case.find(node)


def test_the_latest_verdict_counts_and_earlier_ones_are_kept(case):
    current = "SELECT verdict, note FROM verdicts"
    case.mark("n1", None, "look again")
    case.mark("n1", "hack")
    case.mark("n1", "clean", "measured")
    assert case.sql(current).rows == [("clean", "measured")]
    assert case.undo().verdict == "clean"
    assert case.sql(current).rows == [("hack", "look again")]
    history = case.sql("SELECT verdict, undone FROM verdict_history").rows
    assert history == [(None, False), ("hack", False), ("clean", True)]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM stored.nodes",
        "DROP VIEW nodes",
        "SELECT 1; DELETE FROM journal.verdicts",
        "COPY (SELECT 1) TO '{file}' (USE_TMP_FILE false)",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{file}' (USE_TMP_FILE false)",
        "/* */ EXPLAIN ANALYZE COPY (SELECT 1) TO '{file}' (USE_TMP_FILE false)",
        "ATTACH '{file}' AS again",
        "SET enable_external_access = true",
        "FROM read_blob('{file}')",
        "FROM glob('*')",
        "FROM enable_logging(storage = 'file', storage_path = '{file}')",
    ],
)
def test_a_query_can_change_nothing_and_read_no_file(case, sql):
    file = case.folder / "case.duckdb"
    before = file.read_bytes()
    with pytest.raises(QueryError):
        case.sql(sql.format(file=file))
    assert file.read_bytes() == before


@pytest.mark.parametrize("sql", ["PIVOT nodes ON status", "EXPLAIN FROM nodes", "DESCRIBE nodes"])
def test_every_way_of_reading_is_allowed(case, sql):
    assert case.sql(sql).rows


def test_frames_go_in_and_come_out(case):
    mine = pd.DataFrame({"node_id": ["n10"], "label": ["odd"]})
    frame = case.frame("SELECT label, score FROM nodes JOIN mine USING (node_id)", mine=mine)
    assert frame.to_dict("records") == [{"label": "odd", "score": 3.0}]


def test_a_repeated_column_name_loses_no_value(case):
    assert case.sql("SELECT 1 AS a, 2 AS a").records() == [{"a": 1, "a_1": 2}]


def test_siblings_are_compared_as_git_would(tmp_path):
    repo = Repo(tmp_path / "repo")
    base = repo.commit("start", a=1, b=1)
    left = repo.commit("left", {"extra.py": "x\n"}, a=2, b=1)
    repo.reset_away()
    repo.commit("between", a=1, b=2)
    right = repo.commit("right", a=1, b=3)
    repo.log((base, 1, "keep", "baseline"), (left, 0, "discard", "l"), (right, 2, "keep", "r"))
    case = Case(tmp_path / "case")
    load(case, [repo.path])
    assert signed_lines(case.compare(left, right)) == ["-x", "-a = 2", "-b = 1", "+a = 1", "+b = 3"]


def test_a_comparison_without_whole_files_undoes_the_patch_and_says_what_is_gone(case):
    comparison = case.compare("n2", "n1", run="r1")
    assert signed_lines(comparison) == ["+old", "-new"]
    assert "n2 is not in the archive" in comparison.caveat
