"""Inference of a column's feature kind, and encoding of its values. No other module decides a feature's kind."""

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.calendar import compute_calendar_order
from effect_widgets.data.features.encoding import MICROSECONDS_PER_DAY, FeatureEncoding, FeatureKind
from effect_widgets.notes import FixedReason, Note, NoteKind

_MAX_UNCHECKED_CATEGORIES = 20
"""The category count above which a string column is checked for free text, numbers and dates."""
_FREE_TEXT_DISTINCT_FRACTION = 0.9
"""The fraction of distinct values above which a string column is free text or an identifier."""
_CONVERTER_NAMES = {"numbers": "pandas.to_numeric", "dates": "pandas.to_datetime"}
_KINDS_BY_INFERRED_TYPE: dict[str, FeatureKind] = {
    "integer": "number",
    "floating": "number",
    "mixed-integer-float": "number",
    "decimal": "number",
    "date": "date",
    "datetime": "date",
    "datetime64": "date",
    "timedelta": "duration",
    "timedelta64": "duration",
}
_STEPS_BY_TIME_UNIT = {"s": 1e6, "ms": 1e3}
"""The resolution in microseconds of each time unit that is coarser than a microsecond."""


class EncodedColumn(NamedTuple):
    """The result of ``encode_column``."""

    encoded_values: FloatArray
    encoding: FeatureEncoding
    fixed_reason: FixedReason | None = None
    """The reason why the column cannot be varied, in which case all encoded values are NaN."""
    notes: tuple[Note, ...] = ()


