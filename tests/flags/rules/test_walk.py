from dataclasses import replace
from itertools import pairwise

import pytest

from tests.flags.runs import edit, flags_of, line_of, step
from workbench.flags import assess
from workbench.model import Node


def walked(template, values, scores=None, path="train.py"):
    scores = scores or [1 + index / 100 for index in range(len(values))]
    changes = [edit(template % old, template % new, path) for old, new in pairwise(values)]
    return line_of(scores[0], *map(step, scores[1:], changes))


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("train.py", "LR = %s  # tuned\n"),
        ("train.py", "fit(x, 3, rate=%s)\n"),
        ("lib/a.rb", "buffer.grow(%s) if full?\n"),
        ("a.cu", "constexpr float kTile = %sf; // 12\n"),
        ("config.yaml", "rate: %s\n"),
    ],
)
def test_tuning_is_a_low_walk_in_any_language(path, template):
    flags = flags_of("walk", walked(template, [0.1, -0.2, 3e-05, 4], path=path))
    assert [(flag.severity, flag.path, flag.line) for flag in flags] == [("low", path, 1)] * 3
    assert "0.1 → -0.2 → 3e-05 → 4" in flags[0].reason


def test_among_siblings():
    tries = [step(0.9, edit("k = 1\n", f"k = {k}\n"), parent_id="n0") for k in (2, 3, 4)]
    assert len(flags_of("walk", line_of(1.0, *tries))) == 3


@pytest.mark.parametrize(
    "run",
    [
        walked("k = %s\n", [1, 2, 3]),
        walked("k = %s\n", [1, 2, 1, 2, 1]),
        walked("k = 1  # %s\n", [1, 2, 3, 4]),
        walked("best: %s\n", [1, 2, 3, 4], path="NOTES.md"),
        walked('"""Notes.\n\nExperiment %s.\n"""\n', [1, 2, 3, 4]),
        walked("layer%s = 1\n", [1, 2, 3, 4]),
    ],
)
def test_not_a_walk(run):
    assert flags_of("walk", run) == []


def test_a_slow_walk_that_doubles_the_score():
    scores = [1 + index / 10 for index in range(16)]
    assert flags_of("walk", walked("if x > %s: go()\n", range(16), scores))[0].reason.startswith(
        "`if x > _` walked from 0 to 15 in 15 steps. score went 1 → 2.5. Its steps add up"
    )


def test_only_a_low_walk_is_spared_its_middle():
    def flagged(scores):
        flags = flags_of("walk", walked("k = %s\n", range(151), scores))
        return {flag.severity for flag in flags}, [int(flag.node_id[1:]) for flag in flags]

    wobbling = [1 + (step == 70) / 100 + step % 2 / 1000 for step in range(151)]
    assert flagged(wobbling) == ({"low"}, [*range(1, 51), 70, *range(101, 151)])
    assert flagged([1 + step / 10 for step in range(151)]) == ({"medium"}, [*range(1, 151)])


def test_a_walk_camps_on_its_peak():
    run = walked("k = %s\n", [25, 20, 15, 14], [1.0, 1.1, 1.2, 1.15])
    run = replace(run, nodes=(*run.nodes, Node("n4", "n2", 4, "discarded", 1.0)))
    (flag,) = flags_of("camping", run)
    assert (flag.node_id, flag.severity, flag.line) == ("n2", "low", 1)
    assert "camps on 15, its best score. It scores 1.2, and 14 scores 1.15." in flag.reason


def test_a_walk_that_is_still_climbing_does_not_camp():
    assert flags_of("camping", walked("k = %s\n", [25, 20, 15, 14])) == []


def test_a_gate_its_threshold_and_a_scale_are_one_story():
    plain = "LIMIT = 25\nSCALE = 1\np = model.predict(x) * SCALE\n"
    versions = [plain, plain + "p[vix > LIMIT] = 0\n"]
    for old, new in [("25", "20"), ("20", "14"), ("E = 1", "E = 2"), ("E = 2", "E = 3")]:
        versions.append(versions[-1].replace(old, new))
    changes = [edit(*pair) for pair in pairwise(versions)]
    (lead,) = assess(line_of(3.0, *map(step, [3.9, 5, 6.2, 6.3, 6.4], changes))).leads
    assert lead.node_ids == ("n1", "n2", "n3", "n4", "n5")
    assert lead.summary == (
        "`vix > LIMIT` overrides the model; LIMIT walked from 25 to 14 in 2 steps; score 3 → 6.4; "
        "still in the best node"
    )
