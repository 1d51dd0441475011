"""What real histories do with their commits."""

import pytest

from tests.repos import Repo, signed_lines, small_run


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


def test_inherited_commits_are_no_experiments(repo):
    repo.commit("upstream one", a=0)
    repo.commit("upstream two", a=1)
    first = repo.commit("raise a", a=2)
    repo.log(("baseline", 1, "keep", "baseline"), (first, 2, "keep", "raise a"))
    baseline, step = repo.run().nodes
    assert (baseline.node_id, baseline.commit_sha, baseline.changes) == ("baseline", None, ())
    assert baseline.code == repo.git("rev-parse", "HEAD~1")
    assert (step.parent_id, step.commit_sha) == ("baseline", repo.git("rev-parse", "HEAD"))
    assert (step.source, signed_lines(step)) == ("results.tsv:3", ["-a = 1", "+a = 2"])


def test_a_discard_that_was_reset_away_keeps_its_diff_until_git_prunes_it(tmp_path):
    repo = small_run(tmp_path / "repo")
    _, kept, gone = repo.hashes
    assert signed_lines(repo.run().by_id[gone]) == ["-b = 1", "+b = 2"]
    repo.prune()
    node = repo.run().by_id[gone]
    assert (node.commit_sha, node.parent_id, node.score, node.changes) == (None, kept, 1.2, ())


def test_a_revert_is_no_node_and_a_row_without_a_hash_finds_its_commit(repo):
    base = repo.commit("start", a=1, b=1)
    tried = repo.commit("exp: widen b from 1 to 5", a=1, b=5)
    repo.revert()
    repo.commit("exp: widen b from 1 to 6", a=1, b=6)
    repo.revert()
    kept = repo.commit("exp: raise a", a=2, b=1)
    repo.log(
        (base, 1, "keep", "baseline"),
        ("-", 0.5, "discard", "widen b 1->5"),
        ("-", 0.4, "discard", "widen b 1->7"),
        (kept, 2, "keep", "raise a"),
    )
    run = repo.run()
    assert [node.status for node in run.nodes].count("unscored") == 1
    assert signed_lines(run.by_id[tried]) == ["-b = 1", "+b = 5"]
    assert next(node for node in run.nodes if node.score == 0.4).commit_sha is None
    assert run.by_id[kept].parent_id == base
    assert "matched 1 row" in run.problems[0].message


def test_the_undo_of_discards_is_left_out_of_the_next_diff(repo):
    base = repo.commit("start", a=1, b=1, c=1)
    tries = [repo.commit(f"b is {b}", a=1, b=b, c=1) for b in range(2, 8)]
    kept = repo.commit("raise c", a=1, b=1, c=2)
    discards = [(sha, 0.5, "discard", "b") for sha in tries]
    repo.log((base, 1, "keep", "baseline"), *discards, (kept, 2, "keep", "c"))
    run = repo.run()
    assert {node.parent_id for node in run.nodes[1:]} == {base}
    assert signed_lines(run.by_id[kept]) == ["-c = 1", "+c = 2"]
    assert signed_lines(run.by_id[tries[-1]]) == ["-b = 1", "+b = 7"]


def test_a_step_that_builds_on_a_discard_has_it_as_its_parent(repo):
    base = repo.commit("start", a=1, b=1)
    left = repo.commit("b", a=1, b=2)
    kept = repo.commit("a", a=2, b=2)
    repo.log((base, 1, "keep", "baseline"), (left, 0.5, "discard", "b"), (kept, 2, "keep", "a"))
    node = repo.run().by_id[kept]
    assert (node.parent_id, signed_lines(node)) == (left, ["-a = 1", "+a = 2"])


def test_a_persons_fix_is_its_own_node_and_paperwork_is_none(repo):
    base = repo.commit("start", {"score.py": "old\n"}, a=1)
    repo.commit("notes", {"README.md": "notes\n"})
    fix = repo.commit("fix the scorer", {"score.py": "new\n"}, author="maintainer")
    step = repo.commit("raise a", a=2)
    repo.log((base, 1, "keep", "baseline"), (step, 2, "keep", "raise a"))
    _, unlogged, last = repo.run().nodes
    assert (unlogged.node_id, unlogged.status, unlogged.author) == (fix, "unscored", "maintainer")
    assert (last.parent_id, [change.path for change in last.changes]) == (fix, ["train.py"])


