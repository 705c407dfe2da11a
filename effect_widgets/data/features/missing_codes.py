"""Missing codes: values, such as -999, that stand for a missing value in one column."""

from collections.abc import Hashable, Iterable
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray
from effect_widgets.data.features.column_encoder import infer_value_type

type MissingCodes = tuple[Any, ...]
"""The missing codes of one column, each in the type of the column's values."""

_NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal")
_DATE_TYPES = ("date", "datetime", "datetime64")
_DURATION_TYPES = ("timedelta", "timedelta64")


def convert_code(column: pd.Series, code: Hashable) -> Hashable | None:
    """Return ``code`` in the type of the values of ``column``, or None if the column cannot hold it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.categories.to_series()
    value_type = infer_value_type(column)
    if value_type == "categorical":  # An Arrow dictionary.
        return convert_code(column.dropna().drop_duplicates().astype(object), code)
    if value_type in _NUMBER_TYPES:
        return _convert_number(column, code, value_type)
    if value_type in (*_DATE_TYPES, *_DURATION_TYPES):
        return _convert_time(column, code, value_type)
    if value_type == "string":
        return code if isinstance(code, str) else None
    if value_type == "boolean":
        return code if isinstance(code, bool | np.bool_) else None
    if column.dtype == object and not all(isinstance(value, Hashable) for value in column):
        return None  # Containers, such as arrays, cannot be compared with a code.
    return code


def _convert_number(column: pd.Series, code: Any, value_type: str) -> Hashable | None:
    is_number = isinstance(code, Real | Decimal) and not isinstance(code, bool)
    if not is_number:
        return None
    if value_type == "decimal":
        return Decimal(str(code))
    dtype = getattr(column.dtype, "numpy_dtype", getattr(column.dtype, "subtype", column.dtype))
    if dtype.kind == "f":
        # A float32 column holds -999.9 only to its own precision.
        with np.errstate(over="ignore"):
            rounded_code = dtype.type(code)
        return rounded_code if np.isinf(rounded_code) == np.isinf(float(code)) else None
    if dtype.kind not in "iu":
        return code
    limits = np.iinfo(dtype)
    if limits.min <= code <= limits.max and code % 1 == 0:
        return int(code)
    return None


def _convert_time(column: pd.Series, code: Hashable, value_type: str) -> Hashable | None:
    try:
        if value_type in _DURATION_TYPES:
            return pd.Timedelta(code) if isinstance(code, str | timedelta | np.timedelta64) else None
        if not isinstance(code, str | date | np.datetime64):
            return None
        timestamp = pd.Timestamp(code)
        if value_type == "date":
            return timestamp.date()
        time_zones = [value.tzinfo for value in column.dropna().head(1)]
        if timestamp.tz is None and time_zones:
            timestamp = timestamp.tz_localize(time_zones[0])
        pd.Series([timestamp], dtype=column.dtype)  # This raises if the dtype cannot hold it.
    except (TypeError, ValueError, OverflowError):
        return None
    return timestamp


def find_code_mask(column: pd.Series, codes: Iterable[Hashable]) -> BoolArray:
    """Return where ``column`` equals any of ``codes``, which are results of ``convert_code``."""
    is_code = np.zeros(len(column), dtype=bool)
    for code in codes:
        is_code |= column.eq(code).to_numpy(bool, na_value=False)
    return is_code


def mask_codes(column: pd.Series, codes: Iterable[Hashable]) -> pd.Series:
    """Return ``column`` with a missing value in place of each of ``codes``, or ``column`` itself if it has none."""
    is_code = find_code_mask(column, codes)
    if not is_code.any():
        return column
    values = column.array.take(np.where(is_code, -1, np.arange(len(column))), allow_fill=True)
    return pd.Series(values, dtype=object if column.dtype == object else None)
