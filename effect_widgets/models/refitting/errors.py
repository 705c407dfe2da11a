"""The error for a model that cannot be refitted."""

FIT_HINT = (
    "Give bootstrap a function that returns a newly fitted model, as in fit=lambda X, y: train(X, y). "
    "Or pass Explainer a list of models that you have fitted to folds or resamples."
)


class RefitError(ValueError):
    """The model cannot be refitted. The message is ``reason``, a short lowercase clause, then ``hint``, the remedy."""

    def __init__(self, reason: str, hint: str = FIT_HINT) -> None:
        super().__init__(reason, hint)
        self.reason = reason
        self.hint = hint

    def __str__(self) -> str:
        return f"The model cannot be refitted: {self.reason}. {self.hint}"
