"""Read-only views for the owner, as plain dictionaries that the command line and the web desk share."""
