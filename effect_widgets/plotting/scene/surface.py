"""Builds a heat map of a two-feature PDP or ALE."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.features.encoding import FeatureEncoding, format_number
from effect_widgets.data.features.grids import Bins
from effect_widgets.notes import Note, NoteKind
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.axes import FeatureAxis, compute_numeric_ticks
from effect_widgets.plotting.scene.scene import Axis, ColorBar, RasterLayer, Scene
from effect_widgets.results import Surface

_WIDTH_PIXELS = 640
_MIN_HEIGHT_PIXELS = 380
_MIN_ROW_PIXELS = 16
_HATCH_SPACING_PIXELS = 12
_SHADE_COUNT = 127
_TRANSPARENT_INDEX = 2 * _SHADE_COUNT
_MAX_COLOR_BAR_CHARACTERS = 30


class HeatMap:
    """A surface as a grid of cells: around each grid point of a PDP, or between the bin edges of an ALE."""

    def __init__(self, surface: Surface) -> None:
        self.source_surface = surface
        self.surface = surface.with_missing or surface
        """The surface that is drawn, which includes any missing-value points."""
        self._bins = [
            Bins(encoded_values, has_intervals=cell_count < len(encoded_values))
            for encoded_values, cell_count in zip(self.surface.positions, self.surface.counts.shape, strict=True)
        ]
        self.cell_values = self._bins[0].midpoint_matrix @ self.surface.values @ self._bins[1].midpoint_matrix.T
        self._feature_axes = [
            _build_feature_axis(encoding, bins, self.surface.method)
            for encoding, bins in zip(self.surface.scales, self._bins, strict=True)
        ]

    def format_cell_at(self, x: float, y: float) -> str:
        """Return the tooltip of the cell at the coordinates ``x`` and ``y``, or "" if there is no cell."""
        x_index = int(self._find_cell_indices(0, np.array([x]))[0])
        y_index = int(self._find_cell_indices(1, np.array([y]))[0])
        if x_index < 0 or y_index < 0:
            return ""
        location = f"{self._format_cell_range(0, x_index)}, {self._format_cell_range(1, y_index)}"
        value = format_number(self.cell_values[x_index, y_index], float(np.ptp(self.cell_values)) or None)
        row_count = self.surface.counts[x_index, y_index]
        if not row_count and self.surface.method == "ale":
            return f"{location}: {value} (no rows, so it is filled in from the nearest cell with any)"
        return f"{location}: {value} ({row_count:,} {'row' if row_count == 1 else 'rows'})"

    @cached_property
    def scene(self) -> Scene:
        x_axis = self._feature_axes[0].build_scene_axis(max_tick_count=7, available_characters=58, add_padding=False)
        y_axis = self._feature_axes[1].build_row_axis(max_tick_count=6)
        height = max(_MIN_HEIGHT_PIXELS, _MIN_ROW_PIXELS * len(y_axis.ticks))
        x_cells = self._find_cell_indices(0, _compute_pixel_centers(x_axis, _WIDTH_PIXELS))
        y_cells = self._find_cell_indices(1, _compute_pixel_centers(y_axis, height))
        color_bar = self._build_color_bar()
        is_hatched = self._compute_hatch_mask(x_cells, y_cells)

        cell_fractions = (self.cell_values - color_bar.axis.low) / (color_bar.axis.high - color_bar.axis.low)
        shade_indices = np.rint(cell_fractions * (_SHADE_COUNT - 1)).astype(np.uint8)
        pixels = shade_indices[x_cells][:, y_cells] + _SHADE_COUNT * is_hatched
        pixels = np.where(np.minimum.outer(x_cells, y_cells) < 0, _TRANSPARENT_INDEX, pixels)
        raster = RasterLayer(
            key="heat",
            x=np.array([x_axis.low, x_axis.high]),
            y=np.array([y_axis.low, y_axis.high]),
            pixels=np.ascontiguousarray(pixels.astype(np.uint8).T[::-1]),
            palette=_build_palette(color_bar.colors),
            is_interpolated=False,
        )
        notes = list(self.surface.structured_notes)
        if is_hatched.any():
            notes.append(Note(NoteKind.EMPTY_CELLS_HATCHED))
        return Scene(x_axis, y_axis, (raster,), color_bar, tuple(notes))

    def _find_cell_indices(self, dimension: int, coordinates: FloatArray) -> IntArray:
        """Return the cell index along ``dimension`` for each coordinate, or -1 in the margin before "missing"."""
        bins = self._bins[dimension]
        axis = self._feature_axes[dimension]
        if bins.has_intervals:
            return bins.find_bin_indices(axis.invert_transform(coordinates).clip(bins.nodes[0], bins.nodes[-1]))
        grid = bins.nodes[: bins.bin_count - axis.shows_missing]
        nearest_indices = np.abs(coordinates[:, None] - axis.to_coordinates(grid)).argmin(axis=1)
        if not axis.shows_missing:
            return nearest_indices
        is_in_missing_cell = coordinates >= axis.missing_coordinate - axis.missing_half_width
        outside_indices = np.where(is_in_missing_cell, len(grid), -1)
        return np.where(coordinates > axis.coordinate_range[1], outside_indices, nearest_indices)

    def _format_cell_range(self, dimension: int, cell_index: int) -> str:
        encoding = self.surface.scales[dimension]
        bins = self._bins[dimension]
        node_count = 2 if bins.has_intervals else 1
        nodes = bins.nodes[cell_index : cell_index + node_count]
        return f"{encoding.name} = {' to '.join(encoding.format_value(node) for node in nodes)}"

    def _compute_hatch_mask(self, x_cells: IntArray, y_cells: IntArray) -> BoolArray:
        """Return a mask of shape (width, height) with diagonal lines in the cells that contain no rows."""
        diagonal_indices = np.add.outer(np.arange(len(x_cells)), np.arange(len(y_cells)))
        return (self.surface.counts == 0)[x_cells][:, y_cells] & (diagonal_indices % _HATCH_SPACING_PIXELS == 0)

    def _build_color_bar(self) -> ColorBar:
        if self.surface.method == "ale":
            color_stops = palette.DIVERGING_COLOR_STOPS
            label = f"{self.surface.output_label}: interaction only"
            high = float(np.abs(self.cell_values).max())
            low = -high
        else:
            color_stops = palette.SEQUENTIAL_COLOR_STOPS
            label = self.surface.output_label
            high = float(self.cell_values.max())
            low = float(self.cell_values.min())
        if high - low <= 1e-9 * abs(high) or high - low < 1e-12:  # The surface is constant up to rounding.
            low -= 1
            high += 1
        ticks = compute_numeric_ticks(low, high, 5)
        if sum(len(tick_label) + 1 for _, tick_label in ticks) > _MAX_COLOR_BAR_CHARACTERS:
            ticks = ticks[::2]
        return ColorBar(Axis(label, low, high, ticks), color_stops)


def _build_feature_axis(encoding: FeatureEncoding, bins: Bins, method: str) -> FeatureAxis:
    """Return an axis on which the cells of the first and last grid points are symmetric around those points."""
    is_missing = np.isnan(bins.nodes)
    nodes = bins.nodes[~is_missing]
    sorted_nodes = np.sort(nodes)
    # A PDP's categories are in the user's order, and an ALE's in one that is not meant for display.
    grid = nodes if method == "pdp" else sorted_nodes
    axis = FeatureAxis.from_grids(encoding, [grid], shows_missing=bool(is_missing.any()))
    if encoding.is_categorical or bins.has_intervals or len(nodes) < 2:
        return axis
    coordinates = axis.to_coordinates(sorted_nodes)
    low, high = axis.invert_transform(1.5 * coordinates[[0, -1]] - 0.5 * coordinates[[1, -2]])
    return replace(axis, encoded_domain=np.array([min(low, encoding.min_value), max(high, encoding.max_value)]))


def _compute_pixel_centers(axis: Axis, pixel_count: int) -> FloatArray:
    return axis.low + (axis.high - axis.low) * (np.arange(pixel_count) + 0.5) / pixel_count


def _build_palette(color_stops: tuple[str, ...]) -> np.ndarray:
    """Return RGBA rows: the shades, then a contrasting hatch color for each shade, then a transparent color."""
    shades = palette.interpolate_colors(color_stops, _SHADE_COUNT)
    is_light = palette.compute_luminance(shades)[:, None] > 0.2
    hatch_colors = np.where(is_light, 40, 255) * np.ones(3)
    opaque_colors = np.column_stack([np.vstack([shades, hatch_colors]), np.full(2 * _SHADE_COUNT, 255)])
    return np.vstack([opaque_colors, np.zeros(4)]).astype(np.uint8)
