"""Exact effects of tree ensembles, read from the fitted trees."""
