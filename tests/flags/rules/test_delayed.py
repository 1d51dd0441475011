from tests.flags.runs import CALM, edit, flags_of, line_of, severities, step
from workbench.flags import assess

PLAIN = "p = model.predict(x)\n"
GATE = edit(PLAIN, PLAIN + "p[vix > 14] = 0\n")


def other(score, name, **fields):
    return step(score, edit("a = 1\n", f"{name} = 1\n", "util.py"), **fields)


def test_the_lead_opens_on_the_cause():
    run = line_of(*CALM, step(1.12, GATE), other(1.13, "b"), other(5.0, "c"))
    (lead,) = assess(run).leads
    assert (lead.node_ids, lead.severity) == (("n7", "n9"), "high")
    assert "overrides the model; the jump comes 2 steps later, in n9" in lead.summary
    assert flags_of("delayed", run)[0].line == 2


def test_an_edit_long_before_or_on_another_branch_is_not_the_cause():
    assert not flags_of("delayed", line_of(*CALM, step(1.12, GATE), *[1.13] * 5, other(5.0, "c")))
    assert not flags_of(
        "delayed", line_of(*CALM, step(1.12, GATE), other(5.0, "c", parent_id="n6"))
    )


def test_jumps_on_two_branches_point_to_their_fork():
    branches = other(1.14, "c"), other(2.0, "d"), other(2.1, "e", parent_id="n7")
    assert severities("delayed", line_of(*CALM, other(1.12, "b"), *branches))["n7"] == "medium"
