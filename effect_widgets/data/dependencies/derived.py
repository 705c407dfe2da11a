"""Derived columns, which are computed from other columns and must be recomputed when those are edited."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray, NativeTable
from effect_widgets.data.batch_dependence import BatchDependenceCheck
from effect_widgets.data.dependencies.numeric_columns import to_float_array
from effect_widgets.data.informative_rows import select_informative_rows
from effect_widgets.data.tables.adapters import (
    ColumnDtype,
    ColumnEdits,
    EditArray,
    TableAdapter,
    get_integer_limits,
    to_edit_array,
)
from effect_widgets.validation import format_list, to_python_scalar

_ROUNDING_TOLERANCE = 0.005
"""The allowed difference between a function and its stored column, which may be rounded, as a fraction of the range."""
_INTEGER_TOLERANCE = 1e-6
_SOURCE_SEARCH_ROWS = 1_000

type TableFunction = Callable[[NativeTable], object]
"""A function that computes one value for each row of a table."""


@dataclass(frozen=True, eq=False)
class DerivedColumn:
    """A column, its source columns, and the function that computes it from them."""

    column_index: int
    source_indices: tuple[int, ...]
    dtype: ColumnDtype
    table_function: TableFunction | None = None
    source_function: Callable[..., pd.Series] | None = None
    """An alternative to ``table_function`` that takes a Series for each of ``source_indices``."""

    def compute_edit(self, adapter: TableAdapter, row_indices: IntArray, edits: ColumnEdits) -> EditArray:
        """Compute the column for tiled copies of ``row_indices``, where row ``i`` has entry ``i`` of each edit."""
        point_count = len(next(iter(edits.values())))
        if self.source_function:
            tiled_rows = np.tile(row_indices, point_count // len(row_indices))
            sources = []
            for index in self.source_indices:
                if index in edits:
                    values = edits[index]
                else:
                    values = to_edit_array(adapter.get_column(index)).take(tiled_rows)
                sources.append(pd.Series(values, dtype=values.dtype, copy=False))
            return self._cast_to_column_dtype(self.source_function(*sources))
        assert self.table_function is not None
        edited_table = adapter.build_edited_table(row_indices, edits, np.arange(point_count))
        return self._cast_to_column_dtype(_evaluate_function(self.table_function, edited_table))

    def _cast_to_column_dtype(self, values: pd.Series) -> EditArray:
        """Cast ``values`` to ``dtype``, or to float if an integer or boolean ``dtype`` cannot represent them."""
        if self.dtype.kind not in "iub" or values.dtype.kind not in "iuf":
            return to_edit_array(values.astype(self.dtype))
        floats = to_float_array(values)
        rounded = np.rint(floats)
        if self.dtype.kind == "b":
            is_in_range = (rounded >= 0) & (rounded <= 1)
        else:
            limits = get_integer_limits(self.dtype)
            is_in_range = (rounded >= limits.min) & (rounded <= limits.max)
        if np.all((np.abs(floats - rounded) < _INTEGER_TOLERANCE) & is_in_range):
            return to_edit_array(pd.Series(rounded).astype(self.dtype))
        return floats


def _evaluate_function(function: TableFunction, table: NativeTable) -> pd.Series:
    """Return ``function(table)`` as a Series with a default index."""
    with np.errstate(all="ignore"):
        result = function(table)
    if isinstance(result, pd.Series):
        return result.reset_index(drop=True)
    return pd.Series(result if isinstance(result, pd.Categorical) else np.asarray(result).ravel())


def _has_matching_values(actual: pd.Series, expected: pd.Series) -> bool:
    """Return whether two columns are equal, allowing for rounding if both are numeric."""
    if len(actual) != len(expected):
        return False
    if actual.dtype.kind in "iufb" and expected.dtype.kind in "iufb":
        actual_floats = to_float_array(actual)
        expected_floats = to_float_array(expected)
        if np.allclose(actual_floats, expected_floats, equal_nan=True):
            return True
        return _is_close_relative_to_range(actual_floats, expected_floats)
    return bool(((actual.astype(object) == expected.astype(object)) | (actual.isna() & expected.isna())).all())


def _is_close_relative_to_range(actual: FloatArray, expected: FloatArray) -> bool:
    """Return whether ``actual`` is within ``_ROUNDING_TOLERANCE`` of ``expected``, or equal if not finite."""
    is_finite = np.isfinite(expected)
    if not np.array_equal(actual[~is_finite], expected[~is_finite], equal_nan=True) or not is_finite.any():
        return False
    errors = np.abs(actual[is_finite] - expected[is_finite])
    return bool(np.all(errors <= _ROUNDING_TOLERANCE * np.ptp(expected[is_finite])))


def _find_batch_dependence(adapter: TableAdapter, function: TableFunction, all_values: pd.Series) -> str | None:
    """Return a clause on a row whose value depends on the other rows, or None. ``all_values`` is the result for X."""
    is_numeric = all_values.dtype.kind in "iufb"
    categories = pd.Index([] if is_numeric else all_values.dropna().unique())

    def compute_rows(row_indices: IntArray) -> FloatArray:
        table = adapter.build_edited_table(row_indices, {}, np.zeros_like(row_indices))
        values = _evaluate_function(function, table)
        if is_numeric:
            return to_float_array(values)[None]
        return categories.get_indexer(values)[None].astype(float)

    row_indices = select_informative_rows(adapter)
    return BatchDependenceCheck(adapter, row_indices, compute_rows(row_indices), compute_rows).find_symptom()


def _find_source_indices(
    adapter: TableAdapter, column_index: int, function: TableFunction, expected: pd.Series
) -> tuple[int, ...]:
    """Return the indices of the columns without which ``function`` fails or does not return ``expected``.

    Without column names, removing a column shifts the others, so all other columns count as sources.
    """
    source_indices = [index for index in range(len(adapter.column_names)) if index != column_index]
    if not adapter.has_column_names:
        return tuple(source_indices)

    # A few rows usually show every source, and copying all rows of a wide table for each trial would be slow.
    if len(expected) > _SOURCE_SEARCH_ROWS:
        row_indices = np.linspace(0, len(expected) - 1, _SOURCE_SEARCH_ROWS).astype(int)
        sample = adapter.select_subset(row_indices, range(len(adapter.column_names)))
        subset = _drop_unneeded_columns(
            sample, source_indices, function, expected.take(row_indices).reset_index(drop=True)
        )
        if _is_result_unchanged(adapter, subset, function, expected):
            source_indices = subset
    return tuple(_drop_unneeded_columns(adapter, source_indices, function, expected))


def _drop_unneeded_columns(
    adapter: TableAdapter, column_indices: list[int], function: TableFunction, expected: pd.Series
) -> list[int]:
    """Return those of ``column_indices`` that ``function`` needs to return ``expected``, by bisection."""
    pending_candidates = [column_indices]
    while pending_candidates:
        candidate_indices = pending_candidates.pop()
        remaining_indices = sorted(set(column_indices).difference(candidate_indices))
        if _is_result_unchanged(adapter, remaining_indices, function, expected):
            column_indices = remaining_indices
        elif len(candidate_indices) > 1:
            middle = len(candidate_indices) // 2
            pending_candidates += [candidate_indices[middle:], candidate_indices[:middle]]
    return column_indices


def _is_result_unchanged(
    adapter: TableAdapter, column_indices: list[int], function: TableFunction, expected: pd.Series
) -> bool:
    try:
        return _evaluate_function(function, adapter.select_subset(slice(None), column_indices).copy_table()).equals(
            expected
        )
    except Exception:
        return False


def build_declared_column(adapter: TableAdapter, column_index: int, name: Hashable, function: object) -> DerivedColumn:
    """Build the column for ``derived[name] = function``.

    ``function`` must reproduce the column of X, and must compute each value from its row alone.
    """
    if not callable(function):
        raise TypeError(f"derived[{name!r}] must be a function of a table like X, such as lambda X: X.a / X.b.")
    column = adapter.get_column(column_index)
    values = _evaluate_function(function, adapter.copy_table())
    if not _has_matching_values(values, column):
        actual = format_list(map(to_python_scalar, values[:3]))
        expected = format_list(map(to_python_scalar, column[:3]))
        raise ValueError(
            f"derived[{name!r}] does not reproduce the column of X: its result starts with {actual}, and the column "
            f"with {expected}. Pass the function that computed the column."
        )
    if symptom := _find_batch_dependence(adapter, function, values):
        raise ValueError(
            f"derived[{name!r}] returns a different value for rows in different batches: {symptom}. "
            "Compute any means, ranks or bins beforehand, and use them in the function as constants."
        )
    source_indices = _find_source_indices(adapter, column_index, function, values)
    return DerivedColumn(column_index, source_indices, column.dtype, table_function=function)


def sort_topologically(columns: list[DerivedColumn], adapter: TableAdapter) -> list[DerivedColumn]:
    """Sort ``columns`` so that each comes after its sources.

    Without column names the sources of declared columns are unknown, so those come last, in their declared order.
    """
    declared_columns = [column for column in columns if column.table_function]
    if declared_columns and not adapter.has_column_names:
        detected_columns = [column for column in columns if column.source_function]
        return sort_topologically(detected_columns, adapter) + declared_columns
    columns_by_index = {column.column_index: column for column in columns}
    try:
        order = TopologicalSorter({column.column_index: column.source_indices for column in columns}).static_order()
        return [columns_by_index[index] for index in order if index in columns_by_index]
    except CycleError as error:
        names = format_list(adapter.column_names[index] for index in error.args[1][1:])
        raise ValueError(f"In derived, these columns depend on each other: {names}. Remove one of them.") from None
