"""Rooms: append-only chat-logs with stamped lines, and the protocol that other kinds of room follow."""
