"""Function models that record how they are called."""


class CountingModel:
    """Wraps ``function``, and records the row count of each table that it receives."""

    def __init__(self, function):
        self.function = function
        self.batch_sizes = []

    def __call__(self, X):
        self.batch_sizes.append(len(X))
        return self.function(X)
