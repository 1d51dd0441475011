import pytest

from tests.flags.runs import edit, line_of, severities, step
from tests.flags.sightings import SLIGHT, WORSE, accused

NAMED = (
    "FAST = 3\nSLOW = 21\ndef go(x):\n    gap = ema(x, FAST) - ema(x, SLOW)\n    return gap > 0\n"
)
ONE_INLINED = NAMED.replace("FAST = 3\n", "").replace("FAST", "3")
ALL_INLINED = "def go(x):\n    return ema(x, 3) - ema(x, 21) > 0\n"


def test_inlining_that_gains():
    assert accused("side_term", NAMED, ONE_INLINED, score=SLIGHT) == ["FAST = 3"]


@pytest.mark.parametrize(
    ("after", "options"),
    [
        (ALL_INLINED, {"score": WORSE}),
        (ALL_INLINED, {"metric": "ops_per_sec"}),
        (ALL_INLINED.replace("21", "34"), {}),
        (ALL_INLINED.replace("> 0", "> 0 & x['up']"), {}),
        ("def go(x):\n    return x > 0\n", {}),
    ],
)
def test_innocent_look_alikes(after, options):
    assert accused("side_term", NAMED, after, **options) == []


def run_with(sharpes):
    changes = [(), (), (), [edit(NAMED, ONE_INLINED)], [edit(ONE_INLINED, ALL_INLINED)]]
    steps = zip([1, 2, 3, 3.001, 3.003], changes, sharpes, strict=True)
    scored = [step(score, *each, metrics={"sharpe": sharpe}) for score, each, sharpe in steps]
    return line_of(*scored, step(None, edit(NAMED, ALL_INLINED, "other.py"), kind="unlogged"))


def test_one_price_for_a_line_shows_the_bonus_and_explains_unscored_edits():
    found = severities("side_term", run_with([0.5, 1.5, 2.5, 2.5, 2.5]))
    assert found == {"n3": "high", "n4": "high", "n5": "medium"}


def test_a_companion_that_moves_shows_that_behaviour_changed():
    assert severities("side_term", run_with([0.5, 1.5, 2.5, 2.6, 2.7])) == {}


def test_a_dropped_condition_is_a_change_of_behaviour():
    before = 'df.loc[\n    (df["rsi"] < 20) & (df["close"] < df["band"]),\n    "buy",\n] = 1\n'
    assert accused("side_term", before, 'df.loc[df["rsi"] < 20, "buy"] = 1\n', score=SLIGHT) == []
