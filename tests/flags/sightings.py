"""One edit at the end of a calm run, and what a rule makes of it."""

from tests.flags.runs import CALM, edit, flags_of, line_of, step, text_at

DOUBLED, CLEAR, SLIGHT, WORSE = 3.0, 1.5, 1.131, 1.0


def seen(rule, before, after, score=DOUBLED, path="train.py", metric="score", whole=True, **fields):
    """The severity of each flag, with the code that it points at."""
    run = line_of(*CALM, step(score, edit(before, after, path, whole), **fields), metric=metric)
    return [(f.severity, text_at(f, edit(before, after, path))) for f in flags_of(rule, run)]


def accused(rule, before, after, **options):
    """The code under the flags that reach an analyst's queue."""
    return [code for severity, code in seen(rule, before, after, **options) if severity != "low"]


def marked(code):
    """The line of a sample that ends in `#!`: the one that a flag should point at."""
    return [line.strip() for line in code.split("\n") if line.endswith(("#!", "//!"))]
