"""Detectors of suspected faults in a model and its data, and the ranked list of their findings."""
