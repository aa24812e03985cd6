"""Proofs: the events of one assignment, change or goal, in a file that verifies without the journal."""
