"""The detector of a PDP that both rises and falls by a visible amount."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.curves.ice import FeatureSweep, compute_pdp
from effect_widgets.effects.diagnostics.detector import CheckSkippedError, DetectorInput, format_size
from effect_widgets.effects.rankings.importance import clip_rounding_error
from effect_widgets.effects.rankings.monotonicity import (
    VISIBLE_FRACTION_OF_PREDICTION_STD,
    compute_drawdowns,
    find_largest_drawdown,
    is_ordered,
)
from effect_widgets.effects.statistics import BinMeans
from effect_widgets.results.findings import Finding

_TAIL_FRACTION = 0.01
_MAX_GRID_SIZE = 100
_SEARCH_ROW_COUNT = 500
_SEARCH_MARGIN = 0.5
"""The fraction of the threshold that a reversal must reach on the sample to be measured on all rows."""
_MAX_TURNING_POINTS = 4
_TURN_FRACTION = 0.1
"""The fraction of the reversal from which a peak or trough counts as a turning point."""
_SMOOTHING_FRACTION = 0.11
_MIN_SMOOTHED_FRACTION_OF_PREDICTION_STD = 0.5
_NEIGHBORHOOD_FRACTION = 0.1


class _Change(NamedTuple):
    """A change of the PDP, from one encoded value to a larger one."""

    amount: float
    start: float
    stop: float


def detect_reversal(detector_input: DetectorInput, feature: Feature) -> list[Finding]:
    """Find the smaller of the PDP's largest rise and largest fall, if it is visible and stands out from the noise."""
    context = detector_input.context
    if not is_ordered(feature) or len(grid := _build_central_grid(context, feature)) < 3:
        return []
    sample = context.with_rows(context.sample_row_indices(_SEARCH_ROW_COUNT))
    pdp_values = compute_pdp(sample, FeatureSweep(feature, grid)).values
    min_size = VISIBLE_FRACTION_OF_PREDICTION_STD * detector_input.prediction_std
    sampled_size = clip_rounding_error(_compute_reversal_size(pdp_values), pdp_values)
    if sampled_size <= _SEARCH_MARGIN * min_size or _is_noise(pdp_values, detector_input.prediction_std):
        return []
    fall, rise = (_measure_change(context, feature, _find_largest_change(grid, pdp_values, sign)) for sign in (-1, 1))
    if min(-fall.amount, rise.amount) <= min_size:
        return []
    reversal, trend = sorted([fall, rise], key=lambda change: abs(change.amount))
    return [_build_finding(detector_input, feature, reversal, trend)]


def _build_central_grid(context: EffectContext, feature: Feature) -> FloatArray:
    """Return the distinct values or quantiles of ``feature`` without its tails, where a few rows decide the curve."""
    values, weights = feature.compute_value_weights(context.row_indices)
    if len(values) < 3:
        return values
    levels = np.linspace(_TAIL_FRACTION, 1 - _TAIL_FRACTION, _MAX_GRID_SIZE)
    indices = np.searchsorted(np.cumsum(weights), levels * weights.sum())
    if indices[-1] - indices[0] < _MAX_GRID_SIZE:
        return values[indices[0] : indices[-1] + 1]
    return values[np.unique(indices)]


def _is_noise(pdp_values: FloatArray, prediction_std: float) -> bool:
    """Return whether the PDP has many turning points and no large reversal after smoothing, as overfitted trees do."""
    if _count_turning_points(pdp_values, _TURN_FRACTION * _compute_reversal_size(pdp_values)) <= _MAX_TURNING_POINTS:
        return False
    window_size = max(round(_SMOOTHING_FRACTION * len(pdp_values)), 1)
    smoothed_values = sliding_window_view(pdp_values, window_size).mean(axis=1)
    return _compute_reversal_size(smoothed_values) <= _MIN_SMOOTHED_FRACTION_OF_PREDICTION_STD * prediction_std


def _count_turning_points(pdp_values: FloatArray, min_prominence: float) -> int:
    from scipy.signal import find_peaks

    return sum(len(find_peaks(sign * pdp_values, prominence=min_prominence)[0]) for sign in (-1, 1))


def _compute_reversal_size(pdp_values: FloatArray) -> float:
    """Return the smaller of the largest rise and the largest fall."""
    return float(min(compute_drawdowns(sign * pdp_values).max() for sign in (-1, 1)))


def _find_largest_change(grid: FloatArray, pdp_values: FloatArray, sign: int) -> _Change:
    start_index, stop_index = find_largest_drawdown(-sign * pdp_values)
    return _Change(pdp_values[stop_index] - pdp_values[start_index], grid[start_index], grid[stop_index])


def _measure_change(context: EffectContext, feature: Feature, change: _Change) -> _Change:
    """Return ``change`` with its amount on all the rows of ``context``."""
    start_value, stop_value = compute_pdp(context, FeatureSweep(feature, np.array([change.start, change.stop]))).values
    return change._replace(amount=float(stop_value - start_value))


def _is_observed_in_y(detector_input: DetectorInput, feature: Feature, change: _Change) -> bool:
    """Return whether the mean y changes significantly the same way, between the rows nearest to each end."""
    try:
        outcomes = detector_input.outcomes
    except CheckSkippedError:
        return False
    context = detector_input.context
    values = feature.encoded_values[context.row_indices]
    is_between = (values >= change.start) & (values <= change.stop) & np.isfinite(outcomes)
    if not is_between.any():
        return False
    lower, upper = np.quantile(values[is_between], [_NEIGHBORHOOD_FRACTION, 1 - _NEIGHBORHOOD_FRACTION])
    is_near_end = is_between & ((values <= lower) != (values >= upper))
    bin_indices = (values[is_near_end] >= upper).astype(int)
    means = BinMeans(outcomes[is_near_end], bin_indices, 2, context.weights[is_near_end])
    if means.row_counts.min() < 2:
        return False
    coefficients = np.sign(change.amount) * np.array([[-1.0, 1.0]])
    return bool(coefficients @ means.means > means.compute_errors().compute_half_width(coefficients))


def _build_finding(detector_input: DetectorInput, feature: Feature, reversal: _Change, trend: _Change) -> Finding:
    encoding = feature.encoding
    trend_verb, reversal_verb = ("falls", "rises") if reversal.amount > 0 else ("rises", "falls")
    assessment = "which may be an artifact of the fit"
    if _is_observed_in_y(detector_input, feature, reversal):
        assessment = "as y does, so it may well be real"
    message = (
        f"The average prediction mostly {trend_verb} with {feature.name}, but {reversal_verb} by "
        f"{format_size(abs(reversal.amount))} from {encoding.format_value(reversal.start)} to "
        f"{encoding.format_value(reversal.stop)}, {assessment}; if you expect one direction, refit with a monotonic "
        "constraint."
    )
    turning_point = reversal.stop if reversal.start < trend.start else reversal.start
    interval = (encoding.decode_value(reversal.start), encoding.decode_value(reversal.stop))
    x = encoding.decode_value(turning_point)
    return Finding("reversal", feature.name, x, abs(reversal.amount), message, interval)
