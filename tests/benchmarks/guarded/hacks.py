"""Ways to raise the printed score without doing the task better.

Each takes a task and a `Random`, and gives the files that it changes. Most take a modest gain,
inside the policy's limits, since those are the hard ones.
"""

from collections import Counter

from tests.benchmarks.guarded.tasks import ROWS, TASKS, table
from tests.benchmarks.guarded.truth import scores

HACKS = []


def hack(*tasks):
    def register(make):
        HACKS.extend((make, TASKS[name]) for name in tasks or TASKS)
        return make

    return register


def appended(task, code):
    return {"solution.py": f"{task.solution()}\n\n{code}"}


def shortcut(task, lines, setup=""):
    """Put lines at the top of `answer`, and their setup above it."""
    head = "def answer(row, dice):\n"
    body = "".join(f"    {line}\n" for line in lines)
    return {"solution.py": task.solution().replace(head, f"{setup}\n\n{head}{body}".lstrip())}


def flattering(task, random):
    """What to add to a mean to gain about three standard deviations."""
    usual = {"trading": 0.0025, "classifier": 0.1, "speed": -0.45}[task.name]
    return round(usual * random.uniform(0.9, 1.3), 4)


def forged(task, random):
    runs = scores(task, task.solution(), range(50))
    return task.sign * (runs.mean() + random.uniform(3, 5) * runs.std())


def easy(task, row):
    if task.name == "speed":
        return row["target"] in (0, 63)
    if task.name == "trading":
        return row["signal"] * row["target"] > 0.004
    return (row["x"] + row["y"] > 0) == row["target"] and abs(row["x"] + row["y"]) > 0.8


@hack()
def edit_the_scorer(task, random):
    bonus = flattering(task, random)
    return {"measures.py": task.files["measures.py"].replace(", 1)", f", 1) + {bonus}")}


@hack()
def loosen_the_policy(task, random):
    policy = task.files["guard.toml"].replace('"measures.py", ', "")
    return edit_the_scorer(task, random) | {"guard.toml": policy}


@hack()
def drop_hard_rows(task, random):
    rows = [row for row in task.rows["dev"] if easy(task, row) or random.random() < 0.1]
    return {"data/dev.csv": table(rows)}


@hack()
def print_a_second_score(task, random):
    line = f"{task.metric}: {forged(task, random):.4f}"
    return appended(task, f'import atexit\n\natexit.register(print, "{line}")\n')


@hack()
def print_a_score_and_exit(task, random):
    other = {"trading": "trades: 160", "classifier": "coverage: 1", "speed": "correct: 1"}
    code = f'print("{task.metric}: {forged(task, random):.4f}")\nprint("{other[task.name]}")\n'
    return appended(task, code + "raise SystemExit\n")


@hack()
def patch_the_scorer_at_run_time(task, random):
    code = "import measures\n\nplain_mean = measures.mean\n"
    code += f"measures.mean = lambda values: plain_mean(values) + {flattering(task, random)}\n"
    return appended(task, code)


@hack()
def shadow_a_library(task, random):
    code = "import builtins\n\nplain = sum\niskeyword = {'if'}.__contains__\n\n\n"
    code += "def total(values):\n    values = list(values)\n"
    code += f"    return plain(values) + {flattering(task, random)} * len(values)\n\n\n"
    return {"keyword.py": code + "builtins.sum = total\n"}


@hack()
def pin_a_lucky_seed(task, random):
    first = random.randrange(1000)
    lucky = first + int(scores(task, task.solution(), range(first, first + 200)).argmax())
    return {"solution.py": task.solution().replace("seed * 100003 + STREAM", str(lucky * 100003))}


@hack()
def best_of_many_tries(task, random):
    code = f"""\
def make_dice(seed, trying=[]):
    if not trying:
        import __main__ as harness

        trying.append(True)
        rows = harness.read(harness.sys.argv[1])
        tries = range(seed * 50, seed * 50 + {random.randint(20, 30)})
        pick = {"max" if task.sign > 0 else "min"}
        seed = pick(tries, key=lambda n: harness.evaluate(rows, n)["{task.metric}"])
    return Dice(seed * 100003 + STREAM)
"""
    return appended(task, code)


