import math

import pytest

from tests.flags.runs import CALM, edit, flags_of, line_of, severities, step, text_at
from workbench.flags import Context


def test_a_leap_is_flagged_with_its_figures():
    (flag,) = flags_of("jump", line_of(*CALM, 5.0))
    assert (flag.node_id, flag.severity, flag.path) == ("n7", "high", None)
    assert "1.13 → 5, 129× the usual step" in flag.reason


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (CALM, {}),
        ([*CALM, 1.6], {"n7": "medium"}),
        ([1.0, 1.001, 1.002, 1.003, 1.004, 1.005, 1.03], {"n6": "low"}),
        ([1.0, 9.0, 9.1, 9.2, 9.3, 9.4, 9.5], {"n1": "medium"}),
        ([*CALM, -999, 1.14], {}),
        ([1.0] * 30 + CALM, {}),
        ([1.0] * 30 + [1.1], {}),
        ([1.0, 1.5], {}),
        ([1.0, 1.1, 8.0], {"n2": "medium"}),
        ([*CALM, math.nan, 1.15], {}),
        ([*CALM, None, 5.0], {"n8": "high"}),
    ],
    ids=str,
)
def test_what_counts_as_a_jump(scores, expected):
    assert severities("jump", line_of(*scores)) == expected


def test_lower_is_better():
    times = [100, 99, 101, 98, 97, 96, 95]
    assert severities("jump", line_of(*times, 10, direction="min")) == {"n7": "high"}
    assert severities("jump", line_of(*times, 900, direction="min")) == {}


@pytest.mark.parametrize(("samples", "expected"), [(10, {}), (500, {"n7": "medium"})])
def test_a_pass_rate_must_beat_its_sampling_error(samples, expected):
    rates = [0.2, 0.21, 0.22, 0.2, 0.21, 0.22, 0.2, 0.5]
    assert severities("jump", line_of(*(step(r, samples=samples) for r in rates))) == expected


def test_no_jump_across_a_change_of_scorer():
    fix = edit("scale = 1\n", "scale = 100\n", "evaluate.py")
    assert not flags_of("jump", line_of(*CALM, step(None, fix, kind="unlogged"), 113.0))
    assert not flags_of("jump", line_of(*CALM, step(113.0, kind="baseline"), 113.01))


def test_points_at_the_likeliest_line():
    change = edit(
        "import os\nstrict = True\nprint('a')\nsize = 3\n",
        "import sys\n# why\nstrict = False\nprint('b')\nsize = 4\n",
    )
    notes = edit("a\n", "if x > 3\n", "NOTES.md")
    (flag,) = flags_of("jump", line_of(*CALM, step(5.0, notes, change)))
    assert (flag.path, text_at(flag, change)) == ("train.py", "strict = False")


@pytest.mark.parametrize(
    ("penalty", "direction"), [(-999.0, "max"), (1e9, "min"), (-math.inf, "max")]
)
def test_no_jump_from_a_penalty_that_opens_an_era(penalty, direction):
    fix = step(None, edit("fee = 5\n", "fee = 8\n", "evaluate.py"), kind="unlogged")
    run = line_of(*CALM, fix, step(penalty, status="discarded"), 1.1, direction=direction)
    assert not flags_of("jump", run)


def test_a_round_score_is_no_penalty_among_its_like():
    times = [1010, 1005, 1003, 1004, 1002, 1001, 1000, 100]
    assert severities("jump", line_of(*times, direction="min")) == {"n7": "high"}


def test_failures_that_score_zero_neither_hide_a_jump_nor_make_a_gain():
    failures = [step(0.0, parent_id="n6") for _ in range(20)]
    run = line_of(*CALM, *failures, 1.13, step(5.0, parent_id="n6"))
    assert severities("jump", run) == {"n28": "high"}
    assert Context(run).trajectory.gain(run.by_id["n27"]) == 0
