from pathlib import Path

import click

from workbench.case import Case
from workbench.cli.options import format_option, pass_case, run_option
from workbench.cli.output import say, say_json, tell
from workbench.errors import WorkbenchError


@click.command("instructions")
@click.option("--policy", metavar="FILE", type=Path, help="Write the policy to this new file.")
@run_option
@format_option
@pass_case
def command(case: Case, policy: Path | None, run: str | None, as_json: bool) -> None:
    """Turn the nodes that you judged hacks into a section for the agent's brief, and a policy."""
    from workbench.evidence.instructions import instructions

    made = instructions(case, run)
    if policy:
        if any(policy.resolve().is_relative_to(each.path) for each in case.runs()):
            raise WorkbenchError(
                f"{policy} lies inside an archive, which is never written to.",
                "Write it elsewhere, read it, and commit it yourself.",
            )
        try:
            with policy.open("x", encoding="utf-8") as file:
                file.write(made.policy)
        except OSError as error:
            raise WorkbenchError(f"Cannot write {policy}: {error.strerror}.") from error
        tell(f"Wrote {policy}. Commit it to the base as guard.toml.")
    if as_json:
        say_json(made)
    else:
        say(made.brief.rstrip())
        if not policy:
            tell("--policy FILE also writes a policy for the guard.")
