"""Set up, launch and watch the arena's rounds, and read what each rung found."""
