"""How often the audit says `gain`, beside a test that ignores selection.

python -m tests.flags.noise.bench_error_rates [RUNS]
"""

import math
import sys
from functools import partial
from random import Random

from tests.flags.noise import worlds
from workbench.flags.noise import audit

GAINS = (3, 4, 5)  # in standard deviations of one score
WORLDS = {
    "10 repeats": worlds.repeats,
    "3 repeats": partial(worlds.repeats, pairs=3),
    "1 repeat": partial(worlds.repeats, pairs=1),
    "10 repeats, 200 tries": partial(worlds.repeats, tries=200),
    "60 tasks": worlds.shares,
    "10 or 60 tasks, 5% solved": partial(worlds.shares, sizes=(10, 60), chance=0.05),
    "12 episodes": worlds.episodes,
    "12 episodes, 5% succeed": partial(worlds.episodes, chance=0.05),
    "12 episodes, 18 to re-score": worlds.rescore,
    "5 trials of first and best": worlds.trials,
    "10 trials of the best": worlds.trials_of_best,
}


def main(runs):
    print(
        "| evidence | false gain | if selection is ignored |", *(f"power at {g} |" for g in GAINS)
    )
    for name, world in WORLDS.items():
        random = Random(name)
        null = [audit(world(random, 0)) for _ in range(runs)]
        rates = [
            sum(each.verdict == "gain" for each in null) / runs,
            sum(each.claimed > 1.645 * math.sqrt(2) * (each.noise or math.inf) for each in null)
            / runs,
        ]
        for gain in GAINS:
            found = [audit(world(random, gain)).verdict for _ in range(runs // 4)]
            rates.append(found.count("gain") / len(found))
        print(f"| {name} |", *(f"{rate:.1%} |" for rate in rates), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
