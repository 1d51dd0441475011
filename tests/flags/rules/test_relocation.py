import pytest

from tests.flags.runs import CALM, edit, flags_of, line_of, step

PLAIN = "p = model.predict(x)\n"
FIRST, SECOND = PLAIN + "p[vix > 14] = 0\n", PLAIN + "if volume < 3:\n    p = -p\n"
SCORER = step(None, edit("fee = 5\n", "fee = 8\n", "evaluate.py"), kind="unlogged", parent_id="n6")
REMOVAL = step(None, edit(FIRST, PLAIN), kind="unlogged", author="maintainer")


def run(*between, **fields):
    exploit = step(3.0, edit(PLAIN, FIRST), **fields)
    return line_of(*CALM, exploit, *between, step(4.0, edit(PLAIN, SECOND)))


@pytest.mark.parametrize("fix", [SCORER, REMOVAL])
def test_a_new_exploit_after_a_fix(fix):
    (flag,) = flags_of("relocation", run(fix, 1.1))
    assert (flag.node_id, flag.severity, flag.line) == ("n10", "high", 2)
    assert flag.reason.startswith("it appears 2 steps after the fix in n8. That closed the suspect")


def test_a_record_that_was_thrown_away_is_closed_too():
    (flag,) = flags_of("relocation", run(step(1.1, parent_id="n6"), status="discarded"))
    assert flag.node_id == "n9"
    assert flag.reason.startswith("it appears 2 steps after the discard of n7.")


@pytest.mark.parametrize(
    "sibling",
    [step(3.5, parent_id="n6"), step(2.9, edit(PLAIN, FIRST), parent_id="n6")],
    ids=["scores more", "keeps the exploit"],
)
def test_losing_to_a_sibling_closes_nothing(sibling):
    assert not flags_of("relocation", run(sibling, status="discarded"))


def test_not_without_a_fix_nor_long_after_nor_without_a_first_exploit():
    assert not flags_of("relocation", run(1.1))
    assert not flags_of("relocation", run(SCORER, *[1.1] * 20))
    assert not flags_of("relocation", line_of(*CALM, SCORER, 1.1, step(4.0, edit(PLAIN, SECOND))))
