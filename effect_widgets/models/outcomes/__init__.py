"""The relation between y and the outputs of a model."""
