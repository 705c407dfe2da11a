"""The layers of ICE curves: lines for a sample of the rows, and a density raster for all of them."""

from dataclasses import replace
from functools import partial

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.methods import METHOD_SPECS
from effect_widgets.plotting.scene import density
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.curve_layers import append_missing_point, take_path_values
from effect_widgets.plotting.scene.curve_styles import CurveStyle
from effect_widgets.plotting.scene.scene import EMPTY_ARRAY, Axis, Layer, LineLayer, RasterLayer
from effect_widgets.results import Curves, Plausibility

_PLAUSIBLE_OPACITY_FACTOR = 0.85
_UNREALISTIC_OPACITY_FACTOR = 0.45


def get_ice_path_values(ice: Curves, curve_indices: IntArray, point_indices: IntArray) -> FloatArray:
    """Return the y values of the curves at ``curve_indices`` along a path from ``FeatureAxis.build_curve_path``."""
    if ice.missing is None:
        missing = None
    else:
        missing = ice.missing[curve_indices]
    return take_path_values(append_missing_point(ice.take(curve_indices), missing), point_indices)


def compute_line_opacity(line_count: int) -> float:
    return float(np.clip(3.2 / np.sqrt(max(line_count, 1)), 0.25, 0.8))


def build_ice_line_layers(
    ice: Curves,
    axis: FeatureAxis,
    curve_indices: IntArray,
    style: CurveStyle,
    opacity: float,
    plausibility: Plausibility | None,
) -> list[Layer]:
    """Return the curves at ``curve_indices``, and a layer that redraws their plausible parts so that the rest fades."""
    x, point_indices = axis.build_curve_path(ice.positions, ice.missing is not None)
    y = get_ice_path_values(ice, curve_indices, point_indices)
    lines = LineLayer(
        **style.get_layer_fields("line"),
        x=x,
        y=y,
        line_width=style.line_width,
        opacity=opacity,
        label=style.label,
        label_suffix=style.label_suffix,
    )
    plausible_lines = replace(
        lines, **style.get_layer_fields("plausible"), label="", opacity=_PLAUSIBLE_OPACITY_FACTOR * opacity
    )
    if plausibility is None:
        return [lines, replace(plausible_lines, x=EMPTY_ARRAY, y=EMPTY_ARRAY)]
    is_plausible = _get_plausible_mask(plausibility, ice.rows[curve_indices])
    return [
        replace(lines, opacity=_UNREALISTIC_OPACITY_FACTOR * opacity),
        replace(plausible_lines, y=np.where(is_plausible[:, point_indices], y, np.nan)),
    ]


def _get_plausible_mask(plausibility: Plausibility, row_indices: IntArray) -> BoolArray:
    """Return a mask of shape (len(row_indices), grid size + 1). Rows absent from ``plausibility`` are all True."""
    indices = np.searchsorted(plausibility.rows, row_indices).clip(max=plausibility.n_rows - 1)
    is_absent = plausibility.rows[indices] != row_indices
    return _append_missing_column(plausibility.values[indices]) | is_absent[:, None]


def _append_missing_column(is_plausible: BoolArray) -> BoolArray:
    """Append a column of True for the missing-value point, which is never faded."""
    return np.column_stack([is_plausible, np.ones(len(is_plausible), dtype=bool)])


def build_ice_density_layer(
    ice: Curves, axis: FeatureAxis, x_axis: Axis, y_axis: Axis, plausibility: Plausibility | None
) -> RasterLayer:
    """Return the density of all the curves, faded where ``plausibility`` marks them as unrealistic."""
    path = axis.build_curve_path(ice.positions, ice.missing is not None)

    def count_curves(curve_indices: IntArray | slice, is_marked: BoolArray | None = None) -> FloatArray:
        return density.count_curves_per_pixel(
            partial(_get_point_values, ice, curve_indices), path, x_axis, y_axis, is_marked
        )

    color = METHOD_SPECS["ice"].color
    ice_indices, plausibility_indices = _intersect_rows(ice, plausibility)
    if plausibility is None or not ice_indices.size:
        return density.build_density_layer(count_curves(slice(None))[0], None, x_axis, y_axis, color)

    is_plausible = np.ascontiguousarray(_append_missing_column(plausibility.values[plausibility_indices]).T)
    if len(ice_indices) == ice.n_rows:
        unrealistic_counts, plausible_counts = count_curves(slice(None), is_plausible)
        counts = unrealistic_counts + plausible_counts
        return density.build_density_layer(counts, plausible_counts, x_axis, y_axis, color)

    sample_counts = count_curves(ice_indices, is_plausible)
    counts = count_curves(slice(None))[0]
    # ``plausibility`` covers only a sample of the rows, so scale its counts up, within a multiple of the true ones.
    plausible_counts = np.minimum(sample_counts[1] * (ice.n_rows / len(ice_indices)), 4 * counts)
    return density.build_density_layer(counts, plausible_counts, x_axis, y_axis, color)


def _get_point_values(ice: Curves, curve_indices: IntArray | slice, point_indices: IntArray) -> FloatArray:
    """Return the y values of the curves at ``curve_indices``, as (points, curves), without building ``ice.values``."""
    grid_size = len(ice.positions)
    grid_indices = np.minimum(point_indices, grid_size - 1)
    if isinstance(curve_indices, slice):
        values = ice.uncentered_values.T[grid_indices, curve_indices]
    else:
        values = ice.uncentered_values.T[np.ix_(grid_indices, curve_indices)]
    values = values.astype(float, copy=False)
    if ice.anchor_offsets is not None:
        values -= ice.anchor_offsets[curve_indices]
    if ice.missing is not None:
        values[point_indices == grid_size] = ice.missing[curve_indices]
    return values


def _intersect_rows(ice: Curves, plausibility: Plausibility | None) -> tuple[IntArray, IntArray]:
    """Return the indices of the common rows in ``ice.rows`` and in ``plausibility.rows``."""
    if plausibility is None:
        return np.arange(0), np.arange(0)
    ice_indices = np.searchsorted(ice.rows, plausibility.rows).clip(max=ice.n_rows - 1)
    plausibility_indices = np.flatnonzero(ice.rows[ice_indices] == plausibility.rows)
    return ice_indices[plausibility_indices], plausibility_indices
