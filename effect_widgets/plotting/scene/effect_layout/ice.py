"""Selects the ICE curves that an effect plot draws as lines, and builds their layers."""

from dataclasses import replace

import numpy as np

from effect_widgets._typing import BoolArray, IntArray
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.curve_styles import CurveStyle
from effect_widgets.plotting.scene.effect_layout.averages import get_region_color
from effect_widgets.plotting.scene.effect_layout.contents import EffectContents
from effect_widgets.plotting.scene.ice_layers import (
    build_ice_density_layer,
    build_ice_line_layers,
    compute_line_opacity,
)
from effect_widgets.plotting.scene.scene import Axis, Layer, build_transparent_raster
from effect_widgets.results import Curves

_MAX_LINES_OVER_DENSITY = 20
_MAX_COLORED_LINES = 80
"""The total for all groups, or for all named ICE results."""
_LINE_WIDTH = 1.0


def select_line_indices(contents: EffectContents) -> list[IntArray]:
    """Return the indices of the curves of ``contents.ice`` to draw as lines: ungrouped ones, then each group's."""
    ice = contents.ice
    groups = contents.groups
    if ice is None:
        return [np.arange(0) for _ in range(len(groups) + 1)]
    if ice.n_rows <= contents.max_lines:
        ungrouped_count = ice.n_rows
        count_per_group = ice.n_rows
    else:
        ungrouped_count = min(_MAX_LINES_OVER_DENSITY, contents.max_lines)
        count_per_group = min(_MAX_COLORED_LINES, contents.max_lines) // max(len(groups), 2)
    if sum(region.curve.n_rows for region in groups) >= ice.n_rows:
        ungrouped_count = 0
    return [
        _sample_curve_indices(ice, ungrouped_count),
        *(_sample_curve_indices(ice, count_per_group, region.mask) for region in groups),
    ]


def _sample_curve_indices(ice: Curves, max_count: int, row_mask: BoolArray | None = None) -> IntArray:
    """Return the indices in ``ice.rows`` of a reproducible sample of the rows in ``row_mask``."""
    row_indices = ice.rows if ice.shuffled is None else ice.shuffled
    if row_mask is not None:
        row_indices = row_indices[row_mask[row_indices]]
    return np.searchsorted(ice.rows, row_indices[:max_count])


def build_density_layers(contents: EffectContents, axis: FeatureAxis, x_axis: Axis, y_axis: Axis) -> list[Layer]:
    """Return the density of ``contents.ice`` if it has more than ``max_lines`` curves."""
    if contents.ice is None:
        return []
    if contents.ice.n_rows > contents.max_lines:
        return [build_ice_density_layer(contents.ice, axis, x_axis, y_axis, contents.plausibility)]
    if contents.feature and len(contents.feature.encoded_values) > contents.max_lines:
        # A larger sample will need this layer, and bqplot draws a newly added mark one frame late.
        return [build_transparent_raster("density")]
    return []


def build_line_layers(contents: EffectContents, axis: FeatureAxis, line_indices: list[IntArray]) -> list[Layer]:
    """Return the lines of ``contents.ice`` for ``line_indices``, the result of ``select_line_indices``."""
    if contents.ice is None:
        return []
    styles = [replace(CurveStyle.from_method("ice", contents.selected_suffix), line_width=_LINE_WIDTH)]
    for index, region in enumerate(contents.groups):
        styles.append(CurveStyle(f"ice-group-{index}", get_region_color(region), "", _LINE_WIDTH, method="ice"))
    opacity = compute_line_opacity(sum(map(len, line_indices)))
    layers = []
    for curve_indices, style in zip(line_indices, styles, strict=True):
        layers += build_ice_line_layers(contents.ice, axis, curve_indices, style, opacity, contents.plausibility)
    return layers


def count_lines_per_named_ice(contents: EffectContents) -> int:
    """Return the number of lines to draw for each result in ``contents.named_ice``, which must not be empty."""
    return max(min(_MAX_COLORED_LINES, contents.max_lines) // len(contents.named_ice), 1)


def build_named_ice_layers(contents: EffectContents, axis: FeatureAxis) -> list[Layer]:
    if not contents.named_ice:
        return []
    line_count = count_lines_per_named_ice(contents)
    opacity = compute_line_opacity(line_count * len(contents.named_ice))
    layers = []
    for ice, style in contents.named_ice:
        curve_indices = _sample_curve_indices(ice, line_count)
        layers += build_ice_line_layers(ice, axis, curve_indices, replace(style, line_width=_LINE_WIDTH), opacity, None)
    return layers
