"""Effect sizes: the mean change in the prediction for a stated change of a feature, with its interval."""
