"""Translation of edits of the user's table to edits of the model's input.

One feature may set several input columns: its dummies, the columns derived from it, and the outputs of ``transform``.
Engines receive only the translated edits, so they need no special case for such features.
"""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from effect_widgets._typing import Estimator, IntArray
from effect_widgets.data.tables.adapters import ColumnEdits, SparseTableAdapter, TableAdapter, to_edit_array
from effect_widgets.data.tables.table import Table
from effect_widgets.models.adapters import ModelAdapter, create_adapter
from effect_widgets.models.column_usage import find_model_column_indices, match_input_columns
from effect_widgets.models.inputs.table_formats import convert_if_rejected
from effect_widgets.models.inputs.transform_validation import PaddingCheck, select_padding_rows
from effect_widgets.models.inputs.transforms import apply_table_function, resolve_transform
from effect_widgets.prediction.engines.preprocessing.column_diff import (
    build_query_from_cell_edits,
    find_changed_columns,
)
from effect_widgets.prediction.engines.preprocessing.columnwise import trace_source_columns
from effect_widgets.prediction.engines.protocol import Query, UnsupportedModelError

_OMITTED_COLUMN_INDEX = -1
_MAX_TRANSFORMED_CELLS = 500_000_000
_MIN_ROWS_FOR_SIZE_CHECK = 10_000
_SIZE_CHECK_ROW_COUNT = 100


def _invert_indices(column_indices: Iterable[int]) -> dict[int, int]:
    """Map each of ``column_indices`` to its index in that sequence."""
    return {column_index: input_index for input_index, column_index in enumerate(column_indices)}


def _reindex_edits(edits: ColumnEdits, input_indices: dict[int, int]) -> ColumnEdits:
    """Key ``edits`` by input index, and drop those of columns that are not inputs."""
    return {input_indices[column]: edit for column, edit in edits.items() if column in input_indices}


class _UserTransform:
    """The user's ``transform``, applied to edited copies of the rows of ``source``."""

    def __init__(self, table: Table, source: TableAdapter, transform: Estimator, adapter: ModelAdapter) -> None:
        transform_function = resolve_transform(transform, adapter, table.column_names)
        self._function = transform_function.function
        self._source = transform_function.select_inputs(source)
        self._input_indices = _invert_indices(transform_function.column_indices or range(len(table.column_names)))
        self._padding_rows: IntArray = np.arange(0)
        """The indices of rows that are appended to every input, and removed from the output."""
        self.source_columns: IntArray | None = None
        """For each output column, the index of the table column that it is computed from, if all are known."""
        self._validate_output_size(table)
        self.transformed_table = apply_table_function(self._function, self._source.copy_table())
        self._validate_row_count(table)
        if transform_function.column_indices is not None:
            with suppress(UnsupportedModelError, AttributeError):
                self.source_columns = _trace_transformer(transform, table.column_names)
        if self.source_columns is None:
            allow_padding = source.has_column_names and not hasattr(transform, "transform")
            self._padding_rows = select_padding_rows(
                self._source, self.transformed_table, self._transform_unedited_rows, allow_padding
            )

    @cached_property
    def _padding_check(self) -> PaddingCheck:
        return PaddingCheck(self.transformed_table, self._padding_rows)

    def _transform_unedited_rows(self, row_indices: IntArray) -> TableAdapter:
        return apply_table_function(self._function, self._source.build_edited_table(row_indices, {}, row_indices))

    def _validate_output_size(self, table: Table) -> None:
        """Raise ValueError if a few rows show that the transformed table would be dense, larger than X, and huge."""
        if table.n_rows < _MIN_ROWS_FOR_SIZE_CHECK:
            return
        try:
            sample = self._transform_unedited_rows(np.arange(_SIZE_CHECK_ROW_COUNT))
        except Exception:  # The function may need every category.
            return
        column_count = len(sample.column_names)
        is_larger = isinstance(self._source, SparseTableAdapter) or column_count > len(table.column_names)
        is_dense = not isinstance(sample, SparseTableAdapter)
        if is_dense and is_larger and table.n_rows * column_count > _MAX_TRANSFORMED_CELLS:
            raise ValueError(
                f"transform would make {table.n_rows:,} rows × {column_count:,} columns, which is over the limit of "
                f"{_MAX_TRANSFORMED_CELLS:,} values. Pass at most {_MAX_TRANSFORMED_CELLS // column_count:,} rows of X."
            )

    def _validate_row_count(self, table: Table) -> None:
        row_count = len(self.transformed_table.index_labels)
        if row_count != table.n_rows:
            raise ValueError(
                f"transform made {row_count:,} rows of X's {table.n_rows:,}. It must keep every row: "
                "drop any from X beforehand."
            )

    def transform_rows(self, row_indices: IntArray, edits: ColumnEdits, cell_count: int) -> TableAdapter:
        """Transform ``cell_count`` copies of the rows ``row_indices``, each with its own entry of ``edits``."""
        input_edits = _reindex_edits(edits, self._input_indices)
        X = self._source.build_edited_table(row_indices, input_edits, np.arange(cell_count))
        if not len(self._padding_rows):
            return apply_table_function(self._function, X)
        padding = self._source.build_edited_table(self._padding_rows, {}, np.zeros_like(self._padding_rows))
        transformed = apply_table_function(self._function, self._source.concatenate_tables([X, padding]))
        column_indices = range(len(transformed.column_names))
        if transformed.column_names == self.transformed_table.column_names:
            self._padding_check.validate_outputs(transformed.select_subset(slice(cell_count, None), column_indices))
        return transformed.select_subset(slice(cell_count), column_indices)

    def transform_edits(self, row_indices: IntArray, edits: ColumnEdits) -> ColumnEdits:
        """Return the edits of the transformed table that correspond to ``edits`` of the source table."""
        cell_count = len(next(iter(edits.values())))
        edited = self.transform_rows(row_indices, edits, cell_count)
        if edited.column_names != self.transformed_table.column_names:
            raise ValueError(
                "transform makes other columns of an edited table than of X. "
                "If it makes dummies of numbers, name those in categorical=."
            )
        if self.source_columns is None:
            unedited = self.transformed_table.select_subset(row_indices, range(len(edited.column_names)))
            changed_indices = find_changed_columns(edited, unedited)
        else:
            changed_indices = np.flatnonzero(np.isin(self.source_columns, list(edits))).tolist()
        return {index: to_edit_array(edited.get_column(index)) for index in changed_indices}


