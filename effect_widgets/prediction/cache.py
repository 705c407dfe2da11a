"""A cache of predictions with a size limit in bytes."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import BoolArray, IntArray
from effect_widgets.prediction.engines.protocol import Query

MAX_CACHE_BYTES = 512 * 2**20
_ENTRY_OVERHEAD_BYTES = 2_000


class CacheEntry:
    """The predictions of one query for sorted ``row_indices``, filled in batches. A computed row is never rewritten."""

    def __init__(self, query: Query, row_indices: IntArray, output_count: int, slot_count: int) -> None:
        self.query = query
        self.row_indices = row_indices
        self.predictions = np.empty((output_count, slot_count, len(row_indices)))
        self.is_computed = np.zeros(len(row_indices), dtype=bool)
        self.nbytes = self.predictions.nbytes + self.is_computed.nbytes + _ENTRY_OVERHEAD_BYTES
        if query.point_indices_per_row is not None:
            self.nbytes += query.point_indices_per_row.nbytes

    def find_rows(self, row_indices: IntArray) -> tuple[IntArray, BoolArray]:
        """Return the index in this entry of each of ``row_indices``, and whether the row is present and computed.

        The index of an absent row is within bounds but meaningless.
        """
        if row_indices is self.row_indices:
            return np.arange(len(row_indices)), self.is_computed.copy()
        indices = np.searchsorted(self.row_indices, row_indices).clip(max=len(self.row_indices) - 1)
        return indices, (self.row_indices[indices] == row_indices) & self.is_computed[indices]

    def copy_rows_from(self, source: "CacheEntry") -> None:
        """Copy the rows that are computed in ``source``, and present but not computed in this entry."""
        if len(source.row_indices) < len(self.row_indices):
            source_indices: IntArray = np.flatnonzero(source.is_computed)
            target_indices, _ = self.find_rows(source.row_indices[source_indices])
        else:
            source_indices, is_available = source.find_rows(self.row_indices)
            source_indices = source_indices[is_available]
            target_indices = np.flatnonzero(is_available)
        is_same_row = self.row_indices[target_indices] == source.row_indices[source_indices]
        should_copy = is_same_row & ~self.is_computed[target_indices]
        if not should_copy.any():  # The usual case between two segments, of which there may be a hundred.
            return
        target_indices = target_indices[should_copy]
        source_indices = source_indices[should_copy]
        for slot in range(self.predictions.shape[1]):  # Indexing all slots at once would make a full temporary copy.
            self.predictions[:, slot, target_indices] = source.predictions[:, slot, source_indices]
        self.is_computed[target_indices] = True


class SegmentCacheKey(NamedTuple):
    """The key of a query on one segment of the table, so that its entry does not replace those of other segments."""

    query_key: Hashable
    segment_key: Hashable


class PredictionCache:
    """A least-recently-used cache of entries.

    It holds up to ``budget_fraction`` of ``MAX_CACHE_BYTES``, because the models in a list share one budget.
    """

    def __init__(self, budget_fraction: float = 1.0) -> None:
        self._budget_fraction = budget_fraction
        self._entries: OrderedDict[Hashable, CacheEntry] = OrderedDict()
        self._has_segment_keys = False
        self.nbytes = 0

    def get_entry(self, key: Hashable) -> CacheEntry | None:
        """Return the entry for ``key``, if any, and mark it as the most recently used."""
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def has_rows(self, key: Hashable, row_indices: IntArray) -> bool:
        """Return whether all of ``row_indices`` are computed in the entry for ``key``."""
        if key not in self._entries:
            return False
        _, is_computed = self._entries[key].find_rows(row_indices)
        return bool(is_computed.all())

    def find_related_entries(self, key: Hashable) -> list[CacheEntry]:
        """Return the other entries for the query of ``key``: those for the whole table and for other segments."""
        if not self._has_segment_keys and not isinstance(key, SegmentCacheKey):
            return []
        query_key = _get_query_key(key)
        return [
            entry
            for other_key, entry in self._entries.items()
            if other_key != key and _get_query_key(other_key) == query_key
        ]

    def store_entry(self, key: Hashable, entry: CacheEntry) -> None:
        """Store ``entry`` and evict others to fit the budget. An entry that exceeds the whole budget is not stored."""
        max_bytes = self._budget_fraction * MAX_CACHE_BYTES
        if entry.nbytes > max_bytes:
            return
        if key in self._entries:
            self.nbytes -= self._entries.pop(key).nbytes
        self._entries[key] = entry
        self._has_segment_keys |= isinstance(key, SegmentCacheKey)
        self.nbytes += entry.nbytes
        while self.nbytes > max_bytes:
            _, evicted_entry = self._entries.popitem(last=False)
            self.nbytes -= evicted_entry.nbytes


def _get_query_key(key: Hashable) -> Hashable:
    if isinstance(key, SegmentCacheKey):
        return key.query_key
    return key
