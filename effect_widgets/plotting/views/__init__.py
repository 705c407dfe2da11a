"""Converts the settings and results of each widget view to scenes and captions."""
