"""Validation that ``transform`` computes each row from that row alone, once it has seen every category."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.batch_dependence import BatchDependenceCheck
from effect_widgets.data.dependencies.numeric_columns import extract_numeric_columns
from effect_widgets.data.informative_rows import select_informative_rows
from effect_widgets.data.tables.adapters import TableAdapter

type RowTransform = Callable[[IntArray], TableAdapter]
"""A function that transforms the given rows of a table, which may repeat."""

_MAX_CATEGORY_COUNTS = (100, 1_000)
"""For each attempt with padding, the number of distinct values up to which a column's values are all in it."""
_MIN_ROWS_PER_PADDING_ROW = 4
_HINT = (
    "Use a fitted transformer's transform, not fit_transform, and compute any means, quantiles, ranks or lags "
    "beforehand."
)


def select_padding_rows(
    source: TableAdapter, transformed: TableAdapter, transform_rows: RowTransform, allow_padding: bool
) -> IntArray:
    """Return the rows to append to a batch, so that its rows get the values that they have in ``transformed``.

    Most functions need none. One such as ``get_dummies`` needs a row of each category. Raise ValueError if no
    padding suffices, as for a function of the batch's mean or quantile.
    """
    row_indices = select_informative_rows(source)
    expected = transformed.select_subset(row_indices, range(len(transformed.column_names)))
    padding_rows: IntArray = np.arange(0)
    first_symptom = _find_symptom(source, row_indices, expected, transform_rows, padding_rows)
    if first_symptom is None:
        return padding_rows
    symptom: str | None = first_symptom
    for max_count in _MAX_CATEGORY_COUNTS if allow_padding else ():
        category_rows = _find_row_per_category(source, max_count)
        if len(category_rows) > len(padding_rows):
            padding_rows = category_rows
            symptom = _find_symptom(source, row_indices, expected, transform_rows, padding_rows)
            if symptom is None:
                return padding_rows
    raise ValueError(f"transform gives a row other values among a few rows than in all of X: {symptom}. {_HINT}")


class PaddingCheck:
    """A check that the padding rows keep their values, which an edit of other rows in their batch could change."""

    def __init__(self, transformed: TableAdapter, padding_rows: IntArray) -> None:
        expected = transformed.select_subset(padding_rows, range(len(transformed.column_names)))
        self._padding_rows = padding_rows
        self._encoder = _OutputEncoder(expected)
        self._expected_values = self._encoder.encode_table(expected)

    def validate_outputs(self, outputs: TableAdapter) -> None:
        """Raise ValueError unless ``outputs`` are the values that the padding rows have in the whole table."""
        symptom = _describe_difference(self._padding_rows, self._encoder.encode_table(outputs), self._expected_values)
        if symptom is not None:
            raise ValueError(f"transform gives a row other values beside edited rows than in X: {symptom}. {_HINT}")


def _find_row_per_category(source: TableAdapter, max_count: int) -> IntArray:
    """Return rows that contain every value of each column that has at most ``max_count`` distinct ones."""
    selections = [np.arange(0)]
    for column in map(source.get_column, range(len(source.column_names))):
        with suppress(TypeError, NotImplementedError):  # Unhashable values, such as lists, are not categories.
            # The first rows usually exceed the count, which avoids hashing the whole column.
            if column.head(2 * max_count).nunique() <= max_count:
                first_occurrences = np.flatnonzero(~column.duplicated())
                if len(first_occurrences) <= max_count and not _is_continuous(column, len(first_occurrences)):
                    selections.append(first_occurrences)
    return np.unique(np.concatenate(selections))


def _is_continuous(column: pd.Series, distinct_count: int) -> bool:
    """Return whether ``column`` has floats or times that are too many, and too rarely repeated, to be categories."""
    return column.dtype.kind in "fMm" and distinct_count > max(_MAX_CATEGORY_COUNTS[0], len(column) // 2)


def _find_symptom(
    source: TableAdapter,
    row_indices: IntArray,
    expected: TableAdapter,
    transform_rows: RowTransform,
    padding_rows: IntArray,
) -> str | None:
    """Return a clause that describes how the rows ``row_indices`` depend on their batch, or None if they do not."""
    encoder = _OutputEncoder(expected)

    def compute_rows(batch_rows: IntArray) -> FloatArray:
        # Copies outnumber the padding, as edited rows do, so that it cannot hold a median or a mode in place.
        copy_count = _MIN_ROWS_PER_PADDING_ROW * len(padding_rows) // len(batch_rows) + 1
        outputs = transform_rows(np.r_[np.tile(batch_rows, copy_count), padding_rows])
        return encoder.encode_table(outputs.select_subset(slice(len(batch_rows)), range(len(outputs.column_names))))

    try:
        actual_values = compute_rows(row_indices)
    except Exception as error:
        return f"on {len(row_indices)} rows it raises {error!r}"
    symptom = _describe_difference(row_indices, actual_values, encoder.encode_table(expected))
    if symptom is not None:
        return symptom
    check = BatchDependenceCheck(source, row_indices, actual_values, compute_rows)
    symptom = check.find_symptom()
    if symptom is None and check.needs_padding:
        return "it fails, or makes other columns, on some batches of rows"
    return symptom


class _OutputEncoder:
    """A conversion of a transform's outputs to floats. Text and dates become indices into those of ``reference``."""

    def __init__(self, reference: TableAdapter) -> None:
        self._column_names = reference.column_names
        all_indices = list(range(len(self._column_names)))
        self._numeric_indices = extract_numeric_columns(reference, np.arange(len(reference.index_labels)), all_indices)[
            0
        ]
        self._values_by_column = {
            index: pd.Index(_format_values(reference.get_column(index))).unique()
            for index in sorted(set(all_indices) - set(self._numeric_indices))
        }

    def encode_table(self, outputs: TableAdapter) -> FloatArray:
        """Return the values of ``outputs``, of shape (columns, rows)."""
        if outputs.column_names != self._column_names:
            raise ValueError("The result has other columns than that for all of X.")
        values = np.full((len(self._column_names), len(outputs.index_labels)), np.nan)
        indices, numbers = extract_numeric_columns(outputs, np.arange(values.shape[1]), self._numeric_indices)
        values[indices] = numbers
        for index, reference_values in self._values_by_column.items():
            values[index] = reference_values.get_indexer(_format_values(outputs.get_column(index)))
        return values


def _format_values(column: pd.Series) -> list[str]:
    """Return text for each value, since not every value is hashable. All kinds of missing value are equal."""
    return [str(value) for value in column.astype(object).where(column.notna(), None)]


def _describe_difference(row_indices: IntArray, actual: FloatArray, expected: FloatArray) -> str | None:
    """Return a clause about a value that differs between two arrays of shape (columns, rows), if there is one."""
    # Sums in float32 round differently in batches of different sizes, by a fraction of the column's magnitude.
    magnitudes = np.median(np.abs(np.nan_to_num(expected, posinf=0, neginf=0)), axis=1, keepdims=True)
    is_different = ~np.isclose(actual, expected, rtol=1e-5, atol=1e-6 + 1e-5 * magnitudes, equal_nan=True)
    if not is_different.any():
        return None
    column_index, offset = np.argwhere(is_different)[0]
    return (
        f"row {row_indices[offset]} gets {actual[column_index, offset]:.6g}, not {expected[column_index, offset]:.6g}"
    )
