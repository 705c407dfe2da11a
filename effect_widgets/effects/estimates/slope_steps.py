"""The two values between which each row's slope is measured.

A derivative needs a tiny step, but over a tiny step a tree's prediction does not move, or else it jumps. A step is
therefore accepted only if its derivatives add up to the change in the prediction over a wide interval.
"""

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.estimates.contrasts import predict_row_values

WIDE_STEP_FRACTION = 0.25
_DERIVATIVE_STEP_FRACTIONS = (1e-5, 1e-2)
"""The second is for a model or a column in single precision."""
_MIN_SCALE_FRACTION = 1e-6
_MAX_ROW_ERROR = 0.25
"""The relative error of Simpson's rule that kinks, such as a ReLU network's, may cause in a typical row."""
_MAX_MEAN_ERROR = 0.02
"""The relative error that is allowed in the mean over the rows, where the errors at kinks cancel."""
_ROUNDING_ERROR = 1e-9
_SIMPSON_WEIGHTS = np.array([1, 4, 1]) / 6


def round_row_values(feature: Feature, encoded_values: FloatArray) -> FloatArray:
    """Round to the column's dtype, except that an integer column takes fractions, as for any requested value."""
    if feature.encoding.kind == "number" and feature.encoding.step:
        return encoded_values
    return feature.round_to_dtype(encoded_values)


def _build_intervals(feature: Feature, centers: FloatArray, half_widths: FloatArray | float) -> FloatArray:
    """Return the ends of an interval around each of ``centers``, within the data, outside which a spline may raise."""
    ends = np.array([centers - half_widths, centers + half_widths])
    return round_row_values(feature, np.clip(ends, feature.encoding.min_value, feature.encoding.max_value))


def compute_wide_step(feature: Feature, scale: FloatArray | float) -> FloatArray:
    """Return a fraction of ``scale`` that is a positive multiple of the feature's step, if it has one."""
    step = feature.encoding.step
    if feature.encoding.kind != "number":  # A model of dates often uses only their days or hours.
        step = max(step, feature.encoding.duration_unit[1])
    if not step:
        return WIDE_STEP_FRACTION * np.asarray(scale)
    return np.maximum(np.rint(WIDE_STEP_FRACTION * scale / step), 1) * step


def build_wide_intervals(feature: Feature, row_values: FloatArray, scale: FloatArray | float) -> FloatArray:
    """Return the ends of each row's wide interval, of shape (2, rows)."""
    return _build_intervals(feature, row_values, compute_wide_step(feature, scale))


def _compute_row_scales(feature: Feature, row_values: FloatArray, standard_deviation: float) -> FloatArray:
    """Return the distance over which each row's slope may change. It is short near 0, where a log or root bends."""
    if feature.encoding.min_value < 0 or not row_values.any():
        return np.full(len(row_values), standard_deviation)
    min_scale = max(float(row_values[row_values > 0].min()), _MIN_SCALE_FRACTION * standard_deviation)
    return np.minimum(np.maximum(row_values, min_scale), standard_deviation)


def find_derivative_intervals(context: EffectContext, feature: Feature, standard_deviation: float) -> FloatArray | None:
    """Return the ends of a tiny interval for each row, of shape (2, rows), or None if the model is not smooth."""
    row_values = feature.encoded_values[context.row_indices]
    row_scales = _compute_row_scales(feature, row_values, standard_deviation)
    lower, upper = build_wide_intervals(feature, row_values, row_scales)
    nodes = np.array([lower, (lower + upper) / 2, upper])
    for step_fraction in _DERIVATIVE_STEP_FRACTIONS:
        half_widths = step_fraction * row_scales
        if _is_smooth(context, feature, _build_intervals(feature, nodes, half_widths)):
            return _build_intervals(feature, row_values, half_widths)
    return None


def _is_smooth(context: EffectContext, feature: Feature, intervals: FloatArray) -> bool:
    """Compare each row's wide slope with Simpson's rule. ``intervals`` has shape (2 ends, 3 nodes, rows)."""
    widths = intervals[1] - intervals[0]
    if not widths.all():
        return False
    predictions = predict_row_values(context, feature, intervals.reshape(6, -1)).reshape(intervals.shape)
    if not np.isfinite(predictions).all():
        return False
    wide_widths = intervals[1, -1] - intervals[0, 0]
    wide_slopes = (predictions[1, -1] - predictions[0, 0]) / wide_widths
    errors = _SIMPSON_WEIGHTS @ ((predictions[1] - predictions[0]) / widths) - wide_slopes
    weights = context.weights.values
    magnitude = weights @ np.abs(wide_slopes)
    rounding_error = weights @ (_ROUNDING_ERROR * np.abs(predictions[0, 1]) / wide_widths)
    if weights @ np.abs(errors) > _MAX_ROW_ERROR * magnitude + rounding_error:
        return False
    return bool(abs(weights @ errors) <= _MAX_MEAN_ERROR * magnitude + rounding_error)
