"""HyperAgents runs. docs/formats/hyperagents.md says what is read and what is guessed."""

from workbench.readers.hyperagents.reader import HyperAgentsReader

__all__ = ["HyperAgentsReader"]
