"""The PDP at any number of a feature's values, for a bounded number of predictions."""

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import DEFAULT_GRID_SIZE, resolve_grid
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.curves.ice import append_missing_point
from effect_widgets.effects.rankings.importance import interpolate_curve
from effect_widgets.effects.rankings.monotonicity_grid import MonotonicityGrid, add_split_thresholds
from effect_widgets.prediction.session import RESTART_ERRORS

_MAX_EVALUATED_VALUES = 4_000
"""The number of a numeric feature's values above which the PDP is interpolated between as many of them."""
_MAX_EXACT_RUNS = 256
"""The number of intervals between split thresholds up to which every row is predicted in each."""
_PROBE_PREDICTION_COUNT = 100_000
_MIN_PROBE_ROWS = 32


def compute_pdp_at_values(context: EffectContext, feature: Feature, encoded_values: FloatArray) -> FloatArray:
    """Return the PDP at ``encoded_values``, which may repeat or be missing. It is NaN at an infinite one.

    It is also NaN at values unlike any in this table, which come from the other one, if the model rejects them.
    """
    values, inverse = np.unique(encoded_values, return_inverse=True)
    pdp = np.full(len(values), np.nan)
    is_missing = np.isnan(values)
    is_in_range = (values >= feature.encoding.min_value) & (values <= feature.encoding.max_value)
    is_out_of_range = np.isfinite(values) & ~is_in_range
    is_own = is_in_range | (is_missing & feature.has_missing)
    with np.errstate(all="ignore"):
        if is_own.any():
            default_points = append_missing_point(feature, resolve_grid(feature, None))
            pdp[is_own] = _compute_pdp(context, feature, values[is_own], default_points)
        for mask in (is_out_of_range, is_missing & ~is_own):
            if mask.any():
                pdp[mask] = _compute_pdp_or_nan(context, feature, values[mask])
    return np.where(np.isfinite(pdp), pdp, np.nan)[inverse]


def _compute_pdp_or_nan(context: EffectContext, feature: Feature, values: FloatArray) -> FloatArray:
    try:
        return _compute_pdp(context, feature, values, _select_spread_values(values, DEFAULT_GRID_SIZE))
    except RESTART_ERRORS:
        raise
    except Exception:  # A spline may reject a value outside its knots, and many models a missing value.
        return np.full(len(values), np.nan)


def _select_spread_values(values: FloatArray, max_count: int) -> FloatArray:
    """Select at most ``max_count`` of the sorted ``values``: half evenly by rank, and half evenly by value."""
    if len(values) <= max_count:
        return values
    rank_indices = np.linspace(0, len(values) - 1, max_count // 2).astype(int)
    value_indices = np.searchsorted(values, np.linspace(values[0], values[-1], max_count // 2))
    return values[np.union1d(rank_indices, value_indices)]


def _compute_pdp(context: EffectContext, feature: Feature, values: FloatArray, grid: FloatArray) -> FloatArray:
    """Return the PDP at ``values``. Both they and ``grid`` are sorted, and may end with the missing point."""
    grid_indices = np.searchsorted(grid, values).clip(max=len(grid) - 1)
    if np.array_equal(grid[grid_indices], values, equal_nan=True):
        return _average_predictions(context, feature, grid)[grid_indices]
    present_values = values[~np.isnan(values)]
    missing_point = values[np.isnan(values)]
    if not len(present_values):
        return _average_predictions(context, feature, missing_point)
    nodes = present_values
    if not feature.encoding.is_categorical:
        nodes = _select_spread_values(present_values, _MAX_EVALUATED_VALUES)
    node_pdp = _compute_pdp_at_nodes(context, feature, nodes, missing_point, grid)
    return np.r_[np.interp(present_values, nodes, node_pdp[: len(nodes)]), node_pdp[len(nodes) :]]


def _compute_pdp_at_nodes(
    context: EffectContext, feature: Feature, nodes: FloatArray, missing_point: FloatArray, grid: FloatArray
) -> FloatArray:
    """Return the PDP at ``nodes`` and then at any ``missing_point``. It is exact for most trees and small tables."""
    # Trees give equal predictions along a run of values between two split thresholds.
    is_run_start = np.isin(nodes, add_split_thresholds(context, feature, MonotonicityGrid(nodes, nodes)).values)
    max_exact_count = len(grid) + _PROBE_PREDICTION_COUNT // len(context.row_indices)
    if not is_run_start.all():
        max_exact_count = max(max_exact_count, _MAX_EXACT_RUNS)
    points = np.r_[nodes[is_run_start], missing_point]
    if is_run_start.sum() <= max_exact_count:
        pdp = _average_predictions(context, feature, points)
    else:
        pdp = _estimate_pdp(context, feature, points, grid)
    return pdp[np.cumsum(np.r_[is_run_start, np.isnan(missing_point)]) - 1]


def _estimate_pdp(context: EffectContext, feature: Feature, points: FloatArray, grid: FloatArray) -> FloatArray:
    """Interpolate the PDP of all the rows from ``grid``, and add the interpolation error of a sample of the rows.

    This is exact if the feature has no interaction, or is linear in each row.
    """
    row_count = max(_PROBE_PREDICTION_COUNT // len(points), _MIN_PROBE_ROWS)
    sample = context.with_rows(context.sample_row_indices(row_count))
    sample_pdp = _average_predictions(sample, feature, np.r_[grid, points])
    offsets = _average_predictions(context, feature, grid) - sample_pdp[: len(grid)]
    is_node = np.isfinite(offsets) & ~np.isnan(grid)
    if not is_node.any():
        return np.full(len(points), np.nan)
    point_offsets = interpolate_curve(feature, grid[is_node], offsets[is_node], points)
    return sample_pdp[len(grid) :] + np.where(np.isnan(points), offsets[-1], point_offsets)


def _average_predictions(context: EffectContext, feature: Feature, points: FloatArray) -> FloatArray:
    weights = context.weights.values
    sums = np.zeros(len(points))
    for row_slice, block in context.iter_prediction_blocks([(feature, points)]):
        sums += block @ weights[row_slice]
    return sums / weights.sum()
