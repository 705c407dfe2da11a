"""A dry run finds the requests that some work will make, so that they can share one call of a slow model."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import FloatArray
from effect_widgets.models.feature_name_warnings import suppress_feature_name_warnings
from effect_widgets.prediction.coalescing import PendingRequest, iter_request_batches
from effect_widgets.prediction.engines.generic import GenericEngine
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.prediction.predictor import Predictor
from effect_widgets.prediction.request import PredictionRequest
from effect_widgets.prediction.session import PredictionSession


class DryRun:
    """A ``PredictionSource`` that records cache misses instead of computing them.

    It returns zeros as placeholders so that the work reaches its later requests. Discard the work's result.
    """

    def __init__(self, session: PredictionSession) -> None:
        self._session = session
        self._requests: dict[Predictor, dict[tuple[Hashable, int], PendingRequest]] = {}

    @property
    def has_requests(self) -> bool:
        """Whether any cache miss has been recorded."""
        return bool(self._requests)

    def pin_predictors(self, predictors: Iterable[Predictor]) -> None:
        """Fix the model versions of ``predictors`` in the session."""
        self._session.pin_predictors(predictors)

    def predict_request(self, predictor: Predictor, request: PredictionRequest) -> FloatArray:
        """Return cached predictions, or record ``request`` and return placeholders."""
        with progress.ensure_monitor() as monitor:
            reservation = self._session.reserve_entry(predictor, request, monitor)
        if reservation.is_cache_hit:
            return reservation.read_predictions()
        lookup = reservation.lookup
        if cached_entry := lookup.cache.get_entry(lookup.key):
            requests = self._requests.setdefault(predictor, {})
            requests[lookup.key, len(request.row_indices)] = PendingRequest(reservation.entry, cached_entry)
        return np.zeros(reservation.entry.predictions.shape)

    def predict_row_uncached(self, predictor: Predictor, queries: Sequence[Query], row_index: int) -> FloatArray:
        """Return placeholders. An uncached prediction cannot be prefetched."""
        return np.zeros((predictor.output_count, sum(query.slot_count for query in queries), 1))

    def prefetch_predictions(self) -> None:
        """Compute the recorded requests in as few calls as possible, and store them in the cache."""
        for predictor, requests in self._requests.items():
            engine = predictor.engine  # Its cost model makes the forecasts, so it must record these calls.
            if not isinstance(engine, GenericEngine):
                engine = predictor.engine_selector.generic_engine
            with suppress(Exception):  # The request that caused the error raises it again when it runs alone.
                for batch in iter_request_batches(engine, list(requests.values())):
                    progress.raise_if_cancelled()
                    self._prefetch_batch(predictor, engine, batch)

    def _prefetch_batch(self, predictor: Predictor, engine: GenericEngine, batch: list[PendingRequest]) -> None:
        """Predict ``batch`` in one call. The validation probe is included, which saves a call for it later."""
        probe = predictor.validation_probe
        with predictor.lock, suppress_feature_name_warnings():
            pending = [request for request in batch if request.cell_count]
            queries = [(probe.query, probe.row_indices), *(request.query_and_rows for request in pending)]
            probe_predictions, *predictions = engine.predict_coalesced(queries)
            for request, request_predictions in zip(pending, predictions, strict=True):
                request.store_predictions(request_predictions)
        self._session.record_validation(predictor, probe.matches_predictions(probe_predictions))
