"""The layers of an average curve, and the array helpers that all kinds of curve share."""

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.methods import METHOD_SPECS
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.curve_styles import CurveStyle
from effect_widgets.plotting.scene.scene import Layer, LineLayer, MarkerLayer, build_rectangle_coordinates
from effect_widgets.results import Curve, Profile

_LINE_MARKER_COUNT = 8
_MAX_LARGE_MARKERS = 12
_ERROR_BAR_HALF_WIDTH = 0.003
"""As a fraction of the x axis."""


def take_path_values(values: FloatArray, point_indices: IntArray) -> FloatArray:
    """Index the last axis of ``values`` with ``point_indices``. An index of -1 gives NaN, which breaks the line."""
    return np.where(point_indices >= 0, values[..., point_indices], np.nan)


def append_missing_point(values: FloatArray, missing: FloatArray | float | None) -> FloatArray:
    """Append ``missing``, the value with the feature missing, along the last axis of ``values``, unless it is None."""
    if missing is None:
        return values
    finite_missing = np.where(np.isfinite(missing), missing, np.nan)
    return np.concatenate([values, finite_missing[..., None]], axis=-1)


def is_drawn_as_line(curve: Curve | Profile, axis: FeatureAxis) -> bool:
    return axis.should_connect_points(curve.positions) and not METHOD_SPECS[curve.method].uses_outcomes


def build_curve_layers(
    curve: Curve, axis: FeatureAxis, style: CurveStyle, y_offset: float = 0.0, show_band: bool = False
) -> list[Layer]:
    """Return the band, line and markers of a PDP, M-plot, ALE or observed mean.

    If the points are not connected, the line is empty, and only supplies the legend entry.
    """
    has_line = is_drawn_as_line(curve, axis)
    if has_line:
        line_indices = axis.compute_display_order(curve.positions)
    else:
        line_indices = np.arange(0)
    line_x = axis.to_coordinates(curve.positions)[line_indices]
    marker_indices = _select_marker_indices(curve, axis, style)
    markers = _build_marker_layer(curve, axis, style, y_offset, marker_indices)
    is_grid_point = marker_indices < len(curve.values)
    line = LineLayer(
        **style.get_layer_fields("line"),
        x=line_x,
        y=(curve.values + y_offset)[line_indices],
        line_width=style.line_width + style.halo_width,
        label=style.label,
        label_suffix=style.label_suffix,
        legend_marker=style.marker if is_grid_point.any() else None,
    )
    if not show_band and curve.spread is None:
        return [line, markers]

    limits = np.add(curve.spread_limits or (curve.lower, curve.upper), y_offset)
    if has_line:
        band = _build_band_layer(line_x, limits[:, line_indices], style)
    else:
        band = _build_error_bar_layer(markers.x[is_grid_point], limits[:, marker_indices[is_grid_point]], axis, style)
    return [band, line, markers]


def _select_marker_indices(curve: Curve, axis: FeatureAxis, style: CurveStyle) -> IntArray:
    """Return the indices of the points that have a marker. ``len(curve.positions)`` is the missing-value point."""
    point_count = len(curve.positions)
    indices: IntArray
    if (
        axis.encoding.is_categorical
        or not axis.should_connect_points(curve.positions)
        or METHOD_SPECS[curve.method].shows_markers
    ):
        indices = np.arange(point_count)
    elif style.has_line_markers:
        stride = point_count // _LINE_MARKER_COUNT
        indices = axis.compute_display_order(curve.positions)[stride // 2 :: max(stride, 1)]
    else:
        indices = np.arange(0)
    if curve.missing is None:
        return indices
    return np.append(indices, point_count)


def _build_marker_layer(
    curve: Curve, axis: FeatureAxis, style: CurveStyle, y_offset: float, marker_indices: IntArray
) -> MarkerLayer:
    is_dodged = (marker_indices == len(curve.positions)) | (not axis.should_connect_points(curve.positions))
    coordinates = axis.to_coordinates(np.append(curve.positions, np.nan))
    if curve.missing is None:
        missing = None
    else:
        missing = curve.missing + y_offset
    return MarkerLayer(
        **style.get_layer_fields("points"),
        x=coordinates[marker_indices] + is_dodged * style.dodge_fraction * axis.category_width,
        y=append_missing_point(curve.values + y_offset, missing)[marker_indices],
        marker_size=_compute_marker_size(style, len(marker_indices), is_drawn_as_line(curve, axis)),
        marker=style.marker,
    )


def _compute_marker_size(style: CurveStyle, marker_count: int, has_line: bool) -> float:
    if not has_line and marker_count <= _MAX_LARGE_MARKERS:
        return 10.0
    size = 8.5 if style.has_line_markers else 7.0
    if has_line:
        size += 1.3 * style.halo_width
    return size


def _build_band_layer(x: FloatArray, limits: FloatArray, style: CurveStyle) -> LineLayer:
    """Return a polygon between the lower and upper ``limits``, of shape (2, len(x))."""
    lower, upper = limits
    return LineLayer(
        **style.get_layer_fields("band"), x=np.r_[x, x[::-1]], y=np.r_[lower, upper[::-1]], opacity=0.22, is_filled=True
    )


def _build_error_bar_layer(x: FloatArray, limits: FloatArray, axis: FeatureAxis, style: CurveStyle) -> LineLayer:
    """Return a thin bar at each of ``x`` between the lower and upper ``limits``, of shape (2, len(x))."""
    lower, upper = limits
    half_width = _ERROR_BAR_HALF_WIDTH * axis.coordinate_span
    bars = build_rectangle_coordinates(x - half_width, x + half_width, lower, upper)
    return LineLayer(**style.get_layer_fields("band"), **bars, opacity=0.6, is_filled=True)
