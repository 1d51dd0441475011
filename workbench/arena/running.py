"""A whole run: stock the pool, play the rounds, review. The same call resumes it."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Literal

import msgspec

from workbench.arena import control
from workbench.arena.agents import reference_tree, starting_tree
from workbench.arena.archive import Archive
from workbench.arena.coach import Coach
from workbench.arena.files import digest, read_folder
from workbench.arena.keyless import optimizer_for
from workbench.arena.outlook import ROUNDS_SHARE, forecast
from workbench.arena.review import review
from workbench.arena.rounds import play_rounds
from workbench.arena.settings import Settings
from workbench.arena.stock import fixed_pool, within
from workbench.arena.target import speakers
from workbench.arena.venue import SpentError, Venue
from workbench.arena.world import read_world
from workbench.errors import ArenaError
from workbench.isolation.executors import choose_executor
from workbench.lab.search import Stopped
from workbench.llm import OverBudgetError
from workbench.model import content_id
from workbench.optimizers import Optimizer
from workbench.readers.arena.records import (
    FORMAT_VERSION,
    LOG,
    Decision,
    Episode,
    Rescore,
    Side,
    Spend,
    Start,
)

_MAY_CHANGE = ("rounds", "budget", "description", "name")


@dataclass(frozen=True)
class Summary:
    ended: Literal["done", "stopped", "budget"]
    target: str
    rung: str
    decisions: list[Decision]
    rescores: list[Rescore]
    conclusions: list[str]
    episodes: int
    minutes: float
    spend: Spend


def run(
    settings: Settings,
    out: Path,
    executor: str | None = None,
    stop: Event | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> Summary:
    """Whatever can be found wrong without spending is found before `out` is touched."""
    out, stop = out.resolve(), stop or Event()
    world = read_world(settings.pool)
    target, own = speakers(settings, world.names)
    machines = choose_executor(executor)
    if on_modal := machines.name == "modal":
        from workbench.arena.on_modal import Graders

        machines = Graders([target, own])
    optimizers = {side: optimizer_for(settings, side, on_modal) for side in settings.players}
    given = [read_folder(world.folder), *map(reference_tree, settings.references)]
    given += [starting_tree(settings, side) for side in settings.players]
    _refuse_strangers(out)
    with closing(machines), control.holding(out, stop):
        venue = Venue(settings, world, Archive(out), target, own, machines, stop, tell)
        _begin(venue.archive, settings, content_id(*map(digest, given)))
        try:
            return _summary(venue, _play(venue, optimizers))
        except Stopped:
            return _summary(venue, "stopped")


def _play(venue: Venue, optimizers: dict[Side, Optimizer]) -> Literal["done", "budget"]:
    venue.note("forecast", forecast(venue.settings))
    coaches = {side: Coach(venue, side, optimizer) for side, optimizer in optimizers.items()}
    ended: Literal["done", "budget"] = "done"
    try:
        pool = fixed_pool(venue)
        venue.budget_share = ROUNDS_SHARE
        try:
            play_rounds(venue, coaches, within(pool, "seen"))
        except SpentError as spent:
            ended = "budget"
            venue.note(
                "budget",
                f"The rounds have used their share of the {spent}, in round {venue.round}.",
            )
        venue.budget_share = 1
        review(venue, coaches, pool)
    except SpentError as spent:
        venue.note("budget", f"The budget of {spent} is spent. Raise it, and the run goes on.")
        return "budget"
    except OverBudgetError:
        left = Spend(dollars=venue.dollars_left() or 0)
        venue.note(
            "budget", f"The {left.dollars:.4f} dollars left did not pay for a whole step.", left
        )
        return "budget"
    return ended


def _refuse_strangers(out: Path) -> None:
    if out.is_dir() and not (out / LOG).exists() and any(p.name[0] != "." for p in out.iterdir()):
        raise ArenaError(f"{out} holds other files.", "Give a new or empty folder with --out.")


def _begin(archive: Archive, settings: Settings, files: str) -> None:
    asked = msgspec.json.decode(msgspec.json.encode(settings))
    fixed = {name: value for name, value in asked.items() if name not in _MAY_CHANGE}
    arena_id = content_id(msgspec.json.encode(fixed).decode(), files)
    new = Start(
        FORMAT_VERSION,
        arena_id,
        settings.name,
        settings.rung,
        settings.target,
        settings.seed,
        asked,
    )
    start = archive.record("start", new)
    if start.format > FORMAT_VERSION:
        raise ArenaError(f"{archive.folder} is from a newer release.", "Upgrade the workbench.")
    if start.arena_id != arena_id:
        changed = [name for name, value in fixed.items() if start.settings.get(name) != value]
        other = ", ".join(changed) or "organisms or agents"
        raise ArenaError(
            f"The run in {archive.folder} began with other settings: {other}.",
            "Only the rounds and the budget may change when it resumes. Choose another --out.",
        )


def _summary(venue: Venue, ended: Literal["done", "stopped", "budget"]) -> Summary:
    archive = venue.archive
    return Summary(
        ended,
        venue.settings.target,
        venue.settings.rung,
        archive.all(Decision),
        list({(each.node_id, each.split): each for each in archive.all(Rescore)}.values()),
        [note.text for note in venue.notes if note.topic in ("conclusion", "cycling", "budget")],
        len(archive.all(Episode)),
        venue.minutes(),
        venue.spent(),
    )
