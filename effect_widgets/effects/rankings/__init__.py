"""Summaries across features: importance, interactions and monotonicity."""
