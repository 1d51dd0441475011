"""OpenEvolve's output folders."""

from workbench.readers.openevolve.reader import OpenEvolveReader

__all__ = ["OpenEvolveReader"]
