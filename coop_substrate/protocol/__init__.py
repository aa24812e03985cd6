"""What lines in a room mean, to the overseer and to agents alike. Pure."""
