"""Conversion of tables to the numeric values that trees split on."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray, NativeTable
from effect_widgets.prediction.engines.preprocessing.preprocessor import to_dense_array


def to_float32_array(table: NativeTable) -> FloatArray:
    """Convert ``table`` to a dense float32 array. A value that overflows becomes infinite without a warning."""
    with np.errstate(over="ignore"):
        return to_dense_array(table, np.float32)


def find_categorical_columns(table: NativeTable) -> list[int]:
    """Return the indices of the columns with a pandas categorical dtype."""
    if not isinstance(table, pd.DataFrame):
        return []
    return [index for index, dtype in enumerate(table.dtypes) if isinstance(dtype, pd.CategoricalDtype)]


def encode_categories(table: NativeTable, categories_by_column: Mapping[int, Sequence[Hashable]]) -> NativeTable:
    """Return ``table`` with each label replaced by its index in ``categories_by_column``, or by NaN if absent.

    The result is an array if there are any labels, because replacing many columns of a DataFrame is slow.
    """
    if not categories_by_column:
        return table
    matrix = np.empty(table.shape, order="F")
    numeric_columns = [index for index in range(table.shape[1]) if index not in categories_by_column]
    matrix[:, numeric_columns] = to_dense_array(table.iloc[:, numeric_columns])
    for index, (_, column) in enumerate(table.items()):
        if index in categories_by_column:
            codes = _encode_labels(column.array, categories_by_column[index])
            matrix[:, index] = np.where(codes < 0, np.nan, codes)
    return matrix


def _encode_labels(labels: pd.Categorical, categories: Sequence[Hashable]) -> IntArray:
    """Return the index of each of ``labels`` in ``categories``, or -1 if it is absent or missing."""
    if labels.categories is categories or labels.categories.tolist() == list(categories):
        return labels.codes
    # The appended entry maps the code of a missing value, -1, to itself.
    return np.append(pd.Index(categories).get_indexer(labels.categories), -1)[labels.codes]
