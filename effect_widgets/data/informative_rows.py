"""The rows on which a function of a table is most likely to show unusual behavior."""

from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.dependencies.numeric_columns import to_float_array
from effect_widgets.data.tables.adapters import EditArray, TableAdapter, take_columns

MIN_INFORMATIVE_ROW_COUNT = 48
_MAX_SEARCHED_COLUMNS = 250
_MAX_SEARCHED_CELLS = 250_000
_MIN_SEARCHED_ROWS = 5_000
_RARE_CATEGORY_COUNT = 3
_rows_by_adapter: WeakKeyDictionary[TableAdapter, IntArray] = WeakKeyDictionary()
"""The results of ``select_informative_rows``. Every check of a model, its members and their engines needs them."""


def select_spaced_indices(length: int, max_count: int) -> IntArray:
    """Return up to ``max_count`` evenly spaced indices below ``length``, including the first and the last."""
    return np.linspace(0, length - 1, min(length, max_count)).astype(int)


def select_informative_rows(adapter: TableAdapter) -> IntArray:
    """Return the sorted indices of each column's unusual rows, and of at least as many evenly spaced rows.

    The unusual rows hold a column's minimum, its maximum, a missing value, or one of its rarest categories. A large
    table is searched at evenly spaced rows.
    """
    if adapter not in _rows_by_adapter:
        _rows_by_adapter[adapter] = _search_informative_rows(adapter)
    return _rows_by_adapter[adapter].copy()


def _search_informative_rows(adapter: TableAdapter) -> IntArray:
    row_count = len(adapter.index_labels)
    column_count = min(len(adapter.column_names), _MAX_SEARCHED_COLUMNS)
    searched_rows = select_spaced_indices(row_count, max(_MAX_SEARCHED_CELLS // column_count, _MIN_SEARCHED_ROWS))
    unusual_rows = searched_rows[find_extreme_indices(encode_columns(adapter, searched_rows))]
    spaced_count = max(len(unusual_rows), MIN_INFORMATIVE_ROW_COUNT)
    return np.union1d(unusual_rows, select_spaced_indices(row_count, spaced_count))


def encode_columns(adapter: TableAdapter, row_indices: IntArray) -> FloatArray:
    """Return the sorted, distinct ``row_indices`` as floats of shape (columns, rows), with NaN for missing values.

    A wide table is represented by evenly spaced columns. A text column gives several: its codes in sorted order, and an
    indicator of each of its rarest categories.
    """
    column_indices = select_spaced_indices(len(adapter.column_names), _MAX_SEARCHED_COLUMNS).tolist()
    block = adapter.numeric_block
    if block is not None:
        if len(row_indices) < block.shape[1]:
            block = block[:, row_indices]
        if len(column_indices) < len(block):
            block = block[column_indices]
        return block.astype(float, copy=False)
    return np.vstack(list(map(_encode_column, take_columns(adapter, column_indices, row_indices))))


def _encode_column(column: EditArray) -> FloatArray:
    if column.dtype.kind in "iufb":
        return to_float_array(column)
    with suppress(TypeError, NotImplementedError):  # Values such as lists can be neither hashed nor sorted.
        codes = _factorize_sorted(column)
        rare_codes = np.argsort(np.bincount(codes[codes >= 0]), kind="stable")[:_RARE_CATEGORY_COUNT]
        return np.vstack([np.where(codes < 0, np.nan, codes), codes == rare_codes[:, None]])
    return np.zeros(len(column))


def _factorize_sorted(column: EditArray) -> IntArray:
    """Return the rank of each value among the distinct values of ``column``, or -1 if it is missing."""
    if not isinstance(column, pd.Categorical):
        return pd.factorize(column, sort=True)[0]
    # The codes are in order already, and pandas would take many times longer to sort them again.
    codes = column.codes.astype(np.intp)
    ranks = np.cumsum(np.bincount(codes + 1)[1:] > 0) - 1
    return np.append(ranks, -1)[codes]


def find_extreme_indices(values: FloatArray) -> IntArray:
    """Return the indices of a minimum, a maximum and any NaN of each column in ``values``, of shape (columns, rows)."""
    # Both functions return the first NaN if there is one.
    min_indices = values.argmin(axis=1)
    selections = [min_indices, values.argmax(axis=1)]
    incomplete_columns = values[np.isnan(values[np.arange(len(values)), min_indices])]
    is_missing = np.isnan(incomplete_columns)
    selections.append(np.where(is_missing, np.inf, incomplete_columns).argmin(axis=1))
    selections.append(np.where(is_missing, -np.inf, incomplete_columns).argmax(axis=1))
    return np.unique(np.concatenate(selections))
