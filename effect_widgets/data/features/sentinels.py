"""Sentinels: isolated, repeated values at either end of a column that look like undeclared missing codes.

Every first result runs this test, so it reads only a few of the sorted values, unless an extreme looks like a code.
"""

import re
from datetime import date
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.encoding import MICROSECONDS_PER_DAY, FeatureEncoding, FeatureKind

_MIN_SENTINEL_ROWS = 2
_MAX_SENTINELS_PER_END = 6
_CODE_PATTERN = re.compile(r"9+[4-9]|9+\.9+|9{3,}\d|8{2,}|7{2,}|6{3,}|-(9+[0-9]|9+\.9+|8{2,}|7{2,}|6{2,}|10{2,})")
_INTEGER_LIMITS = frozenset({255, 32767, -32767, -32768, 65535, 2**31 - 1, 1 - 2**31, -(2**31), 2**32 - 1})
_CODE_DATES = ("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "2099-12-31")
_CODE_DAYS = frozenset((date.fromisoformat(text) - date(1970, 1, 1)).days for text in (*_CODE_DATES, "9999-12-31"))

_SMALLEST_DIGIT_CODE = 7
"""Surveys use 7, 8 and 9, with either sign."""

_MIN_EXPECTED_ROWS = 7
"""The rows that the empty interval beside a code would hold at the adjacent density, for it to be beyond chance."""
_MIN_TAIL_ROWS = 5
_MIN_SHORT_CODE_STEPS = 3
_MIN_WEAK_CODE_ROWS = 5
"""The repetitions that a value needs if it is common in real data too: 0, or one of few digits."""
_MIN_MEASURED_VALUES = 8
"""The number of distinct values from which a column is a measurement, and not a rating scale or a list of prices."""
_MIN_VALUES_ABOVE_MINUS_ONE = 5
_MIN_OUTLIER_DISTANCE = 8
"""The distance, in ranges of the other values, from which any repeated value is a sentinel."""
_MAX_ZERO_FRACTION = 1 / 3
_MIN_FRACTION_OF_MEDIAN = 0.25
"""The smallest positive value as a fraction of the median, below which the values lead down to a true zero."""


class Sentinels(NamedTuple):
    """The sorted encoded sentinels that are below all the other values of a feature, and those that are above."""

    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    @property
    def values(self) -> tuple[float, ...]:
        return self.low + self.high

    def find_real_slice(self, distinct_values: FloatArray) -> slice:
        """Return the slice of the sorted ``distinct_values`` that are not sentinels."""
        start = 0
        stop = len(distinct_values)
        if self.low:
            start = int(distinct_values.searchsorted(self.low[-1], side="right"))
        if self.high:
            stop = int(distinct_values.searchsorted(self.high[0]))
        return slice(start, stop)


def find_sentinels(distinct_values: FloatArray, row_counts: FloatArray, kind: FeatureKind) -> Sentinels:
    """Find the sentinels among the sorted ``distinct_values`` of a feature, which occur ``row_counts`` times."""
    start = 0
    stop = len(distinct_values)
    # A code can hide another, as -999 hides an age of 0, so the test is repeated on the remaining values.
    for _ in range(_MAX_SENTINELS_PER_END):
        low_count = _count_leading_sentinels(distinct_values[start:stop], row_counts[start:stop], kind)
        start += low_count
        high_count = _count_leading_sentinels(distinct_values[start:stop][::-1], row_counts[start:stop][::-1], kind)
        stop -= high_count
        if not low_count + high_count:
            break
    return Sentinels(tuple(distinct_values[:start].tolist()), tuple(distinct_values[stop:].tolist()))


def could_have_sentinels(sampled_values: FloatArray, row_counts: FloatArray, encoding: FeatureEncoding) -> bool:
    """Return whether a column needs ``find_sentinels``, from the distinct values of a sample and the column's range.

    The sample may lack a rare code, or have it once, so both extremes are taken to be repeated.
    """
    if _is_code_like(encoding.min_value, encoding.min_value, encoding.kind):
        return True
    if _is_code_like(encoding.max_value, encoding.max_value, encoding.kind):
        return True
    inner = slice(
        sampled_values.searchsorted(encoding.min_value, side="right"), sampled_values.searchsorted(encoding.max_value)
    )
    values = np.concatenate([[encoding.min_value], sampled_values[inner], [encoding.max_value]])
    counts = np.concatenate([[_MIN_WEAK_CODE_ROWS], row_counts[inner], [_MIN_WEAK_CODE_ROWS]])
    return bool(find_sentinels(values, counts, encoding.kind).values)


def _count_leading_sentinels(values: FloatArray, counts: FloatArray, kind: FeatureKind) -> int:
    """Return the number of sentinels at the start of ``values``, which are in increasing or decreasing order."""
    if len(values) < 3:
        return 0
    extreme = values.item(0)
    if counts.item(0) >= _MIN_SENTINEL_ROWS and len(values) > _MIN_MEASURED_VALUES:
        if abs(values.item(1) - extreme) >= _MIN_OUTLIER_DISTANCE * abs(values.item(-1) - values.item(1)):
            return 1
        if kind == "number" and extreme == 0:
            return int(_is_impossible_zero(values, counts))
    # Codes often come in runs, such as 997, 998 and 999, of which none is isolated by itself.
    for run_length in range(1, min(_MAX_SENTINELS_PER_END, len(values) - 2) + 1):
        if not _is_code_like(values.item(run_length - 1), extreme, kind):
            break
        if _is_sentinel_run(values, counts, run_length):
            return run_length
    return 0


def _is_code_like(value: float, extreme: float, kind: FeatureKind) -> bool:
    """Return whether ``value`` is a conventional code, in a run that starts at ``extreme``."""
    if kind != "number":
        day = value // MICROSECONDS_PER_DAY
        # East of Greenwich, a day starts on the previous day in UTC.
        return kind == "date" and (day in _CODE_DAYS or day + 1 in _CODE_DAYS)
    if abs(value) < 10:
        return value % 1 == 0 and (value < 0 or (extreme == 9 and value >= _SMALLEST_DIGIT_CODE))
    if value % 1 == 0:
        return value in _INTEGER_LIMITS or bool(_CODE_PATTERN.fullmatch(str(int(value))))
    # Seven digits remove the rounding error of float32.
    return bool(_CODE_PATTERN.fullmatch(f"{value:.7g}"))


def _is_sentinel_run(values: FloatArray, counts: FloatArray, run_length: int) -> bool:
    """Return whether the first ``run_length`` of ``values``, which are code-like, are repeated and isolated."""
    code = values.item(run_length - 1)
    nearest = values.item(run_length)
    code_row_count = sum(counts[:run_length].tolist())
    distance = abs(nearest - code)
    if code_row_count <= run_length or distance < abs(code - values.item(0)):
        return False
    real_values = values[run_length:]
    real_counts = counts[run_length:]
    if code < 0 <= nearest and nearest < values.item(-1):
        return _is_impossible_negative(code, counts.item(run_length - 1), real_values, real_counts)
    if code > 0 and code < nearest:  # 99 below years is a code, but 99 below 199 and 299 is a price.
        return False
    is_far = distance > abs(values.item(-1) - nearest)
    if abs(code) < 100 and not is_far and not _is_short_code_distinct(code, code_row_count, real_values):
        return False
    return _estimate_missing_rows(distance, code_row_count, real_values, real_counts) >= _MIN_EXPECTED_ROWS


def _is_short_code_distinct(code: float, code_row_count: float, values: FloatArray) -> bool:
    """Return whether a ``code`` of one or two digits, often a real count or a cap, stands out from ``values``."""
    if code_row_count < _MIN_WEAK_CODE_ROWS:
        return False
    if abs(code) < 10:
        return code > 0 and bool((np.diff(values) == -1).all())  # A rating scale.
    typical_step = np.median(np.abs(np.diff(values[:_MIN_TAIL_ROWS])))
    return bool(abs(code - values[0]) >= _MIN_SHORT_CODE_STEPS * typical_step)


def _estimate_missing_rows(distance: float, code_row_count: float, values: FloatArray, counts: FloatArray) -> float:
    """Estimate the rows that an empty interval of length ``distance`` beside ``values[0]`` would be expected to hold.

    If a column is top-coded, the rows at its cap come from a tail that is as dense as the same number of rows below
    the cap, so the estimate is small. It is 0 for the next value of a discrete scale.
    """
    resolution = np.abs(np.diff(values[:_MIN_TAIL_ROWS])).min()
    tail_row_count = max(code_row_count, _MIN_TAIL_ROWS)
    cumulative_counts = counts[: int(tail_row_count)].cumsum()
    last_index = min(int(cumulative_counts.searchsorted(tail_row_count)), len(cumulative_counts) - 1)
    tail_length = abs(values[last_index] - values[0]) + resolution
    if distance < 2 * resolution:
        return 0.0
    return float((distance - resolution) * cumulative_counts[last_index] / tail_length)


def _is_impossible_negative(code: float, code_row_count: float, values: FloatArray, counts: FloatArray) -> bool:
    """Return whether a negative ``code`` is out of place below ``values``, which are increasing and not negative."""
    if code == -values[-1] and len(values) < _MIN_MEASURED_VALUES:  # A scale such as -2, 1, 2.
        return False
    if code > -_SMALLEST_DIGIT_CODE and code_row_count < _MIN_WEAK_CODE_ROWS:
        return False
    if values[0] - code != values[1] - values[0]:
        return True
    # The code is the next value of the grid, so only its frequency can set it apart from a lower tail.
    if code != -1 or len(values) < _MIN_VALUES_ABOVE_MINUS_ONE:
        return False
    is_rising = counts[0] < counts[1:4].mean() or counts[0] < counts[1]
    margin = 2 * np.sqrt(code_row_count + 1)
    extrapolated_count = counts[0] ** 2 / counts[1]
    return not (is_rising and extrapolated_count / 3 - margin <= code_row_count <= counts[0] + margin)


def _is_impossible_zero(values: FloatArray, counts: FloatArray) -> bool:
    """Return whether ``values``, which start with 0, are otherwise a measurement that stays far from 0, as an age."""
    smallest = values.item(1)
    # The distance from 0 must exceed the next three steps. Most columns are rejected here, without a pass over them.
    if not 0 < values.item(4) - smallest < smallest or counts.item(0) < _MIN_WEAK_CODE_ROWS:
        return False
    cumulative_counts = counts[1:].cumsum()
    if counts[0] > _MAX_ZERO_FRACTION * (counts[0] + cumulative_counts[-1]):
        return False
    median = values[1 + cumulative_counts.searchsorted(cumulative_counts[-1] / 2)]
    return bool(smallest >= _MIN_FRACTION_OF_MEDIAN * median)
