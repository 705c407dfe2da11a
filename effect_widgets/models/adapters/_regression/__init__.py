"""Code for the regression libraries that have formulas or store their training rows."""
