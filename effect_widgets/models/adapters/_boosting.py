"""Code that the XGBoost and LightGBM adapters share."""

import numpy as np

from effect_widgets.models.adapters._base import ClassLabels, ModelAdapter, PredictFunction


class BoostingAdapter(ModelAdapter):
    """A library with both a native ``Booster`` and scikit-learn estimators that wrap it."""

    is_library_model = True
    declares_output_kind = True
    has_readable_state = True

    @property
    def is_native_booster(self) -> bool:
        return not hasattr(self.estimator, "fit")

    def read_objective(self) -> tuple[str, int]:
        """Return the name of the objective, and its number of classes if it is multiclass."""
        raise NotImplementedError

    def get_probability_function(self) -> PredictFunction | None:
        if self.is_native_booster:
            return self.get_predict_function()
        return super().get_probability_function()

    def get_class_labels(self) -> ClassLabels | None:
        if not self.is_native_booster:
            return super().get_class_labels()
        objective, class_count = self.read_objective()
        if objective in ("binary", "binary:logistic", "binary:hinge"):
            return np.arange(2)
        if objective.startswith(("multi", "softmax", "ova", "ovr")):
            return np.arange(class_count)
        return None
