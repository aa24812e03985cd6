"""What outlives a conversation: an agent's memory and diary, and the heir that it hands them to."""
