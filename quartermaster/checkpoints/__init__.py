"""Signed checkpoints: a Merkle tree over the journal's events, whose root an auditor can keep and check later."""
