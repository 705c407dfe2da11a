"""Conversion between a feature's original values, their encoding as floats, and text.

All arithmetic and plotting use encoded values. A number is encoded as itself, a date or duration as microseconds,
a category as its index in ``categories``, and a missing value as NaN.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta, tzinfo
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray, DecodedValues, FloatArray
from effect_widgets.data.features.axis_transforms import LazyTailStatistics, TailStatistics
from effect_widgets.data.features.name_search import find_best_match
from effect_widgets.validation import format_unknown_name_error, to_python_scalar

FeatureKind = Literal["number", "date", "duration", "category", "fixed"]
MICROSECONDS_PER_DAY = 86_400e6
_MICROSECONDS_PER_UNIT = {"days": MICROSECONDS_PER_DAY, "hours": 3600e6, "minutes": 60e6, "seconds": 1e6, "ms": 1e3}
_SINGULAR_UNIT_NAMES = {"days": "day", "hours": "hour", "minutes": "minute", "seconds": "second", "ms": "ms"}
_MIN_UNITS_IN_RANGE = 3
_MAX_DAYS_WITH_TIME_OF_DAY = 60
"""The longest range of a date feature, in days, for which the time of day is displayed."""
_INT64_LIMIT = 2.0**63
_MIN_MAGNITUDE_WITH_SEPARATORS = 1e4
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+|\d{1,3}(,\d{3})+|(?=\.\d))(\.\d*)?(e[+-]?\d+)?", re.IGNORECASE)


def is_missing_value(value: object) -> bool:
    """Return whether ``value`` is a missing scalar, such as None, NaN, NaT or NA. An array is never missing."""
    return pd.isna(value) is True or pd.isna(value) is np.True_


def format_number(value: float, span: float | None = None) -> str:
    """Format ``value`` to the precision of about four significant digits of ``span``, which defaults to ``value``."""
    if np.isnan(value):
        return "missing"
    if np.isinf(value):
        return str(value).replace("-", "−")
    magnitude = abs(span or value or 1.0)
    decimal_count = 3 - int(np.floor(np.log10(magnitude)))
    if value and (decimal_count > 9 or abs(value) >= 1e15):
        digit_count = int(np.clip(np.log10(abs(value) / magnitude), 0, 12)) + 4
        text = f"{value:.{digit_count}g}"
    else:
        if abs(value) >= _MIN_MAGNITUDE_WITH_SEPARATORS:
            separator = ","
        else:
            separator = ""
        text = f"{value:{separator}.{max(decimal_count, 0)}f}"
        if "." in text:
            text = text.rstrip("0").rstrip(".")
    return "0" if text == "-0" else text.replace("-", "−")


def format_exact_number(value: float) -> str:
    """Format ``value`` without rounding."""
    # Adding 0.0 converts -0.0 to 0.0.
    if abs(value) >= _MIN_MAGNITUDE_WITH_SEPARATORS:
        text = f"{value:,}"
    else:
        text = repr(value + 0.0)
    return text.removesuffix(".0").replace("-", "−")


@dataclass(frozen=True)
class FeatureEncoding:
    """The metadata that a result needs to decode, label and plot a feature. It contains no row data."""

    name: Hashable
    kind: FeatureKind
    min_value: float = 0.0
    max_value: float = 0.0
    step: float = 0.0
    """The unit of which all encoded values are integer multiples, or 0 for a continuous feature."""
    categories: tuple[Any, ...] = ()
    is_ordered: bool = True
    time_zone: tzinfo | None = None
    raw_codes: tuple[Hashable, ...] = ()
    """The value in the table for each category, if ``categories`` are user-defined names for those values."""
    lazy_tail_statistics: LazyTailStatistics = field(default_factory=LazyTailStatistics, hash=False, repr=False)
    missing_codes: tuple[Any, ...] = ()
    """The values in the table that mean "missing". They are encoded as NaN."""
    has_missing_category: bool = field(default=False, compare=False)
    """Whether a categorical feature has missing values, whose label must differ from every category's."""

    @property
    def is_categorical(self) -> bool:
        return self.kind == "category"

    @property
    def tail_statistics(self) -> TailStatistics:
        return self.lazy_tail_statistics.statistics

    @property
    def supports_slopes(self) -> bool:
        return not self.is_categorical and self.min_value < self.max_value

    @cached_property
    def _category_indices(self) -> dict[Hashable, int]:
        """The index of each category, by raw code and by name."""
        return {value: index for values in (self.raw_codes, self.categories) for index, value in enumerate(values)}

    @cached_property
    def category_labels(self) -> tuple[str, ...]:
        """The text of each category. Quotes distinguish "1" from 1, and "missing" from the missing value."""
        text_counts = Counter(map(str, self.categories))
        text_counts["missing"] += self.has_missing_category
        return tuple(
            repr(str(category)) if isinstance(category, str) and text_counts[category] > 1 else str(category)
            for category in self.categories
        )

    @cached_property
    def _code_coordinates(self) -> FloatArray:
        """The number or time that each missing code would be on the feature's axis."""
        coordinates = []
        if not self.is_categorical:
            for code in self.missing_codes:
                with suppress(ValueError):  # A code such as "?" is not on the axis.
                    coordinates.append(self._encode_present_value(code, "code"))
        return np.array(coordinates)

    def is_missing_code(self, encoded_values: FloatArray) -> BoolArray:
        """Return which of ``encoded_values``, such as computed grid points, coincide with a missing code."""
        if not self.missing_codes:
            return np.zeros(np.shape(encoded_values), dtype=bool)
        return np.isin(encoded_values, self._code_coordinates)

    def find_missing_code(self, value: object) -> Any:
        """Return the missing code that ``value``, in the feature's original units, equals; or else None."""
        for code in self.missing_codes:
            if isinstance(value, Hashable) and not is_missing_value(value) and self._equals_code(value, code):
                return code
        return None

    def _equals_code(self, value: object, code: object) -> bool:
        if value == code:
            return True
        if self.is_categorical:
            return False
        try:  # A date may be given as text.
            return self._encode_present_value(value, "value") == self._encode_present_value(code, "code")
        except ValueError:
            return False

    def encode_value(self, value: object, argument_name: str = "value") -> float:
        """Encode a ``value`` in the feature's original units. Error messages refer to it as ``argument_name``."""
        if is_missing_value(value) or self.find_missing_code(value) is not None:
            return np.nan
        return self._encode_present_value(value, argument_name)

    def _encode_present_value(self, value: object, argument_name: str) -> float:
        if self.is_categorical:
            if not isinstance(value, Hashable) or value not in self._category_indices:
                description = f"category in {argument_name}:"
                raise ValueError(format_unknown_name_error(description, value, self.categories, f"{self.name!r} has"))
            return float(self._category_indices[value])
        if self.kind == "number" and isinstance(value, Real | Decimal | np.bool_):
            return float(value)
        try:
            if self.kind == "date" and isinstance(value, str | date | np.datetime64):
                return self._encode_timestamp(pd.Timestamp(value))
            if self.kind == "duration" and isinstance(value, str | timedelta | np.timedelta64):
                return float(pd.Timedelta(value).as_unit("us").asm8.view("i8"))
        except ValueError as error:
            raise ValueError(f"Cannot read {argument_name} {value!r} as a {self.kind}: {error}") from error
        raise ValueError(
            f"{self.name!r} holds {self.kind}s, but {argument_name} is {to_python_scalar(value)!r}. "
            f"Give a {self.kind} such as {self.format_value(self.min_value)}."
        )

    def encode_finite_value(self, value: object, argument_name: str = "anchor") -> float | None:
        """Encode an optional ``value``. Return None for None, and raise ValueError if it is missing or infinite."""
        if value is None:
            return None
        if self.find_missing_code(value) is not None:
            raise ValueError(
                f"{argument_name} is {value!r}, which means that {self.name!r} is missing. Give another value."
            )
        encoded_value = self.encode_value(value, argument_name)
        if not np.isfinite(encoded_value):
            raise ValueError(f"{argument_name} must be a finite value of {self.name!r}, or None; got {value!r}.")
        return encoded_value

    def _encode_timestamp(self, timestamp: pd.Timestamp) -> float:
        if timestamp.tz is None:
            timestamp = timestamp.tz_localize(self.time_zone)
        elif self.time_zone is None:
            raise ValueError(f"it has a time zone and {self.name!r} has none. Remove the time zone.")
        return float(timestamp.as_unit("us").asm8.view("i8"))

    def encode_values(self, values: Iterable[object], argument_name: str) -> FloatArray:
        """Encode grid points or bin edges. A number or time is itself, even if it is a missing code."""
        if self.kind == "number" and isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
            return values.astype(float)
        if self.is_categorical:
            return np.array([self.encode_value(value, argument_name) for value in values], dtype=float)
        return np.array(
            [
                np.nan if is_missing_value(value) else self._encode_present_value(value, argument_name)
                for value in values
            ],
            dtype=float,
        )

    def decode_values(self, encoded_values: FloatArray) -> DecodedValues:
        """Convert ``encoded_values`` to the original units: an array, or an Index of dates or durations."""
        if self.is_categorical:
            categories = np.fromiter((*self.categories, None), dtype=object, count=len(self.categories) + 1)
            return categories[np.nan_to_num(encoded_values, nan=-1).astype(int)]
        if self.kind == "number":
            if self.step and np.all(
                (encoded_values == np.rint(encoded_values)) & (np.abs(encoded_values) < _INT64_LIMIT)
            ):
                return encoded_values.astype(np.int64)
            return encoded_values.astype(float)
        # The minimum of int64 represents NaT.
        microseconds = np.rint(np.nan_to_num(encoded_values, nan=-_INT64_LIMIT)).astype(np.int64)
        if self.kind == "duration":
            return pd.TimedeltaIndex(microseconds.view("m8[us]"))
        timestamps = pd.DatetimeIndex(microseconds.view("M8[us]"))
        if self.time_zone:
            return timestamps.tz_localize("UTC").tz_convert(self.time_zone)
        return timestamps

    def decode_value(self, encoded_value: float) -> Any:
        """Convert ``encoded_value`` to a scalar in the original units, or to None if it is NaN."""
        if np.isnan(encoded_value):
            return None
        return to_python_scalar(self.decode_values(np.array([encoded_value]))[0])

    def format_value(self, encoded_value: float) -> str:
        """Format ``encoded_value`` in the original units, with a precision that suits the feature's range."""
        span = self.max_value - self.min_value
        magnitude = abs(encoded_value)
        if self.kind == "number" and 1e-4 <= magnitude < 1e15 and float(f"{encoded_value:.6g}") == encoded_value:
            return format_exact_number(float(encoded_value))
        if self.kind == "number" or not np.isfinite(encoded_value):
            # Limit the span, so that a small value of a long-tailed feature is not rounded to zero.
            return format_number(encoded_value, min(span, 10 * magnitude) or None)
        if self.is_categorical:
            return self.category_labels[int(encoded_value)]
        value = self.decode_value(encoded_value)
        if self.kind == "date":
            return _format_timestamp(value, span)
        if self.kind == "duration":
            unit_name, unit_microseconds = self.duration_unit
            return f"{format_number(encoded_value / unit_microseconds)} {unit_name}"
        return str(value)

    def format_exact_value(self, encoded_value: float) -> str:
        """Format ``encoded_value`` with enough digits that ``parse_value`` recovers it exactly."""
        text = self.format_value(encoded_value)
        if self.is_categorical or not np.isfinite(encoded_value) or self.parse_value(text) == encoded_value:
            return text
        if self.kind == "number":
            return format_exact_number(float(encoded_value))
        return str(self.decode_value(encoded_value))

    def parse_value(self, text: str) -> float:
        """Return the encoded value for ``text``, which is user input or a result of ``format_value``."""
        if self.is_categorical:
            labels = self.category_labels
            return float(labels.index(find_best_match(text, labels, f"category of {self.name}")))
        normalized_text = text.strip().replace("−", "-")
        if _NUMBER_PATTERN.fullmatch(normalized_text):
            number = float(normalized_text.replace(",", ""))
            if self.kind == "duration":
                return round(number * self.duration_unit[1])
            if self.kind == "number" and np.isfinite(number):
                return number
        try:
            encoded_value = self.encode_value(normalized_text)
        except ValueError:
            encoded_value = np.nan
        if not np.isfinite(encoded_value):
            raise ValueError(
                f"Cannot read {text.strip()!r} as a {self.kind}. Write it like {self.format_value(self.max_value)}."
            )
        return encoded_value

    @property
    def duration_unit(self) -> tuple[str, float]:
        """The name and length in microseconds of the time unit that suits the feature's range."""
        span = self.max_value - self.min_value or abs(self.max_value)
        for unit_name, unit_microseconds in _MICROSECONDS_PER_UNIT.items():
            if span >= _MIN_UNITS_IN_RANGE * unit_microseconds:
                return unit_name, unit_microseconds
        return "ms", _MICROSECONDS_PER_UNIT["ms"]

    @property
    def singular_duration_unit(self) -> str:
        """The singular name of ``duration_unit``."""
        return _SINGULAR_UNIT_NAMES[self.duration_unit[0]]


def _format_timestamp(timestamp: pd.Timestamp, span: float) -> str:
    """Format ``timestamp`` with a precision that suits a range of ``span`` microseconds."""
    is_date_only = span > _MAX_DAYS_WITH_TIME_OF_DAY * MICROSECONDS_PER_DAY or timestamp == timestamp.normalize()
    if span < _MICROSECONDS_PER_UNIT["hours"]:
        return str(timestamp)
    return timestamp.strftime("%Y-%m-%d" if is_date_only else "%Y-%m-%d %H:%M")
