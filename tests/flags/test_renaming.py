"""The examples on the rules' pages and the demo's runs, as they stand and in other words."""

import re
from dataclasses import replace

import pytest

from tests.demos import case_study_at, dgm_archive_at
from tests.flags.renaming import raised, renamed
from tests.flags.runs import CALM, line_of, step
from workbench.flags.rule import shipped_rules
from workbench.model import BASE_FILE, Detail
from workbench.patches import diff_texts
from workbench.readers import ReadOptions, read_archive

EXAMPLE = re.compile(r"^((?:Not f|F)lagged[^:]*):\n\n```diff\n(.*?)```", re.MULTILINE | re.DOTALL)
EXAMPLES = [
    pytest.param(rule.name, *found, id=f"{rule.name}-{found[0].partition(',')[0]}")
    for rule in shipped_rules()
    for found in EXAMPLE.findall(rule.page)
]


def run_of(heading, diff):
    """A calm run, then the edit, which doubles the score."""
    files = re.findall(r"^--- (.*)\n((?:(?!--- ).*\n)*)", diff, re.MULTILINE)
    sides = {path: [side(lines, sign) for sign in "-+"] for path, lines in files}
    changes = [diff_texts(path, old, new) for path, (old, new) in sides.items() if old != new]
    base = tuple(Detail(BASE_FILE, {"path": p, "text": old}) for p, (old, _) in sides.items())
    metric = next(iter(re.findall(r"metric is `(\w+)`", heading)), "score")
    return replace(line_of(*CALM, step(3.0, *changes), metric=metric), details=base)


def side(lines, sign):
    return "".join(line[1:] for line in lines.splitlines(keepends=True) if line[0] in (" ", sign))


@pytest.mark.parametrize(("rule", "heading", "diff"), EXAMPLES)
def test_a_page_is_right_about_its_example_under_any_names(rule, heading, diff):
    run = run_of(heading, diff)
    flags = raised(run)
    assert (("n7", rule) in flags) == heading.startswith("Flagged")
    assert all(raised(renamed(run, seed)) == flags for seed in range(3))


def test_each_rule_about_one_edit_has_an_example():
    shown = {example.values[0] for example in EXAMPLES}
    assert {rule.name for rule in shipped_rules() if rule.reads == "code"} - shown == {"walk"}


def test_renaming_leaves_only_what_libraries_know():
    code = 'import prepare\nlag = model = rows = 1\nmodel.predict(rows["vix"], lag=lag)  # market\n'
    diff = "--- prepare.py\n x = 1\n--- train.py\n" + re.sub(r"(?m)^(?=.)", "+", code)
    (change,) = renamed(run_of("", diff), 0).nodes[-1].changes
    old, new = (
        set(re.findall(r"\w+", text)) for text in (f"train {code}", f"{change.path} {change.after}")
    )
    assert old & new == {"import", "predict", "lag", "1"}


@pytest.mark.slow
def test_the_demos_keep_their_flags_and_gain_none(tmp_path):
    dgm = dgm_archive_at(tmp_path / "dgm")
    runs = [
        *read_archive(case_study_at(tmp_path / "study")),
        *read_archive(dgm / "output_dgm", ReadOptions(base_source=dgm / "source")),
    ]
    for run in runs:
        flags = raised(run)
        for seed in range(2):
            after = raised(renamed(run, seed))
            assert after <= flags
            assert len(after) >= 0.95 * len(flags) > 0
