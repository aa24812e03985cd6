"""`make bench`: each figure is measured beside its yardstick in one run. docs/performance.md has the method."""
