"""Builds the layers of the average curves in an effect plot: those of groups, and those of all rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.curve_layers import build_curve_layers, is_drawn_as_line
from effect_widgets.plotting.scene.curve_styles import CurveStyle
from effect_widgets.plotting.scene.effect_layout.contents import EffectContents
from effect_widgets.plotting.scene.scene import Axis, Layer
from effect_widgets.results import Curve, Profile, Region

_GROUP_DODGE_RANGE = 0.5
"""The fraction of a category's width over which the groups' markers are distributed."""
_HALO_WIDTH = 4.0

# Two lines overlap if this quantile of their distance, at this many points, is below this fraction of the y axis.
_OVERLAP_QUANTILE = 0.75
_OVERLAP_POINT_COUNT = 40
_OVERLAP_TOLERANCE = 0.006


class _FrontCurve(NamedTuple):
    """A curve that may hide the curves that are drawn before it."""

    result: Curve | Profile
    color: str
    halo_width: float


def get_region_color(region: Region) -> str:
    if 0 <= region.index < region.n_rising:
        ordinal_colors = palette.interpolate_colors(palette.ORDINAL_COLOR_STOPS, region.n_rising)
        return palette.format_hex_color(ordinal_colors[region.index])
    return palette.CATEGORY_COLORS[region.index % len(palette.CATEGORY_COLORS)]


def build_group_layers(contents: EffectContents, axis: FeatureAxis) -> list[Layer]:
    """Return the layers of each group's PDP, with the first group in front."""
    layers = []
    for index, region in reversed(list(enumerate(contents.groups))):
        style = CurveStyle(
            key=f"group-{index}",
            color=get_region_color(region),
            label=f"{region.rule}{contents.selected_suffix} ({region.curve.n_rows:,} rows)",
            marker=palette.SERIES_MARKERS[index % len(palette.SERIES_MARKERS)],
            has_line_markers=True,
            dodge_fraction=_GROUP_DODGE_RANGE * ((index + 0.5) / len(contents.groups) - 0.5),
        )
        layers += build_curve_layers(region.curve, axis, style, show_band=contents.bands)
    return layers


def build_average_layers(contents: EffectContents, axis: FeatureAxis, y_axis: Axis) -> list[Layer]:
    """Return the layers of ``contents.styled_curves``, from back to front."""
    layers = []
    for curve, style in reversed(_add_halos(contents, axis, y_axis)):
        y_offset = contents.compute_y_offset(curve)
        label = style.label
        if y_offset:
            label += " + mean prediction"
        elif curve.spread is not None:
            label += " ± spread"
        show_band = contents.should_draw_band(curve)
        layers += build_curve_layers(curve, axis, replace(style, label=label), y_offset, show_band)
    return layers


def _sort_front_to_back(contents: EffectContents) -> list[tuple[Curve, CurveStyle]]:
    """Sort later methods in front of earlier ones, and keep the order within a method. The legend has this order."""
    methods = [curve.method for curve, _ in contents.styled_curves]
    return sorted(contents.styled_curves, key=lambda styled_curve: -methods.index(styled_curve[0].method))


def _add_halos(contents: EffectContents, axis: FeatureAxis, y_axis: Axis) -> list[tuple[Curve, CurveStyle]]:
    """Return ``contents.styled_curves`` from front to back, each widened if a curve in front would hide it."""
    front_curves = []
    reference = contents.reference_result
    if contents.has_row_curves and isinstance(reference, Profile) and reference.encoded_anchor is not None:
        # With an anchor, the average of an additive effect coincides with every row's curve.
        front_curves.append(_FrontCurve(reference, "", 0.0))
    tolerance = _OVERLAP_TOLERANCE * (y_axis.high - y_axis.low)
    styled_curves = []
    for curve, style in _sort_front_to_back(contents):
        # Curves of the same color need no halo, because their markers distinguish them.
        overlapping_widths = [
            front.halo_width
            for front in front_curves
            if front.color != style.color and _is_overlapping(contents, axis, front.result, curve, tolerance)
        ]
        if overlapping_widths:
            halo_width = max(overlapping_widths) + _HALO_WIDTH
        else:
            halo_width = 0.0
        styled_curves.append((curve, replace(style, halo_width=halo_width)))
        front_curves.append(_FrontCurve(curve, style.color, min(halo_width, _HALO_WIDTH)))
    return styled_curves


def _is_overlapping(
    contents: EffectContents, axis: FeatureAxis, front: Curve | Profile, back: Curve, tolerance: float
) -> bool:
    """Return whether the line of ``front`` is within ``tolerance`` of that of ``back`` over most of its length."""
    if not (is_drawn_as_line(front, axis) and is_drawn_as_line(back, axis)):
        return False
    back_coordinates = axis.to_coordinates(back.positions)
    x = np.linspace(back_coordinates.min(), back_coordinates.max(), _OVERLAP_POINT_COUNT)
    front_y = _interpolate_line(front, axis, x) + contents.compute_y_offset(front)
    back_y = _interpolate_line(back, axis, x) + contents.compute_y_offset(back)
    return bool(np.quantile(np.abs(front_y - back_y), _OVERLAP_QUANTILE) < tolerance)


def _interpolate_line(result: Curve | Profile, axis: FeatureAxis, x: FloatArray) -> FloatArray:
    order = axis.compute_display_order(result.positions)
    return np.interp(x, axis.to_coordinates(result.positions[order]), result.values[order])
