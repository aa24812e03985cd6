"""Model brains. Each runs one capped turn over the desk's toolbox; `rules` needs none of this."""
