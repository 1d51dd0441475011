"""Agents that edit code."""
