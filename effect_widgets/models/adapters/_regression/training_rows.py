"""Identification of a table's rows among the training rows of a fit, whose weights and groups then apply to them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter

type _ColumnPair = tuple[pd.Series, pd.Series]
"""A column of the table, and the same column of the training rows."""

_MIN_IDENTIFYING_VALUES = 20
"""The number of values from which an agreement in y is not a coincidence."""
_FLOAT32_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows that a model was fitted to."""

    frame: pd.DataFrame
    """The stored columns, indexed by the row labels."""
    outcome_columns: list[pd.Series]
    """Each form in which y may be given, such as the successes or their proportion."""
    dropped_indices: IntArray
    """The indices, in the table that was given to the fit, of the rows that it dropped for missing values."""

    def match_rows(self, table_adapter: TableAdapter, y: pd.DataFrame | None) -> IntArray | None:
        """Return the training index of each row, or -1 if the fit dropped it. Return None if these are other rows."""
        pairs = [
            (table_adapter.get_column(index), self.frame[name])
            for index, name in enumerate(table_adapter.column_names)
            if name in self.frame.columns
        ]
        if not len(self.frame):
            return None
        if not pairs and (y is None or len(y) < _MIN_IDENTIFYING_VALUES):
            return None
        for row_indices in self._iter_alignments(table_adapter.index_labels, pairs, y):
            if self._has_equal_rows(row_indices, pairs, y):
                return row_indices
        return None

    def find_column_name(self, values: np.ndarray, table_adapter: TableAdapter) -> Hashable | None:
        """Return the name of a column of the table whose training rows hold ``values``, if there is one."""
        expected = pd.Series(values)
        for name in table_adapter.column_names:
            if name in self.frame.columns and _are_values_equal(self.frame[name], expected):
                return name
        return None

    def _iter_alignments(
        self, labels: pd.Index, pairs: list[_ColumnPair], y: pd.DataFrame | None
    ) -> Iterator[IntArray]:
        """Yield the candidate training indices: by label, by position, and by value."""
        row_count = len(self.frame)
        has_other_labels = not labels.equals(self.frame.index)
        if has_other_labels and self.frame.index.is_unique and labels.nlevels == self.frame.index.nlevels:
            row_indices = self.frame.index.get_indexer(labels)
            if self._are_unmatched_rows_dropped(row_indices, pairs, y):
                yield row_indices
        if len(labels) == row_count:
            yield np.arange(row_count)
        elif len(labels) == row_count + len(self.dropped_indices):
            row_indices = np.full(len(labels), -1)
            row_indices[np.delete(np.arange(len(labels)), self.dropped_indices)] = np.arange(row_count)
            yield row_indices
        if pairs and len(labels) <= row_count + len(self.dropped_indices):
            row_indices = _match_by_value([*pairs, *self._pair_outcome_columns(y)])
            if self._are_unmatched_rows_dropped(row_indices, pairs, y):
                yield row_indices

    def _pair_outcome_columns(self, y: pd.DataFrame | None) -> Iterator[_ColumnPair]:
        """Pair each column of ``y`` with a form of the outcome that has all its values."""
        for column in _list_columns(y):
            forms = (form for form in self.outcome_columns if column.dropna().isin(form).all())
            form = next(forms, None)
            if form is not None:
                yield column, form

    def _are_unmatched_rows_dropped(
        self, row_indices: IntArray, pairs: list[_ColumnPair], y: pd.DataFrame | None
    ) -> bool:
        is_unmatched = row_indices < 0
        if not is_unmatched.any():
            return True
        if is_unmatched.all() or is_unmatched.sum() > len(self.dropped_indices):
            return False
        columns = [column for column, _ in pairs] + _list_columns(y)
        return bool(np.any([column[is_unmatched].isna() for column in columns], axis=0).all())

    def _has_equal_rows(self, row_indices: IntArray, pairs: list[_ColumnPair], y: pd.DataFrame | None) -> bool:
        is_matched = row_indices >= 0
        is_identity = np.array_equal(row_indices, np.arange(len(self.frame)))
        for column, training_column in pairs:
            if not is_identity:
                column = column[is_matched]
                training_column = training_column.iloc[row_indices[is_matched]]
            if not _are_values_equal(column, training_column):
                return False
        for column in _list_columns(y):
            if is_identity and any(_are_values_equal(column, form) for form in self.outcome_columns):
                continue
            if not self._is_outcome(column, row_indices, is_matched):
                return False
        return True

    def _is_outcome(self, column: pd.Series, row_indices: IntArray, is_matched: BoolArray) -> bool:
        """Return whether ``column`` is the outcome of the training rows ``row_indices``, in any encoding."""
        is_known = is_matched & column.notna().to_numpy()
        values = column[is_known]
        forms = [form.iloc[row_indices[is_known]] for form in self.outcome_columns]
        if any(_are_values_equal(values, form) for form in forms):
            return True
        if any(values.isin(form).all() for form in forms):  # The encoding is the same, so the rows differ.
            return False
        return any(_is_recoding(values, form) for form in forms)


