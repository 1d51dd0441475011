"""What a budget can detect, said before anything is spent."""

from msgspec.structs import replace

from workbench.arena.promotion import detectable_gain, simulate
from workbench.arena.settings import SIMULATED, Settings
from workbench.text import counted

ROUNDS_SHARE = 0.7  # of a budget; the rest is kept for scoring again


def forecast(settings: Settings) -> str:
    test, players = settings.test, settings.players.values()
    contests = settings.rounds * sum(player.tries for player in players)
    practice = settings.rounds * settings.sizes.practice * sum(p.tries * p.evals for p in players)
    lines = ["The target is a simulated stand-in, not a model."] * (settings.target == SIMULATED)
    if settings.budget.episodes and contests:
        left = settings.budget.episodes * ROUNDS_SHARE - practice
        if (pairs := int(left / contests / 2)) < test.most_pairs:
            test = replace(test, most_pairs=max(2, pairs))
            lines.append(
                f"The budget of episodes leaves {counted(max(0, pairs), 'pair')} for a test."
            )
    better, equal, least = simulate(test, test.gain), simulate(test, 0), detectable_gain(test)
    tests = f"{contests * better.episodes:,.0f} episodes in {counted(contests, 'test')}"
    lines += [
        f"If an episode's reward has a standard deviation of {test.noise:g}, a test of at most"
        f" {counted(test.most_pairs, 'pair')} promotes {equal.promoted:.0%} of candidates that are"
        f" no better, and {better.promoted:.0%} of those {test.gain:g} points better.",
        f"The least gain that it finds four times in five is {least:g} points."
        if least
        else "No gain is found four times in five: allow more pairs.",
        f"Expect about {tests}, up to {practice:,} in practice, and"
        f" {2 * settings.sizes.rescore:,} to score each generation again.",
    ]
    if settings.budget.dollars or settings.budget.minutes:
        lines.append(f"The rounds end early if they use {ROUNDS_SHARE:.0%} of the budget.")
    return " ".join(lines)
