"""The overseer's periodic work: the tick, its duties and the sweep."""
