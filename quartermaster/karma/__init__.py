"""Karma: whole units that agents earn by shipping, folded from the same journal. It is off until funded."""
