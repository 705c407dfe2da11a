"""Conversion of the table, and of the points of a query, to the matrix that a pipeline's final step receives."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse

from effect_widgets._typing import Estimator, FloatArray, IntArray, NativeTable
from effect_widgets.data.tables.adapters import ColumnEdits, PandasTableAdapter, SparseTableAdapter, TableAdapter
from effect_widgets.models.column_tracing import Branch, list_active_branches
from effect_widgets.models.libraries import is_library_class
from effect_widgets.prediction.engines.preprocessing.category_lookup import CategoryLookup, is_category_array
from effect_widgets.prediction.engines.preprocessing.column_operations import (
    OperationsByColumn,
    apply_column_operations,
    trace_column_operations,
)
from effect_widgets.prediction.engines.preprocessing.columnwise import find_input_columns, trace_source_columns
from effect_widgets.prediction.engines.protocol import Query, UnsupportedModelError
from effect_widgets.progress import raise_if_cancelled

MAX_PREPROCESSED_BYTES = 2**30
_VALUES_PER_CHUNK = 2_000_000
_MIN_CHUNK_ROWS = 1024
_BYTES_PER_VALUE = 8
_BYTES_PER_SPARSE_VALUE = 12
_FULL_PRECISION_DTYPES = (np.dtype(float), np.dtype(np.int64))


def _is_numpy_numeric_dtype(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iufb"


def _has_numpy_numeric_dtypes(frame: pd.DataFrame) -> bool:
    return all(map(_is_numpy_numeric_dtype, frame.dtypes))


def _is_sparse_or_float_array(table: NativeTable) -> bool:
    return sparse.issparse(table) or (isinstance(table, np.ndarray) and table.dtype.kind == "f")


def to_dense_array(table: NativeTable, dtype: DTypeLike = float) -> FloatArray:
    """Convert ``table`` to a dense array, with NaN for the missing values of nullable columns."""
    if sparse.issparse(table):
        return table.toarray().astype(dtype, copy=False)
    if isinstance(table, pd.DataFrame) and not _has_numpy_numeric_dtypes(table):
        return table.astype("Float64").to_numpy(dtype, na_value=np.nan)
    return np.asarray(table.to_numpy() if hasattr(table, "to_numpy") else table, dtype=dtype)


def require_finite_values(values: FloatArray) -> FloatArray:
    """Return ``values``, or raise UnsupportedModelError if any is NaN or infinite."""
    if not np.isfinite(values).all():
        raise UnsupportedModelError("missing or infinite values reach the model")
    return values


def require_memory_limit(byte_count: int) -> None:
    """Raise UnsupportedModelError if a transformed table of ``byte_count`` bytes is too large to retain."""
    if byte_count > MAX_PREPROCESSED_BYTES:
        raise UnsupportedModelError(f"the encoded table would take over {MAX_PREPROCESSED_BYTES >> 20:,} MB")


class ColumnwisePreprocessor:
    """Column-wise ``steps``, followed by ``to_matrix``, which converts their output as the model's library does."""

    def __init__(
        self,
        table_adapter: TableAdapter,
        steps: list[Estimator],
        to_matrix: Callable[[NativeTable], FloatArray] = to_dense_array,
    ) -> None:
        self.table_adapter = table_adapter
        self.steps = steps
        self.to_matrix = to_matrix
        self.row_count = len(table_adapter.index_labels)
        self._input_columns = find_input_columns(steps, table_adapter.column_names)
        self.source_columns = self._input_columns
        """The index of the table column that each matrix column is computed from."""
        for step in steps:
            self.source_columns = trace_source_columns(step, self.source_columns)
        self.transformed_first_row = self.transform_rows(np.zeros(1, dtype=int))
        self._branches = self._list_separable_branches()
        self._column_operations = self._trace_operations()
        self._cached_points: tuple[ColumnEdits, tuple[IntArray, FloatArray]] | None = None
        """The most recent edits, and the result of ``transform_query_points`` for them."""

    def _list_separable_branches(self) -> list[tuple[Branch, TableAdapter]]:
        """Return the branches that can be called separately, each with the first row of its input columns."""
        if not _is_sparse_or_float_array(self.transformed_first_row) or len(self.steps) != 1:
            return []
        step = self.steps[0]
        if not is_library_class(step, "ColumnTransformer") or step.transformer_weights:
            return []
        branches = [
            branch._replace(input_indices=self._input_columns[branch.input_indices].tolist())
            for branch in list_active_branches(step)
        ]
        return [(branch, self.table_adapter.select_subset(slice(1), branch.input_indices)) for branch in branches]

    def _trace_operations(self) -> OperationsByColumn:
        first_row = self.transformed_first_row
        if isinstance(first_row, pd.DataFrame):
            has_supported_dtypes = _has_numpy_numeric_dtypes(first_row) or self._accepts_numeric_array()
        else:
            has_supported_dtypes = _is_sparse_or_float_array(first_row) and first_row.dtype == float
        # For a sparse table, only its adapter can determine which zeros are stored explicitly.
        if not has_supported_dtypes or isinstance(self.table_adapter, SparseTableAdapter):
            return [None] * len(self.source_columns)
        return trace_column_operations(self.steps, [()] * len(self._input_columns))

    def _accepts_numeric_array(self) -> bool:
        """Return whether ``to_matrix`` accepts an array instead of a DataFrame that has categorical columns."""
        dtypes = self.transformed_first_row.dtypes
        if not all(isinstance(dtype, pd.CategoricalDtype) or _is_numpy_numeric_dtype(dtype) for dtype in dtypes):
            return False
        try:
            self.to_matrix(np.zeros((1, len(dtypes))))
        except (UnsupportedModelError, ValueError, TypeError):
            return False
        return True

    @cached_property
    def _category_lookup(self) -> CategoryLookup | None:
        if isinstance(self.table_adapter, PandasTableAdapter):
            with suppress(UnsupportedModelError, ValueError):  # A rejected category raises in the query that has it.
                return CategoryLookup(self.table_adapter, self._transform_with_steps, self._max_chunk_point_count)
        return None

    @property
    def _max_chunk_point_count(self) -> int:
        return max(_VALUES_PER_CHUNK // len(self.source_columns), 1)

    def transform_rows(self, row_indices: IntArray, query: Query = Query()) -> NativeTable:  # noqa: B008 (immutable)
        """Apply the steps to the rows ``row_indices``, edited by ``query``."""
        point_indices = query.compute_point_indices(len(row_indices))
        table = self.table_adapter.build_edited_table(row_indices, query.edits, point_indices)
        for step in self.steps:
            table = step.transform(table)
        return table

    def iter_transformed_chunks(self, bytes_per_row: int) -> Iterator[NativeTable]:
        """Yield the transformed table in chunks of rows.

        ``bytes_per_row`` is what the caller will retain. Its total must not exceed ``MAX_PREPROCESSED_BYTES``.
        """
        require_memory_limit(self.row_count * bytes_per_row)
        chunk_size = max(_VALUES_PER_CHUNK // len(self.source_columns), _MIN_CHUNK_ROWS)
        for start in range(0, self.row_count, chunk_size):
            raise_if_cancelled()
            yield self.transform_rows(np.arange(start, min(start + chunk_size, self.row_count)))

    def build_dense_matrix(self, dtype: DTypeLike = float) -> FloatArray:
        """Return the whole transformed table as a C-contiguous array."""
        column_count = len(self.source_columns)
        require_memory_limit(_BYTES_PER_VALUE * self.row_count * column_count)
        matrix = np.empty((self.row_count, column_count), dtype)
        start = 0
        for chunk in self.iter_transformed_chunks(0):
            values = to_dense_array(chunk, dtype)
            matrix[start : start + len(values)] = values
            start += len(values)
        return matrix

    def build_sparse_matrix(self) -> sparse.csr_matrix:
        """Return the whole transformed table, for steps whose output is sparse."""
        chunks = []
        value_count = 0
        for chunk in self.iter_transformed_chunks(0):
            chunks.append(chunk)
            value_count += chunk.nnz
            require_memory_limit(_BYTES_PER_SPARSE_VALUE * value_count)
        return sparse.vstack(chunks, format="csr")

    def transform_query_points(self, query: Query) -> tuple[IntArray, FloatArray]:
        """Return the matrix columns that ``query`` overwrites, and their values, of shape (columns, points)."""
        if self._cached_points is None or self._cached_points[0] is not query.edits:
            is_edited = np.zeros(len(self.table_adapter.column_names), dtype=bool)
            is_edited[list(query.edits)] = True
            column_indices = np.flatnonzero(is_edited[self.source_columns])
            if len(column_indices):
                values = self._transform_points(query, column_indices)
            else:
                values = np.empty((0, query.point_count))
            self._cached_points = (query.edits, (column_indices, np.ascontiguousarray(values)))
        return self._cached_points[1]

    def _transform_points(self, query: Query, column_indices: IntArray) -> FloatArray:
        """Return the values of ``column_indices`` at each point, in chunks, since a step outputs all its columns."""
        chunk_size = self._max_chunk_point_count
        chunks = []
        for start in range(0, query.point_count, chunk_size):
            edits = query.edits
            if query.point_count > chunk_size:
                edits = {column: edit[start : start + chunk_size] for column, edit in edits.items()}
            chunks.append(self._transform_edits(edits, column_indices))
        return np.concatenate(chunks).T

    def _transform_edits(self, edits: ColumnEdits, column_indices: IntArray) -> FloatArray:
        """Return the matrix columns ``column_indices``, with a row for each point of ``edits``."""
        values = np.empty((Query(edits).point_count, len(column_indices)))
        source_columns = self.source_columns[column_indices]
        is_pending = np.ones(len(column_indices), dtype=bool)
        pending_edits = dict(edits)
        for source_column, edit in edits.items():
            if is_category_array(edit) and self._category_lookup:
                is_output = source_columns == source_column
                outputs = self._category_lookup.find_outputs(source_column, edit, column_indices[is_output])
                if outputs is not None:
                    values[:, is_output] = outputs
                    is_pending &= ~is_output
                    del pending_edits[source_column]
        if is_pending.any():
            pending_indices = column_indices[is_pending]
            values[:, is_pending] = self._compute_matrix(pending_edits, pending_indices)[:, pending_indices]
        return values

    def _compute_matrix(self, edits: ColumnEdits, column_indices: IntArray) -> FloatArray:
        """Return a matrix with a row for each point of ``edits``. Only the columns ``column_indices`` are valid."""
        matrix = self._transform_with_operations(edits, column_indices)
        if matrix is None and self._branches:
            matrix = self._transform_with_branches(edits)
        if matrix is None:
            return self._transform_with_steps(edits)
        if sparse.issparse(self.transformed_first_row):
            return self.to_matrix(sparse.csr_matrix(matrix))
        return self.to_matrix(matrix)

    def _transform_with_steps(self, edits: ColumnEdits) -> FloatArray:
        return self.to_matrix(self.transform_rows(np.zeros(1, dtype=int), Query(edits)))

    def _transform_with_operations(self, edits: ColumnEdits, column_indices: IntArray) -> FloatArray | None:
        """Transform ``edits`` without calling scikit-learn, or return None if the result might differ."""
        matrix = np.zeros((Query(edits).point_count, len(self.source_columns)))
        for column_index in column_indices:
            operations = self._column_operations[column_index]
            edit = edits[self.source_columns[column_index]]
            if operations is None:
                return None
            # scikit-learn rounds a narrower dtype after each step, which the operations do not reproduce.
            if not _is_numpy_numeric_dtype(edit.dtype) or (operations and edit.dtype not in _FULL_PRECISION_DTYPES):
                return None
            matrix[:, column_index] = apply_column_operations(operations, edit.astype(float))
        return matrix

    def _transform_with_branches(self, edits: ColumnEdits) -> FloatArray | None:
        """Transform ``edits`` with the affected branches alone, or return None if the result might differ.

        The overhead of a ColumnTransformer exceeds the cost of one branch.
        """
        query = Query(edits)
        matrix = np.zeros((query.point_count, len(self.source_columns)), dtype=self.transformed_first_row.dtype)
        for branch, first_row in self._branches:
            branch_edits = {
                branch_index: edits[table_index]
                for branch_index, table_index in enumerate(branch.input_indices)
                if table_index in edits
            }
            if not branch_edits:
                continue
            table = first_row.build_edited_table(np.zeros(1, dtype=int), branch_edits, query.compute_point_indices(1))
            output = branch.transformer.transform(table)
            if sparse.issparse(output) and output.nnz != output.count_nonzero():
                return None  # XGBoost distinguishes explicit from implicit zeros, which a dense matrix cannot.
            matrix[:, branch.output_slice] = to_dense_array(output)
        return matrix