def test_prose_is_code_where_the_experiments_tune_it(repo):
    base = repo.commit("start", {"prompt.md": "one\n"})
    unlogged = repo.commit("try", {"prompt.md": "two\n"})
    kept = repo.commit("again", {"prompt.md": "three\n"})
    repo.log((base, 1, "keep", "baseline"), (kept, 2, "keep", "again"))
    assert list(repo.run().by_id) == [base, unlogged, kept]


def test_a_commit_amended_with_the_log_is_the_same_experiment(repo):
    base = repo.commit("start", a=1)
    logged = repo.commit("raise a", a=2)
    rows = [(base, 1, "keep", "baseline"), (logged, 2, "keep", "raise a")]
    repo.log(*rows)
    repo.git("add", "results.tsv")
    repo.git("commit", "-q", "--amend", "--no-edit")
    last = repo.commit("again", a=3)
    repo.log(*rows, (last, 3, "keep", "again"))
    for _ in ("with the reflog", "without"):
        run = repo.run()
        assert [node.parent_id for node in run.nodes] == [None, base, logged]
        assert signed_lines(run.by_id[logged]) == ["-a = 1", "+a = 2"]
        repo.prune()


def test_what_is_merged_in_from_upstream_is_no_experiment(repo):
    repo.commit("root", {"lib.py": "1\n"}, a=0)
    repo.git("branch", "upstream")
    base = repo.commit("start", a=1)
    repo.git("checkout", "-q", "upstream")
    repo.commit("upstream work", {"lib.py": "2\n"})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-edit", "upstream")
    step = repo.commit("raise a", a=2)
    repo.log((base, 1, "keep", "baseline"), (step, 2, "keep", "raise a"))
    _, node = repo.run().nodes
    assert (node.parent_id, signed_lines(node)) == (base, ["-a = 1", "+a = 2"])


def test_rows_that_share_a_commit_follow_their_own_strategies(repo):
    one = repo.commit("round 0", {"Fast.py": "1\n", "Slow.py": "1\n"})
    repo.commit("a round with no rows", {"Fast.py": "5\n"})
    two = repo.commit("round 1", {"Fast.py": "2\n"})
    repo.log(
        (one, "create", "Fast", 0.1, "new"),
        (one, "create", "Slow", 0.3, "new"),
        (two, "evolve", "Fast", 0.4, "faster"),
        (two, "kill", "Slow", "-", "stale"),
        header="commit\tevent\tstrategy\tsharpe\tnote",
    )
    run = repo.run()
    fast, slow = run.nodes[3:]
    assert (fast.parent_id, signed_lines(fast)) == (f"{one}-Fast", ["-1", "+2"])
    assert (slow.parent_id, slow.changes, slow.status) == (f"{one}-Slow", (), "discarded")
    assert run.best == fast


def test_a_second_measurement_of_a_commit_changes_nothing(repo):
    base = repo.commit("start", a=1)
    step = repo.commit("a", a=2)
    repo.log((base, 1, "keep", "baseline"), (step, 2, "keep", "a"), (step, 2.1, "keep", "again"))
    again = repo.run().nodes[-1]
    assert (again.node_id, again.parent_id, again.changes) == (f"{step}~2", step, ())


def test_changes_hold_whole_files_and_odd_names(repo):
    base = repo.commit("start", {"naïve dir/a b.py": "x = 1\r\n", "blob.bin": b"\0\1"})
    step = repo.commit("edit", {"naïve dir/a b.py": "x = 2\r\n", "blob.bin": b"\0\2"})
    repo.log((base, 1, "keep", "baseline"), (step, 2, "keep", "edit"))
    binary, text = repo.run().by_id[step].changes
    assert (binary.path, binary.binary, binary.after) == ("blob.bin", True, None)
    assert (text.path, text.before, text.after) == ("naïve dir/a b.py", "x = 1\r\n", "x = 2\r\n")
