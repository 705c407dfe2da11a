"""The engine for any model, which stacks edited copies of the rows and calls the model on them."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from time import perf_counter

from effect_widgets._typing import FloatArray, IntArray, NativeTable
from effect_widgets.data.tables.adapters import EditedRows, TableAdapter, build_stacked_table
from effect_widgets.prediction.cost_model import CostModel
from effect_widgets.prediction.engines.duplicate_rows import DuplicateRowFinder
from effect_widgets.prediction.engines.protocol import Query

type PredictFunction = Callable[[NativeTable], FloatArray]
"""A function from a table to predictions of shape (outputs, rows)."""

CPU_CACHE_ROW_COUNT = 16_384
"""The batch size at which a model's intermediate arrays fit in the CPU cache, measured on a small neural network."""
MAX_BATCH_VALUES = 8_000_000
_TARGET_OVERHEAD_FRACTION = 1 / 40


class GenericEngine:
    """An engine that calls the model on edited copies of the rows."""

    name = "generic"
    calls_model = True
    tolerance = 0.0

    def __init__(
        self, table_adapter: TableAdapter, predict_table: PredictFunction, output_count: int, cost_model: CostModel
    ) -> None:
        self.table_adapter = table_adapter
        self.predict_table = predict_table
        self.output_count = output_count
        self.cost_model = cost_model
        self._duplicate_finder = DuplicateRowFinder(table_adapter)

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        table = self.table_adapter.build_edited_table(
            row_indices, query.edits, query.compute_point_indices(len(row_indices))
        )
        out[...] = self.predict_table(table).reshape(out.shape)

    def predict_coalesced(self, requests: Sequence[tuple[Query, IntArray]]) -> list[FloatArray]:
        """Predict each query for its rows in one call, and return arrays of shape (outputs, slots, rows)."""
        start_time = perf_counter()
        parts = [
            EditedRows(row_indices, query.edits, query.compute_point_indices(len(row_indices)))
            for query, row_indices in requests
        ]
        predictions = self.predict_table(build_stacked_table(self.table_adapter, parts))
        self.cost_model.record_call(predictions.shape[1], perf_counter() - start_time)
        stops = accumulate(len(part.point_indices) for part in parts)
        return [
            predictions[:, stop - len(part.point_indices) : stop].reshape(len(predictions), -1, len(part.row_indices))
            for stop, part in zip(stops, parts, strict=True)
        ]

    def compute_rows_per_batch(self, query: Query) -> int:
        amortizing_seconds = self.cost_model.overhead_seconds / _TARGET_OVERHEAD_FRACTION
        cell_count = max(CPU_CACHE_ROW_COUNT, self.cost_model.estimate_cell_count(amortizing_seconds))
        max_cell_count = MAX_BATCH_VALUES // len(self.table_adapter.column_names)
        return max(min(cell_count, max_cell_count) // query.slot_count, 1)

    def find_duplicate_rows(self, query: Query, row_indices: IntArray) -> IntArray | None:
        return self._duplicate_finder.find_duplicate_rows(query, row_indices)
