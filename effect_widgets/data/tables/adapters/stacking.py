"""One table from several sets of edited rows, for a single call of a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import IntArray, NativeTable
from effect_widgets.data.tables.adapters.pandas_frames import PandasTableAdapter
from effect_widgets.data.tables.adapters.protocol import ColumnEdits, EditArray, TableAdapter, to_edit_array


class EditedRows(NamedTuple):
    """The arguments of ``TableAdapter.build_edited_table``."""

    row_indices: IntArray
    edits: ColumnEdits
    point_indices: IntArray


def build_stacked_table(adapter: TableAdapter, parts: Sequence[EditedRows]) -> NativeTable:
    """Return the concatenation of the edited tables of ``parts``."""
    if len(parts) == 1:
        return adapter.build_edited_table(*parts[0])
    # A DataFrame has a fixed cost for each column, so only one is built.
    if isinstance(adapter, PandasTableAdapter) and (merged := _merge_parts(adapter, parts)):
        return adapter.build_edited_table(*merged)
    return adapter.concatenate_tables([adapter.build_edited_table(*part) for part in parts])


def _merge_parts(adapter: PandasTableAdapter, parts: Sequence[EditedRows]) -> EditedRows | None:
    """Return ``parts`` as one, with a point for each row, or None if an edit changes the dtype of its column."""
    row_indices = np.concatenate([np.resize(part.row_indices, len(part.point_indices)) for part in parts])
    part_starts = np.cumsum([0, *(len(part.point_indices) for part in parts)]).tolist()
    edits = {}
    for column_index in set().union(*(part.edits for part in parts)):
        arrays = [to_edit_array(adapter.get_column(column_index)).take(row_indices)]
        value_count = len(row_indices)
        source_indices = np.arange(value_count)
        for start, part in zip(part_starts, parts, strict=False):
            if column_index in part.edits:
                source_indices[start : start + len(part.point_indices)] = value_count + part.point_indices
                arrays.append(part.edits[column_index])
                value_count += len(arrays[-1])
        if any(array.dtype != arrays[0].dtype for array in arrays):
            return None
        edits[column_index] = _concatenate_arrays(arrays).take(source_indices)
    return EditedRows(row_indices, edits, np.arange(len(row_indices)))


def _concatenate_arrays(arrays: list[EditArray]) -> EditArray:
    if isinstance(arrays[0], np.ndarray):
        return np.concatenate(arrays)
    return arrays[0]._concat_same_type(arrays)  # Despite its name, this is in pandas's public extension interface.
