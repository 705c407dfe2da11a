"""Scenes of the results that are DataFrames."""
