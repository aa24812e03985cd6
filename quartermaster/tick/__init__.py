"""The tick, which does whatever has fallen due: chases, checks, deferred requests, schedules and the sweep."""
