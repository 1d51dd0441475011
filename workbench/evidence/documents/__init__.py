"""The files that people and tools read, drawn from the claims and the exported data alone."""

from collections.abc import Sequence

from workbench.case.csv_tables import Tables
from workbench.evidence.claims import Claim
from workbench.evidence.documents.common import CLAIM_MARK
from workbench.evidence.documents.markdown import markdown
from workbench.evidence.documents.page import page
from workbench.evidence.documents.sarif import sarif

__all__ = ["CLAIM_MARK", "draw_documents"]


def draw_documents(claims: Sequence[Claim], tables: Tables) -> dict[str, str]:
    return {
        "EVIDENCE_MAP.md": markdown(claims),
        "EVIDENCE_MAP.html": page(claims, tables),
        "flags.sarif": sarif(tables),
    }
