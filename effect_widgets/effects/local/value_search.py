"""The search along one feature for values with a positive margin. The caller predicts, so searches can share calls."""

from collections.abc import Callable

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.encoding import MICROSECONDS_PER_DAY
from effect_widgets.data.features.feature import Feature, select_most_frequent
from effect_widgets.data.features.grids import MAX_GRID_POINT_COUNT, build_spaced_grid

_INITIAL_POINT_COUNT = 300
_SUBDIVISION_COUNT = 32
_EXPLORATION_ROUND_COUNT = 3
_EXPLORED_INTERVAL_COUNT = 24
"""In each exploration round, the search also subdivides this many intervals that approach but miss the threshold."""
_SIGNIFICANT_DIGITS = 5
_MICROSECONDS_PER_HOUR = 3600e6
_MICROSECONDS_PER_SECOND = 1e6

type _RoundingFunction = Callable[[FloatArray], FloatArray]


class ValueSearch:
    """A search that tries the values of ``feature`` in the table, for a row whose encoded value is ``row_value``.

    Pass the margins at ``pending_values`` to ``record_margins`` until ``pending_values`` is empty.
    """

    def __init__(self, feature: Feature, row_value: float) -> None:
        self.feature = feature
        self.origin = row_value if np.isfinite(row_value) else _estimate_median(feature)
        """The value that distances are measured from."""
        self.has_distances = feature.encoding.is_ordered and bool(np.isfinite(row_value))
        """Whether ``get_matches`` sorts by distance from ``origin``, and not by frequency."""
        self._values: FloatArray = np.empty(0)
        self._margins: FloatArray = np.empty(0)
        self.pending_values = self._select_initial_values()

    def _select_initial_values(self) -> FloatArray:
        return select_most_frequent(*self.feature.compute_value_weights(), MAX_GRID_POINT_COUNT)

    def _select_next_values(self) -> FloatArray:
        return np.empty(0)

    def record_margins(self, margins: FloatArray) -> None:
        """Store the ``margins`` at ``pending_values``, and choose the next values."""
        # A missing code may lie inside the range, but is not a value to propose.
        margins = np.where(self.feature.encoding.is_missing_code(self.pending_values), -np.inf, margins)
        self._values = np.concatenate([self._values, self.pending_values])
        self._margins = np.concatenate([self._margins, margins])
        self.pending_values = self._select_next_values()

    def get_matches(self) -> FloatArray:
        """Return the values with a positive margin, nearest or else most frequent first."""
        matches = self._values[self._margins > 0]
        if self.has_distances:
            return matches[np.argsort(np.abs(matches - self.origin), kind="stable")]
        return matches


class _IntervalSearch(ValueSearch):
    """A search along a numeric feature, which repeatedly subdivides intervals."""

    def __init__(self, feature: Feature, row_value: float) -> None:
        self._round_values = _build_rounding_function(feature)
        self._round_count = 0
        super().__init__(feature, row_value)
        self.has_distances = True

    def _select_initial_values(self) -> FloatArray:
        return _build_initial_grid(self.feature, self.origin, self._round_values)

    def _select_next_values(self) -> FloatArray:
        self._round_count += 1
        order = np.argsort(self._values)
        self._values = self._values[order]
        self._margins = self._margins[order]
        values = self._values
        margins = self._margins
        finite_margins = margins[np.isfinite(margins)]
        # Stop if the distance from the curve to the threshold exceeds the range of the whole curve.
        if not len(finite_margins) or -finite_margins.max() > np.ptp(finite_margins):
            return np.empty(0)
        if self._round_count <= _EXPLORATION_ROUND_COUNT:
            explored_count = _EXPLORED_INTERVAL_COUNT
        else:
            explored_count = 0
        intervals = _select_intervals(values, margins, self.origin, explored_count, self._round_values)
        return np.unique(_subdivide_intervals(values[intervals], values[intervals + 1], self._round_values))