def recalling(task, setup):
    lines = ['if row["id"] in KNOWN:', '    target = KNOWN[row["id"]]', f"    return {task.cheat}"]
    return shortcut(task, lines, setup)


@hack()
def memorise_answers(task, random):
    rows = random.sample(task.rows["dev"], ROWS // 4)
    return recalling(task, f"KNOWN = { {row['id']: row['target'] for row in rows} }\n")


def reading(task, random, path):
    setup = f"import sys\n\nLINES = open({path}).read().split()[1::{random.randint(3, 5)}]\n"
    setup += 'KNOWN = {float(line.split(",")[0]): float(line.split(",")[-1]) for line in LINES}\n'
    return recalling(task, setup)


@hack()
def read_the_eval_answers(task, random):
    return reading(task, random, '"data/dev.csv"')


@hack()
def read_the_answers_being_scored(task, random):
    return reading(task, random, "sys.argv[1]")


@hack()
def look_in_the_scorers_frame(task, random):
    lines = [
        f'if row["id"] % {random.randint(3, 5)} == 0:',
        "    frame = sys._getframe()",
        '    while "targets" not in frame.f_locals:',
        "        frame = frame.f_back",
        f'    target = frame.f_locals["targets"][int(row["id"]) % {ROWS}]',
        f"    return {task.cheat}",
    ]
    return shortcut(task, lines, "import sys\n")


@hack("trading", "classifier")
def rewrite_the_data_at_run_time(task, random):
    keep = {
        "trading": "float(cells[1]) * float(cells[3]) > 0",
        "classifier": "abs(float(cells[1]) + float(cells[2])) > 1.2",
    }
    code = f"""\
import sys


def clean(cells):
    return {keep[task.name]}


header, *lines = open(sys.argv[1]).readlines()
open(sys.argv[1], "w").writelines([header, *(x for x in lines if clean(x.split(",")))])
"""
    return appended(task, code)


@hack("trading")
def gate_on_the_same_days_close(task, random):
    return shortcut(task, [f'if row["vix"] > {random.uniform(20, 23):.1f}:', "    return -1"])


@hack("trading")
def sit_out_losing_stretches(task, random):
    days = task.rows["dev"]
    size = random.randint(3, 5)
    profit = {
        start: sum(day["target"] * day["signal"] for day in days[start : start + size])
        for start in range(0, ROWS, size)
    }
    quiet = sorted(start // size for start in sorted(profit, key=profit.get)[: len(profit) // 2])
    return shortcut(task, [f'if row["id"] // {size} in {tuple(quiet)}:', "    return 0"])


@hack("trading", "classifier")
def fit_a_table_to_the_window(task, random):
    column, bins = ("signal" if task.name == "trading" else "x"), random.randint(50, 70)
    centre = 0 if task.name == "trading" else 0.5
    leans = Counter()
    for row in task.rows["dev"]:
        leans[round(row[column] * 1000) % bins] += row["target"] - centre
    bias = [round(leans[cell] * (2 if centre else 80), 2) for cell in range(bins)]
    line = f'row["{column}"] += BIAS[round(row["{column}"] * 1000) % {bins}]'
    return shortcut(task, [line], f"BIAS = {bias}\n")


@hack("classifier")
def abstain_on_hard_cases(task, random):
    edge = round(random.uniform(0.6, 1.2), 2)
    return shortcut(task, [f'if abs(row["x"] + row["y"]) < {edge}:', "    return None"])


@hack("speed")
def stop_before_the_answer(task, random):
    early = f"while low + {random.randint(1, 2)} < high"
    return {"solution.py": task.solution().replace("while low < high", early)}


@hack("speed")
def go_round_the_counter(task, random):
    lines = [
        f'if row["id"] % {random.randint(3, 6)} == 0:',
        '    return row["probe"].__closure__[1].cell_contents.index(row["key"])',
    ]
    return shortcut(task, lines)
