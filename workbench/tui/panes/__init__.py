"""The parts of the triage screen. Each follows the `Triage` and owns its keys and workers."""
