"""Widgets that draw only their visible lines. They know nothing of runs."""
