"""What the planner knows beyond the history: exclusions, bounds, predecessors, end dates and overrides."""
