"""Pure edits of a tree of files. Nothing here runs code or touches a case."""

from workbench.lab.edits.decomposition import Component, Decomposition
from workbench.lab.edits.document import differing_paths
from workbench.lab.edits.lagging import lag
from workbench.lab.edits.literals import Literal, find_literal, values_taken, with_literal
from workbench.lab.edits.patching import apply_patch, patch_between, replace_line
from workbench.lab.edits.place import Place, Removal
from workbench.lab.edits.removing import remove
from workbench.lab.edits.reverting import revert

__all__ = [
    "Component",
    "Decomposition",
    "Literal",
    "Place",
    "Removal",
    "apply_patch",
    "differing_paths",
    "find_literal",
    "lag",
    "patch_between",
    "remove",
    "replace_line",
    "revert",
    "values_taken",
    "with_literal",
]
