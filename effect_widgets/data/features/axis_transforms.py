"""Detection of long-tailed numeric features, and nonlinear axes that expand their central range."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from effect_widgets._typing import FloatArray

X_AXIS_MODES = ("auto", "linear", "log")
_TAIL_FRACTION = 0.05
"""The fraction of the data on each side of the central range."""
_LONG_TAIL_THRESHOLD = 0.25
"""The fraction of the full range below which the central range indicates a long-tailed feature."""
_LOG_DISTRIBUTION_THRESHOLD = 0.1
"""The fraction of the interval from the minimum to the upper tail below which the median indicates a log axis."""
_COMPRESSED_TAIL_LENGTH = 0.18
"""The length of a compressed tail, as a fraction of the length of the central range."""
_MIN_DISTINCT_VALUES = 8


class AxisTransform(Protocol):
    """An increasing map from a feature's encoded values to axis coordinates."""

    def to_coordinates(self, encoded_values: FloatArray) -> FloatArray: ...

    def from_coordinates(self, coordinates: FloatArray) -> FloatArray: ...


@dataclass(frozen=True)
class LogAxisTransform:
    """A transform that is logarithmic for magnitudes above ``unit``, and linear below it."""

    unit: float

    def to_coordinates(self, encoded_values: FloatArray) -> FloatArray:
        return np.arcsinh(np.divide(encoded_values, self.unit))

    def from_coordinates(self, coordinates: FloatArray) -> FloatArray:
        return self.unit * np.sinh(coordinates)


@dataclass(frozen=True)
class CompressedTailsTransform:
    """A piecewise linear transform that scales the tails below ``central_min`` and above ``central_max``."""

    central_min: float
    central_max: float
    lower_tail_factor: float
    upper_tail_factor: float

    def _scale_tails(self, values: FloatArray, lower_factor: float, upper_factor: float) -> FloatArray:
        clipped = np.clip(values, self.central_min, self.central_max)
        return clipped + (values - clipped) * np.where(values < clipped, lower_factor, upper_factor)

    def to_coordinates(self, encoded_values: FloatArray) -> FloatArray:
        return self._scale_tails(encoded_values, self.lower_tail_factor, self.upper_tail_factor)

    def from_coordinates(self, coordinates: FloatArray) -> FloatArray:
        return self._scale_tails(coordinates, 1 / self.lower_tail_factor, 1 / self.upper_tail_factor)


@dataclass(frozen=True)
class TailStatistics:
    """The statistics of a numeric feature that determine its axis transform."""

    linear_threshold: float = 1.0
    """A power of ten that is below the magnitude of most nonzero values."""
    central_range: tuple[float, float] | None = None
    """Rounded bounds that contain most of the encoded values, or None unless the feature is long-tailed."""
    is_log_distributed: bool = False
    """Whether the values are concentrated at the lower end even within the central range."""

    def build_axis_transform(self, x_axis: str, min_value: float, max_value: float) -> AxisTransform | None:
        """Return the transform for an axis from ``min_value`` to ``max_value``, or None for a linear axis."""
        if x_axis == "log" or (x_axis == "auto" and self.is_log_distributed):
            return LogAxisTransform(min_value / 1000 if min_value > 0 else self.linear_threshold)
        if x_axis == "linear" or self.central_range is None:
            return None
        central_min, central_max = self.central_range
        compressed_length = _COMPRESSED_TAIL_LENGTH * (central_max - central_min)
        lower_factor = _compute_tail_factor(central_min - min_value, compressed_length)
        upper_factor = _compute_tail_factor(max_value - central_max, compressed_length)
        return CompressedTailsTransform(central_min, central_max, lower_factor, upper_factor)


class LazyTailStatistics:
    """Statistics that require a sort, computed on first use. A pickle contains only the result, not the rows."""

    def __init__(self, compute_statistics: Callable[[], TailStatistics] = TailStatistics) -> None:
        self._compute_statistics = compute_statistics

    @cached_property
    def statistics(self) -> TailStatistics:
        return self._compute_statistics()

    def __getstate__(self) -> dict[str, TailStatistics]:
        return {"statistics": self.statistics}

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, LazyTailStatistics) and self.statistics == other.statistics)


def _compute_tail_factor(tail_length: float, compressed_length: float) -> float:
    """Return the factor that scales a tail to ``compressed_length``, or 1 if the tail is already short."""
    if tail_length > 2 * compressed_length:
        return compressed_length / tail_length
    return 1.0


def compute_capped_cdf(weights: FloatArray) -> FloatArray:
    """Return the mid-distribution function for the ``weights`` of sorted distinct values.

    The weights are capped, so that one frequent value, such as zero, does not dominate.
    """
    weights = np.minimum(weights, max(weights.sum() - weights.max(), weights.min()) / 10)
    return (weights.cumsum() - weights / 2) / weights.sum()


def compute_tail_statistics(
    distinct_values: FloatArray, weights: FloatArray, min_value: float, max_value: float, is_number: bool
) -> TailStatistics:
    """Compute the statistics from the sorted ``distinct_values`` of a sample, and the range of the whole feature.

    ``is_number`` is False for dates and durations, which are never treated as log-distributed.
    """
    if len(distinct_values) < 2:
        return TailStatistics()
    magnitudes = np.abs(distinct_values[distinct_values != 0])
    fifth_percentile_index = len(magnitudes) // 20
    magnitudes.partition(fifth_percentile_index)
    linear_threshold = 10.0 ** math.floor(math.log10(magnitudes[fifth_percentile_index]))
    quantile_indices = compute_capped_cdf(weights).searchsorted([_TAIL_FRACTION, 0.5, 1 - _TAIL_FRACTION])
    lower_quantile, median, upper_quantile = distinct_values.take(quantile_indices, mode="clip")
    is_long_tailed = 0 < upper_quantile - lower_quantile < _LONG_TAIL_THRESHOLD * (max_value - min_value)
    if len(distinct_values) < _MIN_DISTINCT_VALUES or not is_long_tailed:
        return TailStatistics(linear_threshold)
    central_min, central_max = _round_interval_outward(lower_quantile, upper_quantile)
    central_range = (max(central_min, min_value), min(central_max, max_value))
    is_median_low = median - min_value < _LOG_DISTRIBUTION_THRESHOLD * (upper_quantile - min_value)
    return TailStatistics(linear_threshold, central_range, bool(is_number and min_value >= 0 and is_median_low))


def _round_interval_outward(start: float, stop: float) -> tuple[float, float]:
    """Widen an interval to multiples of the largest power of ten that is at most a third of its length."""
    unit = 10 ** np.floor(np.log10((stop - start) / 3))
    start = np.floor(start / unit) * unit
    stop = np.ceil(stop / unit) * unit
    # Formatting with 15 digits removes the rounding error of the multiplication.
    return float(f"{start:.15g}"), float(f"{stop:.15g}")
