"""What a model agent is told."""
