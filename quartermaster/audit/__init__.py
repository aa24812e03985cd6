"""For auditors: checking, searching, exporting and reindexing a journal. None of it needs rooms or keys."""
