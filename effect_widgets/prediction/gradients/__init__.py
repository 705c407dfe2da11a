"""Gradients of a fit's predictions with respect to its parameters, for the delta method."""
