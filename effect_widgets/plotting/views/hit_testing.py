"""Finds the rows whose ICE curves pass through a point, a range of ranks or a box."""

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.ice_layers import get_ice_path_values
from effect_widgets.plotting.scene.scene import LineLayer
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.results import Curves

_MAX_CURVES_PER_BATCH = 2**16

# The maximum distance of a click, as a fraction of the y axis.
_LINE_TOLERANCE = 0.012
_ROW_CURVE_TOLERANCE = 2 * _LINE_TOLERANCE
_DENSITY_TOLERANCE = 0.05


def _interpolate_interval(
    ice: Curves, axis: FeatureAxis, left: float, right: float, curve_indices: IntArray
) -> FloatArray:
    """Return the y values of the curves at ``left``, at ``right``, and at each vertex between them, in x order."""
    x, point_indices = axis.build_curve_path(ice.positions, ice.missing is not None)
    x = np.where(point_indices >= 0, x, (np.roll(x, 1) + x) / 2)  # Move each break midway between its neighbors.
    query_x = np.r_[left, x[(x > left) & (x < right)], right]
    fractional_indices = np.interp(query_x, x, np.arange(len(x)))
    previous_y = get_ice_path_values(ice, curve_indices, point_indices[np.floor(fractional_indices).astype(int)])
    next_y = get_ice_path_values(ice, curve_indices, point_indices[np.ceil(fractional_indices).astype(int)])
    return previous_y + (next_y - previous_y) * (fractional_indices % 1)


def _split_into_batches(curve_indices: IntArray) -> list[IntArray]:
    return np.array_split(curve_indices, len(curve_indices) // _MAX_CURVES_PER_BATCH + 1)


def interpolate_ice_values(
    ice: Curves, axis: FeatureAxis, x: float, curve_indices: IntArray | None = None
) -> FloatArray:
    """Return the y values at the coordinate ``x`` of the curves at ``curve_indices``, by default all of them."""
    if curve_indices is None:
        curve_indices = np.arange(ice.n_rows)
    batches = _split_into_batches(curve_indices)
    return np.concatenate([_interpolate_interval(ice, axis, x, x, batch)[:, 0] for batch in batches])


def find_nearest_row(plot: EffectPlot, x: float, y: float) -> int | None:
    """Return the index of the row whose ICE curve is nearest to a click, preferring lines to the density.

    Return None if no curve is near, if the click is on a row curve, which the user means to read,
    or if selecting another row would discard edits.
    """
    layout = plot.layout
    y_span = plot.scene.y_axis.high - plot.scene.y_axis.low
    if layout.ice is None or plot.settings.edits or _is_on_row_curve(plot, x, y, _ROW_CURVE_TOLERANCE * y_span):
        return None
    line_indices = np.concatenate(layout.ice_line_indices)
    all_indices = np.arange(layout.ice.n_rows)
    for curve_indices, tolerance in ((line_indices, _LINE_TOLERANCE), (all_indices, _DENSITY_TOLERANCE)):
        distances = np.abs(interpolate_ice_values(layout.ice, layout.feature_axis, x, curve_indices) - y)
        if np.any(distances <= tolerance * y_span):
            return int(layout.ice.rows[curve_indices[np.nanargmin(distances)]])
    return None


def _is_on_row_curve(plot: EffectPlot, x: float, y: float, max_distance: float) -> bool:
    layers = (layer for row_curve in plot.row_curves for layer in row_curve.build_layers(plot.layout.feature_axis))
    lines = (layer for layer in layers if isinstance(layer, LineLayer) and layer.x.size)
    return any(abs(np.interp(x, np.maximum.accumulate(line.x), line.y) - y) <= max_distance for line in lines)


def is_nearly_constant(y_values: FloatArray, y_span: float) -> bool:
    """Return whether ``y_values`` differ only by rounding error, relative to the axis length ``y_span``."""
    return not np.any(np.abs(y_values - y_values[0]) > 1e-9 * y_span)


def compute_rank_range_mask(y_values: FloatArray, low: float, high: float) -> BoolArray:
    """Return which ``y_values`` have a fractional rank from ``low`` to ``high``. Ties get their average rank."""
    is_finite = np.isfinite(y_values)
    sorted_values = np.sort(y_values[is_finite])
    rank_sums = np.searchsorted(sorted_values, y_values) + np.searchsorted(sorted_values, y_values, "right")
    fractional_ranks = rank_sums / max(2 * len(sorted_values), 1)
    return is_finite & (fractional_ranks >= low) & (fractional_ranks <= high)


def compute_box_intersection_mask(ice: Curves, axis: FeatureAxis, x: FloatArray, y: FloatArray) -> BoolArray:
    """Return which curves intersect the box whose opposite corners have the coordinates ``x`` and ``y``."""
    masks = []
    for batch in _split_into_batches(np.arange(ice.n_rows)):
        y_values = _interpolate_interval(ice, axis, min(x), max(x), batch)
        segment_minima = np.minimum(y_values[:, :-1], y_values[:, 1:])
        segment_maxima = np.maximum(y_values[:, :-1], y_values[:, 1:])
        masks.append(((segment_minima <= max(y)) & (segment_maxima >= min(y))).any(axis=1))
    return np.concatenate(masks)