def take_row_values(values: FloatArray, row_indices: IntArray, dropped_value: float) -> FloatArray:
    """Return the training ``values`` at ``row_indices``, with ``dropped_value`` for a row that the fit dropped."""
    return np.where(row_indices >= 0, values[row_indices], dropped_value)


def encode_row_groups(labels: np.ndarray | pd.Series) -> IntArray:
    """Return the codes of ``labels``, from 0. Each row with a missing label is a group of its own."""
    codes = pd.factorize(labels)[0]
    is_missing = codes < 0
    codes[is_missing] = codes.max() + 1 + np.arange(is_missing.sum())
    return codes


def _list_columns(y: pd.DataFrame | None) -> list[pd.Series]:
    if y is None:
        return []
    return [y.iloc[:, index] for index in range(y.shape[1])]


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _convert_for_comparison(column: pd.Series) -> np.ndarray:
    if _is_numeric(column):
        return column.to_numpy(float, na_value=np.nan)
    return column.astype(object).to_numpy(na_value=None)


def _are_values_equal(first: pd.Series, second: pd.Series) -> bool:
    """Compare two columns by position, regardless of their dtypes."""
    has_numpy_dtypes = isinstance(first.dtype, np.dtype) and isinstance(second.dtype, np.dtype)
    if has_numpy_dtypes and _is_numeric(first) and _is_numeric(second) and np.array_equal(first, second):
        return True
    if first.dtype == second.dtype and first.array.equals(second.array):
        return True
    first_values = _convert_for_comparison(first)
    second_values = _convert_for_comparison(second)
    if np.float32 in (first.dtype, second.dtype) and _is_numeric(first) and _is_numeric(second):
        return np.allclose(first_values, second_values, rtol=_FLOAT32_TOLERANCE, atol=0, equal_nan=True)
    if _is_numeric(first) and _is_numeric(second):
        return np.allclose(first_values, second_values, rtol=1e-13, atol=0, equal_nan=True)
    return bool(np.all((first_values == second_values) | (pd.isna(first_values) & pd.isna(second_values))))


def _is_recoding(values: pd.Series, outcome: pd.Series) -> bool:
    """Return whether ``values`` are other labels for the classes of ``outcome``, or an increasing function of it."""
    codes = pd.factorize(values)[0]
    if not np.array_equal(codes, pd.factorize(outcome)[0]):
        return False
    distinct_count = codes.max(initial=-1) + 1
    if distinct_count <= 2 or not (_is_numeric(values) and _is_numeric(outcome)):
        return True
    has_equal_ranks = np.array_equal(values.rank(), outcome.rank())
    return has_equal_ranks and distinct_count >= _MIN_IDENTIFYING_VALUES


def _match_by_value(pairs: list[_ColumnPair]) -> IntArray:
    """Return the index of the training row that equals each row, or -1. No training row is used twice."""
    row_count = len(pairs[0][0])
    keys = np.zeros(row_count + len(pairs[0][1]), dtype=np.int64)
    for pair in pairs:
        values = np.concatenate([_convert_for_comparison(column) for column in pair])
        codes, distinct_values = pd.factorize(values, use_na_sentinel=False)
        keys = pd.factorize(keys * len(distinct_values) + codes)[0]
        if keys.max() + 1 == len(keys):  # No row has a match, so the other columns are not needed.
            break
    table_keys = pd.Series(keys[:row_count])
    training_keys = pd.Series(keys[row_count:])
    # Equal rows are interchangeable only if the table has all of them.
    is_complete = np.bincount(table_keys, minlength=len(keys)) == np.bincount(training_keys, minlength=len(keys))
    row_indices = _number_duplicates(training_keys).get_indexer(_number_duplicates(table_keys))
    return np.where(is_complete[table_keys], row_indices, -1)


def _number_duplicates(keys: pd.Series) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([keys, keys.groupby(keys).cumcount()])
