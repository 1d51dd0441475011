"""EVIDENCE_MAP.html: one file that runs no script and loads nothing."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from workbench.case.csv_tables import Tables
from workbench.evidence.claims import Claim, in_parts
from workbench.evidence.documents.common import PREFACE, heading_of, mark, statements_of, table_of
from workbench.evidence.documents.diffs import diffs
from workbench.evidence.documents.figures import run_figures, sweep_figures

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Evidence map</title>"""


def page(claims: Sequence[Claim], tables: Tables) -> str:
    parts = in_parts(claims)
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    contents = "".join(f'<a href="#{title.lower()}">{title}</a>' for title, _, _ in parts)
    lines = [_HEAD, f"<style>\n{style}</style>", "<h1>Evidence map</h1>", f"<p>{PREFACE}</p>"]
    lines.append(f"<nav>{contents}</nav>")
    for title, preface, own in parts:
        lines.append(
            f'<section id="{title.lower()}"><h2>{title}</h2><p class="aside">{preface}</p>'
        )
        for claim in own:
            heading = escape(heading_of(claim, title))
            lines += [mark(claim), heading and f"<h3>{heading}</h3>", *_claim(claim, tables)]
        if title == "Suspected":
            lines += diffs(tables)
        lines.append("</section>")
    return "\n".join([*lines, "</html>", ""])


def _claim(claim: Claim, tables: Tables) -> Iterator[str]:
    yield from (f"<p>{escape(statement)}</p>" for statement in statements_of(claim))
    if claim.name == "summary":
        yield from run_figures(tables)
    if claim.name == "sweeps":
        yield from sweep_figures(claim.result)
    columns, rows, more = table_of(claim)
    if rows:
        yield '<div class="wide"><table>'
        for tag, cells in (("th", columns), *(("td", row) for row in rows)):
            yield f"<tr>{''.join(_cell(tag, cell) for cell in cells)}</tr>"
        yield "</table></div>"
    if more:
        yield f'<p class="aside">{more}</p>'
    yield '<details class="aside"><summary>The query and its rows</summary>'
    yield f"<pre>{escape(claim.finding.body.strip())}</pre>"
    yield f'<a href="{quote(claim.rows_file)}">{escape(claim.rows_file)}</a></details>'


def _cell(tag: str, text: str) -> str:
    prose = ' class="prose"' if len(text) > 45 else ""
    return f"<{tag}{prose}>{escape(text)}</{tag}>"
