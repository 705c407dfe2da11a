"""One column as a feature: its encoding, distribution, grids and bins."""
