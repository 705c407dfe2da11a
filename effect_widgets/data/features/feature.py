"""One column of the table as a feature that can be varied."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api import types

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.axis_transforms import LazyTailStatistics
from effect_widgets.data.features.column_encoder import encode_column, infer_value_type
from effect_widgets.data.features.distribution import ColumnStatistics, FeatureDistribution, Histogram
from effect_widgets.data.features.encoding import format_exact_number
from effect_widgets.data.features.missing_codes import MissingCodes, find_code_mask, mask_codes
from effect_widgets.data.features.sentinels import Sentinels
from effect_widgets.data.tables.adapters import ColumnEdits, get_integer_limits, to_edit_array
from effect_widgets.notes import Note, NoteKind
from effect_widgets.validation import format_list

MAX_DISPLAYED_CATEGORIES = 100
TOP_CATEGORY_COUNT = 40
_MAX_FLOAT32_DIGITS = 9
_RELATIVE_CODE_OFFSET = 1e-6
"""The distance from a missing code that a model can still resolve in float32."""


class Feature:
    """A column, its encoded values, and the conversion of encoded values back to the column's dtype."""

    def __init__(
        self,
        name: Hashable,
        column_index: int,
        series: pd.Series,
        weights: FloatArray | None,
        is_categorical: bool,
        missing_codes: MissingCodes = (),
    ) -> None:
        self.name = name
        self.column_index = column_index
        self.series = series
        self.weights = weights
        self.grid_cache: dict[Hashable, FloatArray] = {}
        """The grids by (size, spacing), and the orders of the categories. Building one may sort the column."""
        self.similarity_bins: tuple[int, np.ndarray] | None = None
        """The hash of the rows on which another feature's categories were last compared, and each row's bin."""
        masked_series = mask_codes(series, missing_codes) if missing_codes else series
        # Masking converts integers to floats, but only it reveals the numbers in a column with a code such as "?".
        self._value_type = infer_value_type(masked_series if series.dtype == object else series)
        encoded_column = encode_column(name, masked_series, self._value_type, weights, is_categorical)
        self.encoded_values = encoded_column.encoded_values
        self.encoding = encoded_column.encoding
        self.fixed_reason = encoded_column.fixed_reason
        self.extra_notes = encoded_column.notes
        """Notes for the user about how the feature is varied."""
        self._missing_code: Hashable | None = None
        """The code that the model receives at the "missing" point, or None if it receives a missing value."""
        if missing_codes and not self.fixed_reason:
            self._init_missing_codes(missing_codes)
        self._statistics = ColumnStatistics(self.encoding, self.encoded_values, weights)
        if self.encoding.supports_slopes:
            lazy_tail_statistics = LazyTailStatistics(self._statistics.estimate_tail_statistics)
            self.encoding = replace(self.encoding, lazy_tail_statistics=lazy_tail_statistics)

    def _init_missing_codes(self, codes: MissingCodes) -> None:
        """Choose the most frequent of ``codes`` for the "missing" point, unless the column uses only NaN."""
        self.encoding = replace(self.encoding, missing_codes=codes)
        row_counts = [int(find_code_mask(self.series, [code]).sum()) for code in codes]
        has_nan = bool(self.series.isna().any())
        if any(row_counts) or not has_nan:
            self._missing_code = codes[int(np.argmax(row_counts))]
        code_texts = [str(code).removesuffix(".0") for code, count in zip(codes, row_counts, strict=True) if count]
        if len(code_texts) + has_nan > 1:
            note = Note.create(
                NoteKind.MISSING_POINT_CODE,
                feature=str(self.name),
                codes=format_list(code_texts + ["NaN"] * has_nan),
                code=str(self._missing_code).removesuffix(".0"),
            )
            self.extra_notes += (note,)

    @property
    def edited_column_indices(self) -> list[int]:
        """The indices of the columns that ``build_edits`` sets."""
        return [self.column_index]

    def has_common_columns(self, other: "Feature") -> bool:
        return not set(self.edited_column_indices).isdisjoint(other.edited_column_indices)

    def set_category_names(self, names_by_code: Mapping[Hashable, Hashable]) -> None:
        """Rename the categories. A code that is not in ``names_by_code`` remains its category's name."""
        codes = self.encoding.categories
        names = tuple(names_by_code.get(code, code) for code in codes)
        has_duplicates = len(set(names)) < len(codes)
        if has_duplicates or any(name != code and name in codes for name, code in zip(names, codes, strict=True)):
            raise ValueError(f"categorical[{self.name!r}] must give each code a unique name that is not another code.")
        if not any(code in names_by_code for code in codes):
            raise ValueError(
                f"categorical[{self.name!r}] names none of its codes: {format_list(codes)}. Map each code to a name."
            )
        self.encoding = replace(self.encoding, categories=names, raw_codes=codes)

    @cached_property
    def has_missing(self) -> bool:
        return bool(np.isnan(self.encoded_values).any())

    def compute_value_weights(self, row_indices: IntArray | slice = slice(None)) -> tuple[FloatArray, FloatArray]:
        """Return the sorted distinct finite encoded values at ``row_indices``, and the total weight of each."""
        return self._statistics.compute_value_weights(row_indices)

    def estimate_value_weights(self) -> tuple[FloatArray, FloatArray]:
        """Return ``compute_value_weights`` for a few thousand evenly spaced rows."""
        return self._statistics.estimated_value_weights

    @property
    def sentinels(self) -> Sentinels:
        """The values that look like missing codes, although neither the user nor a model declares them."""
        return self._statistics.sentinels

    @cached_property
    def displayed_category_codes(self) -> FloatArray:
        """The sorted codes of all categories, or of the most frequent if there are too many to display."""
        codes, weights = self.compute_value_weights()
        if len(codes) <= MAX_DISPLAYED_CATEGORIES:
            return codes
        return np.sort(select_most_frequent(codes, weights, TOP_CATEGORY_COUNT))

    @cached_property
    def full_distribution(self) -> FeatureDistribution:
        return self.create_distribution(slice(None))

    def create_distribution(self, row_indices: IntArray | slice) -> FeatureDistribution:
        return FeatureDistribution(self._statistics, row_indices)

    @property
    def histogram(self) -> Histogram:
        return self.full_distribution.histogram

    @property
    def first_encoded_value(self) -> float:
        """The first encoded value on the feature's axis, which is the default anchor for centering."""
        if self.encoding.is_categorical:
            return float(self.displayed_category_codes[0])
        return self.encoding.min_value

    @property
    def notes(self) -> tuple[Note, ...]:
        if self.encoding.min_value == self.encoding.max_value:
            note = Note.create(
                NoteKind.CONSTANT_FEATURE,
                feature=str(self.name),
                value=self.encoding.format_value(self.encoding.min_value),
            )
            return (note, *self.extra_notes)
        if len(self.encoding.categories) > MAX_DISPLAYED_CATEGORIES >= len(self.displayed_category_codes):
            note = Note.create(
                NoteKind.CATEGORIES_TRUNCATED,
                shown_count=len(self.displayed_category_codes),
                total_count=len(self.encoding.categories),
            )
            return (note, *self.extra_notes)
        return self.extra_notes

    @cached_property
    def _decimal_scale(self) -> int | None:
        """The number of decimals of an Arrow or polars decimal column, or None for any other."""
        arrow_type = getattr(self.series.dtype, "pyarrow_dtype", None)
        if self._value_type != "decimal":
            return None
        return getattr(arrow_type, "scale", self.series.attrs.get("scale"))

    def round_to_dtype(self, encoded_values: FloatArray) -> FloatArray:
        """Round to values that the column's dtype can represent, so that a grid equals the model's input."""
        if self.encoding.step:
            # Adding 0.0 converts -0.0 to 0.0.
            return np.rint(encoded_values / self.encoding.step) * self.encoding.step + 0.0
        if self._decimal_scale is not None:
            return encoded_values.round(self._decimal_scale)
        storage_dtype = getattr(self.series.dtype, "numpy_dtype", self.series.dtype)
        if isinstance(storage_dtype, np.dtype) and storage_dtype.kind == "f":
            return encoded_values.astype(storage_dtype).astype(float)
        return encoded_values

    @cached_property
    def _category_row_indices(self) -> IntArray:
        """The index of one row for each category, then of one row with a missing value; -1 if there is no such row."""
        row_indices = np.full(len(self.encoding.categories) + 1, -1)
        if self.encoding.is_categorical:
            row_indices[np.nan_to_num(self.encoded_values, nan=-1).astype(int)] = np.arange(len(self.encoded_values))
        elif self.has_missing:
            row_indices[-1] = np.isnan(self.encoded_values).argmax()
        if self._missing_code is not None and self.has_missing:
            row_indices[-1] = find_code_mask(self.series, [self._missing_code]).argmax()
        return row_indices

    def build_edits(self, encoded_values: FloatArray) -> ColumnEdits:
        """Return the edits that set the feature to ``encoded_values``, in the columns' dtypes where possible."""
        if self.encoding.missing_codes:
            encoded_values = self._move_off_codes(encoded_values)
        elif self.series.dtype == np.float64 and not self.encoding.is_categorical:
            return {self.column_index: encoded_values}
        return {self.column_index: to_edit_array(self._decode_to_series(encoded_values))}

    def _move_off_codes(self, encoded_values: FloatArray) -> FloatArray:
        """Move values that coincide with a missing code, such as a bin edge at 0, so the model reads them as values."""
        encoding = self.encoding
        is_code = encoding.is_missing_code(encoded_values)
        if encoding.kind != "number":
            return encoded_values + is_code * encoding.step
        # The model receives the value in the column's dtype. An integer dtype becomes float instead of rounding.
        if not encoding.step:
            is_code = encoding.is_missing_code(self.round_to_dtype(encoded_values))
        offsets = _RELATIVE_CODE_OFFSET * np.maximum(np.abs(encoded_values), encoding.max_value - encoding.min_value)
        if self._decimal_scale is not None:
            offsets = np.maximum(offsets, 10.0**-self._decimal_scale)
        return np.where(is_code, encoded_values + offsets, encoded_values)

    def _decode_to_series(self, encoded_values: FloatArray) -> pd.Series:
        is_missing = np.isnan(encoded_values)
        if self.encoding.is_categorical:
            # Copying from the column preserves its representation of missing values: None, NaN or NA.
            codes = np.where(is_missing, -1, encoded_values).astype(int)
            values = _take_rows(self.series, self._category_row_indices[codes])
            if self._missing_code is None or self.has_missing or isinstance(values.dtype, pd.CategoricalDtype):
                return values
            # No row has the code to copy.
            return values.astype(object).mask(is_missing, self._missing_code).astype(self.series.dtype)
        values = self._cast_to_column_dtype(np.where(is_missing, self.encoding.min_value, encoded_values))
        if not is_missing.any():
            return values
        if self._missing_code is not None:
            values = values.copy()
            values[is_missing] = self._missing_code
            return values
        values = _take_rows(values, np.where(is_missing, -1, np.arange(len(values))))
        if values.dtype == object and self.has_missing:
            values.array[is_missing] = self.series.iloc[self._category_row_indices[-1]]
        return values

    def _cast_to_column_dtype(self, encoded_values: FloatArray) -> pd.Series:
        """Decode the non-missing ``encoded_values`` of a numeric feature.

        The result is float if an integer dtype cannot represent the values.
        """
        dtype = self.series.dtype
        values = self.encoding.decode_values(encoded_values)
        if self._value_type == "decimal":
            decimals = [Decimal(repr(value)) for value in self.round_to_dtype(encoded_values).tolist()]
            return pd.Series(decimals, dtype=dtype)
        if self._value_type == "date":
            return pd.Series(values.date, dtype=dtype)
        if self._value_type == "integer" and not types.is_object_dtype(dtype):
            limits = get_integer_limits(dtype)
            is_out_of_range = (encoded_values < limits.min) | (encoded_values > limits.max)
            if np.any((encoded_values != np.rint(encoded_values)) | is_out_of_range):
                return pd.Series(encoded_values)  # A requested value is never rounded.
            # As a float, the maximum of a 64-bit integer is rounded up to a value that the dtype cannot represent.
            is_maximum = encoded_values == float(limits.max)
            values = np.where(is_maximum, 0, encoded_values).astype(limits.dtype)
            values[is_maximum] = limits.max
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            return pd.Series(values.astype(dtype), copy=False)
        return pd.Series(values, dtype=dtype)

    def format_exact_value(self, encoded_value: float) -> str:
        """Return the shortest text that equals ``encoded_value`` in the column's dtype, such as 0.9 for float32."""
        if self.encoding.kind == "number" and not self.encoding.step and np.isfinite(encoded_value):
            for digit_count in range(1, _MAX_FLOAT32_DIGITS + 1):
                rounded = float(f"{encoded_value:.{digit_count}g}")
                if self.round_to_dtype(np.array([rounded]))[0] == encoded_value or rounded == encoded_value:
                    return format_exact_number(rounded)
        return self.encoding.format_exact_value(encoded_value)

    def format_row_value(self, row_index: int) -> str:
        if self.fixed_reason:
            return str(self.series.iloc[row_index])
        return self.encoding.format_value(self.encoded_values[row_index])


def _take_rows(column: pd.Series, row_indices: IntArray) -> pd.Series:
    """Return the values of ``column`` at ``row_indices``, with a missing value for the index -1."""
    values = column.array.take(row_indices, allow_fill=True)
    return pd.Series(values, dtype=object if column.dtype == object else None)


def select_most_frequent(values: FloatArray, weights: FloatArray, count: int) -> FloatArray:
    """Return the ``count`` values with the largest ``weights``, in descending order of weight. The sort is stable."""
    return values[np.argsort(-weights, kind="stable")[:count]]
