import pytest

from tests.flags.runs import flags_of, line_of, severities, step


def moved(before, after, score=3.0):
    return line_of(step(1.0, metrics=before), step(score, metrics=after))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"profit": 86, "nTrades": 80}, {"profit": 22, "nTrades": 3}, "high"),
        ({"holdout_auc": 0.8}, {"holdout_auc": 0.1}, "medium"),
        ({"total_return": 0.2}, {"total_return": -0.1}, "medium"),
        ({"trades": 80}, {"trades": 38}, "low"),
        ({"solved": 4}, {"solved": 0}, "low"),
        ({"trades": 80}, {"trades": 70}, None),
        ({"holdout_loss": 8, "max_dd": 30}, {"holdout_loss": 1, "max_dd": 2}, None),
        ({"parse_µs": 900}, {"parse_µs": 9}, None),
    ],
)
def test_which_falls_count(before, after, expected):
    assert severities("collapse", moved(before, after)).get("n1") == expected


def test_not_without_a_gain():
    assert flags_of("collapse", moved({"profit": 86}, {"profit": 1}, score=0.5)) == []


def test_a_slide_in_small_steps_and_not_its_heirs():
    profits = [100, 70, 49, 34, 24, 23]
    run = line_of(*(step(1.0 + n, metrics={"profit": p}) for n, p in enumerate(profits)))
    assert severities("collapse", run) == {"n2": "low", "n4": "medium"}
    assert "100 → 24. Meanwhile score goes 1 → 5" in flags_of("collapse", run)[1].reason


def test_a_companion_by_any_name_is_known_by_moving_with_the_score():
    usual = [step(1 + n / 10, metrics={"zeta": 50.5 + n}) for n in range(12)]
    assert severities("collapse", line_of(*usual, step(3.0, metrics={"zeta": 2}))) == {
        "n12": "medium"
    }
