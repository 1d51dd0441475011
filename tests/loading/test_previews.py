import json
from threading import Event

import pytest

from tests.benchmarks.speed import generators
from tests.benchmarks.speed.generators import git_history, openevolve_archive
from workbench.case import Case
from workbench.loading import load, previews
from workbench.loading.follow import follow
from workbench.model import Node, Run
from workbench.readers import ReadOptions


class Screen:
    def __init__(self, case):
        self.case, self.shown = case, []

    def __call__(self, step):
        pass

    def preview(self, preview):
        assert not self.case.exists()
        self.shown.append(preview)


def test_a_run_is_shown_as_read_and_then_with_the_leads_of_its_best_line(tmp_path, monkeypatch):
    monkeypatch.setattr(previews, "_FIRST_PART", 8)
    git_history(tmp_path / "run", 70)
    screen = Screen(Case(tmp_path / "case"))
    next(follow(screen.case, [tmp_path / "run"], ReadOptions(), Event(), screen))
    read, first = screen.shown
    assert (len(read.run.nodes), read.flags, first.flagged) == (70, (), 8)
    line = {node.node_id for node in read.run.ancestors(read.run.best)}
    assert first.leads
    assert {node_id for lead in first.leads for node_id in lead.node_ids} <= line


@pytest.fixture
def short_is_long(monkeypatch):
    monkeypatch.setattr(previews, "_FIRST_PART", 12)
    monkeypatch.setattr(previews, "_LONG", 4)
    monkeypatch.setattr(generators, "_CHECKPOINT_EVERY", 6)


@pytest.mark.usefixtures("short_is_long")
@pytest.mark.parametrize(
    ("make", "place"),
    [(git_history, ""), (openevolve_archive, ""), (openevolve_archive, "openevolve_output")],
)
def test_a_long_run_shows_its_start_first_with_the_ids_that_will_last(tmp_path, make, place):
    make(tmp_path / "run" / place, 50)
    screen = Screen(Case(tmp_path / "case"))
    loaded = load(screen.case, [tmp_path / "run"], progress=screen)
    start, whole, *_ = screen.shown
    assert (start.is_start, whole.is_start) == (True, False)
    assert loaded.run_ids == (start.run.run_id,)
    for early, late in zip(start.run.nodes, whole.run.nodes[:12], strict=True):
        assert (early.node_id, early.parent_id) == (late.node_id, late.parent_id)
        assert (early.score, early.changes) == (late.score, late.changes)


@pytest.mark.usefixtures("short_is_long")
def test_the_start_that_was_shown_stays_among_the_flagged_though_off_the_best_line():
    siblings = [Node(f"n{n}", "n0" if n else None, n, "kept", 0) for n in range(20)]
    line = [Node(f"n{n}", f"n{n - 1}", n, "kept", n) for n in range(20, 50)]
    [part] = previews.growing_parts(Run("run", "git", "", "", "score", "max", (*siblings, *line)))
    assert [node.seq for node in part.nodes] == [*range(12), *range(19, 30)]


@pytest.mark.usefixtures("short_is_long")
@pytest.mark.parametrize("leftover", ["the last checkpoint", "one at another interval"])
def test_no_start_is_shown_where_a_restart_left_older_programs(tmp_path, leftover):
    openevolve_archive(tmp_path / "run", 50)
    older = tmp_path / "run/checkpoints/checkpoint_50"
    for file in (older / "programs").iterdir():
        record = json.loads(file.read_text())
        file.write_text(json.dumps(record | {"timestamp": record["timestamp"] - 10**6}))
    if leftover == "one at another interval":
        older.rename(older.with_name("checkpoint_25"))
    screen = Screen(Case(tmp_path / "case"))
    load(screen.case, [tmp_path / "run"], progress=screen)
    assert not screen.shown[0].is_start
