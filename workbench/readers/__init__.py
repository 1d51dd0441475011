"""One module for each format: recognise a path, yield records. No SQL, no UI."""

from workbench.readers.base import Progress, Reader, ReadOptions
from workbench.readers.discovery import read_archive

__all__ = ["Progress", "ReadOptions", "Reader", "read_archive"]
