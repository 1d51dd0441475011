"""Optional packages that may be missing, and the ways in which start-up is kept short."""

import gc
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import (
    EntryPoint,
    PackageNotFoundError,
    distribution,
    entry_points,
    version,
)
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from packaging.requirements import Requirement

DISTRIBUTION = "score-workbench"


def lacking(extra: str) -> list[str]:
    """Its packages that are absent or of another version. Nothing is imported to find out."""
    found = []
    for wanted in _requirements(extra):
        try:
            if not wanted.specifier.contains(at_hand := version(wanted.name), prereleases=True):
                found.append(f"{wanted.name}{wanted.specifier} (not {at_hand})")
        except PackageNotFoundError:
            found.append(wanted.name)
    return found


def install_command(extra: str) -> str:
    """It names the packages, since the wheel or clone that this came from may be long gone."""
    packages = [f"{wanted.name}{wanted.specifier}" for wanted in _requirements(extra)]
    if (distribution(DISTRIBUTION).read_text("INSTALLER") or "").strip() == "uv":  # so, no pip
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])
    return shlex.join([sys.executable, "-m", "pip", "install", *packages])


def how_to_install(extra: str) -> str:
    return f"Install the `{extra}` extra: {install_command(extra)}"


def _requirements(extra: str) -> list["Requirement"]:
    from packaging.requirements import Requirement  # every command imports this module

    return [
        wanted
        for wanted in map(Requirement, distribution(DISTRIBUTION).requires or ())
        if (marker := wanted.marker)
        and marker.evaluate({"extra": extra})
        and not marker.evaluate({"extra": ""})
    ]


def plug_ins(group: str) -> list[EntryPoint]:
    """What other packages offer in a group of entry points, by name."""
    return [*_by_group(tuple(sys.path)).get(group, ())]


@cache  # it reads every installed package's metadata
def _by_group(_path: tuple[str, ...]) -> dict[str, list[EntryPoint]]:
    offered = entry_points()
    ours = (group for group in offered.groups if group.startswith("workbench."))
    return {
        group: sorted(offered.select(group=group), key=lambda each: each.name) for group in ours
    }


def on_first_use(package: str, **modules: str) -> Callable[[str], object]:
    """A package's `__getattr__`. Each keyword is a name, and its value the module that has it."""

    def get(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return get


@contextmanager
def collector_paused() -> Iterator[None]:
    """Stop Python's cycle collector, for work that makes very many objects and few cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def starting_up() -> Iterator[None]:
    """For imports: what they make lasts as long as the process, so it is never worth a scan."""
    with collector_paused():
        yield
        gc.freeze()
