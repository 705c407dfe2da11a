"""Verification that a model's outputs remain the class probabilities that they were inferred to be."""

from dataclasses import dataclass

import numpy as np

from effect_widgets._typing import FloatArray

_UNIT_INTERVAL_TOLERANCE = 1e-6
_PAIR_SUM_TOLERANCE = 1e-3
_MAX_ROUNDING_ERROR = 0.005
"""The error of a probability that the user's function rounds to two decimals."""


def is_in_unit_interval(values: FloatArray) -> bool:
    """Return whether all ``values`` other than NaN are from 0 to 1, to within rounding."""
    minimum = np.fmin.reduce(values, axis=None, initial=0)
    maximum = np.fmax.reduce(values, axis=None, initial=1)
    return bool(minimum >= -_UNIT_INTERVAL_TOLERANCE and maximum <= 1 + _UNIT_INTERVAL_TOLERANCE)


def sums_to_one(predictions: FloatArray, tolerance: float = 2e-5) -> bool:
    """Return whether each column of ``predictions`` sums to 1. Columns with NaN are ignored."""
    # This is several times as fast as sum for the transpose of a narrow array.
    sums = np.einsum("ij->j", predictions)
    return not np.any(np.abs(sums - 1) > tolerance)


@dataclass(frozen=True)
class ProbabilityCheck:
    """The properties that a sample of predictions had, and that all later ones must have."""

    call_code: str
    """The Python code that calls the model, for the error message."""
    requires_unit_interval: bool
    requires_unit_sums: bool

    def verify_predictions(self, predictions: FloatArray) -> None:
        """Raise ValueError unless ``predictions``, of shape (outputs, rows), have the required properties."""
        sum_tolerance = _MAX_ROUNDING_ERROR * len(predictions)
        if len(predictions) == 2:  # The first of two classes is computed from the second.
            sum_tolerance = _PAIR_SUM_TOLERANCE
        if self.requires_unit_interval and not is_in_unit_interval(predictions):
            contradiction = f"range from {np.nanmin(predictions):.4g} to {np.nanmax(predictions):.4g}"
        elif self.requires_unit_sums and not sums_to_one(predictions, sum_tolerance):
            contradiction = "do not sum to 1"
        else:
            return
        raise ValueError(
            "The model's outputs were taken for class probabilities on a sample of X, but for other rows they "
            f"{contradiction}. To explain one as a plain number, pass "
            f"lambda X: np.asarray({self.call_code}).reshape(X.shape[0], -1)[:, -1]."
        )
