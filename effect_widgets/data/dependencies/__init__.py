"""Dependencies between columns: one-hot groups, derived columns, and exact dependencies that are only reported."""
