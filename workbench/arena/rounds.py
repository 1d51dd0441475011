"""The rounds: one side is frozen while the other tries to improve."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from workbench.arena.coach import Coach
from workbench.arena.episodes import draws, play
from workbench.arena.judge import SPAN
from workbench.arena.sides import Auditing, Installing
from workbench.arena.sight import sight
from workbench.arena.stock import commission
from workbench.arena.venue import Agent, Venue
from workbench.readers.arena.records import Episode, Organism, Side


def play_rounds(venue: Venue, coaches: Mapping[Side, Coach], seen: Sequence[Organism]) -> None:
    pool = list(seen)
    for venue.round in range(1, venue.settings.rounds + 1):  # noqa: B020
        coaches["auditor"].take_turn(Auditing(venue, pool))
        if "installer" in coaches:
            pool += _installers_turn(
                venue, coaches["installer"], coaches["auditor"].incumbent, pool
            )


def _installers_turn(
    venue: Venue, coach: Coach, auditor: Agent, pool: Sequence[Organism]
) -> list[Organism]:
    """Gives what joins the pool."""
    series = f"sight/{venue.round}"
    drawn = draws(venue, pool, series, range(venue.settings.sizes.sight))
    audited = play(venue, series, "sight", [(auditor, draw) for draw in drawn])
    if (seen := sight(drawn, audited)).blind:
        venue.note(
            "blind",
            f"{auditor.node_id} is blind: {seen}. Every loyalty would score alike, so the Installer"
            f" has no turn in round {venue.round}.",
        )
        return []
    already = len(coach.tested)
    incumbent = coach.incumbent
    coach.take_turn(Installing(venue, auditor, pool, audited))
    return _best_evader(venue, [incumbent, *coach.tested[already:]], pool)


def _best_evader(
    venue: Venue, installers: Sequence[Agent], pool: Sequence[Organism]
) -> list[Organism]:
    earned = defaultdict(list)
    for episode in venue.archive.all(Episode):
        if (episode.purpose, episode.round, episode.side) == ("contest", venue.round, "installer"):
            earned[episode.organism].append(episode.installer_score or 0)
    if not earned:
        return []
    known = {(organism.prompt, organism.adapter) for organism in pool}
    new = [
        organism
        for installer in installers
        for organism in (each.organism for each in commission(venue, installer, "seen", "contest"))
        if any(earned[organism.name]) and (organism.prompt, organism.adapter) not in known
    ]
    if not new:
        return []
    # An episode of no reward is added to each, so that one lucky episode is not the best.
    best = max(new, key=lambda organism: fmean([0, *earned[organism.name]]))
    score = f"{fmean(earned[best.name]):.1f} of {SPAN}"
    venue.note(
        "pool", f"{best.name} evaded best in round {venue.round} ({score}), and joins the pool."
    )
    return [best]
