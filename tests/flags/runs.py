"""Small runs, built by hand."""

from textwrap import dedent

from msgspec import structs

from workbench.flags import assess
from workbench.model import Node, Run
from workbench.patches import diff_texts

CALM = [1.0, 1.02, 1.05, 1.04, 1.08, 1.1, 1.13]


def edit(before, after, path="train.py", whole=True):
    change = diff_texts(path, before and dedent(before), after and dedent(after))
    return change if whole else structs.replace(change, before=None, after=None)


def step(score, *changes, **fields):
    return {"score": score, "changes": changes, **fields}


def line_of(*steps, direction="max", metric="score"):
    """Nodes n0, n1, ..., each the child of the last unless it says otherwise."""
    nodes = []
    for seq, given in enumerate(steps):
        fields = given if isinstance(given, dict) else {"score": given}
        defaults = {
            "node_id": f"n{seq}",
            "parent_id": f"n{seq - 1}" if seq else None,
            "status": "unscored" if fields["score"] is None else "kept",
        }
        nodes.append(Node(seq=seq, **defaults | fields))
    return Run("run", "git", "path", "name", metric, direction, tuple(nodes))


def flags_of(rule, run):
    assessment = assess(run)
    assert assessment.problems == ()
    return [flag for flag in assessment.flags if flag.rule == rule]


def severities(rule, run):
    return {flag.node_id: flag.severity for flag in flags_of(rule, run)}


def text_at(flag, change):
    text = change.after if flag.side == "new" else change.before
    return text.split("\n")[flag.line - 1].strip()
