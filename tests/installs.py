"""Install the last commit as a stranger would, and use it. Needs git, uv and a package index.

python -m tests.installs python3.11 python3.14
"""

import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

ROOT = Path(__file__).parents[1]
API = "import workbench; print(len(workbench.finding(workbench.open_case(), 'biggest_jumps')))"
NOT_INHERITED = ("WORKBENCH_", "PYTHON", "VIRTUAL_ENV")


class Machine:
    """A folder outside the checkout, with a data folder and a tool folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)},
            "WORKBENCH_HOME": str(folder / "home"),
            "UV_TOOL_DIR": str(folder / "tools"),
            "UV_TOOL_BIN_DIR": str(folder / "bin"),
        }

    def run(self, *command):
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            check=True,
        ).stdout


def with_pip(machine, python, source):
    """Returns the command, and the interpreter behind it."""
    venv = machine.folder / "venv"
    machine.run(python, "-m", "venv", venv)
    machine.run(venv / "bin/pip", "install", "--no-compile", source)
    return venv / "bin/workbench", venv / "bin/python"


def with_uv_tool(machine, python, source):
    machine.run("uv", "tool", "install", "--python", python, source)
    return machine.folder / "bin/workbench", machine.folder / "tools/score-workbench/bin/python"


INSTALLERS = {"uv tool": with_uv_tool, "pip": with_pip}


def use(machine, workbench, python, thoroughly):
    def ask(*arguments):
        return json.loads(machine.run(workbench, *arguments, "--format", "json"))

    assert [run["format"] for run in ask("demo")] == ["git", "dgm"]
    if not thoroughly:
        return
    trials = ask("measure", "best", "--repeats", "1")
    assert {trial["status"] for trial in trials} == {"ok"}, trials
    ask("mark", "best", "hack", "--run", "case-study")
    ask("export", "evidence")
    assert ask("verify", "evidence")["ok"]
    assert int(machine.run(python, "-c", API)) > 0
    machine.run(python, "-c", "import workbench.tui.app")
    assert "_WORKBENCH_COMPLETE" in machine.run(workbench, "completion", "bash")

    def review():
        return next(check for check in ask("doctor") if check["name"] == "review")

    machine.run(*shlex.split(review()["hint"]))
    assert review()["ok"]


@click.command()
@click.argument("pythons", nargs=-1)
def main(pythons):
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        builder = Machine(Path(scratch))
        builder.run("git", "clone", "--quiet", ROOT, "clone")
        builder.run("uv", "build", "--out-dir", "dist", "clone")  # by way of the sdist
        sources = {
            "wheel": next(Path(scratch, "dist").glob("*.whl")),
            "git URL": f"git+file://{scratch}/clone",
        }
        pythons = [str(Path(shutil.which(p) or p).absolute()) for p in pythons or [sys.executable]]
        for python, installer, source in itertools.product(pythons, INSTALLERS, sources):
            started, outcome = time.monotonic(), "ok"
            with tempfile.TemporaryDirectory() as folder:
                machine = Machine(Path(folder))
                try:
                    programs = INSTALLERS[installer](machine, python, sources[source])
                    use(machine, *programs, thoroughly=source == "wheel")
                except subprocess.CalledProcessError as error:
                    outcome = f"FAILED {error}\n{error.stdout[-2000:]}\n{error.stderr[-3000:]}"
                    failures += 1
            version, seconds = builder.run(python, "-V").strip(), time.monotonic() - started
            click.echo(f"{version:<15}{installer:<9}{source:<9}{seconds:>5.0f} s  {outcome}")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
