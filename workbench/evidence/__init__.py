"""Findings, the evidence map, and checking one again."""
