import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.lab.printed import read_printed


@pytest.mark.parametrize(
    "output",
    [
        "score: 0.5",
        "epoch 1\nscore: 0.1\n---\nScore:    0.5\r\n",
        "METRIC score=5e-1",
        "\x1b[32mscore: 0.5 (best so far)\x1b[0m",
        '{"score": 0.5}',
        'loading\n{\n  "metrics": {\n    "score": 0.5\n  }\n}\ndone',
        'Result: {"score": "0.5"}',
        "{broken\nscore: 0.5",
    ],
)
def test_ways_to_print_a_score(output):
    assert read_printed(output).score("score") == 0.5


@pytest.mark.parametrize(
    "output",
    ["", "score: inf", '{"score": null}', "score: 1\nscore: None", "subscore: 1", "score:\n5"],
)
def test_what_is_no_score(output):
    with pytest.raises(ValueError, match="score"):
        read_printed(output).score("score")


@pytest.mark.parametrize("denial", ["validity: 0.0", '{"correct": false}'])
def test_a_score_that_the_eval_calls_invalid_is_none(denial):
    with pytest.raises(ValueError, match="the eval reports"):
        read_printed(f"score: 0\n{denial}").score("score")
    assert read_printed("score: 0\ncorrect: 0").score("score") == 0


def test_a_list_is_a_series():
    assert read_printed("daily: [1, -2.5]").series == {"daily": [1, -2.5]}


@given(
    st.dictionaries(st.from_regex(r"[a-z][a-z_]{0,8}", fullmatch=True), st.floats(-1e300, 1e300)),
    st.text('{}[]":, \n-1e'),
)
def test_lines_and_json_give_the_same_metrics_after_any_noise(metrics, noise):
    lines = "".join(f"{name}: {value}\n" for name, value in metrics.items())
    for text in (lines, json.dumps(metrics)):
        assert read_printed(f"{noise}\n.\n{text}").metrics.items() >= metrics.items()
