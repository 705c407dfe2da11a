"""Rendering of scenes as matplotlib figures."""
