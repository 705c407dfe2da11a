"""The engine for trees until the numba kernel is loaded: it calls the model once for each interval between splits."""

from collections.abc import Callable
from copy import copy

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.prediction.batches import predict_batch
from effect_widgets.prediction.engines.generic import GenericEngine
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.prediction.engines.split_thresholds import SplitThresholds

_MIN_CELL_COUNT = 10_000
"""The batch size below which reading the trees and verifying the points would cost more than it saves."""
_VERIFIED_ROW_COUNT = 16
_SUMMATION_TOLERANCE = 1e-12
"""The relative difference between equal rows that a multithreaded sum of trees may cause."""


class DistinctPointEngine(GenericEngine):
    """A generic engine that predicts one of the points that lie between the same split thresholds.

    The first batch of each query verifies the skipped points on some rows. After a mismatch, every point is predicted.
    """

    def __init__(self, engine: GenericEngine, get_thresholds: Callable[[], SplitThresholds]) -> None:
        # Skipped cells must not lower the estimated cost of the model itself.
        super().__init__(engine.table_adapter, engine.predict_table, engine.output_count, copy(engine.cost_model))
        self._engine = engine
        self._get_thresholds = get_thresholds
        self.skips_points = True
        self._verified_query: Query | None = None
        self._source_indices: IntArray | None = None

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        is_large = len(row_indices) * query.point_count >= _MIN_CELL_COUNT
        if query is not self._verified_query and is_large and query.point_indices_per_row is None:
            self._source_indices = self._find_equivalent_points(query, row_indices[:_VERIFIED_ROW_COUNT])
            self._verified_query = query
        if query is not self._verified_query or self._source_indices is None:
            predict_batch(self._engine, query, row_indices, out)
            return
        point_indices, slot_indices = np.unique(self._source_indices, return_inverse=True)
        distinct_query = Query({column: values[point_indices] for column, values in query.edits.items()})
        out[...] = self._predict_query(distinct_query, row_indices)[:, slot_indices]

    def _predict_query(self, query: Query, row_indices: IntArray) -> FloatArray:
        predictions = np.empty((self.output_count, query.point_count, len(row_indices)))
        return predict_batch(self._engine, query, row_indices, predictions)

    def _find_equivalent_points(self, query: Query, verified_rows: IntArray) -> IntArray | None:
        """Return, for each point, the first that reaches the same leaves. Return None if none can be skipped."""
        if query.point_count == 1 or not self.skips_points:
            return None
        thresholds = self._get_thresholds()
        if not thresholds.is_complete or not thresholds.has_only_trees:
            return None
        try:
            ranks = thresholds.compute_ranks(query)
        except Exception:  # A step rejects a point, which the model's own call reports.
            return None
        _, first_indices, group_indices = np.unique(ranks.T, axis=0, return_index=True, return_inverse=True)
        if len(first_indices) == query.point_count:
            return None
        source_indices = first_indices[group_indices.ravel()]
        expected = self._predict_query(query, verified_rows)
        if np.allclose(expected[:, source_indices], expected, rtol=_SUMMATION_TOLERANCE, atol=0, equal_nan=True):
            return source_indices
        self.skips_points = False
        return None