def _trace_transformer(transformer: Estimator, column_names: list[Hashable]) -> IntArray:
    """Return the column of X that each output of ``transformer`` is computed from."""
    # The steps refer to the columns that they were fitted on, of which X may omit those that they drop.
    input_indices = match_input_columns(create_adapter(transformer), column_names)
    source_columns = [_OMITTED_COLUMN_INDEX if index is None else index for index in input_indices]
    return trace_source_columns(transformer, np.array(source_columns))


class ModelInputs:
    """The model's input table, and the translation of queries to its columns. ``source`` overrides the table's data."""

    def __init__(
        self, table: Table, adapter: ModelAdapter, transform: Estimator, source: TableAdapter | None = None
    ) -> None:
        self._source = source or table.model_input_adapter
        self._dependencies = table.dependencies
        self._transform: _UserTransform | None = None
        self.table_adapter = self._source
        names: list[Hashable] = table.column_names
        if transform is not None:
            self._transform = _UserTransform(table, self._source, transform, adapter)
            self.table_adapter = self._transform.transformed_table
            names = self.table_adapter.column_names
        column_indices = find_model_column_indices(adapter, names)
        self._input_indices = _invert_indices(column_indices)
        if column_indices != list(range(len(names))):
            self.table_adapter = self.table_adapter.select_subset(slice(None), column_indices)
        self.table_adapter = convert_if_rejected(
            self.table_adapter, adapter, lambda X: adapter.get_predict_function()(X)
        )

    def translate_query(self, query: Query) -> Query:
        """Return ``query`` in terms of the model's input columns. Edits of other columns are dropped."""
        if not query.edits:
            return query
        has_row_dependent_columns = self._dependencies.find_dependent_columns(query.edits)[1]
        may_mix_columns = self._transform is not None and self._transform.source_columns is None
        if has_row_dependent_columns or may_mix_columns:
            column_count = len(self._source.column_names)
            return replace(query, row_resolver=self._resolve_for_rows, resolver_column_count=column_count)
        edits = self._translate_edits(np.zeros(1, dtype=int), query.edits)
        return Query(edits, query.point_indices_per_row if edits else None)

    def _resolve_for_rows(self, query: Query, row_indices: IntArray) -> Query:
        """Translate a query whose edits depend on the row, by giving each cell its own point."""
        point_indices = query.compute_point_indices(len(row_indices))
        cell_edits = {column: edit.take(point_indices) for column, edit in query.edits.items()}
        input_edits = self._translate_edits(row_indices, cell_edits)
        return build_query_from_cell_edits(input_edits, query.slot_count, len(row_indices))

    def _translate_edits(self, row_indices: IntArray, edits: ColumnEdits) -> ColumnEdits:
        """Translate ``edits``, which have one entry for each copy of the rows ``row_indices``."""
        edits = self._dependencies.add_derived_edits(self._source, row_indices, edits)
        if self._transform is not None:
            edits = self._transform.transform_edits(row_indices, edits)
        return _reindex_edits(edits, self._input_indices)
