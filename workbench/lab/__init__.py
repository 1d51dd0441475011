"""Trials: run a node again, without a line or with other values."""
