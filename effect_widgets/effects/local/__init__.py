"""Explanations of one row's prediction."""
