"""A random search over small edits. It needs no model and no key, and it runs no code."""

from workbench.optimizers.keyless.search import KeylessSearch

__all__ = ["KeylessSearch"]