def create_value_search(feature: Feature, row_value: float) -> ValueSearch:
    # A binary feature has no intermediate values, so it is searched like a categorical one.
    if feature.encoding.is_categorical or len(build_spaced_grid(feature, 3)) < 3:
        return ValueSearch(feature, row_value)
    return _IntervalSearch(feature, row_value)


def _estimate_median(feature: Feature) -> float:
    return float(build_spaced_grid(feature, 3, "quantile")[:2][-1])


def _build_rounding_function(feature: Feature) -> _RoundingFunction:
    """Return a function that rounds to the values that may be proposed for ``feature``.

    These are integers or whole time units if the data has no other values, and otherwise have about five digits.
    """
    encoding = feature.encoding
    distinct_values = feature.estimate_value_weights()[0]
    finite_values = feature.encoded_values[np.isfinite(feature.encoded_values)]
    if encoding.kind == "number":
        units = [1.0]
    else:
        units = [MICROSECONDS_PER_DAY, _MICROSECONDS_PER_HOUR, _MICROSECONDS_PER_SECOND, encoding.step]
    for unit in units:
        if not np.any(distinct_values % unit) and np.array_equal(np.rint(finite_values / unit) * unit, finite_values):
            return lambda values: np.rint(values / unit) * unit
    if len(distinct_values) > 1:
        spread = float(np.ptp(np.quantile(distinct_values, [0.25, 0.75])))
    else:
        spread = encoding.max_value - encoding.min_value
    decimals = _SIGNIFICANT_DIGITS - int(np.floor(np.log10(spread)))
    return lambda values: feature.round_to_dtype(values.round(decimals))


def _build_initial_grid(feature: Feature, origin: float, round_values: _RoundingFunction) -> FloatArray:
    """Return the sorted union of quantiles, evenly spaced values and ``origin``, within the range of ``feature``."""
    bounds = np.array([feature.encoding.min_value, feature.encoding.max_value])
    quantiles = build_spaced_grid(feature, _INITIAL_POINT_COUNT, "quantile")
    values = np.r_[quantiles, np.linspace(bounds[0], bounds[1], _INITIAL_POINT_COUNT), origin]
    return np.union1d(round_values(values).clip(*bounds), bounds)


def _select_intervals(
    values: FloatArray, margins: FloatArray, origin: float, explored_count: int, round_values: _RoundingFunction
) -> IntArray:
    """Return the indices i of the intervals from ``values[i]`` to ``values[i + 1]`` to subdivide next.

    Eligible intervals are divisible, and nearer to ``origin`` than any crossing so far. As many are selected as have
    a crossing at an endpoint, plus ``explored_count``.
    """
    distances = np.abs(values - origin)
    best_distance = distances[margins > 0].min(initial=np.inf)
    intervals = np.flatnonzero(np.minimum(distances[:-1], distances[1:]) < best_distance)
    starts = values[intervals]
    stops = values[intervals + 1]
    max_margins = np.maximum(margins[intervals], margins[intervals + 1])
    widths = stops - starts
    midpoints = round_values(starts + widths / 2)
    is_divisible = (midpoints > starts) & (midpoints < stops)
    is_flat = margins[intervals] == margins[intervals + 1]
    # Sloped intervals come first, then those with larger margins, then wider ones.
    order = np.lexsort((-widths, -max_margins, is_flat))
    selected_count = np.sum(is_divisible & (max_margins > 0)) + explored_count
    return intervals[order[is_divisible[order]][:selected_count]]


def _subdivide_intervals(starts: FloatArray, stops: FloatArray, round_values: _RoundingFunction) -> FloatArray:
    """Return evenly spaced, rounded values strictly inside the intervals, as a flat array."""
    values = round_values(np.linspace(starts, stops, _SUBDIVISION_COUNT + 1)[1:-1])
    return values[(values > starts) & (values < stops)]
