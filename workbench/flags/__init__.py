"""What deserves a look in a run, and why: rules raise flags, and related flags make leads."""

from workbench.flags.assessment import Assessment, assess
from workbench.flags.context import Context

__all__ = ["Assessment", "Context", "assess"]
