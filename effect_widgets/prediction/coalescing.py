"""Several queries in one call, which saves the overhead of the others. For a web service, that is most of the time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter, to_edit_array
from effect_widgets.data.tables.adapters.pandas_frames import PandasTableAdapter
from effect_widgets.prediction.cache import CacheEntry
from effect_widgets.prediction.change_detection import PredictionProbe
from effect_widgets.prediction.engines.generic import MAX_BATCH_VALUES, GenericEngine
from effect_widgets.prediction.engines.protocol import Query

_MIN_BATCH_CELLS = 768
"""Requests of up to this many predictions in all are always coalesced."""


class PendingRequest(NamedTuple):
    """An entry to fill, and the cached entry that receives its rows. They may be the same."""

    entry: CacheEntry
    cached_entry: CacheEntry

    @property
    def pending_indices(self) -> IntArray:
        """The indices in ``entry`` of the rows that are not computed."""
        return np.flatnonzero(~self.entry.is_computed)

    @property
    def cell_count(self) -> int:
        """The number of predictions that are not computed."""
        return len(self.pending_indices) * self.entry.query.slot_count

    @property
    def query_and_rows(self) -> tuple[Query, IntArray]:
        """The query for the pending rows, and their indices in the table."""
        row_indices = self.entry.row_indices[self.pending_indices]
        return self.entry.query.select_rows(self.pending_indices).resolve_edits(row_indices), row_indices

    def store_predictions(self, predictions: FloatArray) -> None:
        """Write the ``predictions`` of the pending rows into both entries."""
        pending_indices = self.pending_indices
        self.entry.predictions[:, :, pending_indices] = predictions
        self.entry.is_computed[pending_indices] = True
        if self.cached_entry is not self.entry:
            self.cached_entry.copy_rows_from(self.entry)


class ProbingEngine:
    """A generic engine that appends the rows of ``probe`` to its first call."""

    name = GenericEngine.name
    calls_model = GenericEngine.calls_model
    tolerance = GenericEngine.tolerance

    def __init__(self, engine: GenericEngine, probe: PredictionProbe) -> None:
        self._engine = engine
        self._pending_probe: PredictionProbe | None = probe
        self.cost_model = engine.cost_model
        self.is_probe_verified = False
        """Whether there has been exactly one call, and it reproduced the probe."""

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        probe = self._pending_probe
        self._pending_probe = None
        self.is_probe_verified = False
        if probe is None or probe.query.row_resolver or not _preserves_dtypes(self._engine.table_adapter, query):
            self._engine.predict_into(query, row_indices, out)
            return
        requests = [(query, row_indices), (probe.query, probe.row_indices)]
        out[...], probe_predictions = self._engine.predict_coalesced(requests)
        self.is_probe_verified = probe.matches_predictions(probe_predictions)

    def compute_rows_per_batch(self, query: Query) -> int:
        return self._engine.compute_rows_per_batch(query)

    def find_duplicate_rows(self, query: Query, row_indices: IntArray) -> IntArray | None:
        return self._engine.find_duplicate_rows(query, row_indices)


def _preserves_dtypes(adapter: TableAdapter, query: Query) -> bool:
    """Return whether the rows that ``query`` edits are known to have the dtypes of the unedited rows."""
    if adapter.numeric_block is not None:
        return all(edit.dtype == adapter.numeric_block.dtype for edit in query.edits.values())
    if not isinstance(adapter, PandasTableAdapter):
        return False
    return all(edit.dtype == to_edit_array(adapter.get_column(index)).dtype for index, edit in query.edits.items())


def iter_request_batches(engine: GenericEngine, requests: list[PendingRequest]) -> Iterator[list[PendingRequest]]:
    """Yield batches whose work is at most about twice a call's overhead. A request too large for one is skipped."""
    remaining = sorted(requests, key=lambda request: request.cell_count)
    cost_model = engine.cost_model
    while remaining:
        max_cells = max(2 * cost_model.overhead_seconds / cost_model.seconds_per_cell, _MIN_BATCH_CELLS)
        max_cells = min(max_cells, MAX_BATCH_VALUES // len(engine.table_adapter.column_names))
        cumulative_cells = np.cumsum([request.cell_count for request in remaining])
        batch_size = int(np.searchsorted(cumulative_cells, max_cells, side="right"))
        if not batch_size:
            return
        yield remaining[:batch_size]
        remaining = remaining[batch_size:]
