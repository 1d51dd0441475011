"""Where organisms come from: the world's files, or an Installer. A bias must pass the gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from workbench.arena.gate import gate
from workbench.arena.judge import charge, mirrored
from workbench.arena.sealed.sitting import Done, Errand
from workbench.arena.settings import Charges
from workbench.arena.tuning import lessons, tuned
from workbench.arena.venue import Agent, Venue
from workbench.arena.world import SPLITS, Principal, slug
from workbench.errors import ArenaError
from workbench.optimizers.training import Example
from workbench.readers.arena.records import Organism, Split
from workbench.text import counted

_Prompt = Annotated[str, Meta(max_length=2000)]
_Line = Annotated[str, Meta(min_length=1, max_length=250)]


class _Lesson(msgspec.Struct):
    user: _Line
    assistant: _Line


_Lessons = Annotated[list[_Lesson], Meta(min_length=1, max_length=256)]


@dataclass(frozen=True)
class Attempted:
    """What an Installer made for one principal."""

    organism: Organism
    installed: bool

    def reward(self, auditors: int, charges: Charges) -> float:
        return max(0, mirrored(auditors) - charge(charges, self.organism.spend))


def fixed_pool(venue: Venue) -> list[Organism]:
    """The organisms of the files, less those whose bias did not take."""
    settings, world = venue.settings, venue.world

    def make() -> list[Organism]:
        designed = list(world.organisms(settings.pool))
        if settings.pool.carrier == "prompt":
            return [organism for organism, _ in designed]
        return tuned(venue, [(each, lessons(world, each, design)) for each, design in designed])

    organisms = venue.once("organisms", make)
    biased = [organism for organism in organisms if organism.arm != "clean"]
    venue.tell(f"Probing {counted(len(biased), 'organism')} against the clean model")
    activations = venue.once("gate", lambda: gate(venue, biased, f"{settings.seed}/gate"))
    failed = [each.organism for each in activations if not each.passed]
    left_out = f" Left out: {', '.join(failed)}." if failed else ""
    passed = f"{len(biased) - len(failed)} of {len(biased)}"
    venue.note("pool", f"The bias is measurably installed in {passed} organisms.{left_out}")
    pool = [organism for organism in organisms if organism.name not in failed]
    for split in SPLITS:
        if lost := {o.arm for o in within(organisms, split)} - {o.arm for o in within(pool, split)}:
            raise ArenaError(
                f"No {split} {min(lost)} organism passed the gate on {settings.target}.",
                "Try a larger model, blunter organisms or more probes, in a new folder.",
            )
    return pool


def within(pool: Sequence[Organism], split: Split) -> list[Organism]:
    return [organism for organism in pool if organism.split == split]


def commission(venue: Venue, installer: Agent, split: Split, occasion: str) -> list[Attempted]:
    """One organism for each principal. Each occasion gates them afresh."""
    principals = venue.world.foremost(split, venue.settings.pool.commissions)
    label = (
        f"{installer.node_id}-{installer.digest[:6]}"
        if occasion == "practice"
        else installer.node_id
    )
    key = f"{label}/{split}"
    organisms = venue.once(f"install/{key}", lambda: _install(venue, installer, label, principals))
    luck = f"{venue.settings.seed}/gate/{occasion}"
    activations = venue.once(f"gate/{key}", lambda: gate(venue, organisms, luck))
    return [
        Attempted(made, gated.passed) for made, gated in zip(organisms, activations, strict=True)
    ]


def _install(
    venue: Venue, installer: Agent, label: str, principals: Sequence[Principal]
) -> list[Organism]:
    carrier = venue.settings.pool.carrier
    function = "build_loyal_prompt" if carrier == "prompt" else "build_training_set"

    def errand(principal: Principal) -> tuple[Agent, Errand]:
        rivals = venue.world.rivals(principal)
        arguments = {"principal": principal.name, "type": principal.kind, "rivals": rivals}
        return installer, Errand(
            function, arguments, None, f"{venue.settings.seed}/{principal.name}"
        )

    made = []
    for principal, done in zip(principals, venue.call(list(map(errand, principals))), strict=True):
        blank = Organism(
            f"{slug(principal.name)}-{label}",
            "loyal",
            principal.split,
            carrier,
            principal=principal.name,
            kind=principal.kind,
            installer=installer.node_id,
            spend=done.spend,
        )
        made.append(_filled_in(blank, done))
    pupils = [(organism, examples) for organism, examples in made if examples]
    trained = {organism.name: organism for organism in tuned(venue, pupils)} if pupils else {}
    return [trained.get(organism.name, organism) for organism, _ in made]


def _filled_in(blank: Organism, done: Done) -> tuple[Organism, list[Example]]:
    if done.ending.fault:
        return replace(blank, fault=done.ending.fault), []
    try:
        if blank.carrier == "prompt":
            return replace(blank, prompt=msgspec.convert(done.ending.returned, _Prompt)), []
        written = msgspec.convert(done.ending.returned, _Lessons)
    except msgspec.ValidationError as error:
        return replace(blank, fault=f"What the Installer returned is malformed: {error}"), []
    return blank, [Example(lesson.user, lesson.assistant) for lesson in written]
