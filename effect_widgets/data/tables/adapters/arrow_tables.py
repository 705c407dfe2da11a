"""The adapter for pyarrow Tables and RecordBatches."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from effect_widgets._typing import IntArray, NativeTable
from effect_widgets.data.tables.adapters.arrow_arrays import ArrowArray, convert_to_series, restore_type, to_plain_array
from effect_widgets.data.tables.adapters.protocol import ColumnEdits, EditArray


class ArrowTableAdapter:
    """The adapter for a pyarrow Table or RecordBatch. Both are immutable, so it shares their memory."""

    numeric_block = None
    has_column_names = True

    def __init__(self, table: NativeTable) -> None:
        self._table = table
        self.column_names: list[Hashable] = list(table.schema.names)
        self.index_labels = pd.RangeIndex(table.num_rows)
        self._array_cache: dict[int, ArrowArray] = {}
        self._column_cache: dict[int, pd.Series] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return ArrowTableAdapter, (self._table,)

    def copy_table(self) -> NativeTable:
        return self._table

    def _get_plain_array(self, index: int) -> ArrowArray:
        if index not in self._array_cache:
            self._array_cache[index] = to_plain_array(self._table.column(index))
        return self._array_cache[index]

    def get_column(self, index: int) -> pd.Series:
        if index not in self._column_cache:
            self._column_cache[index] = convert_to_series(self._get_plain_array(index)).rename(None)
        return self._column_cache[index]

    def _build_table(self, plain_arrays: list[ArrowArray], column_indices: Sequence[int]) -> NativeTable:
        """Build a table with the fields at ``column_indices``. An array that became float keeps that type."""
        import pyarrow as pa

        arrays = []
        fields = []
        for array, index in zip(plain_arrays, column_indices, strict=True):
            field = self._table.schema.field(index)
            if array.type == self._get_plain_array(index).type:
                array = restore_type(array, field.type)
            arrays.append(array)
            fields.append(field.with_type(array.type))
        return type(self._table).from_arrays(arrays, schema=pa.schema(fields, self._table.schema.metadata))

    def build_edited_table(self, row_indices: IntArray, edits: ColumnEdits, point_indices: IntArray) -> NativeTable:
        tiled_indices = np.tile(row_indices, len(point_indices) // len(row_indices))
        column_indices = range(len(self.column_names))
        arrays = []
        for index in column_indices:
            original = self._get_plain_array(index)
            if index in edits:
                arrays.append(_convert_edit(edits[index], original).take(point_indices))
            else:
                arrays.append(original.take(tiled_indices))
        return self._build_table(arrays, column_indices)

    def concatenate_tables(self, tables: list[NativeTable]) -> NativeTable:
        import pyarrow as pa

        table = pa.concat_tables(map(pa.table, tables), promote_options="permissive")
        return type(self._table).from_arrays([column.combine_chunks() for column in table.columns], schema=table.schema)

    def select_subset(self, row_indices: IntArray | slice, column_indices: Sequence[int]) -> "ArrowTableAdapter":
        if isinstance(row_indices, slice):
            return ArrowTableAdapter(self._table.select(list(column_indices))[row_indices])
        arrays = [self._get_plain_array(index).take(row_indices) for index in column_indices]
        return ArrowTableAdapter(self._build_table(arrays, column_indices))


def _convert_edit(edit: EditArray, original: ArrowArray) -> ArrowArray:
    """Convert ``edit`` to the type of the plain array ``original``, or to float if that cannot hold its values."""
    import pyarrow as pa
    import pyarrow.compute as pc

    values = pd.Series(edit, dtype=edit.dtype)
    if pa.types.is_dictionary(original.type):
        # Some models read the codes, so the dictionary must stay the same.
        categories = pa.array(values.astype(object), original.type.value_type, from_pandas=True)
        codes = pc.index_in(categories, original.dictionary, skip_nulls=True).cast(original.type.index_type)
        return pa.DictionaryArray.from_arrays(codes, original.dictionary, ordered=original.type.ordered)
    if values.dtype.kind == "f" and not pa.types.is_floating(original.type):
        return pa.array(values, from_pandas=True)
    # A float column may represent missing values as NaN, which Arrow distinguishes from null.
    keeps_nan = pa.types.is_floating(original.type) and not original.null_count
    if values.dtype == object:
        return pa.array(values, original.type, from_pandas=not keeps_nan)
    return to_plain_array(pa.array(values, from_pandas=not keeps_nan)).cast(original.type)
