"""Identification of the function that computes a column from others, so that the column can be recomputed."""
