"""A uniform interface to fitted models: their predictions, and what they declare about their inputs and outputs."""
