"""The owner's side: the conversation, the brains that follow it, and notices to the phone."""
