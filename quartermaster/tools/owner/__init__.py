"""The actions that only the owner may take."""
