"""Conversion of a scene's layers to matplotlib artists, which have legend labels and leave the limits unchanged."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colors, rcParams, rcParamsDefault
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection, QuadMesh
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.path import Path

from effect_widgets._typing import FloatArray
from effect_widgets.methods import FOREGROUND_COLOR, METHOD_SPECS
from effect_widgets.plotting.labels import escape_control_characters
from effect_widgets.plotting.matplotlib import fonts
from effect_widgets.plotting.matplotlib.scales import CompressedScaleOnlyMixin, CoordinateConverter
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.scene import Layer, LineLayer, MarkerLayer, RasterLayer, TextLayer

type _ArtistProperties = dict[str, Any]

_MARKER_CODES = {"circle": "o", "square": "s", "triangle-up": "^", "diamond": "D", "cross": "P"}
_NEUTRAL_COLORS = (FOREGROUND_COLOR, METHOD_SPECS["ice"].color, palette.MUTED_COLOR, palette.WARNING_COLOR)
"""Colors that do not identify a curve."""
_REFERENCE_LINE_WIDTH = 2.4
"""The line width in scene pixels that maps to the style's ``lines.linewidth``."""
_REFERENCE_MARKER_SIZE = 9.0
"""The marker size in scene pixels that maps to the style's ``lines.markersize``."""


class _CompressedTailShading(CompressedScaleOnlyMixin, PolyCollection):
    """The background of the compressed intervals."""


class _NonUniformImage(QuadMesh):
    """An image whose pixels differ in size."""

    def get_paths(self) -> list[Path]:
        return []  # Otherwise a legend with loc="best" would test every pixel for overlap.


def apply_matplotlib_style(layers: Sequence[Layer], ax: Axes) -> list[Layer]:
    """Return ``layers`` in the style's colors, with colors and labels distinct from those of the lines on ``ax``."""
    existing_lines = [line for line in ax.lines if line.get_label() and not str(line.get_label()).startswith("_")]
    color_map = _build_color_map(layers, used_colors={colors.to_hex(line.get_color()) for line in existing_lines})
    used_labels = {line.get_label() for line in existing_lines}
    return [
        replace(layer, color=color_map.get(layer.color, layer.color), label=_make_unique_label(layer, used_labels))
        for layer in layers
    ]


def _build_color_map(layers: Sequence[Layer], used_colors: Collection[str]) -> dict[str, str]:
    """Return replacements for all curve colors if the style has a custom color cycle, else for ``used_colors``."""
    cycle_colors = []
    if rcParams["axes.prop_cycle"] != rcParamsDefault["axes.prop_cycle"]:
        cycle_colors = rcParams["axes.prop_cycle"].by_key().get("color", [])
    curve_colors = dict.fromkeys(
        layer.color for layer in reversed(layers) if layer.color and layer.color not in _NEUTRAL_COLORS
    )
    candidate_colors = [colors.to_hex(color) for color in cycle_colors]
    candidate_colors += [color for color in palette.MODEL_COLORS if color not in curve_colors]
    unused_colors = (color for color in candidate_colors if color not in used_colors)
    color_map = {color: next(unused_colors, color) for color in curve_colors if cycle_colors or color in used_colors}
    color_map[FOREGROUND_COLOR] = colors.to_hex(rcParams["text.color"])
    return color_map


def _make_unique_label(layer: Layer, used_labels: Collection[object]) -> str:
    """Return the label of ``layer``, with a number appended if it is a curve's and is in ``used_labels``."""
    label = escape_control_characters(layer.label)
    if not label or label not in used_labels or layer.color in _NEUTRAL_COLORS:
        return label
    number = 2
    while f"{label} {number}" in used_labels:
        number += 1
    return f"{label} {number}"


def add_layers(
    ax: Axes, layers: Sequence[Layer], convert_x: CoordinateConverter, convert_y: CoordinateConverter
) -> None:
    empty_layer_labels = {layer.key: layer.label for layer in layers if layer.label and not layer.x.size}
    for layer_index, layer in enumerate(layers):
        if not layer.x.size:
            continue
        properties: _ArtistProperties = {"zorder": 1.6 + layer_index / 1000}
        label = layer.label
        if not label and layer.part == "points":  # A curve that has only markers has no line to carry its label.
            label = empty_layer_labels.get(layer.curve_key, "")
        if label:
            label = fonts.escape_mathtext(label)
            # matplotlib omits a label that starts with an underscore from legends.
            properties["label"] = f" {label}" if label.startswith("_") else label
        if isinstance(layer, RasterLayer):
            _add_raster_layer(ax, layer, convert_x, convert_y, properties)
        else:
            _add_vector_layer(ax, layer, convert_x(layer.x), properties)