def infer_value_type(column: pd.Series) -> str:
    """Return the type of the values in ``column``, as named by ``pandas.api.types.infer_dtype``."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "categorical"
    if dtype.kind in "iuf":
        return "floating" if dtype.kind == "f" else "integer"
    if isinstance(dtype, pd.ArrowDtype):
        if str(dtype).startswith("dictionary"):
            return "categorical"
        column = column.dropna().head(1).astype(object)
    if types.is_object_dtype(dtype):
        column = column.dropna()
    return types.infer_dtype(column, skipna=True)


def encode_column(
    name: Hashable, column: pd.Series, value_type: str, weights: FloatArray | None, is_declared_categorical: bool
) -> EncodedColumn:
    """Encode ``column``, whose ``value_type`` is from ``infer_value_type``.

    Rows whose ``weights`` are zero do not count toward the range of a numeric feature.
    """
    kind = _KINDS_BY_INFERRED_TYPE.get(value_type, "category")
    if is_declared_categorical or kind == "category":
        return _encode_categorical_column(name, column, value_type, is_declared_categorical)
    return _encode_numeric_column(name, column, value_type, kind, weights)


def _build_fixed_column(name: Hashable, column: pd.Series, reason: FixedReason) -> EncodedColumn:
    return EncodedColumn(np.full(len(column), np.nan), FeatureEncoding(name, "fixed"), reason)


def _encode_categorical_column(name: Hashable, column: pd.Series, value_type: str, is_declared: bool) -> EncodedColumn:
    try:
        codes, distinct_values = pd.factorize(column)
    except (TypeError, NotImplementedError):
        return _build_fixed_column(name, column, FixedReason("it holds lists or other containers"))
    if not len(distinct_values):
        return _build_fixed_column(name, column, FixedReason("it has no values"))
    sort_keys = distinct_values
    notes: tuple[Note, ...] = ()
    if value_type == "string":
        parsed_type, sort_keys = _parse_strings(distinct_values)
        if not is_declared and len(distinct_values) > _MAX_UNCHECKED_CATEGORIES:
            reason = _describe_string_column(parsed_type)
            if len(distinct_values) > _FREE_TEXT_DISTINCT_FRACTION * (codes >= 0).sum():
                return _build_fixed_column(name, column, reason)
            if parsed_type:
                notes = (Note.create(NoteKind.STORED_AS_TEXT, feature=str(name), reason=str(reason)),)
    is_ordered = bool(getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "ordered", False))
    order = _compute_category_order(distinct_values, sort_keys, is_ordered)
    encoded_values = np.append(np.argsort(order), np.nan)[codes]  # The code of a missing value is -1.
    categories = tuple(distinct_values.take(order).tolist())
    encoding = FeatureEncoding(
        name,
        "category",
        min_value=0,
        max_value=len(categories) - 1,
        step=1,
        categories=categories,
        has_missing_category=bool((codes < 0).any()),
        is_ordered=is_ordered,
    )
    return EncodedColumn(encoded_values, encoding, notes=notes)


def _parse_strings(strings: pd.Index) -> tuple[str | None, pd.Index]:
    """Return "numbers" or "dates" and the parsed values if all ``strings`` parse, otherwise None and ``strings``."""
    if re.fullmatch(r"\s*[+-]?[\d,.]+(e[+-]?\d+)?\s*", strings[0], re.IGNORECASE):
        values = pd.to_numeric(strings.astype(object).str.replace(",", ""), errors="coerce")
        if not values.isna().any():
            return "numbers", values
    if re.match(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}", strings[0]):
        values = pd.to_datetime(strings.astype(object), errors="coerce", format="mixed", utc=True)
        if not values.isna().any():
            return "dates", values
    return None, strings


def _describe_string_column(parsed_type: str | None) -> FixedReason:
    """Return the reason why a string column with many distinct values is unsuitable as a categorical feature."""
    if parsed_type is None:
        return FixedReason("it is free text or an identifier", "name it in categorical= to vary it")
    return FixedReason(f"it holds {parsed_type} as text", f"convert it with {_CONVERTER_NAMES[parsed_type]}")


def _compute_category_order(categories: pd.Index, sort_keys: pd.Index, is_ordered: bool) -> IntArray:
    """Return the indices that sort ``categories`` by ``sort_keys``, or in calendar order if they are unordered."""
    try:
        order = np.asarray(sort_keys.argsort())
    except NotImplementedError:  # An Arrow dictionary cannot be sorted, and keeps its order.
        order = np.arange(len(categories))
    except TypeError:
        order = np.argsort([str(category) for category in categories])
    if is_ordered:
        return order
    return order[compute_calendar_order(categories.take(order).tolist())]


def _encode_numeric_column(
    name: Hashable, column: pd.Series, value_type: str, kind: FeatureKind, weights: FloatArray | None
) -> EncodedColumn:
    """Encode a column of numbers, dates or durations."""
    time_zone = None
    if kind == "number":
        step = 1.0 if value_type == "integer" else 0.0
        encoded_values = _encode_numbers(column)
    else:
        try:
            if kind == "date":
                times = pd.DatetimeIndex(column)
            else:
                times = pd.TimedeltaIndex(column)
        except (TypeError, ValueError):
            reason = FixedReason("it mixes time zones", "convert it with pandas.to_datetime(..., utc=True)")
            return _build_fixed_column(name, column, reason)
        time_zone = getattr(times, "tz", None)
        time_unit = getattr(getattr(column.dtype, "pyarrow_dtype", None), "unit", times.unit)
        if value_type == "date":
            step = MICROSECONDS_PER_DAY
        else:
            step = _STEPS_BY_TIME_UNIT.get(time_unit, 1.0)
        encoded_values = np.where(times.isna(), np.nan, times.as_unit("us").asi8)
    is_included = np.isfinite(encoded_values)
    if weights is not None:
        is_included &= weights > 0
    included_values = encoded_values if is_included.all() else encoded_values[is_included]
    if not len(included_values):
        return _build_fixed_column(name, column, FixedReason("it has no finite values"))
    min_value = float(included_values.min())
    max_value = float(included_values.max())
    return EncodedColumn(encoded_values, FeatureEncoding(name, kind, min_value, max_value, step, time_zone=time_zone))


def _encode_numbers(column: pd.Series) -> FloatArray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy(float)
    is_present = column.notna().to_numpy()
    encoded_values = np.full(len(column), np.nan)
    encoded_values[is_present] = column[is_present].to_numpy(float)
    return encoded_values
