"""The prediction session: one unit of work, on one version of each model and one engine for each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Protocol

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import FloatArray
from effect_widgets.models.callable_model import ModelChangedError
from effect_widgets.prediction import batches
from effect_widgets.prediction.cache import CacheEntry
from effect_widgets.prediction.change_detection import ProbeKey, ProbeSet
from effect_widgets.prediction.coalescing import ProbingEngine
from effect_widgets.prediction.engine_selector import record_fallback_time
from effect_widgets.prediction.engines.generic import CPU_CACHE_ROW_COUNT, GenericEngine
from effect_widgets.prediction.engines.parallel import ParallelEngine
from effect_widgets.prediction.engines.protocol import Engine, Query, UnsupportedModelError
from effect_widgets.prediction.predictor import Predictor
from effect_widgets.prediction.request import PredictionRequest, Reservation

_MAX_ATTEMPTS = 4


class EngineChangedError(ValueError):
    """A faster engine became available after the session had used another one."""


RESTART_ERRORS = (ModelChangedError, EngineChangedError)
"""The errors on which ``run_in_session`` starts the work again. Code inside a session must not swallow them."""


class PredictionSource(Protocol):
    """The interface through which effects get predictions: a ``PredictionSession``, or a ``DryRun`` of one."""

    def pin_predictors(self, predictors: Iterable[Predictor]) -> None:
        """Fix the model versions of ``predictors`` for the rest of the work."""

    def predict_request(self, predictor: Predictor, request: PredictionRequest) -> FloatArray:
        """Return the predictions for ``request``, of shape (outputs, slots, rows)."""

    def predict_row_uncached(self, predictor: Predictor, queries: Sequence[Query], row_index: int) -> FloatArray:
        """Return the model's own predictions for edited copies of one row, of shape (outputs, slots, 1)."""


