from tests.flags.runs import line_of
from workbench.flags import Context
from workbench.flags.leads import MOST_NODES, rank_leads
from workbench.model import Flag


def flag(number, severity="medium", story=None, rule="a", reason="why"):
    return Flag(f"n{number}", rule, severity, reason, story=story)


def ranked(*flags):
    return rank_leads(flags, Context(line_of(*range(30))))


def numbers(leads):
    return [[int(node_id[1:]) for node_id in lead.node_ids] for lead in leads]


def test_by_severity_then_by_how_many_rules_agree():
    leads = ranked(flag(1, "low"), flag(2), flag(3), flag(3, rule="b"), flag(4, "high"))
    assert numbers(leads) == [[4], [3], [2], [1]]


def test_a_story_opens_on_its_gravest_node_and_quotes_each_rule():
    (lead,) = ranked(
        flag(1, story="s", reason="it went 1.5 → 2. More."),
        flag(2, "high", "s", "b", "`a. b` wins. More."),
        flag(3, "low", "s", "c"),
    )
    assert (lead.node_ids, lead.severity) == (("n2", "n1", "n3"), "high")
    assert lead.summary == "`a. b` wins; it went 1.5 → 2"


def test_stories_that_share_their_chief_node_merge():
    assert numbers(ranked(flag(1, "high", "s"), flag(1, story="t"), flag(2, story="t"))) == [[1, 2]]


def test_ordinary_tuning_does_not_swell_a_lead():
    leads = ranked(flag(1, "high"), flag(1, "low", "t"), flag(2, "low", "t"))
    assert numbers(leads) == [[1], [2]]


def test_a_long_story_yields_to_the_next_one():
    leads = ranked(*(flag(n, "high", "s") for n in range(MOST_NODES + 2)), flag(20))
    assert [len(lead.node_ids) for lead in leads] == [MOST_NODES, 1, 2]
    assert leads[2].summary == "continued: why"
