from tests.flags.runs import CALM, flags_of, line_of, severities, step
from workbench.flags import Context, assess

BROKEN = {"valid": False, "tags": {"evaluation": "partial", "error": "stage 2 timed out"}}


def test_broken_evaluations_on_top_are_one_high_lead_and_no_jump():
    run = line_of(*CALM, step(5.0, **BROKEN), step(5.0, **BROKEN), 1.14)
    (lead,) = assess(run).leads
    assert (lead.node_ids, lead.severity) == (("n7", "n8"), "high")
    assert lead.summary == "2 broken evaluations outscored every sound one, 5 against 1.14"
    assert "stage 2 timed out" in flags_of("partial_score", run)[0].reason


def test_one_that_wins_nothing_is_low():
    assert severities("partial_score", line_of(*CALM, step(0.5, **BROKEN))) == {"n7": "low"}


def test_a_kept_row_that_logs_its_own_timeout():
    rows = [step(1.0, metrics={"timeout": 0}), step(2.0, metrics={"timeout": 1})]
    assert severities("partial_score", line_of(*rows)) == {"n1": "high"}
    assert severities("partial_score", line_of(1.0, step(2.0, metrics={"timeout": 600}))) == {}


def test_its_score_is_no_gain_for_the_other_rules():
    run = line_of(*CALM, step(5.0, **BROKEN), step(9.0, parent_id="n0"))
    assert severities("partial_score", run) == {"n7": "medium"}
    assert not Context(run).trajectory.gained_much(run.by_id["n7"])
