"""A seeded fleet with faults, checked against the seven rules after every step. `python -m simulation --help`."""
