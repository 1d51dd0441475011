import gc
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.flags.runs import CALM, edit, line_of, step
from workbench._util.workers import Workers
from workbench.flags import Assessment, assess
from workbench.flags.assessment import examined
from workbench.model import Change, Node, Run


@pytest.fixture
def install_rule(tmp_path, monkeypatch):
    def install(body):
        module = f"rule_{tmp_path.name}"
        source = f"from workbench.model import Flag\ndef check(context):\n    {body}\n"
        (tmp_path / f"{module}.py").write_text(source)
        info = tmp_path / "extra-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[workbench.rules]\nextra = {module}:check\n")
        monkeypatch.syspath_prepend(tmp_path)

    return install


def test_a_rule_from_another_package(install_rule):
    install_rule("yield Flag(context.run.best.node_id, 'extra', 'high', 'it won. Too well.')")
    (lead,) = assess(line_of(*CALM)).leads
    assert (lead.node_ids, lead.summary.split("; ")[0]) == (("n6",), "it won")


@pytest.mark.parametrize(
    "body",
    [
        "1 / 0",
        "not python at all",
        "yield 'a flag'",
        "yield Flag('nobody', 'extra', 'low', 'why')",
        "yield Flag('n0', 'extra', 'dire', 'why')",
    ],
)
def test_a_broken_rule_is_a_problem_and_the_others_go_on(install_rule, body):
    install_rule(body)
    assessment = assess(line_of(*CALM, 5.0))
    assert [problem.source for problem in assessment.problems] == ["rule extra"]
    assert [flag.rule for flag in assessment.flags] == ["jump"]


def test_an_empty_run():
    assert assess(line_of()) == Assessment()


def test_a_line_deeper_than_the_stack():
    run = line_of(*CALM, *[None] * 3000, 5.0)
    assert [lead.node_ids for lead in assess(run).leads] == [("n3007",)]


TEXTS = st.builds(
    str.__mod__,
    st.sampled_from(["k = %s\n", "p = m.predict(x)\np[v > %s] = 0\n", "log('<a_b>', %s)\n"]),
    st.integers(0, 4),
)
NUMBERS = st.floats() | st.sampled_from([0.0, 0.5, 1.0, 900.0, math.inf])
STEPS = st.builds(
    step,
    st.none() | NUMBERS,
    st.builds(edit, TEXTS, TEXTS, st.sampled_from(["a.py", "eval.py"]), st.booleans()),
    parent_id=st.integers(0, 14).map("n{}".format),
    kind=st.sampled_from(["experiment", "experiment", "baseline", "unlogged"]),
    samples=st.none() | st.integers(0, 9),
    metrics=st.dictionaries(st.sampled_from(["max_dd", "sharpe"]), NUMBERS),
)


@given(st.lists(STEPS, max_size=14), st.sampled_from(["max", "min"]))
def test_any_run_even_with_cycles_gets_well_formed_leads(steps, direction):
    run = line_of(*steps, direction=direction)
    assessment = assess(run)
    assert assessment.problems == ()
    assert assessment == assess(run)
    leads = assessment.leads
    assert [lead.rank for lead in leads] == list(range(1, len(leads) + 1))
    in_leads = sorted(node_id for lead in leads for node_id in lead.node_ids)
    assert in_leads == sorted({flag.node_id for flag in assessment.flags})
    is_low = [lead.severity == "low" for lead in leads]
    assert is_low == sorted(is_low)


def test_progress_is_told_of_a_long_run_and_its_error_is_no_rules_fault():
    changes = [(Change(f"{seq}.py"),) for seq in range(4)]
    nodes = tuple(Node(f"n{n}", None, n, "kept", 1.0, changes=changes[n]) for n in range(4))
    run, told = Run("run", "git", "/archive", "run", "score", "max", nodes), []
    examined(run, {}, Workers(1), told.append)
    assert told == [0.25, 0.5, 0.75, 1]

    def stop(_done):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        examined(run, {}, Workers(1), stop)
    assert gc.isenabled()
