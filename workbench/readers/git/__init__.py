"""Git histories, joined to their score logs."""

from workbench.readers.git.reader import GitReader

__all__ = ["GitReader"]
