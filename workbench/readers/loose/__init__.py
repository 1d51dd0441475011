"""What is left when there is no archive: a score log, a folder of patches, or both."""

from workbench.readers.loose.reader import LooseReader

__all__ = ["LooseReader"]
