"""Converts results to a ``Scene``, the description of a plot that the bqplot, matplotlib and SVG renderers share."""
