"""Numeric helpers that the searches for column dependencies share."""

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.tables.adapters import EditArray, PandasTableAdapter, TableAdapter, to_edit_array

MIN_DIVISOR = 1e-300
"""A lower bound for non-negative divisors, which prevents division by zero."""


def to_float_array(values: pd.Series | EditArray) -> FloatArray:
    """Convert ``values`` to float64, with NaN for missing values."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iufb":
        return np.asarray(values, dtype=float)
    return pd.Series(values).to_numpy(float, na_value=np.nan)


def is_numeric(values: EditArray) -> bool:
    """Return whether ``values`` are numbers or booleans."""
    if values.dtype == object:  # For example, the array of a DataFrame that has both booleans and floats.
        return pd.api.types.infer_dtype(values) in ("integer", "floating", "mixed-integer-float", "boolean")
    return values.dtype.kind in "iufb"


def extract_numeric_columns(
    adapter: TableAdapter, row_indices: IntArray, column_indices: list[int]
) -> tuple[list[int], FloatArray]:
    """Return the numeric subset of ``column_indices``, and its values at ``row_indices``, of shape (columns, rows)."""
    if adapter.numeric_block is not None:
        block = adapter.numeric_block[np.array(column_indices, dtype=int)[:, None], row_indices]
        return column_indices, block.astype(float)
    if isinstance(adapter, PandasTableAdapter):  # Only this adapter caches its columns.
        columns = {index: to_edit_array(adapter.get_column(index)).take(row_indices) for index in column_indices}
    else:
        subset = adapter.select_subset(row_indices, column_indices)
        columns = {
            index: to_edit_array(subset.get_column(subset_index)) for subset_index, index in enumerate(column_indices)
        }
    numeric_columns = {index: to_float_array(column) for index, column in columns.items() if is_numeric(column)}
    values = np.array(list(numeric_columns.values())).reshape(len(numeric_columns), len(row_indices))
    return list(numeric_columns), values


def count_distinct_values(values: FloatArray) -> IntArray:
    """Count the distinct finite values of each column in ``values``, of shape (columns, rows)."""
    sorted_values = np.sort(np.where(np.isfinite(values), values, np.nan), axis=1)
    return (np.diff(sorted_values, axis=1) > 0).sum(axis=1) + np.isfinite(sorted_values[:, 0])


def normalize_vectors(values: FloatArray) -> FloatArray:
    """Center ``values`` and scale them to unit length along the last axis. A constant vector becomes zero."""
    centered = values - values.mean(axis=-1, keepdims=True)
    return centered / np.maximum(np.linalg.norm(centered, axis=-1, keepdims=True), MIN_DIVISOR)
