"""A request for predictions, and the stages that it passes through in a predictor's cache."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.prediction.batches import to_slice_if_contiguous
from effect_widgets.prediction.cache import CacheEntry, PredictionCache
from effect_widgets.prediction.engines.protocol import Engine, Query


class PredictionRequest(NamedTuple):
    """A query for some rows. The query itself is built only on a cache miss."""

    key: Hashable
    """Identifies the query in the cache."""
    build_query: Callable[[], Query]
    slot_count: int
    """The number of predictions for each row."""
    row_indices: IntArray
    should_cache: bool = True
    segment_key: Hashable = None
    """Identifies the segment that ``row_indices`` were sampled from; None for the whole table."""
    next_request: "PredictionRequest | None" = None
    """A request that will follow. If it is cached, its probe can share the model's call for this one."""


class CacheLookup(NamedTuple):
    """The part of a request that the cache of ``engine`` holds under ``key``."""

    engine: Engine
    cache: PredictionCache
    key: Hashable
    entry: CacheEntry | None
    entry_indices: IntArray
    """The index in ``entry`` of each requested row. It is valid where ``is_computed`` is True."""
    is_computed: BoolArray


class Reservation(NamedTuple):
    """The entry that holds a request's predictions on a cache hit, or is yet to receive them on a miss."""

    lookup: CacheLookup
    entry: CacheEntry
    is_cache_hit: bool

    def read_predictions(self) -> FloatArray:
        """Return a read-only array of shape (outputs, slots, rows)."""
        predictions = self.entry.predictions
        if self.is_cache_hit:
            predictions = predictions[:, :, to_slice_if_contiguous(self.lookup.entry_indices)]
        predictions = predictions.view()
        predictions.flags.writeable = False
        return predictions
