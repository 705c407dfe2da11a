"""The adapter for pandas DataFrames."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from effect_widgets._typing import IntArray
from effect_widgets.data.tables.adapters.arrow_arrays import get_plain_type, to_plain_array
from effect_widgets.data.tables.adapters.protocol import ColumnEdits, EditArray, TableAdapter, to_edit_array

_MAX_REPLACED_COLUMNS = 16
"""The number of edited columns above which building a DataFrame is faster than replacing them one at a time."""


def _has_single_float_dtype(frame: pd.DataFrame) -> bool:
    """Return whether ``frame`` is all float64 or all float32. Subclasses of DataFrame are excluded."""
    return type(frame) is pd.DataFrame and set(frame.dtypes) in ({np.dtype(float)}, {np.dtype(np.float32)})


def replace_unsupported_dtypes(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert, in place, the columns of Arrow types such as ``string_view``, whose rows pandas cannot select."""
    for index, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and get_plain_type(dtype.pyarrow_dtype) != dtype.pyarrow_dtype:
            array = to_plain_array(frame.iloc[:, index].array.__arrow_array__())
            frame.isetitem(index, pd.arrays.ArrowExtensionArray(array))
    return frame


def copy_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Copy ``frame``, in column-major order if ``numeric_block`` can then be a view instead of a second copy."""
    if not _has_single_float_dtype(frame):
        return replace_unsupported_dtypes(frame.copy())
    return pd.DataFrame(np.array(frame.to_numpy(), order="F"), frame.index.copy(), frame.columns.copy(), copy=False)


class PandasTableAdapter:
    """The adapter for a pandas DataFrame."""

    has_column_names = True

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self.column_names: list[Hashable] = list(frame.columns)
        self.index_labels = frame.index
        self._column_cache: dict[int, pd.Series] = {}
        self.numeric_block = np.ascontiguousarray(frame.to_numpy().T) if _has_single_float_dtype(frame) else None

    def copy_table(self) -> pd.DataFrame:
        return self._frame.reset_index(drop=True)

    def get_column(self, index: int) -> pd.Series:
        if index not in self._column_cache:
            self._column_cache[index] = self._extract_column(index)
        return self._column_cache[index]

    def _extract_column(self, index: int) -> pd.Series:
        if self.numeric_block is not None:
            return pd.Series(self.numeric_block[index], copy=False)
        column = self._default_index_frame.iloc[:, index]
        column.name = None
        return column

    @cached_property
    def _default_index_frame(self) -> pd.DataFrame:
        """A view of the frame with a default index, which saves building a second Series for each column."""
        frame = pd.DataFrame(self._frame, copy=False).copy(deep=False)
        frame.index = pd.RangeIndex(len(frame))
        frame.attrs = {}
        return frame

    def build_edited_table(self, row_indices: IntArray, edits: ColumnEdits, point_indices: IntArray) -> pd.DataFrame:
        repeat_count = len(point_indices) // len(row_indices)
        if self.numeric_block is not None:
            # The model can convert a single-block DataFrame to an array without another copy.
            block = self.numeric_block.take(row_indices, axis=1)
            if repeat_count != 1:
                block = np.tile(block, repeat_count)
            for index, edit in edits.items():
                block[index] = edit.take(point_indices)
            return pd.DataFrame(block.T, columns=self._frame.columns, copy=False)
        tiled_indices = np.tile(row_indices, repeat_count)
        if len(edits) > _MAX_REPLACED_COLUMNS and type(self._frame) is pd.DataFrame and not self._frame.attrs:
            return self._assemble_columns(tiled_indices, edits, point_indices)
        edited_table = self._frame.take(tiled_indices)
        edited_table.index = pd.RangeIndex(len(point_indices))
        for index, edit in edits.items():
            edited_table.isetitem(index, pd.Series(edit.take(point_indices), dtype=edit.dtype, copy=False))
        return edited_table

    def _assemble_columns(self, row_indices: IntArray, edits: ColumnEdits, point_indices: IntArray) -> pd.DataFrame:
        """Build the edited table from separate columns. ``row_indices`` has an entry for each of its rows."""
        index = pd.RangeIndex(len(row_indices))
        columns = {}
        for column_index in range(len(self.column_names)):
            if column_index in edits:
                values = edits[column_index].take(point_indices)
            else:
                values = to_edit_array(self.get_column(column_index)).take(row_indices)
            # pandas would infer another dtype for an array of objects.
            columns[column_index] = pd.Series(values, index, object) if values.dtype == object else values
        edited_table = pd.DataFrame(columns, index)
        edited_table.columns = self._frame.columns
        return edited_table

    def concatenate_tables(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(tables, ignore_index=True)

    def select_subset(self, row_indices: IntArray | slice, column_indices: Sequence[int]) -> "PandasTableAdapter":
        return PandasTableAdapter(self._frame.iloc[row_indices].iloc[:, list(column_indices)])


def take_columns(adapter: TableAdapter, column_indices: Sequence[int], row_indices: IntArray) -> list[EditArray]:
    """Return the values of each of ``column_indices`` at ``row_indices``, for a table of any format."""
    if isinstance(adapter, PandasTableAdapter):  # Its columns are cached views.
        return [to_edit_array(adapter.get_column(index)).take(row_indices) for index in column_indices]
    # The other adapters would convert or densify each whole column.
    offsets = {index: offset for offset, index in enumerate(dict.fromkeys(column_indices))}
    subset = adapter.select_subset(row_indices, list(offsets))
    return [to_edit_array(subset.get_column(offsets[index])) for index in column_indices]
