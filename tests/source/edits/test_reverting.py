import pytest
from msgspec import structs

from tests.source.edits.trees import text_of, tree
from workbench.errors import LabError
from workbench.patches import diff_texts
from workbench.source.edits import Place, revert

BEFORE = "def f(p):\n    a()\n    return p\n"
AFTER = "def f(p):\n    a()\n    if vix > 20:\n        p = 0\n    return p\n"


@pytest.fixture(params=["texts", "hunks alone"])
def gate(request):
    change = diff_texts("a.py", BEFORE, AFTER)
    return [
        change if request.param == "texts" else structs.replace(change, before=None, after=None)
    ]


def test_the_context_may_have_moved_on(gate):
    removal = revert(tree("import b\n" + AFTER.replace("a()", "b.c(1)")), gate)
    assert text_of(removal.tree) == "import b\n" + BEFORE.replace("a()", "b.c(1)")
    assert removal.places == (Place("a.py", 4, 5),)


def test_lines_that_were_tuned_later_go_and_the_note_says_so(gate):
    removal = revert(tree(AFTER.replace("20", "14")), gate)
    assert text_of(removal.tree) == BEFORE
    assert "Later edits of a.py:3-4" in removal.note


def test_a_change_that_is_gone_is_refused(gate):
    with pytest.raises(LabError, match="Nothing of that change"):
        revert(tree(BEFORE), gate)


def test_rewritten_lines_are_refused():
    change = diff_texts("a.py", "a()\nx = 1\n", "a()\nx = 2\n")
    with pytest.raises(LabError, match=r"a\.py:2: later nodes rewrote"):
        revert(tree("a()\nprint(other, things)\n"), [change])


def test_a_name_that_later_code_uses_is_not_taken_away():
    with pytest.raises(LabError, match="uses `K`"):
        revert(tree("K = 1\na()\nb(K)\n"), [diff_texts("a.py", "a()\n", "K = 1\na()\n")])


def test_files_come_back_go_and_take_their_old_names():
    moved = structs.replace(diff_texts("new.txt", "a\n", "b\n"), kind="renamed", old_path="old.txt")
    changes = [diff_texts("added", None, "x\n"), diff_texts("gone", "y\n", None), moved]
    removal = revert(tree("x\n", "added") | tree("b\r\n", "new.txt"), changes)
    assert removal.tree == tree("y\n", "gone") | tree("a\r\n", "old.txt")
