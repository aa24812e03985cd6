"""Changing who is in the coop: adding and removing members, and making heirs."""
