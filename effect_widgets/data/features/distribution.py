"""The weighted distribution of a feature's values."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.axis_transforms import TailStatistics, compute_tail_statistics
from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.data.features.sentinels import Sentinels, could_have_sentinels, find_sentinels

MAX_HISTOGRAM_BARS = 40
_MAX_ESTIMATION_ROWS = 5_000
_FINE_HISTOGRAM_RESOLUTION = 400
_CENTRAL_RANGE_QUANTILES = (0.01, 0.99)


class Histogram(NamedTuple):
    """The histogram that is displayed below a plot."""

    bar_centers: FloatArray
    """The encoded value of each bar. The last is NaN, for missing values."""
    bar_weights: FloatArray
    bar_spacing: float
    central_range: tuple[float, float]
    """The 1% and 99% quantiles, as encoded values."""
    fine_histogram: tuple[FloatArray, FloatArray]
    """Up to several hundred encoded values and their weights, from which bars for a nonlinear axis are computed."""
    sentinel_values: tuple[float, ...] = ()
    """The values that look like missing codes. Each has a bar of its own, in the fine histogram too."""


def compute_weighted_value_counts(
    encoded_values: FloatArray, weights: FloatArray | None, row_indices: IntArray | slice
) -> tuple[FloatArray, FloatArray]:
    """Return the sorted distinct finite values at ``row_indices``, and the total weight of each.

    Rows with zero weight are ignored.
    """
    encoded_values = encoded_values[row_indices]
    is_included = np.isfinite(encoded_values)
    if weights is None:
        return _count_distinct_values(encoded_values[is_included])
    weights = weights[row_indices]
    is_included &= weights > 0
    distinct_values, inverse = np.unique(encoded_values[is_included], return_inverse=True)
    return distinct_values, np.bincount(inverse, weights[is_included], len(distinct_values)).astype(float)


def _count_distinct_values(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Sort ``values`` in place, and return the distinct ones and their counts, in half the time of ``np.unique``."""
    values.sort()
    is_boundary = np.ones(len(values) + 1, dtype=bool)
    np.not_equal(values[1:], values[:-1], out=is_boundary[1:-1])
    boundaries = is_boundary.nonzero()[0]
    return values[boundaries[:-1]], np.subtract(boundaries[1:], boundaries[:-1], dtype=float)


def _estimate_value_weights(encoded_values: FloatArray, weights: FloatArray | None) -> tuple[FloatArray, FloatArray]:
    stride = len(encoded_values) // _MAX_ESTIMATION_ROWS + 1
    return compute_weighted_value_counts(encoded_values, weights, slice(None, None, stride))


class ColumnStatistics:
    """The statistics of a whole column that require a sort. They are computed on first use, and share that sort.

    Results refer to this object, so it holds neither the feature nor the table.
    """

    def __init__(self, encoding: FeatureEncoding, encoded_values: FloatArray, weights: FloatArray | None) -> None:
        self.encoding = encoding
        self.encoded_values = encoded_values
        self.weights = weights

    @cached_property
    def estimated_value_weights(self) -> tuple[FloatArray, FloatArray]:
        """The distinct values and their weights in at most ``_MAX_ESTIMATION_ROWS`` evenly spaced rows."""
        value_weights = _estimate_value_weights(self.encoded_values, self.weights)
        for array in value_weights:
            array.flags.writeable = False
        return value_weights

    def compute_value_weights(self, row_indices: IntArray | slice) -> tuple[FloatArray, FloatArray]:
        if len(self.encoded_values) < _MAX_ESTIMATION_ROWS and self._is_whole_column(row_indices):
            return self.estimated_value_weights
        return compute_weighted_value_counts(self.encoded_values, self.weights, row_indices)

    def _is_whole_column(self, row_indices: IntArray | slice) -> bool:
        if isinstance(row_indices, slice):
            return row_indices == slice(None)
        return len(row_indices) == len(self.encoded_values) and bool((row_indices[1:] > row_indices[:-1]).all())

    def estimate_tail_statistics(self) -> TailStatistics:
        encoding = self.encoding
        is_number = encoding.kind == "number"
        return compute_tail_statistics(*self.estimated_value_weights, encoding.min_value, encoding.max_value, is_number)

    @cached_property
    def sentinels(self) -> Sentinels:
        """The sentinels of all the rows with a positive weight, so that every sample and segment has the same."""
        encoding = self.encoding
        if not encoding.supports_slopes:
            return Sentinels()
        encoded_values = self.encoded_values
        if self.weights is None:
            values, row_counts = self.estimated_value_weights
        else:
            encoded_values = encoded_values[self.weights > 0]
            values, row_counts = _estimate_value_weights(encoded_values, None)
        if len(encoded_values) >= _MAX_ESTIMATION_ROWS:
            if not could_have_sentinels(values, row_counts, encoding):
                return Sentinels()
            values, row_counts = compute_weighted_value_counts(encoded_values, None, slice(None))
        return find_sentinels(values, row_counts, encoding.kind)


