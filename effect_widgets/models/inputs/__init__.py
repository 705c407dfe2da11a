"""The path of the columns of X to a model: the transform, and the missing codes that arrive unchanged."""
