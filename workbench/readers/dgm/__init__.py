"""Archives of the Darwin Gödel Machine. docs/dgm.md says what is read and what is guessed."""

from workbench.readers.dgm.reader import DgmReader

__all__ = ["DgmReader"]
