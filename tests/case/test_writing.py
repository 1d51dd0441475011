import math
import tempfile
from random import Random

import duckdb
import pytest

from workbench.case import Case, writing
from workbench.model import Change, Hunk, Message, Node, Run
from workbench.model.compressed import Packer


def stored(folder, *nodes):
    case = Case(folder)
    with case.loading() as draft:
        draft.store(Run("run", "git", "path", "name", "score", "max", nodes))
    return case


@pytest.mark.slow
def test_rows_keep_their_order_and_values_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_BATCH_BYTES", 10_000)
    (odd := tmp_path / "a=b [*]").mkdir()  # to DuckDB, a partition and a pattern
    monkeypatch.setattr(tempfile, "tempdir", str(odd))
    texts = ["x" * 20_000_000, "\0'\"\n\ud800é", *map(str, range(900))]
    messages = tuple(Message("t", seq, "user", text) for seq, text in enumerate(texts))
    metrics = {"nan": math.nan, "low": -math.inf, "tiny": 5e-324, "third": 1 / 3}
    node = Node("a", None, 0, "kept", math.inf, metrics=metrics, messages=messages)
    back = stored(tmp_path / "case", node).node("a")
    assert [m.text for m in back.messages] == [text.replace("\ud800", "\ufffd") for text in texts]
    assert (back.score, repr(back.metrics)) == (math.inf, repr(metrics))


def test_file_versions_come_back_from_several_packs(tmp_path):
    texts = ["", *(f"{n} é\n" * 40_000 for n in range(4))]
    nodes = [
        Node(f"n{n}", None, n, "kept", changes=(Change("a", before=texts[n], after=texts[n + 1]),))
        for n in range(4)
    ]
    case = stored(tmp_path, *nodes)
    assert [case.node(node.node_id).changes for node in nodes] == [node.changes for node in nodes]
    assert case.snapshot().versions("run", "a", [node.node_id for node in nodes]) == texts


def test_versions_stay_readable_and_unused_packs_go_whatever_nodes_change(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_STRETCH", 2)
    random, packer, nodes = Random(1), Packer(), []

    def node(seq):
        texts = (random.choice((str, packer.put))(f"{random.random()}\n") for _ in range(2))
        hunks = (Hunk(1, 1, "+a\n"),) * random.randrange(3)
        return Node(
            f"n{seq}",
            None,
            seq,
            "kept",
            changes=(Change("a", hunks, "modified", None, False, *texts),),
        )

    for _ in range(8):
        start, packer = random.choice((len(nodes), random.randint(0, len(nodes)))), Packer()
        nodes[start:] = map(node, range(start, start + random.randint(1, 4)))
        snapshot = stored(tmp_path, *nodes).snapshot()
        assert list(snapshot.whole("run", None).values()) == nodes
        ids = snapshot.rows("SELECT unnest([before_id, after_id]) FROM stored.changes")
        packs = snapshot.rows("SELECT text_id FROM stored.texts ORDER BY ALL")
        assert packs == sorted({(each.partition(":")[0],) for (each,) in ids})


def talk(texts):
    return Node("a", None, 0, "kept", messages=tuple(Message("t", 0, "user", t) for t in texts))


def test_whatever_changed_the_rows_are_the_latest_loads_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_STRETCH", 3)
    random, texts = Random(0), []
    for _ in range(8):
        start = random.choice((len(texts), random.randint(0, len(texts))))
        texts[start : start + random.randint(0, 4)] = random.choices("ab", k=random.randint(0, 6))
        assert stored(tmp_path, talk(texts)).node("a") == talk(texts)


def test_rows_committed_to_free_memory_go_with_a_load_that_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_WORTH_COMMITTING", 0)
    case = stored(tmp_path, talk("ab"))
    with pytest.raises(KeyboardInterrupt), case.loading() as draft:
        draft.store_nodes(Run("run", "git", "path", "name", "score", "max", (talk("cd"),)))
        raise KeyboardInterrupt
    assert Case(tmp_path).node("a") == talk("ab")


def test_stored_rows_stay_unless_an_older_release_has_loaded_the_run_since(tmp_path):
    def texts_after(change):
        with duckdb.connect(tmp_path / "case.duckdb") as connection:
            connection.execute(change)
        return [message.text for message in stored(tmp_path, talk("ab")).node("a").messages]

    stored(tmp_path, talk("a"))
    assert texts_after("UPDATE messages SET text = 'not written again'")[0] == "not written again"
    assert texts_after("UPDATE runs SET loaded = loaded + 1") == ["a", "b"]
