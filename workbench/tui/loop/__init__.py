"""Start, watch and stop a research loop."""

from workbench.tui.loop.link import LoopLink

__all__ = ["LoopLink"]