def _add_vector_layer(ax: Axes, layer: Layer, x_values: FloatArray, properties: _ArtistProperties) -> None:
    if layer.y_is_fraction:
        transform = ax.get_xaxis_transform()
    else:
        transform = ax.transData
    properties = properties | {"color": layer.color, "transform": transform}
    if layer.opacity < 1:
        properties["alpha"] = layer.opacity
    if isinstance(layer, TextLayer):
        for x, y, text in zip(x_values, layer.y, layer.texts, strict=True):
            ax.text(x, y, text, ha="center", va="center", size="x-small", clip_on=True, **properties)
    else:
        ax.add_artist(_create_artist(layer, x_values, properties)).set_in_layout(False)


def _create_artist(layer: Layer, x: FloatArray, properties: _ArtistProperties) -> Artist:
    marker_scale = rcParams["lines.markersize"] / _REFERENCE_MARKER_SIZE
    if isinstance(layer, MarkerLayer):
        marker_size = marker_scale * layer.marker_size
        return Line2D(
            x, layer.y, linestyle="none", marker=_MARKER_CODES[layer.marker], ms=marker_size, mew=0, **properties
        )
    assert isinstance(layer, LineLayer)
    if layer.is_filled:
        return _create_polygons(layer, x, properties)
    line_width = min(layer.line_width, 1.5 + layer.line_width / 2)
    properties = properties | {
        "linewidth": rcParams["lines.linewidth"] * line_width / _REFERENCE_LINE_WIDTH,
        "linestyle": "--" if layer.is_dashed else "-",
    }
    if layer.y.ndim > 1:
        return LineCollection([np.column_stack([x, line_y]) for line_y in layer.y], **properties)
    legend_marker = _MARKER_CODES.get(layer.legend_marker or "", "none")
    return Line2D(x, layer.y, marker=legend_marker, markevery=[], ms=7 * marker_scale, mew=0, **properties)


def _create_polygons(layer: LineLayer, x: FloatArray, properties: _ArtistProperties) -> PolyCollection:
    segments = np.split(np.column_stack([x, layer.y]), np.flatnonzero(np.isnan(layer.y)))
    polygons = [segment[np.isfinite(segment[:, 1])] for segment in segments]
    # Without an edge, a band that consists of narrow bars would be invisible in a small Axes.
    if layer.part == "band" and len(polygons) > 1:
        edge_width = 0.8
    else:
        edge_width = 0.0
    collection_class = _CompressedTailShading if layer.part == "tails" else PolyCollection
    return collection_class(polygons, linewidths=edge_width, **properties)


def _add_raster_layer(
    ax: Axes,
    layer: RasterLayer,
    convert_x: CoordinateConverter,
    convert_y: CoordinateConverter,
    properties: _ArtistProperties,
) -> None:
    rgba = layer.palette[layer.pixels][::-1]
    alpha = rgba[..., 3]
    visible_rows = np.flatnonzero(alpha.any(axis=1))
    visible_columns = np.flatnonzero(alpha.any(axis=0))
    if not len(visible_rows):
        return
    # Crop the transparent border, because it may extend below zero, where a log scale is undefined.
    x_edges = np.linspace(layer.x[0], layer.x[1], rgba.shape[1] + 1)
    y_edges = np.linspace(layer.y[0], layer.y[1], rgba.shape[0] + 1)
    x_edges = convert_x(x_edges[visible_columns[0] : visible_columns[-1] + 2])
    y_edges = convert_y(y_edges[visible_rows[0] : visible_rows[-1] + 2])
    rgba = rgba[visible_rows[0] : visible_rows[-1] + 1, visible_columns[0] : visible_columns[-1] + 1]
    if _is_evenly_spaced(x_edges) and _is_evenly_spaced(y_edges):
        interpolation = "bilinear" if layer.is_interpolated else "antialiased"
        extent = (x_edges[0], x_edges[-1], y_edges[0], y_edges[-1])
        image = AxesImage(ax, origin="lower", interpolation=interpolation, extent=extent)
        image.set(data=rgba, clip_path=ax.patch, **properties)
        ax.add_image(image)
    else:
        corners = np.stack(np.meshgrid(x_edges, y_edges), axis=-1)
        mesh = _NonUniformImage(corners, antialiased=False, edgecolors="none", **properties)
        mesh.set(array=rgba / 255, rasterized=True, in_layout=False)
        ax.add_collection(mesh, autolim=False)


def _is_evenly_spaced(edges: FloatArray) -> bool:
    return np.allclose(np.diff(edges), edges[1] - edges[0], rtol=1e-3, atol=0)
