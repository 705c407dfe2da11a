"""The spread of a model's predictions, against which an effect counts as large or small."""

import numpy as np

from effect_widgets.effects.context import EffectContext


def compute_prediction_std(context: EffectContext) -> float:
    """Return the weighted standard deviation of the finite predictions of the unmodified rows."""
    predictions = context.predict_rows()
    is_finite = np.isfinite(predictions)
    weights = context.weights.values[is_finite]
    if not weights.any():
        return 0.0
    deviations = predictions[is_finite] - np.average(predictions[is_finite], weights=weights)
    return float(np.sqrt(np.average(deviations**2, weights=weights)))