class PredictionSession:
    """Runs requests in batches, and raises one of ``RESTART_ERRORS`` rather than mix model versions or engines.

    With ``selects_engine`` False, a request never waits for a fast engine, and the caller selects engines itself.
    """

    def __init__(self, selects_engine: bool = True) -> None:
        self._selects_engine = selects_engine
        self._batch_counts: dict[Predictor, int] = {}
        """For each pinned predictor, its batches since the last ``verify_models_unchanged``."""
        self._engines: dict[Predictor, Engine] = {}
        self._has_deferred_selection = False
        """Whether a tree model has run on the fallback engine because the numba kernel was not loaded."""
        self._verified_keys: set[ProbeKey] = set()
        """The cache entries that can be reused without repeating a probe."""
        self._captured_probes: ProbeSet | None = None

    def pin_predictors(self, predictors: Iterable[Predictor]) -> None:
        """Fix the model versions of ``predictors``. Raise ``ModelChangedError`` if a pinned one has been replaced."""
        new_predictors = [predictor for predictor in predictors if predictor not in self._batch_counts]
        if not new_predictors:
            return
        for predictor in self._batch_counts:
            if predictor.model.has_changed:
                predictor.model.raise_model_changed()
        self._batch_counts.update(dict.fromkeys(new_predictors, 0))

    def predict_request(self, predictor: Predictor, request: PredictionRequest) -> FloatArray:
        """Return the predictions for ``request`` as a read-only array of shape (outputs, slots, rows)."""
        with progress.ensure_monitor() as monitor:
            reservation = self.reserve_entry(predictor, request, monitor)
            if not reservation.is_cache_hit:
                self._fill_entry_with_probe(predictor, reservation, monitor, request.next_request)
        if self._captured_probes is not None and predictor.needs_probes:
            key = ProbeKey(predictor.version_token, reservation.lookup.key)
            self._captured_probes[key] = predictor.create_probe(reservation.entry)
        return reservation.read_predictions()

    def predict_row_uncached(self, predictor: Predictor, queries: Sequence[Query], row_index: int) -> FloatArray:
        """Return the model's own predictions for edited copies of one row, of shape (outputs, slots, 1)."""
        return predictor.predict_row_uncached(queries, row_index)

    def reserve_entry(
        self, predictor: Predictor, request: PredictionRequest, monitor: progress.ProgressMonitor
    ) -> Reservation:
        """Find or allocate the cache entry for ``request``, after verifying any cached rows against the model."""
        with predictor.lock:
            if self._selects_engine:
                cell_count = len(request.row_indices) * request.slot_count
                self._pin_engine(predictor, int(cell_count / monitor.work_fraction))
            lookup = predictor.look_up_request(request)
            key = ProbeKey(predictor.version_token, lookup.key)
            is_unverified = predictor.needs_probes and key not in self._verified_keys
            if is_unverified and lookup.entry and lookup.entry.is_computed.any():
                self._verify_entry(predictor, lookup.entry)
            self._verified_keys.add(key)
        if lookup.entry and lookup.is_computed.all():
            return Reservation(lookup, lookup.entry, is_cache_hit=True)
        pending_cell_count = (len(lookup.is_computed) - int(np.count_nonzero(lookup.is_computed))) * request.slot_count
        monitor.report_progress(0.0, lookup.engine.cost_model.estimate_seconds(pending_cell_count))
        return Reservation(lookup, predictor.allocate_entry(request, lookup), is_cache_hit=False)

    def _verify_entry(self, predictor: Predictor, entry: CacheEntry) -> None:
        """Raise ``ModelChangedError`` unless the model reproduces ``entry``, which is older than this session."""
        predictor.verify_probe(predictor.create_probe(entry))
        self._record_matching_probe(predictor, entry)

    def _record_matching_probe(self, predictor: Predictor, entry: CacheEntry) -> None:
        """Record that the model's latest call reproduced the probe of ``entry``."""
        # The unedited rows show as well as the validation probe that the model did not change between earlier batches.
        is_representative = np.count_nonzero(entry.is_computed) >= len(predictor.validation_probe.row_indices)
        if is_representative and not entry.query.edits and self._batch_counts.get(predictor):
            self.record_validation(predictor, is_match=True)

    def _pin_engine(self, predictor: Predictor, cell_count: int) -> None:
        """Select an engine for work of ``cell_count`` predictions, and raise if the session has used another."""
        selector = predictor.engine_selector
        selector.select_engine_if_worthwhile(cell_count, is_in_progress=self._has_deferred_selection)
        pinned_engine = self._engines.setdefault(predictor, predictor.engine)
        if pinned_engine is not predictor.engine or (self._has_deferred_selection and selector.uses_numba_kernel):
            raise EngineChangedError("The engine changed during the computation. Call the method again.")
        if selector.engine_choice is None:
            self._has_deferred_selection = True

    def _fill_entry_with_probe(
        self,
        predictor: Predictor,
        reservation: Reservation,
        monitor: progress.ProgressMonitor,
        next_request: PredictionRequest | None,
    ) -> None:
        """Fill the reserved entry, and where possible verify the cache entry of ``next_request`` in the same call.

        After a mismatch that entry stays unverified, so ``reserve_entry`` distinguishes a change from noise.
        """
        engine = reservation.lookup.engine
        is_small = reservation.entry.predictions[0].size <= CPU_CACHE_ROW_COUNT  # Otherwise it may take several calls.
        if next_request and is_small and predictor.needs_probes and isinstance(engine, GenericEngine):
            with predictor.lock:
                lookup = predictor.look_up_request(next_request)
            key = ProbeKey(predictor.version_token, lookup.key)
            if lookup.entry and lookup.is_computed.all() and key not in self._verified_keys:
                probing_engine = ProbingEngine(engine, predictor.create_probe(lookup.entry))
                self._fill_entry(predictor, reservation, monitor, probing_engine)
                if probing_engine.is_probe_verified:
                    self._verified_keys.add(key)
                    self._record_matching_probe(predictor, lookup.entry)
                return
        self._fill_entry(predictor, reservation, monitor, engine)

    def _fill_entry(
        self,
        predictor: Predictor,
        reservation: Reservation,
        monitor: progress.ProgressMonitor,
        preferred_engine: Engine,
    ) -> None:
        """Predict the missing rows of the reserved entry in batches."""
        lookup = reservation.lookup
        entry = reservation.entry

        def run_batches(engine: Engine) -> None:
            for _ in batches.fill_cache_entry(entry, engine, predictor.lock, monitor, predictor.is_deterministic):
                self._batch_counts[predictor] += 1

        start_time = perf_counter()
        try:
            run_batches(preferred_engine)
        except UnsupportedModelError:  # The grid has a value that the fast engine cannot handle.
            run_batches(predictor.engine_selector.fallback_engine)
        finally:  # Rows that were predicted before a cancellation stay cached.
            if lookup.entry and len(entry.row_indices) < len(lookup.entry.row_indices):
                with predictor.lock:
                    lookup.entry.copy_rows_from(entry)
            if self._selects_engine and predictor.engine_selector.needs_numba_kernel:
                record_fallback_time(perf_counter() - start_time)
        if predictor.needs_probes and isinstance(lookup.engine, ParallelEngine):  # Workers keep copies of the model.
            predictor.verify_probe(predictor.create_probe(entry))

    @contextmanager
    def capture_probes(self) -> Iterator[ProbeSet]:
        """Collect a probe of every request in the block, for a caller that keeps its results beyond this session."""
        self._captured_probes = {}
        try:
            yield self._captured_probes
        finally:
            self._captured_probes = None

    def defer_verification(self, probes: ProbeSet) -> None:
        """Reuse the cache entries behind ``probes`` without verifying them. The caller verifies ``probes`` later."""
        self._verified_keys.update(probes)

    def record_validation(self, predictor: Predictor, is_match: bool) -> None:
        """Record a call that repeated the validation probe. A match saves the final check from repeating it."""
        self._batch_counts[predictor] = 1 if is_match else 2

    def verify_models_unchanged(self) -> None:
        """Raise ``ModelChangedError`` if any pinned model has changed."""
        for predictor, batch_count in self._batch_counts.items():
            predictor.verify_model_unchanged(batch_count)
        self._batch_counts = dict.fromkeys(self._batch_counts, 0)


def run_in_session[T](work: Callable[[PredictionSession], T], *, selects_engine: bool = True) -> T:
    """Return the result of ``work``, restarting it in a new session if a model or an engine changes meanwhile."""
    attempt_count = 0
    with progress.ensure_monitor():
        while True:
            session = PredictionSession(selects_engine)
            attempt_count += 1
            try:
                result = work(session)
                session.verify_models_unchanged()
            except RESTART_ERRORS:
                if attempt_count == _MAX_ATTEMPTS:
                    raise
            else:
                return result
