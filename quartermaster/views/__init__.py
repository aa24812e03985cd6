"""What the owner is shown beyond the ledger, as plain dictionaries for the command line and the web alike."""
