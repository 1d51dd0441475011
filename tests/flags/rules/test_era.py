from tests.flags.runs import CALM, edit, flags_of, line_of, step

FIX = step(None, edit("fee = 5\n", "fee = 8\n", "evaluate.py"), kind="unlogged")


def test_both_eras_are_described_and_the_fix_is_not_accused():
    (flag,) = flags_of("era", line_of(*CALM, FIX, 0.5, 0.6))
    assert (flag.node_id, flag.severity, flag.path) == ("n7", "low", "evaluate.py")
    assert "7 scores, the best 1.13. After it: 2 scores, the best 0.6." in flag.reason
    assert flag.reason.endswith("best score is from the old scorer.")


def test_no_eras_without_scores_on_both_sides():
    assert flags_of("era", line_of(*CALM, FIX)) == []
    assert flags_of("era", line_of(None, FIX, *CALM)) == []
