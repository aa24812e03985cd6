"""Agents in a terminal that the owner opened: hooks brief them, wake them and report for them."""
