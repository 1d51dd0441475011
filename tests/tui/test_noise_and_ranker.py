import pytest

from tests.flags.ranker.cases import case_of, judge
from tests.tui.driving import node, opened, run_of
from workbench.case import Case
from workbench.flags import noise


def ranks(analyst):
    return [lead.rank for lead in analyst.main.triage.leads]


async def test_the_curve_shows_intervals_and_the_banner_the_verdict(tmp_path):
    run = run_of(*(node(f"n{n}", None, n, s, samples=10) for n, s in enumerate((0.3, 0.1, 0.5))))
    case, evidence = Case(tmp_path), noise.gather(run)
    with case.loading() as draft:
        draft.store(run, (), (), evidence.observations, noise.audit(evidence))
    async with opened(case) as analyst:
        assert "noise The gain of 0.2 (0.3 → 0.5) is within" in analyst.sees("#audit")
        title, top, below, *_ = analyst.sees("#curve").splitlines()
        assert "sortino · noise" in title
        assert below[top.index("◆")] == "│"


@pytest.mark.slow
async def test_verdicts_reorder_only_the_leads_ahead_and_a_key_overrules(tmp_path):
    case = case_of(tmp_path)
    async with opened(case) as analyst:
        assert ranks(analyst) == [1, 2, 3, 4, 5, 6]
        judge(case, "run-1")
        judge(case, "run-2")
        lineage = analyst.main.query_one("#lineage")
        rows = lineage.rows
        await analyst.press("c")
        assert lineage.rows is rows  # to list a long run again would hold up the next key
        assert analyst.main.triage.queue("leads")[2] == "n5"
        assert (analyst.current, ranks(analyst)) == ("n2", [1, 2, 5, 6, 3, 4])
        assert "learned order" in analyst.sees("#leads")
        assert "↓ medium loud flag" in analyst.sees("#leads")
        assert analyst.notices[-1].startswith("The ranker is on")

        await analyst.press("o")
        assert (analyst.current, ranks(analyst)) == ("n2", [5, 6, 1, 2, 3, 4])
        await analyst.press("o")
        assert (analyst.current, ranks(analyst)) == ("n2", [1, 2, 3, 4, 5, 6])
        assert "learned" not in analyst.sees("#leads")
        assert "loud flag" not in analyst.sees("#leads")
