"""The fitters of lifelines, which have no single prediction for a row."""

from effect_widgets.models.adapters._base import ModelAdapter

_ROW_METHODS = ("predict_partial_hazard", "predict_median")
"""The methods that return one number for each row, in order of preference."""


class LifelinesAdapter(ModelAdapter):
    """A survival model, which is refused with the function to pass instead."""

    is_library_model = True
    priority = 15

    def get_refusal_message(self) -> str:
        for method_name in _ROW_METHODS:
            if hasattr(self.estimator, method_name):
                return (
                    f"model is a {self.get_class_name()}, which predicts a survival curve. Pass a function that "
                    f"returns one number for each row: lambda X: model.{method_name}(X)."
                )
        return (
            f"model is a {self.get_class_name()}, which uses no columns of X. Fit a regression, such as CoxPHFitter, "
            "and pass lambda X: model.predict_partial_hazard(X)."
        )


ADAPTER_CLASS = LifelinesAdapter
