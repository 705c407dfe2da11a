"""Detection of the columns that an edit changed, for a step whose column dependencies are unknown."""

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from effect_widgets._typing import FloatArray
from effect_widgets.data.tables.adapters import ColumnEdits, TableAdapter, to_edit_array
from effect_widgets.prediction.engines.protocol import Query


def _has_equal_values(left: np.ndarray | ExtensionArray, right: np.ndarray | ExtensionArray) -> bool:
    """Return whether two columns are equal, counting missing values as equal to each other."""
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray) and left.dtype.kind == right.dtype.kind == "f":
        return np.array_equal(left, right, equal_nan=True)
    return pd.Series(left).equals(pd.Series(right))


def find_changed_columns(edited: TableAdapter, original: TableAdapter) -> list[int]:
    """Return the indices of the columns in which ``edited`` differs from stacked copies of ``original``."""
    row_count = len(original.index_labels)
    column_count = len(original.column_names)
    if edited.numeric_block is not None and original.numeric_block is not None:
        new_values: FloatArray = edited.numeric_block.reshape(column_count, -1, row_count)
        old_values = original.numeric_block[:, None]
        # The self-comparisons exclude cells that are NaN on both sides.
        is_changed = (new_values != old_values) & ((new_values == new_values) | (old_values == old_values))
        return np.flatnonzero(is_changed.any(axis=(1, 2))).tolist()
    original_row_indices = np.arange(len(edited.index_labels)) % row_count
    changed_columns = []
    for column_index in range(column_count):
        new_column = to_edit_array(edited.get_column(column_index))
        old_column = to_edit_array(original.get_column(column_index)).take(original_row_indices)
        if not _has_equal_values(new_column, old_column):
            changed_columns.append(column_index)
    return changed_columns


def build_query_from_cell_edits(edits: ColumnEdits, slot_count: int, row_count: int) -> Query:
    """Build a query from ``edits`` that have one value for each (slot, row) cell.

    If all rows have the same values, the query has one point per slot, which tree engines evaluate much faster.
    """
    cell_indices = np.arange(slot_count * row_count).reshape(slot_count, row_count)
    first_row_cells = cell_indices[:, 0]
    if all(_has_equal_values(edit, edit.take(np.repeat(first_row_cells, row_count))) for edit in edits.values()):
        return Query({column_index: edit.take(first_row_cells) for column_index, edit in edits.items()})
    return Query(edits, cell_indices)
