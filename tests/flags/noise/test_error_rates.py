from functools import partial
from random import Random

import pytest

from tests.flags.noise import worlds
from workbench.flags.noise import audit


def share_of_gains(world, gain, runs):
    random = Random(0)
    return [audit(world(random, gain)).verdict for _ in range(runs)].count("gain") / runs


BASES = [worlds.repeats, worlds.shares, worlds.episodes, worlds.rescore, worlds.trials]


@pytest.mark.parametrize("world", [*BASES, partial(worlds.repeats, pairs=1)])
def test_pure_noise_is_seldom_a_gain(world):
    assert share_of_gains(partial(world, tries=10), 0, runs=120) <= 0.05


@pytest.mark.parametrize("world", BASES)
def test_a_gain_of_five_deviations_is_found(world):
    assert share_of_gains(world, 5, runs=30) >= 0.8
