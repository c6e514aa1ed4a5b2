"""Jobs that checkpoint and restart, for a month or for years. One step is played, and the faults are applied to it."""
