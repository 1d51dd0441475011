"""ShinkaEvolve's results folders."""

from workbench.readers.shinka.reader import ShinkaReader

__all__ = ["ShinkaReader"]
