"""For auditors: checking, searching, exporting and copying a journal. None of it needs rooms or keys."""
