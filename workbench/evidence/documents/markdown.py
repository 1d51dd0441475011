"""EVIDENCE_MAP.md."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from workbench.evidence.claims import Claim, in_parts
from workbench.evidence.documents.common import PREFACE, heading_of, mark, statements_of, table_of

# An underscore inside a word is not emphasis, so it can stay readable.
_MARKUP = re.compile(
    r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#>+=-](?!\d)|(?<=\w):(?=//)|(?<=www)\."
)
_ENTITIES = {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"}


def markdown(claims: Sequence[Claim]) -> str:
    blocks = ["# Evidence map", PREFACE]
    for title, preface, own in in_parts(claims):
        blocks += [f"## {title}", f"*{preface}*"]
        for claim in own:
            heading = heading_of(claim, title)
            blocks += [mark(claim), *([f"### {_text(heading)}"] if heading else []), *_claim(claim)]
    return "\n\n".join(blocks) + "\n"


def _claim(claim: Claim) -> Iterator[str]:
    bullet = "- " if claim.finding.each else ""
    if statements := statements_of(claim):
        yield "\n".join(bullet + _text(statement) for statement in statements)
    columns, rows, more = table_of(claim)
    if rows:
        lines = [[*map(_text, columns)], ["---"] * len(columns), *([*map(_text, r)] for r in rows)]
        yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    query, rows_file = (f"[{_text(f)}]({quote(f)})" for f in (claim.query_file, claim.rows_file))
    yield f"{more} Query: {query}. Rows: {rows_file}.".strip()


def _text(text: str) -> str:
    """Nothing in it can be a tag, a link, an image or the edge of a cell."""
    return _MARKUP.sub(r"\\\g<0>", text.translate(_ENTITIES))
