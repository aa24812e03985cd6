"""Rooms: append-only chat-logs with stamped lines, and the interface that every kind of room implements."""
