"""The desk: the owner's conversation with the overseer, and the brains that interpret it."""
