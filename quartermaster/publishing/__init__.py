"""Getting checkpoints out of the owner's hands: to a command, and to a time-stamp authority."""
