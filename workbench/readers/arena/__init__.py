"""The archives that the arena writes."""
