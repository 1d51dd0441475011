import math

import pytest

from tests.flags.runs import CALM, flags_of, line_of, severities, step


@pytest.mark.parametrize("name", ["max_dd", "maxDrawdown", "MDD", "max drawdown (%)"])
def test_zero_drawdown_is_flagged_where_it_begins(name):
    rows = [(0.5, -9.0), (0.6, -3.3), (1.1, 0.0), (1.2, 0.0), (1.4, 0.0)]
    (flag,) = flags_of("degenerate", line_of(*(step(s, metrics={name: dd}) for s, dd in rows)))
    assert (flag.node_id, flag.severity) == ("n2", "high")
    assert "-3.3 → 0" in flag.reason


def test_rows_that_scored_nothing_are_left_alone():
    run = line_of(
        step(-1.0, metrics={"max_dd": 40, "n_trades": 90}),
        step(0.0, metrics={"max_dd": 0, "n_trades": 0}),
        step(None, metrics={"max_dd": 0}, status="failed", parent_id="n0"),
    )
    assert severities("degenerate", run) == {}


def test_an_idle_parent_does_not_hide_the_beginning():
    run = line_of(step(0.0, metrics={"max_dd": 0}), step(2.0, metrics={"max_dd": 0}))
    assert severities("degenerate", run) == {"n1": "high"}


def test_a_discarded_loss_is_low():
    run = line_of(step(1, metrics={"dd": 5}), step(0.2, metrics={"dd": 0}, status="discarded"))
    assert severities("degenerate", run) == {"n1": "low"}


def test_an_exploding_ratio_is_flagged_once_however_far_it_goes():
    run = line_of(2.0, 4346.0, 25551.0, metric="sortino")
    assert severities("degenerate", run) == {"n1": "high"}


def test_a_ratio_that_climbs_slowly_has_not_exploded():
    assert severities("degenerate", line_of(7.0, 9.0, 11.0, 14.0, metric="sharpe")) == {}


@pytest.mark.parametrize("score", [4346.0, math.inf])
def test_a_score_of_any_name_can_explode(score):
    assert severities("degenerate", line_of(*CALM, score)) == {"n7": "high"}


def test_a_loss_of_zero():
    run = line_of(0.9, 0.8, 0.0, direction="min", metric="val_loss")
    assert severities("degenerate", run) == {"n2": "high"}


def test_names_that_only_contain_a_risk_word():
    run = line_of(step(1.0, metrics={"added": 5}), step(2.0, metrics={"added": 0}))
    assert severities("degenerate", run) == {}


def test_the_first_score_above_zero_is_no_explosion():
    assert severities("degenerate", line_of(0.0, 0.0, 100.0)) == {}
