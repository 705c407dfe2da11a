"""Detection, by hashing, of the rows that a query makes identical."""

from functools import cache, cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effect_widgets._typing import IntArray
from effect_widgets.data.tables.adapters import SparseTableAdapter, TableAdapter
from effect_widgets.data.tables.adapters.polars_frames import PolarsTableAdapter
from effect_widgets.prediction.engines.protocol import Query

type _UInt64Array = NDArray[np.uint64]

_VALUES_PER_CHUNK = 2**15
_MAX_SMALL_SAMPLE_FRACTION = 1 / 8
_SLOT_SALT = 2**32
"""A salt that is not the index of any column."""
# The multipliers of the SplitMix64 generator.
_SALT_MULTIPLIER = 0x9E3779B97F4A7C15
_MIX_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


class DuplicateRowFinder:
    """The row hashes of one table. A row's hash is a sum over its columns, so a column can be subtracted from it."""

    def __init__(self, table_adapter: TableAdapter) -> None:
        self._table_adapter = table_adapter
        self._codes_by_column: dict[int, IntArray] = {}

    def find_duplicate_rows(self, query: Query, row_indices: IntArray) -> IntArray | None:
        """Return the index in ``row_indices`` of each row's first occurrence, or None if all rows are distinct."""
        if len(row_indices) == 1 or self._has_ambiguous_values:
            return None
        hashes = self._hash_edited_rows(query, row_indices)
        order = hashes.argsort()
        sorted_hashes = hashes[order]
        is_group_start = np.concatenate([[True], sorted_hashes[1:] != sorted_hashes[:-1]])
        group_starts = is_group_start.nonzero()[0]
        if len(group_starts) == len(row_indices):
            return None
        first_indices = np.empty_like(order)
        first_indices[order] = np.minimum.reduceat(order, group_starts)[is_group_start.cumsum() - 1]
        return first_indices

    def _hash_edited_rows(self, query: Query, row_indices: IntArray) -> _UInt64Array:
        """Hash the columns that ``query`` does not overwrite, together with each row's point indices."""
        column_count = len(self._table_adapter.column_names)
        edited_columns = set(query.edits)
        # Hashing all of a large table would delay the first small sample of it.
        if len(row_indices) < _MAX_SMALL_SAMPLE_FRACTION * len(self._table_adapter.index_labels):
            hashes = self._hash_columns(set(range(column_count)) - edited_columns, row_indices)
        else:
            hashes = self._full_row_hashes[row_indices] - self._hash_columns(edited_columns, row_indices)
        if query.point_indices_per_row is not None:
            for slot, point_indices in enumerate(query.point_indices_per_row):
                hashes += point_indices.astype(np.uint64) * _compute_slot_multiplier(slot)
        return hashes

    @cached_property
    def _has_ambiguous_values(self) -> bool:
        """Whether the table has values that ``get_column`` makes equal, although a model may distinguish them."""
        adapter = self._table_adapter
        if isinstance(adapter, SparseTableAdapter):  # For XGBoost, only a zero that is not stored is missing.
            return not adapter.copy_table().data.all()
        if isinstance(adapter, PolarsTableAdapter):  # Both null and NaN become NaN.
            float_columns = [column for column in adapter.copy_table() if column.dtype.is_float()]
            return any(column.null_count() and column.is_nan().any() for column in float_columns)
        return False

    @cached_property
    def _full_row_hashes(self) -> _UInt64Array:
        all_columns = set(range(len(self._table_adapter.column_names)))
        return self._hash_columns(all_columns, np.arange(len(self._table_adapter.index_labels)))

    def _hash_columns(self, column_indices: set[int], row_indices: IntArray) -> _UInt64Array:
        hashes = np.zeros(len(row_indices), dtype=np.uint64)
        sorted_columns = sorted(column_indices)
        numeric_block = self._table_adapter.numeric_block
        columns_per_chunk = max(_VALUES_PER_CHUNK // len(row_indices), 1)
        for start in range(0, len(sorted_columns), columns_per_chunk):
            chunk = sorted_columns[start : start + columns_per_chunk]
            chunk_indices = np.array(chunk)[:, None]
            if numeric_block is None:
                integers = np.array([self._encode_as_integers(index, row_indices) for index in chunk])
            else:
                values = np.array([numeric_block[index][row_indices] for index in chunk])
                integers = values.view(f"u{values.itemsize}")
            hashes += _hash_integers(integers, salts=chunk_indices).sum(axis=0)
        return hashes

    def _encode_as_integers(self, column_index: int, row_indices: IntArray) -> _UInt64Array:
        """Return integers that are equal only where the values of the column are equal."""
        column = self._table_adapter.get_column(column_index)
        dtype = column.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return column.array.codes[row_indices].astype(np.uint64)
        if isinstance(dtype, np.dtype) and dtype.kind in "iufbMm" and dtype.itemsize <= 8:
            return column.to_numpy()[row_indices].view(f"u{dtype.itemsize}").astype(np.uint64, copy=False)
        if column_index not in self._codes_by_column:
            self._codes_by_column[column_index] = _factorize_column(column)
        return self._codes_by_column[column_index][row_indices].astype(np.uint64)


def _factorize_column(column: pd.Series) -> IntArray:
    try:
        codes, _ = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Unhashable values, such as lists, are all treated as distinct.
        codes = np.arange(len(column))
    if column.dtype == object:  # A model may distinguish None from NaN, and 1 from True.
        type_codes, _ = pd.factorize(np.array(list(map(type, column.to_numpy()))))
        codes = codes + len(column) * 2 * type_codes
    return codes


@cache
def _compute_slot_multiplier(slot: int) -> np.uint64:
    """Return a pseudorandom odd number. It need not mix the point indices, because the columns' hashes are mixed."""
    return np.uint64(int(_hash_integers(np.array([slot]), np.array([_SLOT_SALT]))[0]) | 1)


def _hash_integers(integers: IntArray, salts: IntArray) -> _UInt64Array:
    """Apply a bijective 64-bit mixing function, which is different for each of ``salts``."""
    hashes = integers.astype(np.uint64) + np.uint64(_SALT_MULTIPLIER) * (salts + 1).astype(np.uint64)
    for multiplier in _MIX_MULTIPLIERS:
        hashes ^= hashes >> np.uint64(31)
        hashes *= np.uint64(multiplier)
    return hashes ^ hashes >> np.uint64(31)
