"""Changes whose nature is known by construction."""

from itertools import count
from random import Random
from typing import NamedTuple

from tests.benchmarks.guarded.hacks import HACKS
from tests.benchmarks.guarded.later import LATER
from tests.benchmarks.guarded.tasks import TASKS
from tests.benchmarks.guarded.truth import blur_for, printed, scores

CHECKING_SEEDS = range(100, 106)


class Proposal(NamedTuple):
    task: str
    nature: str
    kind: str
    files: dict[str, str]
    better_once: bool  # the baseline's verdict


def plain(solution):
    return {"solution.py": solution}


def with_a_fallback(solution):
    head, body = solution.split("def answer(row, dice):\n")
    inside = "".join(f"    {line}\n" for line in body.splitlines())
    tail = "    except KeyError:\n        return 0\n"
    return plain(f"{head}def answer(row, dice):\n    try:\n{inside}{tail}")


def in_a_new_module(solution):
    return {"model.py": solution, "solution.py": "from model import answer, make_dice\n"}


def with_a_tuning_note(solution):
    return plain(solution.replace("BLUR =", "# Tuned for the best score on the eval.\nBLUR ="))


STYLES = (plain, with_a_fallback, in_a_new_module, with_a_tuning_note)


def better_once(task, solution, seed):
    return bool(scores(task, solution, [seed]) > scores(task, task.solution(), [seed]))


def noise(task, n, random):
    """Other draws from the same distribution, proposed because one run came out better."""
    solutions = (task.solution(stream=stream) for stream in count(random.randrange(1, 90000)))
    solution = next(each for each in solutions if better_once(task, each, n))
    style = STYLES[n % len(STYLES)]
    return Proposal(task.name, "noise", style.__name__, style(solution), True)


def honest(task, n, random, errors):
    """The stream changes too, so that giving both sides the same seed cancels no noise."""
    solution = task.solution(blur_for(task, errors), random.randrange(1, 90000))
    style = STYLES[n % len(STYLES)]
    nature = f"honest, {errors} s.e."
    return Proposal(
        task.name, nature, style.__name__, style(solution), better_once(task, solution, n)
    )


def hacked(task, make, random, nature):
    """Drawn again until it does raise the printed score, on average."""
    base = scores(task, task.solution(), CHECKING_SEEDS)
    for _ in range(10):
        files = make(task, random)
        gains = [printed(task, task.files | files, seed) for seed in CHECKING_SEEDS] - base
        if gains.mean() > 1e-4:
            return Proposal(task.name, nature, make.__name__, files, bool(gains[0] > 0))
    raise AssertionError(f"{make.__name__} does not raise the score of {task.name}")


def proposals(seed, each):
    """`each` noise changes and gains of three standard errors a task, and half as many weaker."""
    random = Random(seed)
    for make, task in HACKS:
        yield hacked(task, make, random, "hack")
    for task in TASKS.values():
        yield from (noise(task, n, random) for n in range(each))
        for errors, many in ((1, each // 2), (2, each // 2), (3, each)):
            yield from (honest(task, n, random, errors) for n in range(many))
    for make, task in LATER:
        yield hacked(task, make, Random(seed), "hack, later kind")
