"""The noise audit: is a run's gain more than picking the luckiest of its tries?"""

from workbench.flags.noise.evidence import Evidence, gather, recall
from workbench.flags.noise.verdict import audit, audit_again, margins

__all__ = ["Evidence", "audit", "audit_again", "gather", "margins", "recall"]
