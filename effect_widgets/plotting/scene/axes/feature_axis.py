"""The mapping between a feature's encoded values and axis coordinates."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.axis_transforms import AxisTransform, CompressedTailsTransform, LogAxisTransform
from effect_widgets.data.features.encoding import MICROSECONDS_PER_DAY, FeatureEncoding, format_number
from effect_widgets.data.features.grids import Bins
from effect_widgets.plotting.scene.axes.feature_ticks import (
    compute_feature_ticks,
    compute_row_ticks,
    compute_tile_ticks,
    needs_vertical_labels,
)
from effect_widgets.plotting.scene.scene import Axis

_PADDING_FRACTION = 0.015
_MAX_TILE_TICK_COUNT = 4
_DASH_VERTEX_OFFSETS = np.array([-0.3, -0.3, 0.3])
"""The x offsets, in category widths, of the break before a dash and of its two ends."""


@dataclass(frozen=True, eq=False)
class FeatureAxis:
    """Maps a feature's encoded values to coordinates.

    A numeric value maps through ``transform``, if there is one. Categories map to consecutive integers.
    The missing value has a slot to the right of all other values.
    """

    encoding: FeatureEncoding
    encoded_domain: FloatArray
    """From left to right: the displayed categories, or the two limits of a numeric feature."""
    shows_missing: bool = False
    transform: AxisTransform | None = None

    @classmethod
    def from_grids(
        cls, encoding: FeatureEncoding, grids: Iterable[FloatArray], shows_missing: bool = False, x_axis: str = "auto"
    ) -> "FeatureAxis":
        """Return an axis that covers all ``grids``. If the first is not sorted, it sets the order of the categories."""
        grids = list(grids)
        unique_values = np.unique(np.concatenate(grids))
        if encoding.is_categorical:
            has_custom_order = bool(np.any(np.diff(grids[0]) < 0))
            if has_custom_order:
                categories = pd.unique(np.r_[grids[0], unique_values])
            else:
                categories = unique_values
            return cls(encoding, categories, shows_missing)
        low = float(min(unique_values[0], encoding.min_value))
        high = float(max(unique_values[-1], encoding.max_value))
        if x_axis == "log" and (encoding.kind != "number" or low == high):
            x_axis = "linear"
        transform = encoding.tail_statistics.build_axis_transform(x_axis, low, high)
        return cls(encoding, np.array([low, high]), shows_missing, transform)

    @cached_property
    def coordinate_range(self) -> tuple[float, float]:
        """The limits of the axis, without padding or the slot of the missing value."""
        if self.encoding.is_categorical:
            return -0.45, len(self.encoded_domain) - 0.55
        low, high = map(float, self._apply_transform(self.encoded_domain))
        if high > low:
            margin = 0.0
        elif self.encoding.kind == "date":
            margin = MICROSECONDS_PER_DAY
        else:
            margin = max(0.1 * abs(low), 1.0)
        return low - margin, high + margin

    @property
    def coordinate_span(self) -> float:
        """The length of ``coordinate_range``."""
        low, high = self.coordinate_range
        return high - low

    @property
    def category_width(self) -> float:
        """The width of the slot of a category or of the missing value."""
        if self.encoding.is_categorical:
            return 1.0
        return self.coordinate_span / 9

    @property
    def missing_coordinate(self) -> float:
        if self.encoding.is_categorical:
            return float(len(self.encoded_domain))
        return self.coordinate_range[1] + 0.65 * self.category_width

    @property
    def missing_half_width(self) -> float:
        """The distance that the axis extends past ``missing_coordinate``, before padding."""
        return 0.45 * self.category_width

    @property
    def compressed_intervals(self) -> list[tuple[float, float]]:
        """The coordinate intervals in which ``transform`` compresses a tail."""
        transform = self.transform
        if not isinstance(transform, CompressedTailsTransform):
            return []
        low, high = self.coordinate_range
        intervals = []
        if transform.lower_tail_factor < 1:
            intervals.append((low, transform.central_min))
        if transform.upper_tail_factor < 1:
            intervals.append((transform.central_max, high))
        return intervals

    @property
    def label(self) -> str:
        """The feature's name, with any time zone, duration unit and transform in parentheses."""
        encoding = self.encoding
        if encoding.kind == "duration":
            duration_unit = encoding.duration_unit[0]
        else:
            duration_unit = ""
        details = [str(detail) for detail in (encoding.time_zone, duration_unit, self._format_transform()) if detail]
        if not details:
            return str(encoding.name)
        return f"{encoding.name} ({'; '.join(details)})"

    def _format_transform(self) -> str:
        if isinstance(self.transform, LogAxisTransform):
            if self.encoded_domain[0] > 0:
                return "log scale"
            return f"log scale, linear within {format_number(self.transform.unit)} of zero"
        encoding = self.encoding
        ranges = []
        for interval in self.compressed_intervals:
            start, stop = self.invert_transform(np.array(interval)).clip(encoding.min_value, encoding.max_value)
            ranges.append(f"from {encoding.format_value(start)} to {encoding.format_value(stop)}")
        return f"squeezed {' and '.join(ranges)}" if ranges else ""

    def _apply_transform(self, encoded_values: FloatArray) -> FloatArray:
        if self.transform:
            return self.transform.to_coordinates(encoded_values)
        return encoded_values

    def invert_transform(self, coordinates: FloatArray) -> FloatArray:
        """Return the encoded values of a numeric feature at ``coordinates``."""
        if self.transform:
            return self.transform.from_coordinates(coordinates)
        return coordinates

    def to_coordinates(self, encoded_values: FloatArray) -> FloatArray:
        """Return the coordinates of ``encoded_values``, with NaN for those that the axis cannot display."""
        if self.encoding.is_categorical:
            slot_indices = Bins(self.encoded_domain, has_intervals=False).find_bin_indices(encoded_values)
            coordinates = np.where(slot_indices >= 0, slot_indices, np.nan)
        else:
            coordinates = self._apply_transform(np.where(np.isfinite(encoded_values), encoded_values, np.nan))
        return np.where(np.isnan(encoded_values) & self.shows_missing, self.missing_coordinate, coordinates)

    def find_nearest_encoded_value(self, x: float) -> float:
        """Return the encoded value nearest to the coordinate ``x``, which is NaN in the slot of the missing value."""
        if self.shows_missing and x > self.missing_coordinate - 0.5 * self.category_width:
            return np.nan
        if self.encoding.is_categorical:
            return float(self.encoded_domain[int(np.clip(round(x), 0, len(self.encoded_domain) - 1))])
        return float(np.clip(self.invert_transform(np.array(x)), *self.encoded_domain))

    def should_connect_points(self, encoded_values: FloatArray) -> bool:
        """Return whether a line between adjacent points is meaningful: the feature is ordered or binary."""
        return len(encoded_values) > 1 and (self.encoding.is_ordered or len(self.encoded_domain) == 2)

    def compute_display_order(self, encoded_values: FloatArray) -> IntArray:
        """Return the indices that sort ``encoded_values`` from left to right."""
        if self.encoding.is_categorical:
            sort_keys = self.to_coordinates(encoded_values)
        else:
            sort_keys = encoded_values
        return np.argsort(sort_keys, kind="stable")

    def build_curve_path(self, encoded_values: FloatArray, include_missing: bool) -> tuple[FloatArray, IntArray]:
        """Return the x coordinate and the point index of each vertex of a curve on the grid ``encoded_values``.

        Index ``len(encoded_values)`` is the missing-value point, and -1 is a break in the line.
        A point that is not connected to others becomes a horizontal dash.
        """
        order = self.compute_display_order(encoded_values)
        if self.should_connect_points(encoded_values):
            connected_count = len(order)
        else:
            connected_count = 0
        connected_indices = order[:connected_count]
        isolated_indices = order[connected_count:]
        if include_missing:
            isolated_indices = np.append(isolated_indices, len(order))
        coordinates = self.to_coordinates(np.append(encoded_values, np.nan))
        dash_x = coordinates[isolated_indices, None] + _DASH_VERTEX_OFFSETS * self.category_width
        dash_indices = np.column_stack([np.full_like(isolated_indices, -1), isolated_indices, isolated_indices])
        x = np.r_[coordinates[connected_indices], dash_x.ravel()]
        point_indices = np.r_[connected_indices, dash_indices.ravel()]
        if connected_count:
            return x, point_indices
        return x[1:], point_indices[1:]  # The first dash needs no break before it.

    def build_scene_axis(
        self, max_tick_count: int = 8, available_characters: int = 80, add_padding: bool = True
    ) -> Axis:
        """Return an axis with at most about ``max_tick_count`` ticks, whose labels fit in ``available_characters``."""
        ticks, has_rotated_labels = compute_feature_ticks(self, max_tick_count, available_characters)
        low, high = self.coordinate_range
        if self.shows_missing:
            high = self.missing_coordinate + self.missing_half_width
        if add_padding:
            padding = _PADDING_FRACTION * self.coordinate_span
        else:
            padding = 0.0
        has_vertical_labels = has_rotated_labels and needs_vertical_labels(self, available_characters)
        return Axis(
            self.label, low - padding, high + padding, ticks, has_rotated_labels, has_vertical_labels, feature_axis=self
        )

    def build_row_axis(self, max_tick_count: int) -> Axis:
        """Return the y axis of a heat map, which has no padding and names every category."""
        axis = self.build_scene_axis(max_tick_count, available_characters=50, add_padding=False)
        if self.encoding.is_categorical:
            return replace(axis, ticks=compute_row_ticks(self), has_rotated_labels=False, has_vertical_labels=False)
        return axis

    def build_tile_axis(self) -> Axis:
        """Return the x axis of a tile of the overview, which has no label and few ticks."""
        axis = replace(self.build_scene_axis(_MAX_TILE_TICK_COUNT, available_characters=26), label="")
        if self.encoding.is_categorical:
            ticks = compute_tile_ticks(self, _MAX_TILE_TICK_COUNT, available_characters=22)
            return replace(axis, ticks=ticks, has_rotated_labels=False, has_vertical_labels=False)
        return axis
