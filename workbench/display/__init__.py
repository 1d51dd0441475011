"""Rich renderables that the command line and the TUI share."""
