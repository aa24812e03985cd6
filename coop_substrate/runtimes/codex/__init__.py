"""Codex, run headless."""
