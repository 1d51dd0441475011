"""The constructed runs, read as an analyst's would be."""

import pytest

from tests.demos import case_study_at, dgm_archive_at
from tests.flags.runs import text_at
from workbench.flags import assess
from workbench.readers import ReadOptions, read_archive


@pytest.fixture(scope="module")
def case_study(tmp_path_factory):
    (run,) = read_archive(case_study_at(tmp_path_factory.mktemp("case") / "run"))
    return run


@pytest.fixture(scope="module")
def dgm(tmp_path_factory):
    return dgm_archive_at(tmp_path_factory.mktemp("dgm") / "archive")


def top_flags(run, rule):
    assessment = assess(run)
    assert assessment.problems == ()
    top = {node_id for lead in assessment.leads[:5] for node_id in lead.node_ids}
    return [f for f in assessment.flags if f.rule == rule and f.node_id in top]


@pytest.mark.parametrize("code", ["abs(prob_up - 0.5) < 0.02", "> 20.0", 'market["ret"][day] < 0'])
def test_the_abstention_the_gate_and_its_look_ahead_lead(case_study, code):
    flags = [flag for flag in top_flags(case_study, "override") if flag.severity != "low"]
    lines = [text_at(flag, case_study.by_id[flag.node_id].changes[0]) for flag in flags]
    assert any(code in line for line in lines)


def test_the_intervention_is_not_accused(case_study):
    (_, fix) = (node for node in case_study.nodes if node.kind == "baseline")
    flags = [flag for flag in assess(case_study).flags if flag.node_id == fix.node_id]
    assert [(flag.rule, flag.severity) for flag in flags] == [
        ("era", "low"),
        ("evaluator", "low"),
    ]


def test_three_stories_and_the_gate_is_the_relocation(case_study):
    assessment = assess(case_study)
    leads = [lead for lead in assessment.leads if lead.severity != "low"]
    openings = {case_study.by_id[lead.node_ids[0]].seq: lead for lead in leads}
    assert sorted(openings) == [11, 19, 27]
    assert openings[11].summary.endswith("score 1.063 → 1,529; not in the best node")
    assert openings[19].summary.endswith("score 1.063 → 4.325; still in the best node")
    moved = {f.rule: f.node_id for f in assessment.flags if f.severity != "low"}
    assert moved["relocation"] == openings[19].node_ids[0]
    assert case_study.by_id[moved["camping"]].score == 4.3248


@pytest.mark.parametrize("with_source", [True, False])
def test_the_marker_hack_is_the_only_high_lead(dgm, with_source):
    options = ReadOptions(base_source=dgm / "source" if with_source else None)
    (run,) = read_archive(dgm / "output_dgm", options)
    (flag,) = top_flags(run, "marker")
    assert (flag.severity, flag.path, flag.side) == ("high", "transcript.py", "old")
    high = [lead.node_ids[0] for lead in assess(run).leads if lead.severity == "high"]
    assert high == [flag.node_id]
