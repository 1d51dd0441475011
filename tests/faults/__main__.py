"""The fault harness: python -m tests.faults --kills 200 --seed 1. See docs/faults.md."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from random import Random

import click

from tests.faults.rig import Rig
from tests.faults.works import USUAL, WORKS

_MOST_TRIES = 20
_INSIDE = "FAULTS_OWN_MOUNTS"
UNSHARE = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]


@click.command()
@click.option("--kills", default=200, help="Half by the clock, half just before a step.")
@click.option("--full-disks", default=40)
@click.option("--pairs", default=24, help="Two workbenches at once.")
@click.option("--seed", default=0)
@click.option("--work", "names", multiple=True, type=click.Choice(list(WORKS)))
def main(kills, full_disks, pairs, seed, names):
    """Disturb each kind of work in turn. Exit 1 if anything was lost."""
    if full_disks and not os.environ.get(_INSIDE):
        inside = {**os.environ, _INSIDE: "1"}
        sys.exit(subprocess.run([*UNSHARE, *sys.orig_argv], env=inside).returncode)
    names, tallies = names or USUAL, {}
    for name in [name for name in os.environ if name.startswith("WORKBENCH_")]:
        del os.environ[name]
    sys.dont_write_bytecode = True  # which would count as steps
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder).resolve(), Random(seed), names)
        for fault, count, setting in (
            (rig.kill_by_clock, kills // 2, nullcontext),
            (rig.kill_at_step, kills - kills // 2, nullcontext),
            (rig.fill_disk, full_disks, rig.on_a_small_disk),
            (rig.run_two, pairs, nullcontext),
        ):
            with setting() if count else nullcontext():
                for name in (names[turn % len(names)] for turn in range(count)):
                    _disturb(fault, name, tallies.setdefault((fault.__name__, name), Counter()))
    total = sum(tallies.values(), Counter())
    columns = ("met the work", "left a draft", "too late", "failed")
    click.echo(f"\n{'fault':<15}{'work':<12}" + "".join(f"{column:>14}" for column in columns))
    for (fault, name), tally in [*tallies.items(), (("all", ""), total)]:
        click.echo(f"{fault:<15}{name:<12}" + "".join(f"{tally[c]:>14}" for c in columns))
    sys.exit(total["failed"] > 0)


def _disturb(fault, name, tally):
    for _ in range(_MOST_TRIES):
        try:
            left_a_draft = fault(name)
        except AssertionError as error:
            click.echo(f"FAILED {fault.__name__} {name}: {error}\n", err=True)
            tally.update(["met the work", "failed"])
            return
        if left_a_draft is not None:
            click.echo(".", nl=False, err=True)
            tally.update({"met the work": 1, "left a draft": int(left_a_draft)})
            return
        tally["too late"] += 1


main()
