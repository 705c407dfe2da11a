"""Columns that are a lookup on a categorical column, or a part of a date."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray, FloatArray
from effect_widgets.data.dependencies.column_values import ColumnKind, ColumnSample, ColumnValues
from effect_widgets.data.dependencies.derived import DerivedColumn
from effect_widgets.data.dependencies.lookups import (
    DATE_PARTS,
    MAX_LOOKUP_KEYS,
    encode_combinations,
    extract_date_part,
    find_first_rows,
    has_lookup_evidence,
    is_identifier,
)

_MIN_DISTINCT_DATE_PARTS = 3
_MIN_NAME_LENGTH = 3


@dataclass(frozen=True, eq=False)
class _Lookup:
    """A function from each of ``keys`` to the entry of ``targets`` at the same index, and otherwise to missing."""

    keys: pd.Index
    targets: pd.Series

    def __call__(self, source: pd.Series) -> pd.Series:
        key_indices = self.keys.get_indexer(_to_keys(source))
        return pd.Series(self.targets.array.take(key_indices, allow_fill=True))


def _to_keys(column: pd.Series) -> pd.Index:
    """Return the values of ``column`` with None for every kind of missing value."""
    return pd.Index(column.astype(object).where(column.notna(), None), dtype=object)


def find_discrete_columns(columns: ColumnValues, sample: ColumnSample) -> Iterator[DerivedColumn]:
    """Yield each column of ``sample`` that another one gives in all rows, by a lookup or as a part of a date.

    A sweep of a categorical source takes only the values that occur, so a lookup is defined wherever it goes.
    """
    distinct_counts = sample.rounding.distinct_counts
    row_values = np.fmin(sample.values.T, np.inf, order="C")  # Unlike NaN, infinity equals itself.
    for source, source_index in enumerate(sample.column_indices.tolist()):
        if columns.is_nominal(source_index):
            if 1 < distinct_counts[source] <= MAX_LOOKUP_KEYS:
                is_target = _find_determined_columns(row_values, source) & (distinct_counts > 1)
                for target_index in sample.column_indices[is_target].tolist():
                    if column := _build_lookup_column(columns, source_index, target_index):
                        yield column
        elif columns.get_kind(source_index) is ColumnKind.DATE and distinct_counts[source]:
            yield from _find_date_part_columns(columns, sample, source_index)


def _find_determined_columns(row_values: FloatArray, source: int) -> BoolArray:
    """Return whether each other column of ``row_values``, of shape (rows, columns), has one value for each source."""
    sorted_values = row_values.take(row_values[:, source].argsort(), axis=0)
    is_repeat = sorted_values[1:] == sorted_values[:-1]
    is_determined = is_repeat.compress(is_repeat[:, source], axis=0).all(axis=0)
    is_determined[source] = False
    return is_determined


def _build_lookup_column(columns: ColumnValues, source_index: int, target_index: int) -> DerivedColumn | None:
    distinct_values = columns.read_columns([source_index, target_index], columns.distinct_rows)
    distinct_values = distinct_values[:, ~np.isnan(distinct_values).any(axis=0)]
    if not has_lookup_evidence(encode_combinations(distinct_values[:1]), distinct_values[1]):
        return None
    if not _is_recoding(columns, source_index, target_index, distinct_values):
        return None
    if is_identifier(columns.read_column(source_index)):
        return None
    source = columns.adapter.get_column(source_index)
    target = columns.adapter.get_column(target_index)
    key_codes = pd.factorize(source, use_na_sentinel=False)[0]
    target_codes = pd.factorize(target)[0]
    first_rows = find_first_rows(key_codes)
    keys = _to_keys(source.take(first_rows))
    if not keys.is_unique or np.any(target_codes != target_codes[first_rows][key_codes]):
        return None
    return DerivedColumn(
        target_index, (source_index,), target.dtype, source_function=_Lookup(keys, target.take(first_rows))
    )


def _is_recoding(columns: ColumnValues, source_index: int, target_index: int, values: FloatArray) -> bool:
    """Return whether a lookup's target restates its source: by its name, as a dummy, or with other labels.

    Any other target may be an attribute, such as the treatment of a plot, which remains a feature and is tied.
    """
    source_name, target_name = (str(columns.column_names[index]).lower() for index in (source_index, target_index))
    if len(source_name) >= _MIN_NAME_LENGTH and source_name in target_name:
        return True
    targets = values[1, np.unique(values[0], return_index=True)[1]]
    if columns.get_kind(target_index) is ColumnKind.LABEL:
        return len(set(targets)) == len(targets)
    return set(targets) == {0, 1} and targets.sum() == 1


def _find_date_part_columns(columns: ColumnValues, sample: ColumnSample, source_index: int) -> Iterator[DerivedColumn]:
    sample_dates = pd.Series(columns.read_arrays([source_index], columns.screen_rows)[0])
    is_candidate = sample.rounding.is_integer & (sample.rounding.distinct_counts >= _MIN_DISTINCT_DATE_PARTS)
    if not is_candidate.any():
        return
    for part in DATE_PARTS:
        part_values = extract_date_part(sample_dates, part).to_numpy()
        is_match = is_candidate & np.all((sample.values == part_values) | np.isnan(part_values), axis=1)
        for target_index in sample.column_indices[is_match].tolist():
            if columns.get_kind(target_index) is not ColumnKind.NUMBER:
                continue
            function = partial(extract_date_part, part=part)
            target = columns.adapter.get_column(target_index)
            actual = function(columns.adapter.get_column(source_index))
            if np.array_equal(actual, target.to_numpy(float, na_value=np.nan), equal_nan=True):
                yield DerivedColumn(target_index, (source_index,), target.dtype, source_function=function)
