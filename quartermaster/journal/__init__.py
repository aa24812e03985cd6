"""The append-only record: its events, their hash chain, and the SQLite file that holds them."""
