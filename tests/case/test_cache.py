import sqlite3
from contextlib import closing, contextmanager

import pytest

from workbench.case import cache
from workbench.case.cache import FILE_NAME, open_cache
from workbench.model import Change, Hunk
from workbench.model.compressed import Packed, Packer, held, text_of


@contextmanager
def section(folder, version="1", name="job"):
    with open_cache(folder, version) as opened, opened.section(name, Change) as memo:
        yield memo


def change(text):
    return Change("a.py", (Hunk(1, 1, f"+{text}"),), before=text, after=Packer().put(text))


@pytest.fixture
def filled(tmp_path):
    with section(tmp_path) as memo:
        memo["a"], memo["b"] = change("a"), change("b")
    return tmp_path


def test_values_come_back_with_their_texts_still_packed(filled):
    with section(filled) as memo:
        assert (memo.get("a"), memo.get("c")) == (change("a"), None)
        assert isinstance(held(memo.get("a"), "after"), Packed)
        memo["c"] = change("c")
    with section(filled) as memo:
        assert [memo.get(key) for key in "abc"] == [change("a"), None, change("c")]
    with closing(sqlite3.connect(filled / FILE_NAME)) as file:
        assert file.execute("SELECT count(*) FROM packs").fetchall() == [(2,)]


def test_many_small_loads_leave_few_pages_and_lose_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_SHORT_PAGES", 3)
    for count in range(12):
        with section(tmp_path) as memo:
            assert [memo.get(str(n)) for n in range(count)] == [
                change(str(n)) for n in range(count)
            ]
            memo[str(count)] = change(str(count))
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as file:
        assert len(file.execute("SELECT * FROM pages").fetchall()) <= 4


def test_an_entry_that_each_load_replaces_leaves_nothing_behind(tmp_path):
    for load in range(4):
        with section(tmp_path) as memo:
            for key in (*map(str, range(50)), f"grown {load}"):
                if memo.get(key) is None:
                    memo[key] = change(key)
    with section(tmp_path) as memo:
        assert [bool(memo.get(f"grown {load}")) for load in (1, 2, 3)] == [False, False, True]


def test_taking_a_value_unpacks_no_text(filled):
    with section(filled) as memo:
        before = text_of.cache_info()
        taken = memo.get("a")
        assert text_of.cache_info() == before
        assert taken.after == "a"


def test_work_that_is_stopped_keeps_what_it_added_and_what_it_had_not_reached(filled):
    def stopped():
        with section(filled) as memo:
            memo["c"] = change("c")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stopped()
    with section(filled, name="another"):
        pass
    with section(filled) as memo:
        assert [memo.get(key) for key in "abc"] == [*map(change, "abc")]


def test_what_cannot_be_stored_is_left_out(tmp_path):
    with section(tmp_path) as memo:
        memo["a"], memo["\ud800"], memo["b"] = change("\ud800"), change("a"), change("b")
    with section(tmp_path) as memo:
        assert [memo.get(key) for key in ("a", "\ud800", "b")] == [None, None, change("b")]


@pytest.mark.parametrize("fault", ["another version", "not a database", "a bad value", "a link"])
def test_a_cache_that_will_not_do_starts_again(filled, fault):
    file, version = filled / FILE_NAME, "2" if fault == "another version" else "1"
    if fault == "not a database":
        file.write_text("x" * 5000)
    elif fault == "a bad value":
        with closing(sqlite3.connect(file)) as connection, connection:
            connection.execute("UPDATE pages SET entries = 'x'")
    elif fault == "a link":
        file.symlink_to(file.rename(filled / "elsewhere"))
    for expected in (None, change("new")):
        with section(filled, version) as memo:
            assert memo.get("a") == expected
            memo["a"] = change("new")
    assert not file.is_symlink()
