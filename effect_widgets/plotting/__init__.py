"""Scenes, and their rendering as SVG or with matplotlib."""
