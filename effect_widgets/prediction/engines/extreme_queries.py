"""Queries for validation that reach the ends of every feature's grid, and its missing value."""

from collections.abc import Hashable, Set

import numpy as np
import pandas as pd

from effect_widgets._typing import IntArray
from effect_widgets.data.features.missing_codes import convert_code, mask_codes
from effect_widgets.data.tables.adapters import EditArray, TableAdapter, to_edit_array
from effect_widgets.prediction.engines.protocol import Query

_MAX_COLUMN_GROUPS = 32
"""The number of columns of one query above which several are at an extreme at the same time."""
_ORDERED_DTYPE_KINDS = "biufmM"


def build_extreme_queries(
    table_adapter: TableAdapter, row_indices: IntArray, missing_codes: Set[Hashable]
) -> list[Query]:
    """Build queries that set each column of ``row_indices`` in turn to its minimum, its maximum and a missing value.

    A query for each column would be slow, so each of two queries edits half of the columns, mostly to the rows' own
    values.
    """
    column_count = len(table_adapter.column_names)
    halves = (range(0, column_count, 2), range(1, column_count, 2))
    return [_build_query(table_adapter, columns, row_indices, missing_codes) for columns in halves if columns]


def _build_query(
    table_adapter: TableAdapter, column_indices: range, row_indices: IntArray, missing_codes: Set[Hashable]
) -> Query:
    columns = {index: table_adapter.get_column(index) for index in column_indices}
    extreme_rows = {index: _find_grid_end_rows(column, missing_codes) for index, column in columns.items()}
    group_count = min(len(columns), _MAX_COLUMN_GROUPS)
    slots_per_group = max(map(len, extreme_rows.values()))
    own_rows = np.tile(row_indices, (group_count, slots_per_group, 1))
    edits = {}
    for order, (index, column) in enumerate(columns.items()):
        source_rows = own_rows.copy()
        source_rows[order % group_count, : len(extreme_rows[index])] = extreme_rows[index][:, None]
        edits[index] = to_edit_array(column).take(source_rows.ravel())
    return Query(edits, np.arange(own_rows.size).reshape(-1, len(row_indices)))


def _find_grid_end_rows(column: pd.Series, missing_codes: Set[Hashable]) -> IntArray:
    """Return the extreme rows of ``column`` with and without ``missing_codes``, which may apply only to others."""
    row_indices = _find_extreme_value_rows(to_edit_array(column))
    if not missing_codes:
        return row_indices
    converted_codes = [convert_code(column, code) for code in missing_codes]
    masked_column = mask_codes(column, [code for code in converted_codes if code is not None])
    if masked_column is column:
        return row_indices
    return np.union1d(row_indices, _find_extreme_value_rows(to_edit_array(masked_column)))


def _find_extreme_value_rows(values: EditArray) -> IntArray:
    """Return the indices of the minimum, the maximum and a missing value. Without an order, any two values serve."""
    if isinstance(values, np.ndarray):
        values = np.ascontiguousarray(values)  # A column of a row-major table is slow to scan.
    is_missing = np.asarray(pd.isna(values))
    if is_missing.all():
        return np.zeros(1, dtype=int)
    if is_missing.any():
        present_rows = np.flatnonzero(~is_missing)
        return np.append(present_rows[_find_extreme_value_rows(values[present_rows])], is_missing.argmax())
    if values.dtype.kind in _ORDERED_DTYPE_KINDS:
        return np.array([values.argmin(), values.argmax()])
    return np.array([0, len(values) - 1])
