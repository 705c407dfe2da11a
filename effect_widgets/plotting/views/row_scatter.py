"""The scatter plot of rows that the method diagrams are drawn on."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import Bins
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.scene import Layer, MarkerLayer, Scene
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results import Curve

MAX_POINTS = 400
"""The maximum number of markers in one layer."""
_MAX_SAMPLED_ROWS = 20_000
_MAX_JITTERED_STEPS = 30
_MIN_BIN_FRACTION = 1 / 12
"""A bin that is narrower than this fraction of the x axis would be too thin to see."""
_MIN_EFFECT_FRACTION = 0.05
"""A model uses a feature if its effect exceeds this fraction of the standard deviation of the predictions."""


class SelectedBin(NamedTuple):
    """The bin that contains the reading point, possibly merged with adjacent bins."""

    nodes: FloatArray
    """The two encoded edges, or the single value of a bin that is not an interval."""
    point_indices: IntArray
    """The indices of its rows in the arrays of the ``RowScatter``."""
    merged_count: int = 1


class RowScatter:
    """A sample of the averaged rows, with the selected feature as x and the most relevant other feature as y."""

    def __init__(self, view_data: ViewData) -> None:
        table = view_data.table
        self.plausibility = view_data.get_required_result(roles.READING_PLAUSIBILITY)
        self.encoded_value = self.plausibility.positions[0]
        """The reading point."""
        sampled_row_indices = _sample_averaged_rows(view_data)

        def is_varying(name: Hashable) -> bool:
            values = table.get_feature(name).encoded_values[sampled_row_indices]
            return bool(np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=-np.inf))

        # A feature that is constant in a segment, such as the one that defines it, cannot confound its curves.
        self.correlated_features = list(filter(is_varying, self.plausibility.companions))
        self.used_correlated_features = _find_used_features(view_data, self.correlated_features)
        self.feature = table.get_feature(self.plausibility.feature)
        candidates = [*(self.used_correlated_features or ()), *self.correlated_features, *self.plausibility.related]
        self.other_feature = table.get_feature(next(filter(is_varying, candidates), candidates[0]))
        self.x_axis = _build_feature_axis(self.feature, self.encoded_value)
        self._y_axis = _build_feature_axis(self.other_feature)

        x = self.x_axis.to_coordinates(self.feature.encoded_values[sampled_row_indices])
        y = self._y_axis.to_coordinates(self.other_feature.encoded_values[sampled_row_indices])
        is_finite = np.isfinite(x + y)
        self.row_indices = sampled_row_indices[is_finite]
        self.x_jitter = _generate_jitter(self.feature, len(self.row_indices), seed=0)
        self.x_coordinates = x[is_finite] + self.x_jitter
        self.y_coordinates = y[is_finite] + _generate_jitter(self.other_feature, len(self.row_indices), seed=1)

    def build_scene(self, *front_layers: Layer) -> Scene:
        points = MarkerLayer(
            key="data",
            x=self.x_coordinates[:MAX_POINTS],
            y=self.y_coordinates[:MAX_POINTS],
            color=palette.MUTED_COLOR,
            marker_size=4,
            opacity=0.45,
        )
        x_axis = self.x_axis.build_scene_axis(max_tick_count=4, available_characters=34)
        y_axis = self._y_axis.build_scene_axis(max_tick_count=5, available_characters=24)
        return Scene(x_axis, y_axis, (points, *front_layers))

    def select_bin(self, bins: Bins) -> SelectedBin:
        """Return the one of ``bins`` that is nearest to the reading point, widened until it is visible."""
        bin_indices = bins.find_bin_indices(self.feature.encoded_values[self.row_indices])
        if not bins.has_intervals:
            nearest_index = np.abs(bins.nodes - self.encoded_value).argmin()
            return SelectedBin(bins.nodes[[nearest_index]], np.flatnonzero(bin_indices == nearest_index))
        first_index, last_index = self._find_visible_bin_range(bins)
        point_indices = np.flatnonzero((bin_indices >= first_index) & (bin_indices <= last_index))
        return SelectedBin(bins.nodes[[first_index, last_index + 1]], point_indices, last_index - first_index + 1)

    def _find_visible_bin_range(self, bins: Bins) -> tuple[int, int]:
        """Return the first and last index of the bins around the reading point that span ``_MIN_BIN_FRACTION``."""
        edges = bins.nodes
        first_index = int(bins.find_bin_indices(np.clip([self.encoded_value], edges[0], edges[-1]))[0])
        last_index = first_index
        min_width = _MIN_BIN_FRACTION * min(self.x_axis.coordinate_span, float(np.ptp(edges)))
        while edges[last_index + 1] - edges[first_index] < min_width:
            if first_index:
                left_distance = self.encoded_value - edges[first_index - 1]
            else:
                left_distance = np.inf
            if last_index + 1 < bins.bin_count:
                right_distance = edges[last_index + 2] - self.encoded_value
            else:
                right_distance = np.inf
            if left_distance < right_distance:
                first_index -= 1
            else:
                last_index += 1
        return first_index, last_index


def _sample_averaged_rows(view_data: ViewData) -> IntArray:
    """Return rows that have a weight in the selected model's averages, in the order of the table's samples."""
    table = view_data.table
    model_name = view_data.settings.model
    row_indices = table.shuffled_row_indices
    if view_data.has_segments:
        is_averaged = np.zeros(table.n_rows, dtype=bool)
        for result in view_data.get_displayed_results(model_name).values():
            if isinstance(result, Curve):
                is_averaged[result.rows] = True
        row_indices = row_indices[is_averaged[row_indices]]
    row_indices = row_indices[: min(view_data.sample_size, _MAX_SAMPLED_ROWS)]
    return row_indices[table.get_row_weights(row_indices) > 0]


def _find_used_features(view_data: ViewData, correlated_features: list[Hashable]) -> list[Hashable] | None:
    """Return those of ``correlated_features`` that the model uses, or None while their results are pending."""
    predictions = view_data.get_result(roles.REFERENCE_PREDICTIONS)
    summaries = view_data.get_results_by_key(roles.CORRELATED_SUMMARY)
    if predictions is None or not summaries.keys() >= set(correlated_features):
        return None
    min_effect = _MIN_EFFECT_FRACTION * np.nanstd(predictions)
    return [
        name
        for name in correlated_features
        if np.hypot(summaries[name].importance, summaries[name].heterogeneity) > min_effect
    ]


def _build_feature_axis(feature: Feature, *required_values: float) -> FeatureAxis:
    """Return a linear axis that covers the encoded ``required_values`` and the data, except for any long tails."""
    encoding = feature.encoding
    if encoding.is_categorical:
        return FeatureAxis(encoding, feature.displayed_category_codes)
    low = min(*feature.histogram.central_range, *required_values)
    high = max(*feature.histogram.central_range, *required_values)
    has_long_tails = 0 < high - low < 0.5 * (encoding.max_value - encoding.min_value)
    if not has_long_tails:
        low = min(low, encoding.min_value)
        high = max(high, encoding.max_value)
    return FeatureAxis(encoding, np.array([low, high]))


def _generate_jitter(feature: Feature, point_count: int, seed: int) -> FloatArray:
    """Return random offsets that separate the points of a category or of a small range of integers, or else zeros."""
    encoding = feature.encoding
    value_range = encoding.max_value - encoding.min_value
    is_discrete = encoding.is_categorical or value_range <= _MAX_JITTERED_STEPS * encoding.step
    return np.random.default_rng(seed).uniform(-0.25, 0.25, point_count) * encoding.step * is_discrete
