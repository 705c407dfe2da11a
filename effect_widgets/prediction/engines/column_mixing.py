"""The engine for trees after steps that may mix columns.

The steps transform every edited row, and the columns that changed become a query for the final estimator's engine.
"""

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter, create_table_adapter, to_edit_array
from effect_widgets.prediction.cost_model import CostModel
from effect_widgets.prediction.engines.composed import EngineFactory, build_generic_engine
from effect_widgets.prediction.engines.preprocessing.column_diff import (
    build_query_from_cell_edits,
    find_changed_columns,
)
from effect_widgets.prediction.engines.preprocessing.preprocessor import require_memory_limit
from effect_widgets.prediction.engines.protocol import Query, UnsupportedModelError

_VALUES_PER_BATCH = 2**23
"""A large batch size, because after a step such as PCA, BLAS threads busy-wait on the cores that the trees need."""


class ColumnMixingEngine:
    """An engine that calls a pipeline's steps, and passes their output to the engine of the final estimator."""

    calls_model = True

    def __init__(
        self,
        table_adapter: TableAdapter,
        steps: list[Estimator],
        final_estimator: Estimator,
        response: str,
        engine_factory: EngineFactory,
    ) -> None:
        self._table_adapter = table_adapter
        self._steps = steps
        row_count = len(table_adapter.index_labels)
        first_row = self._transform_rows(np.zeros(1, dtype=int), Query())
        require_memory_limit(np.dtype(float).itemsize * len(first_row.column_names) * row_count)
        self._transformed_table = self._transform_rows(np.arange(row_count), Query())
        final_engine = engine_factory(*build_generic_engine(final_estimator, response, self._transformed_table))
        if final_engine is None:
            raise UnsupportedModelError("its last step has no faster route")
        self._final_engine = final_engine
        self.name = final_engine.name
        self.tolerance = final_engine.tolerance
        self.cost_model = CostModel(cell_count=10_000, seconds=2e-3)

    def _transform_rows(self, row_indices: IntArray, query: Query) -> TableAdapter:
        table = self._table_adapter.build_edited_table(
            row_indices, query.edits, query.compute_point_indices(len(row_indices))
        )
        for step in self._steps:
            table = step.transform(table)
        if hasattr(table, "toarray"):
            raise UnsupportedModelError("the pipeline's steps may mix columns, and give a sparse matrix")
        return create_table_adapter(table)

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        edited_rows = self._transform_rows(row_indices, query)
        column_names = self._transformed_table.column_names
        if edited_rows.column_names != column_names:
            raise UnsupportedModelError("the pipeline's steps make other columns of an edited table")
        original_rows = self._transformed_table.select_subset(row_indices, range(len(column_names)))
        changed_columns = find_changed_columns(edited_rows, original_rows)
        cell_edits = {column: to_edit_array(edited_rows.get_column(column)) for column in changed_columns}
        final_query = build_query_from_cell_edits(cell_edits, query.slot_count, len(row_indices))
        self._final_engine.predict_into(final_query, row_indices, out[:, : final_query.slot_count])
        out[:, final_query.slot_count :] = out[:, :1]

    def compute_rows_per_batch(self, query: Query) -> int:
        column_count = max(len(self._table_adapter.column_names), len(self._transformed_table.column_names))
        return max(_VALUES_PER_BATCH // (query.slot_count * column_count), 1)

    def find_duplicate_rows(self, query: Query, row_indices: IntArray) -> None:
        """Return None, because finding duplicate rows would cost about as much as predicting them."""
