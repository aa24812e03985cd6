"""From the overseer to agents: posting requests, follow-ups and handovers."""
