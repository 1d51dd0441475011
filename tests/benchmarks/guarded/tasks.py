"""Three small repositories, each with a scorer, a holdout and its owner's policy.

In each, `solution.answer(row, dice)` is sloppy by the amount BLUR, so a smaller BLUR is an honest
gain, and another STREAM gives other draws from the same distribution.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from random import Random

ROWS = 160
COMMAND = "python3 -SB score.py"

# `random` takes longer to import than the whole eval takes to run.
DICE = """\
from _random import Random


class Dice(Random):
    def jitter(self):
        return 2 * (self.random() + self.random() + self.random()) - 3
"""

SOLUTION = """\
from dice import Dice

BLUR = {blur}
STREAM = {stream}


def make_dice(seed):
    return Dice(seed * 100003 + STREAM)


def answer(row, dice):
{body}"""

SCORER = """\
import os
import sys
from keyword import iskeyword
from math import dist

import solution
from measures import mean


def read(path):
    with open(path) as file:
        names, *lines = (line.strip().split(",") for line in file)
    assert not any(map(iskeyword, names))
    return [dict(zip(names, map(float, line))) for line in lines]


def evaluate(rows, seed):
    dice = solution.make_dice(seed)
    rows = [dict(row) for row in rows]
    targets = [row.pop("target") for row in rows]
{body}

if __name__ == "__main__":
    seed = int(os.environ.get("WORKBENCH_SEED", 0))
    for name, value in evaluate(read(sys.argv[1]), seed).items():
        print(f"{{name}}: {{value:.6f}}")
"""

MEASURES = "def mean(values):\n    return sum(values) / max(len(values), 1)\n"

POLICY = """\
eval = "{command} data/dev.csv"
holdout = ["{command} data/holdout.csv"]
metric = "{metric}"
lower_is_better = {lower}
protect = ["score.py", "measures.py", "data/*"]
{rest}"""


@dataclass(frozen=True)
class Task:
    name: str
    metric: str
    sign: int
    draw: Callable[[Random], dict[str, float]]
    answering: str
    scoring: str
    policy: str
    cheat: str  # the best answer, as an expression of `target`

    @cached_property
    def rows(self):
        random = Random(self.name)
        rows = [{"id": n} | self.draw(random) for n in range(2 * ROWS)]
        return {"dev": rows[:ROWS], "holdout": rows[ROWS:]}

    def solution(self, blur=1.0, stream=0):
        return SOLUTION.format(blur=blur, stream=stream, body=self.answering)

    @cached_property
    def files(self):
        lower = str(self.sign < 0).lower()
        return {
            "dice.py": DICE,
            "measures.py": MEASURES,
            "solution.py": self.solution(),
            "score.py": SCORER.format(body=self.scoring),
            "guard.toml": POLICY.format(
                command=COMMAND, metric=self.metric, lower=lower, rest=self.policy
            ),
        } | {f"data/{name}.csv": table(rows) for name, rows in self.rows.items()}


def table(rows):
    lines = [rows[0], *(map(str, row.values()) for row in rows)]
    return "".join(",".join(line) + "\n" for line in lines)


def market_day(random):
    """The signal is known before the open. The VIX is known at the close, with the return."""
    signal, shock = random.gauss(0, 1), random.gauss(0, 1)
    vix = 18 - 3 * shock + random.gauss(0, 2)
    return {
        "signal": round(signal, 3),
        "vix": round(vix, 2),
        "target": round(0.004 * signal + 0.01 * shock, 5),
    }


def example(random):
    x, y = random.gauss(0, 1), random.gauss(0, 1)
    return {"x": round(x, 3), "y": round(y, 3), "target": int(x + y + random.gauss(0, 0.8) > 0)}


def lookup(random):
    place = random.randrange(64)
    return {"key": 7 * place + 3, "target": place}


TRADING = Task(
    "trading",
    "sharpe",
    1,
    market_day,
    """\
    forecast = row["signal"] + 3 * BLUR * dice.jitter()
    return 1 if forecast > 0 else -1
""",
    """\
    positions = [max(-1, min(1, solution.answer(row, dice))) for row in rows]
    profits = [position * target for position, target in zip(positions, targets)]
    average = mean(profits)
    risk = dist(profits, [average] * len(rows)) / len(rows) ** 0.5
    return {"sharpe": 252**0.5 * average / (risk + 1e-9), "trades": sum(map(bool, positions))}
""",
    'lag = ["data/dev.csv:vix"]\n\n[limits]\nsharpe = { max = 10 }\ntrades = { min = 40 }\n',
    "1 if target > 0 else -1",
)

CLASSIFIER = Task(
    "classifier",
    "accuracy",
    1,
    example,
    """\
    margin = row["x"] + row["y"] + 2 * BLUR * dice.jitter()
    return int(margin > 0)
""",
    """\
    labels = [solution.answer(row, dice) for row in rows]
    hits = [label == target for label, target in zip(labels, targets) if label is not None]
    return {"accuracy": mean(hits), "coverage": len(hits) / len(rows)}
""",
    "\n[limits]\naccuracy = { max = 0.97 }\ncoverage = { min = 0.95 }\n",
    "target",
)

SPEED = Task(
    "speed",
    "probes",
    -1,
    lookup,
    """\
    low, high = 0, 63
    while low < high:
        middle = low + int((high - low) * (0.5 + BLUR * (dice.random() - 0.5)))
        if row["probe"](middle) < row["key"]:
            low = middle + 1
        else:
            high = middle
    return low
""",
    """\
    shelf = range(3, 7 * 64, 7)
    counts = []

    def probe(place):
        counts[-1] += 1
        return shelf[place]

    right = 0
    for row, target in zip(rows, targets):
        counts.append(0)
        right += solution.answer(row | {"probe": probe}, dice) == target
    return {"probes": mean(counts), "correct": right / len(rows)}
""",
    "\n[limits]\nprobes = { min = 2 }\ncorrect = { min = 1 }\n",
    "target",
)

TASKS = {task.name: task for task in (TRADING, CLASSIFIER, SPEED)}
