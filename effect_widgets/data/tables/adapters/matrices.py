"""The adapters for numpy arrays and sparse matrices, whose columns have no names."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from effect_widgets._typing import IntArray, NativeTable
from effect_widgets.data.tables.adapters.protocol import ColumnEdits


class NumpyTableAdapter:
    """The adapter for a 2-D numpy array."""

    has_column_names = False

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        self.column_names: list[Hashable] = list(range(array.shape[1]))
        self.index_labels = pd.RangeIndex(len(array))
        self.numeric_block = array.T if array.dtype.kind in "iuf" and array.itemsize <= 8 else None

    def copy_table(self) -> np.ndarray:
        return self._array.copy()

    def get_column(self, index: int) -> pd.Series:
        values = self._array[:, index]
        return pd.Series(values, dtype=object if values.dtype.kind in "OUS" else None, copy=False)

    def build_edited_table(self, row_indices: IntArray, edits: ColumnEdits, point_indices: IntArray) -> np.ndarray:
        edit_arrays = {index: np.asarray(edit) for index, edit in edits.items()}
        block = self._array.take(row_indices, axis=0)
        if block.dtype.kind in "iuf":
            block = block.astype(np.result_type(block, *edit_arrays.values()), copy=False)
        edited_table = np.tile(block, (len(point_indices) // len(row_indices), 1))
        for index, edit in edit_arrays.items():
            edited_table[:, index] = edit.take(point_indices)
        return edited_table

    def concatenate_tables(self, tables: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(tables)

    def select_subset(self, row_indices: IntArray | slice, column_indices: Sequence[int]) -> "NumpyTableAdapter":
        return NumpyTableAdapter(self._array[row_indices][:, list(column_indices)])


class SparseTableAdapter:
    """The adapter for a scipy sparse matrix.

    XGBoost treats an unstored entry as missing, not as zero, so unstored entries remain unstored.
    """

    numeric_block = None
    has_column_names = False

    def __init__(self, matrix: NativeTable) -> None:
        self._matrix = matrix.tocsr()
        self.column_names: list[Hashable] = list(range(matrix.shape[1]))
        self.index_labels = pd.RangeIndex(matrix.shape[0])

    @cached_property
    def _csc_matrix(self) -> NativeTable:
        return self._matrix.tocsc()

    def _get_column_slice(self, index: int) -> slice:
        """Return the slice of ``_csc_matrix.data`` and ``_csc_matrix.indices`` for column ``index``."""
        return slice(*self._csc_matrix.indptr[index : index + 2])

    def copy_table(self) -> NativeTable:
        return self._matrix.copy()

    def get_column(self, index: int) -> pd.Series:
        values = np.zeros(len(self.index_labels), self._matrix.dtype)
        column_slice = self._get_column_slice(index)
        values[self._csc_matrix.indices[column_slice]] = self._csc_matrix.data[column_slice]
        return pd.Series(values, copy=False)

    def build_edited_table(self, row_indices: IntArray, edits: ColumnEdits, point_indices: IntArray) -> NativeTable:
        tiled_matrix = self._matrix[np.tile(row_indices, len(point_indices) // len(row_indices))].tocoo()
        is_unedited = ~np.isin(tiled_matrix.col, list(edits))
        triplets = [(tiled_matrix.data[is_unedited], tiled_matrix.row[is_unedited], tiled_matrix.col[is_unedited])]
        for index, edit in edits.items():
            values = np.asarray(edit).take(point_indices)
            # Store zeros only if the original column has explicit zeros.
            has_explicit_zeros = not self._csc_matrix.data[self._get_column_slice(index)].all()
            stored_rows = np.flatnonzero((values != 0) | has_explicit_zeros).astype(tiled_matrix.row.dtype)
            triplets.append((values[stored_rows], stored_rows, np.full_like(stored_rows, index)))
        data, *coordinates = map(np.concatenate, zip(*triplets, strict=True))
        return type(self._matrix)((data, tuple(coordinates)), shape=tiled_matrix.shape)

    def concatenate_tables(self, tables: list[NativeTable]) -> NativeTable:
        return sparse.vstack(tables, format="csr")

    def select_subset(self, row_indices: IntArray | slice, column_indices: Sequence[int]) -> "SparseTableAdapter":
        return SparseTableAdapter(self._matrix[row_indices][:, list(column_indices)])
