"""Running agents: turns, brakes, claims and timers, for launched agents and for attached terminals."""
