"""What the rules about code share: one pass over a run's edits, and ways to read each."""