class FeatureDistribution:
    """The distribution of a feature in ``row_indices``.

    The histogram requires a sort, so it is computed lazily. A pickle contains only the histogram, not the rows.
    """

    def __init__(self, column: ColumnStatistics, row_indices: IntArray | slice) -> None:
        self._column = column
        self._row_indices = row_indices

    def __getstate__(self) -> dict[str, Histogram]:
        return {"histogram": self.histogram}

    def remap_encoded_values(self, remap_codes: Callable[[FloatArray], FloatArray]) -> "FeatureDistribution":
        """Return a copy in which ``remap_codes`` has been applied to the category codes."""
        remapped = copy.copy(self)
        fine_codes, fine_weights = self.histogram.fine_histogram
        remapped.histogram = self.histogram._replace(
            bar_centers=remap_codes(self.histogram.bar_centers), fine_histogram=(remap_codes(fine_codes), fine_weights)
        )
        return remapped

    @cached_property
    def histogram(self) -> Histogram:
        column = self._column
        encoding = column.encoding
        centers, weights = column.compute_value_weights(self._row_indices)
        if not len(centers):
            centers = np.array([encoding.min_value], dtype=float)
            weights = np.zeros(1)
        quantile_indices = np.searchsorted(np.cumsum(weights), np.array(_CENTRAL_RANGE_QUANTILES) * weights.sum())
        central_min, central_max = centers[quantile_indices].tolist()
        fine_histogram = (centers, weights)
        bar_spacing = float(np.diff(centers).min(initial=np.inf))
        real_slice = column.sentinels.find_real_slice(centers)
        if len(centers[real_slice]) > MAX_HISTOGRAM_BARS and not encoding.is_categorical:
            real_values = (centers[real_slice], weights[real_slice])
            limits = (encoding.min_value, encoding.max_value)
            if column.sentinels.values:
                limits = (real_values[0][0], real_values[0][-1])
            bars = _compute_bars(*real_values, limits, encoding)
            bar_spacing = float(np.diff(bars[0]).min(initial=np.inf))
            centers, weights = _replace_slice(fine_histogram, real_slice, bars)
            fine_histogram = _replace_slice(fine_histogram, real_slice, _compute_fine_histogram(*real_values, limits))
        row_weights = 1.0 if column.weights is None else column.weights[self._row_indices]
        missing_weight = (np.isnan(column.encoded_values[self._row_indices]) * row_weights).sum()
        return Histogram(
            bar_centers=np.append(centers, np.nan),
            bar_weights=np.append(weights, missing_weight),
            bar_spacing=bar_spacing,
            central_range=(central_min, central_max),
            fine_histogram=fine_histogram,
            sentinel_values=column.sentinels.values,
        )


def _replace_slice(
    bars: tuple[FloatArray, FloatArray], indices: slice, replacement: tuple[FloatArray, FloatArray]
) -> tuple[FloatArray, FloatArray]:
    """Return the centers and weights of ``bars``, with ``replacement`` in place of those at ``indices``."""
    centers, weights = (
        np.concatenate([old[: indices.start], new, old[indices.stop :]])
        for old, new in zip(bars, replacement, strict=True)
    )
    return centers, weights


def _compute_fine_histogram(
    distinct_values: FloatArray, weights: FloatArray, limits: tuple[float, float]
) -> tuple[FloatArray, FloatArray]:
    """Return the weighted mean and total weight of each non-empty bin. Bins are narrow in both rank and value."""
    rank_fractions = np.arange(len(distinct_values)) / len(distinct_values)
    range_fractions = (distinct_values - limits[0]) / (limits[1] - limits[0])
    bin_indices = ((rank_fractions + range_fractions) * _FINE_HISTOGRAM_RESOLUTION).astype(int)
    bin_weights = np.bincount(bin_indices, weights).astype(float)
    is_nonempty = bin_weights > 0
    bin_means = np.bincount(bin_indices, weights * distinct_values)[is_nonempty] / bin_weights[is_nonempty]
    return bin_means, bin_weights[is_nonempty]


def _compute_bars(
    distinct_values: FloatArray, weights: FloatArray, limits: tuple[float, float], encoding: FeatureEncoding
) -> tuple[FloatArray, FloatArray]:
    """Return the centers and weights of at most ``MAX_HISTOGRAM_BARS`` bars of equal width between ``limits``."""
    min_value = limits[0]
    value_range = limits[1] - min_value
    step = encoding.step
    bar_width = value_range / MAX_HISTOGRAM_BARS
    if step:
        # A width that is a multiple of ``step`` prevents aliasing with integer values.
        bar_width = np.ceil((value_range + step) / MAX_HISTOGRAM_BARS / step) * step
    bar_indices = np.minimum((distinct_values - min_value + step / 2) // bar_width, MAX_HISTOGRAM_BARS - 1).astype(int)
    bar_weights = np.bincount(bar_indices, weights).astype(float)
    return min_value - step / 2 + bar_width * (np.arange(len(bar_weights)) + 0.5), bar_weights
