"""A seeded fleet with faults, checked against the rules after every step. `python -m simulation --help`."""
