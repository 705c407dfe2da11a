"""The layers of a single row's Ceteris Paribus curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray, FloatArray
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.curve_layers import append_missing_point, take_path_values
from effect_widgets.plotting.scene.curve_styles import CurveStyle
from effect_widgets.plotting.scene.scene import EMPTY_ARRAY, Layer, LineLayer, MarkerLayer
from effect_widgets.plotting.scene.threshold_layers import find_feature_crossing
from effect_widgets.results import Plausibility, Profile


class _RowPlausibility(NamedTuple):
    """The plausibility of one row's curve."""

    grid_mask: BoolArray
    """Whether each grid value is plausible for the row."""
    is_row_value_plausible: bool


class _CurvePoint(NamedTuple):
    """A point on a row's curve."""

    encoded_value: float
    y_value: float
    is_plausible: bool


@dataclass(frozen=True, eq=False)
class RowCurve:
    """One row's curve and its style."""

    profile: Profile
    style: CurveStyle
    plausibility_results: Sequence[Plausibility] = ()
    """The first of these that matches the row, feature and grid of ``profile`` is used."""

    def build_layers(self, axis: FeatureAxis, crossings: pd.DataFrame | None = None) -> list[Layer]:
        """Return the curve, solid where it is plausible and dashed elsewhere, and a dot at the row's value."""
        profile = self.profile
        style = self.style
        encoded_values, y_values, is_plausible = self._collect_points(axis, crossings)
        x, point_indices = axis.build_curve_path(encoded_values, profile.missing is not None)
        y = take_path_values(append_missing_point(y_values, profile.missing), point_indices)
        is_all_plausible = is_plausible.all()
        dashed_line = LineLayer(
            **style.get_layer_fields("unrealistic"),
            x=EMPTY_ARRAY if is_all_plausible else x,
            y=EMPTY_ARRAY if is_all_plausible else y,
            line_width=style.line_width - 1,
            is_dashed=True,
        )
        is_solid = np.append(is_plausible, True)[point_indices]  # The missing-value point is always solid.
        solid_line = LineLayer(
            **style.get_layer_fields("line"),
            x=x,
            y=np.where(is_solid, y, np.nan),
            line_width=style.line_width,
            label=style.label,
            label_suffix=style.label_suffix,
            legend_marker=style.marker,
        )
        return [dashed_line, solid_line, self._build_dot_layer(axis)]

    def _collect_points(
        self, axis: FeatureAxis, crossings: pd.DataFrame | None
    ) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Return the encoded values, y values and plausibility of the grid, the row's value and its crossing."""
        profile = self.profile
        encoded_values = profile.positions
        y_values = profile.values
        plausibility = self._find_plausibility()
        if plausibility is None:
            is_plausible = np.ones(len(y_values), dtype=bool)
        else:
            is_plausible = plausibility.grid_mask
        if axis.encoding.is_categorical:
            return encoded_values, y_values, is_plausible

        is_row_value_plausible = plausibility is None or plausibility.is_row_value_plausible
        row_point = _CurvePoint(profile.encoded_own_value, profile.prediction, is_row_value_plausible)
        for point in (row_point, self._find_crossing_point(crossings)):
            if point is not None and np.isfinite(point.encoded_value) and point.encoded_value not in encoded_values:
                encoded_values = np.append(encoded_values, point.encoded_value)
                y_values = np.append(y_values, point.y_value)
                is_plausible = np.append(is_plausible, plausibility is None or bool(point.is_plausible))
        return encoded_values, y_values, is_plausible

    def _find_plausibility(self) -> _RowPlausibility | None:
        profile = self.profile
        for plausibility in self.plausibility_results:
            index = _find_row(plausibility, profile)
            if (
                index is not None
                and plausibility.feature == profile.feature
                and np.array_equal(plausibility.positions, profile.positions)
            ):
                return _RowPlausibility(plausibility.values[index], plausibility.own[index])
        return None

    def _find_crossing_point(self, crossings: pd.DataFrame | None) -> _CurvePoint | None:
        """Return the row's threshold crossing, which a line through only the grid points would miss."""
        crossing = find_feature_crossing(crossings, self.profile)
        if crossings is None or crossing is None or crossings.attrs["row_name"] != self.profile.row_name:
            return None
        return _CurvePoint(self.profile.scale.encode_value(crossing.new_value), crossing.prediction, crossing.plausible)

    def _build_dot_layer(self, axis: FeatureAxis) -> MarkerLayer:
        x = axis.to_coordinates(np.array([self.profile.encoded_own_value]))
        y = np.array([self.profile.prediction])
        is_visible = np.isfinite(x + y)
        return MarkerLayer(
            **self.style.get_layer_fields("dot"),
            x=x[is_visible],
            y=y[is_visible],
            marker_size=max(4 * self.style.line_width, 9),
            marker=self.style.marker,
        )


def _find_row(plausibility: Plausibility, profile: Profile) -> int | None:
    """Return the index in ``plausibility.values`` of the row of ``profile``, or None if it is absent."""
    if not profile.n_rows:  # A new or edited row has a name, but no row index.
        if plausibility.row_name == profile.row_name:
            return 0
        return None
    indices = np.flatnonzero(plausibility.rows == profile.rows[0])
    return int(indices[0]) if len(indices) else None


def find_out_of_range_encoded_values(row_curves: Sequence[RowCurve]) -> tuple[float, ...]:
    """Return the sorted encoded values of new or edited rows that lie outside the default x axis."""
    encoded_values = {
        row_curve.profile.encoded_own_value for row_curve in row_curves if _is_out_of_range(row_curve.profile)
    }
    return tuple(sorted(encoded_values))


def _is_out_of_range(profile: Profile) -> bool:
    encoded_value = profile.encoded_own_value
    if profile.n_rows or not np.isfinite(encoded_value):
        return False
    if profile.scale.is_categorical:
        return encoded_value not in profile.positions
    return not profile.scale.min_value <= encoded_value <= profile.scale.max_value
