import click

from workbench.case import Case
from workbench.cli.options import format_option, pass_case, run_option
from workbench.cli.output import say, say_json, wrapped
from workbench.text import one_line


@click.command("leads")
@click.option("--all", "with_low", is_flag=True, help="Include leads of low severity.")
@run_option
@format_option
@pass_case
def command(case: Case, with_low: bool, run: str | None, as_json: bool) -> None:
    """List what deserves a look, with your verdicts so far."""
    rows = []
    for found in case.runs(run):
        judged = {node: v.verdict for node, v in case.journal.verdicts(found.run_id).items()}
        leads = [x for x in case.snapshot().leads(found.run_id) if with_low or x.severity != "low"]
        rows += [
            {"run_id": found.run_id, "rank": lead.rank, "node_id": node, "severity": lead.severity}
            | {"summary": lead.summary, "verdict": judged.get(node)}
            for lead in leads
            for node in lead.node_ids
        ]
        if as_json:
            continue
        say(f"{one_line(found.name)}{'' if leads else ': no leads'}", bold=True)
        for lead in leads:
            say(wrapped(lead.summary, f"{lead.rank:>3} {lead.severity:<7}"))
            nodes = (f"{n} ({judged[n]})" if judged.get(n) else n for n in lead.node_ids)
            say(wrapped(", ".join(nodes), " " * 11), colour="cyan")
    if as_json:
        say_json(rows)
