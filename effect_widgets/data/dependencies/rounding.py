"""The precision with which columns are stored: decimals, significant digits or float32."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray

MIN_TOLERANCE = 1e-5
"""The smallest tolerance as a fraction of the spread. It covers rounding that a later scaling has made invisible."""
MAX_TARGET_ROUNDING = 0.05
"""The largest rounding error, as a fraction of the spread. Values on a coarser scale, such as ratings, are exact."""
MAX_SOURCE_ROUNDING = 0.005
"""The same limit for the argument of a function, whose rounding error the function may amplify."""
MAX_TREND_ROUNDING = 1e-3
"""The same limit for a trend over the rows, which within coarse rounding is a function of any other trend."""
_FLOAT32_ERROR = 1.2e-7
_SHORT_DIGIT_COUNT = 6
"""The number of significant decimal digits that float32 always preserves."""
_TRAILING_ZERO_COUNTS = np.sum([np.arange(1_000) % divisor == 0 for divisor in (10, 100, 1_000)], axis=0)
_MAX_EXPONENT = 290
_POWERS_OF_TEN = 10.0 ** np.arange(-_MAX_EXPONENT - 10, _MAX_EXPONENT + 11)


@dataclass(frozen=True, eq=False)
class Rounding:
    """The precision of several columns. Each field has one entry for each column."""

    distinct_counts: IntArray
    spreads: FloatArray
    """The interquartile range of the distinct values, which neither a frequent value nor an extreme code distorts."""
    decimal_counts: IntArray
    relative_errors: FloatArray
    """The largest error that rounding to the column's significant digits causes, as a fraction of the value."""
    is_integer: BoolArray

    @property
    def min_tolerances(self) -> FloatArray:
        return MIN_TOLERANCE * self.spreads

    def select_columns(self, subset: Sequence[int] | IntArray) -> "Rounding":
        return Rounding(*(values[subset] for values in vars(self).values()))

    def compute_tolerances(self, values: FloatArray, max_rounding: float = MAX_TARGET_ROUNDING) -> FloatArray:
        """Return the largest rounding error of each of ``values``, of shape (columns, rows).

        An error above the fraction ``max_rounding`` of the spread is ignored, so 0 treats the decimals as exact.
        """
        limits = max_rounding * self.spreads
        decimal_errors = 0.5 * 10.0**-self.decimal_counts
        absolute_errors = np.maximum(decimal_errors * (decimal_errors <= limits), self.min_tolerances)
        storage_errors = np.minimum(self.relative_errors, 5 * _FLOAT32_ERROR)
        relative_errors = np.where(self.relative_errors <= max_rounding / 5, self.relative_errors, storage_errors)
        magnitudes = np.where(np.isfinite(values), np.abs(values), 0)
        return np.maximum(absolute_errors[:, None], relative_errors[:, None] * magnitudes)


def estimate_rounding(values: FloatArray) -> Rounding:
    """Estimate the precision of each column in ``values``, of shape (columns, rows)."""
    # The digits are counted once for each distinct value. Those of all columns are in one array.
    distinct_values, counts = _list_distinct_values(values)
    stops = counts.cumsum()
    starts = stops - counts
    offsets = (counts - 1) // 4
    spreads = distinct_values[stops - 1 - offsets] - distinct_values[starts + offsets]
    magnitudes = np.fmax(np.abs(distinct_values), 0)
    is_zero = magnitudes == 0
    exponents = np.floor(np.log10(magnitudes + is_zero) + _FLOAT32_ERROR).astype(int)
    exponents = np.minimum(np.maximum(exponents, -_MAX_EXPONENT), _MAX_EXPONENT)
    digit_counts = _count_significant_digits(magnitudes, exponents)
    value_decimals = digit_counts - 1 - exponents
    digit_counts[is_zero] = 0
    value_decimals[is_zero] = 0
    decimal_counts = np.maximum(np.maximum.reduceat(value_decimals, starts), 0)
    max_digit_counts = np.maximum(np.maximum.reduceat(digit_counts, starts), 1)
    # With fixed decimals only the largest values have all the digits, and the decimals then describe the error.
    is_longest = digit_counts == max_digit_counts.repeat(counts)
    has_fixed_digits = np.logical_or.reduceat(is_longest & (value_decimals < decimal_counts.repeat(counts)), starts)
    relative_errors = np.maximum(has_fixed_digits * 5 * 10.0**-max_digit_counts, 5 * _FLOAT32_ERROR)
    is_integer = np.logical_and.reduceat(magnitudes == np.rint(magnitudes), starts)
    with np.errstate(over="ignore"):
        exceeds_float32 = np.logical_or.reduceat(magnitudes != magnitudes.astype(np.float32), starts)
    relative_errors[is_integer & exceeds_float32] = 0
    return Rounding(counts * ~np.isnan(spreads), np.fmax(spreads, 0), decimal_counts, relative_errors, is_integer)


def _count_significant_digits(magnitudes: FloatArray, exponents: IntArray) -> IntArray:
    """Count the digits of each value without trailing zeros, up to one more than ``_SHORT_DIGIT_COUNT``."""
    mantissas = magnitudes * _POWERS_OF_TEN[_SHORT_DIGIT_COUNT - 1 - exponents + _MAX_EXPONENT + 10]
    rounded = np.rint(np.minimum(mantissas, 1e7))
    integers = rounded.astype(np.int32)
    high_digits = integers // 1_000
    low_digits = integers - 1_000 * high_digits
    zero_counts = _TRAILING_ZERO_COUNTS.take(low_digits)
    zero_counts += (low_digits == 0) * _TRAILING_ZERO_COUNTS.take(high_digits, mode="wrap")
    is_short = np.abs(mantissas - rounded) <= _FLOAT32_ERROR * mantissas
    return np.where(is_short, _SHORT_DIGIT_COUNT - zero_counts, _SHORT_DIGIT_COUNT + 1)


def _list_distinct_values(values: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the sorted distinct finite values of each column in turn, and their counts. If it has none, it has NaN."""
    sorted_values = np.where(np.isfinite(values), values, np.nan)
    sorted_values.sort(axis=1)
    is_new = np.ones(values.shape, dtype=bool)
    is_new[:, 1:] = sorted_values[:, 1:] > sorted_values[:, :-1]
    return sorted_values[is_new], is_new.sum(axis=1)
