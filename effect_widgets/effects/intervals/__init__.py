"""Bands from refits, from lists of models and from observed outcomes."""
