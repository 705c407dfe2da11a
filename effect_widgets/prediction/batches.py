"""Prediction in batches, between which progress is reported and the work can be cancelled."""

import math
from collections.abc import Iterator
from threading import RLock
from time import perf_counter

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.models.feature_name_warnings import suppress_feature_name_warnings
from effect_widgets.prediction.cache import CacheEntry
from effect_widgets.prediction.engines.protocol import Engine, Query
from effect_widgets.progress import ProgressMonitor

_MAX_RESOLVER_VALUES = 2**21
"""The size limit of the table that a query's ``row_resolver`` builds for one batch."""


def predict_batch(engine: Engine, query: Query, row_indices: IntArray, out: FloatArray) -> FloatArray:
    """Predict one batch into ``out``, record its duration in the engine's cost model, and return ``out``.

    A query without edits has one slot, which is copied to every slot of ``out``.
    """
    start_time = perf_counter()
    with suppress_feature_name_warnings():
        query = query.resolve_edits(row_indices)
        slot_count = query.slot_count
        engine.predict_into(query, row_indices, out[:, :slot_count])
    if slot_count < out.shape[1]:
        out[:, slot_count:] = out[:, :1]
    engine.cost_model.record_call(len(row_indices) * slot_count, perf_counter() - start_time)
    return out


def fill_cache_entry(
    entry: CacheEntry, engine: Engine, lock: RLock, monitor: ProgressMonitor, skip_duplicates: bool
) -> Iterator[None]:
    """Predict the rows of ``entry`` that are not computed, and yield after each batch.

    ``lock`` is released between batches, so another thread may be filling the same entry. With ``skip_duplicates``,
    rows that the query makes identical are predicted once.
    """
    source_indices = None
    with lock, suppress_feature_name_warnings():
        pending_indices = (~entry.is_computed).nonzero()[0]
        if skip_duplicates and not entry.query.row_resolver:
            source_indices = engine.find_duplicate_rows(entry.query, entry.row_indices)
    if source_indices is None:
        yield from _fill_in_batches(entry, engine, lock, monitor, pending_indices)
        return
    is_duplicate = source_indices[pending_indices] != pending_indices
    yield from _fill_in_batches(entry, engine, lock, monitor, pending_indices[~is_duplicate])
    with lock:
        duplicate_indices = pending_indices[is_duplicate & ~entry.is_computed[pending_indices]]
        entry.predictions[:, :, duplicate_indices] = entry.predictions[:, :, source_indices[duplicate_indices]]
        entry.is_computed[duplicate_indices] = True


def _fill_in_batches(
    entry: CacheEntry, engine: Engine, lock: RLock, monitor: ProgressMonitor, entry_indices: IntArray
) -> Iterator[None]:
    query = entry.query
    start = 0
    while start < len(entry_indices):
        remaining_count = len(entry_indices) - start
        remaining_seconds = engine.cost_model.estimate_seconds(remaining_count * query.slot_count)
        monitor.report_progress(start / len(entry_indices), remaining_seconds)
        # Equal batch sizes avoid a small final batch.
        batch_count = math.ceil(remaining_count / _compute_max_batch_rows(engine, query, monitor.target_batch_seconds))
        batch_size = math.ceil(remaining_count / batch_count)
        with lock:
            _fill_batch(entry, engine, entry_indices[start : start + batch_size])
        start += batch_size
        yield


def _compute_max_batch_rows(engine: Engine, query: Query, target_seconds: float) -> int:
    rows_in_target_time = max(engine.cost_model.estimate_cell_count(target_seconds) // query.slot_count, 1)
    row_count = min(engine.compute_rows_per_batch(query), rows_in_target_time)
    if query.row_resolver:
        values_per_row = query.resolver_column_count * query.slot_count
        row_count = min(row_count, max(_MAX_RESOLVER_VALUES // values_per_row, 1))
    return row_count


def _fill_batch(entry: CacheEntry, engine: Engine, entry_indices: IntArray) -> None:
    # Engines use their output as scratch space, and another thread may already be reading a computed row.
    entry_indices = entry_indices[~entry.is_computed[entry_indices]]
    if not len(entry_indices):
        return
    indexer = to_slice_if_contiguous(entry_indices)
    query = entry.query.select_rows(indexer)
    if isinstance(indexer, slice):
        predict_batch(engine, query, entry.row_indices[indexer], entry.predictions[:, :, indexer])
    else:
        out = np.empty((*entry.predictions.shape[:2], len(indexer)))
        entry.predictions[:, :, indexer] = predict_batch(engine, query, entry.row_indices[indexer], out)
    entry.is_computed[indexer] = True


def to_slice_if_contiguous(indices: IntArray) -> IntArray | slice:
    """Convert strictly increasing ``indices`` to a slice if they are consecutive, so that indexing gives a view."""
    if indices[-1] - indices[0] == len(indices) - 1:
        return slice(indices[0], indices[-1] + 1)
    return indices
