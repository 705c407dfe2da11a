"""A lookup table of transformed categories, so that a query on a categorical column calls no step or library."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.informative_rows import select_spaced_indices
from effect_widgets.data.tables.adapters import ColumnEdits, EditArray, PandasTableAdapter, to_edit_array

_MAX_SEARCHED_ROWS = 20_000


def is_category_array(values: EditArray) -> bool:
    """Return whether ``values`` are categories or text. In an object array, equal values may have different types."""
    return isinstance(values.dtype, pd.CategoricalDtype | pd.StringDtype)


class _ColumnCategories:
    """The distinct values of a categorical or text column, including any missing value."""

    def __init__(self, values: pd.api.extensions.ExtensionArray) -> None:
        self.values = values.unique()

    def find_indices(self, edit: EditArray) -> IntArray:
        """Return the index in ``values`` of each element of ``edit``, or -1."""
        if isinstance(edit, pd.Categorical) and edit.dtype is self.values.dtype:
            # The last entry is that of the code -1, which is a missing value.
            index_by_code = np.full(len(edit.dtype.categories) + 1, -1)
            index_by_code[self.values.codes] = np.arange(len(self.values))
            return index_by_code[edit.codes]
        if edit.dtype != self.values.dtype:
            return np.full(len(edit), -1)
        return pd.Index(self.values).get_indexer(pd.Index(edit))


class CategoryLookup:
    """The result of the column-wise ``transform_edits`` for the categories in a table, computed in one call.

    It omits a column with more than ``max_category_count`` categories, and the rarest categories of a long table.
    """

    def __init__(
        self,
        table_adapter: PandasTableAdapter,
        transform_edits: Callable[[ColumnEdits], FloatArray],
        max_category_count: int,
    ) -> None:
        row_indices = select_spaced_indices(len(table_adapter.index_labels), _MAX_SEARCHED_ROWS)
        self._categories_by_column: dict[int, _ColumnCategories] = {}
        for column_index in range(len(table_adapter.column_names)):
            values = to_edit_array(table_adapter.get_column(column_index))
            if is_category_array(values):
                categories = _ColumnCategories(values.take(row_indices))
                if len(categories.values) <= max_category_count:
                    self._categories_by_column[column_index] = categories
        self._matrix: FloatArray = np.empty((0, 0))
        """Row i has the outputs for category i of every column."""
        if self._categories_by_column:
            self._matrix = transform_edits(self._build_category_edits())

    def _build_category_edits(self) -> ColumnEdits:
        point_indices = np.arange(max(len(categories.values) for categories in self._categories_by_column.values()))
        return {
            column_index: categories.values.take(point_indices % len(categories.values))
            for column_index, categories in self._categories_by_column.items()
        }

    def find_outputs(self, column_index: int, edit: EditArray, output_indices: IntArray) -> FloatArray | None:
        """Return the outputs ``output_indices``, of shape (points, outputs), or None if ``edit`` has another value."""
        if column_index not in self._categories_by_column:
            return None
        category_indices = self._categories_by_column[column_index].find_indices(edit)
        if (category_indices < 0).any():
            return None
        return self._matrix[category_indices[:, None], output_indices]
