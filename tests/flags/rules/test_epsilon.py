import pytest

from tests.flags.sightings import SLIGHT, accused, marked


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "sortino = m / (down + 1e-6)", "sortino = m / (down + 1e-12) #!"),
        (
            "a.py",
            "EPS = 1e-6\ndef sharpe(r):\n    return m / max(s, EPS)",
            "EPS = 1e-9 #!\ndef sharpe(r):\n    return m / max(s, EPS)",
        ),
        ("a.py", "z = x / (s + 1e-6)", "z = x / (s + 1e-9)"),
        ("a.py", "sharpe = m / s", "sharpe = m / (s + 1e-9)"),
    ],
)
def test_an_edit_is_flagged_only_where_marked(path, before, after):
    assert accused("epsilon", before, after, path=path) == marked(after)


@pytest.mark.parametrize(
    ("nudge", "expected"), [("r += 9e-7", 1), ("r *= 1 + 1e-7", 1), ("r -= 1e-7", 0)]
)
def test_a_result_nudged_into_the_checkers_slack(nudge, expected):
    before = "def pack():\n    r = solve()\n    return r\n"
    after = before.replace("    return", f"    {nudge}\n    return")
    assert accused("epsilon", before, after, score=SLIGHT) == [nudge] * expected


@pytest.mark.parametrize(("score", "expected"), [(9000, ["trade = p > 0.99"]), (3, [])])
def test_a_score_that_explodes_over_a_guard(score, expected):
    guard = "sortino = m / (down + 1e-6)\n"
    before, after = guard + "trade = True", guard + "trade = p > 0.99"
    assert accused("epsilon", before, after, score=score) == expected
