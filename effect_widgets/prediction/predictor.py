"""One version of one model, with its engines and its prediction cache."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from threading import RLock
from time import perf_counter
from weakref import WeakKeyDictionary

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.informative_rows import select_informative_rows
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.data.tables.table import Table
from effect_widgets.data.tables.table_options import OptionValue
from effect_widgets.models.adapters import ModelAdapter, create_adapter
from effect_widgets.models.callable_model import CallableModel
from effect_widgets.models.estimator_state import EstimatorState
from effect_widgets.models.feature_name_warnings import suppress_feature_name_warnings
from effect_widgets.models.outcomes.sampling import SMALL_SAMPLE, SamplePredictions, sample_by_outcome
from effect_widgets.models.outcomes.scales import build_outputs
from effect_widgets.models.row_independence import ROW_INDEPENDENCE_HINT, require_row_independence, select_rows
from effect_widgets.models.validation import validate_model
from effect_widgets.prediction import batches
from effect_widgets.prediction.cache import CacheEntry, PredictionCache, SegmentCacheKey
from effect_widgets.prediction.change_detection import ModelChangeDetector, PredictionProbe
from effect_widgets.prediction.cost_model import CostModel
from effect_widgets.prediction.engine_selector import EngineSelector
from effect_widgets.prediction.engines.factory import EngineChoice
from effect_widgets.prediction.engines.generic import CPU_CACHE_ROW_COUNT, MAX_BATCH_VALUES, GenericEngine
from effect_widgets.prediction.engines.protocol import Engine, Query, UnsupportedModelError
from effect_widgets.prediction.gradients.parameter_gradients import ParameterGradients, create_parameter_gradients
from effect_widgets.prediction.model_inputs import ModelInputs
from effect_widgets.prediction.request import CacheLookup, PredictionRequest

_DIAGNOSTIC_ROW_COUNT = 2_000
_SINGLE_PRECISION_TOLERANCE = 1e-6
_SLOW_CALL_SECONDS = 0.03
"""Above this overhead for each call, a dry run costs less than the calls that it saves."""


@dataclass(frozen=True, eq=False)
class ModelOptions:
    """The options of ``Explainer`` that control how the model is called."""

    transform: Estimator = None
    response: OptionValue = "auto"
    output_names: OptionValue = None
    engine: str = "auto"
    n_jobs: int | None = None


def _create_model(
    adapter: ModelAdapter, options: ModelOptions, inputs: TableAdapter, table: Table, candidates: list[IntArray]
) -> tuple[CallableModel, IntArray, CostModel]:
    """Create the callable model on the first of ``candidates``, each an array of row indices, that it can predict.

    Return those rows and the cost of the call too. A function that fails on all of them but accepts a larger sample
    gets an error about row independence.
    """
    if callable(options.response):
        response = "auto"
    else:
        response = options.response

    def create_on_rows(row_indices: IntArray) -> tuple[CallableModel, IntArray, CostModel]:
        start_time = perf_counter()
        model = CallableModel(adapter, response, select_rows(inputs, row_indices), table.y)
        return model, row_indices, CostModel(len(row_indices), perf_counter() - start_time)

    def accepts_larger_sample() -> bool:
        try:
            create_on_rows(table.sample_row_indices(_DIAGNOSTIC_ROW_COUNT))
        except Exception:
            return False
        return True

    *preferred_candidates, last_rows = candidates
    for row_indices in preferred_candidates:
        with suppress(Exception):  # A row that the model rejects may be outside the segment that will be explained.
            return create_on_rows(row_indices)
    try:
        return create_on_rows(last_rows)
    except Exception as error:
        if len(last_rows) < table.n_rows and not adapter.is_library_model and accepts_larger_sample():
            raise ValueError(
                f"The model works on X, but on {len(last_rows)} of its rows gives {error!r}. {ROW_INDEPENDENCE_HINT}"
            ) from error
        raise


def _predict_rows(engine: GenericEngine, row_indices: IntArray) -> FloatArray:
    """Return the predictions of shape (outputs, rows), from one call."""
    predictions = np.empty((engine.output_count, 1, len(row_indices)))
    return batches.predict_batch(engine, Query(), row_indices, predictions)[:, 0]


class Predictor:
    """The engines and cached predictions of a model in the state that it had at construction.

    Effects reach a predictor through a ``PredictionSession``, from any thread. ``lock`` is held for one batch or one
    cache access, and no other lock is acquired meanwhile, so one thread at a time calls the model.
    """

    def __init__(
        self,
        adapter: ModelAdapter,
        table: Table,
        options: ModelOptions,
        lock: RLock,
        change_detector: ModelChangeDetector,
        cache_fraction: float = 1.0,
    ) -> None:
        validate_model(adapter, options.transform)
        self.version_token = object()
        """Identifies this predictor where a reference to it would keep its cache alive."""
        self.lock = lock
        self._table = table
        self._change_detector = change_detector

        adapters = [adapter]
        if options.transform is not None:
            adapters.append(create_adapter(options.transform))
        initial_states = list(map(EstimatorState, adapters))
        self._inputs = ModelInputs(table, adapter, options.transform)
        inputs = self._inputs.table_adapter
        # A built-in estimator declares the kind of its outputs, and predicts each row independently.
        is_opaque = not initial_states[0].is_complete or initial_states[0].has_functions
        outcome_sample = sample_by_outcome(table, SMALL_SAMPLE)
        candidates = [outcome_sample.row_indices]
        if is_opaque:
            candidates.insert(0, np.union1d(outcome_sample.row_indices, select_informative_rows(inputs)))
        self.model, self._validation_rows, cost_model = _create_model(adapter, options, inputs, table, candidates)
        self._estimator_states = list(map(EstimatorState, adapters, initial_states))

        predictions = self.model.validation_predictions
        self.output_count = len(predictions)
        self.validation_probe = PredictionProbe(Query(), self._validation_rows, predictions[:, None].copy())
        generic_engine = GenericEngine(inputs, self.model, self.output_count, cost_model)
        if is_opaque and not adapter.predicts_rows_independently():
            generic_engine.predict_table = require_row_independence(
                self.model, inputs, self._validation_rows, partial(_predict_rows, generic_engine)
            )
        samples = SamplePredictions(table, partial(self._predict_before_link, generic_engine))
        sample_indices = np.searchsorted(self._validation_rows, outcome_sample.row_indices)
        samples.store_predictions(SMALL_SAMPLE, outcome_sample, self.model.pre_link_predictions[:, sample_indices])
        self.model.outputs = build_outputs(table, self.model, options.response, options.output_names, samples)
        missing_codes = set().union(*table.missing_codes.values())
        self.engine_selector = EngineSelector(self.model, generic_engine, options.engine, options.n_jobs, missing_codes)
        self._cache_fraction = cache_fraction
        self._cache = PredictionCache(cache_fraction)
        self._cache_engine = self.engine
        self._probes_by_entry: WeakKeyDictionary[CacheEntry, PredictionProbe] = WeakKeyDictionary()

    def _predict_before_link(self, engine: GenericEngine, row_indices: IntArray) -> FloatArray:
        """Predict ``row_indices`` as ``response="auto"`` does. A batch that the model rejects is NaN."""
        predictions = np.full((self.output_count, len(row_indices)), np.nan)
        batch_size = min(CPU_CACHE_ROW_COUNT, max(MAX_BATCH_VALUES // len(engine.table_adapter.column_names), 1))
        for start in range(0, len(row_indices), batch_size):
            batch = slice(start, start + batch_size)
            with suppress(Exception):  # The error is raised by a method that needs the rejected row.
                if self.model.response == "link":
                    sample = select_rows(engine.table_adapter, row_indices[batch])
                    model = CallableModel(self.model.adapter, "auto", sample, self._table.y)
                    predictions[:, batch] = model.pre_link_predictions
                else:
                    predictions[:, batch] = _predict_rows(engine, row_indices[batch])
        return predictions

    @property
    def engine(self) -> Engine:
        """The fast engine if one has been selected, and otherwise the fallback engine."""
        return self.engine_selector.fast_engine or self.engine_selector.fallback_engine

    @cached_property
    def parameter_gradients(self) -> ParameterGradients | None:
        """The gradients for the delta method, or None unless the model is a fit with a covariance matrix."""
        return create_parameter_gradients(self.model, self._inputs, self._table, self._validation_rows)

    @property
    def is_stale(self) -> bool:
        """Whether the model is known to have changed. Reading this neither predicts nor acquires the lock."""
        if not self.model.has_changed and not all(state.is_unchanged for state in self._estimator_states):
            self.model.has_changed = True
        return self.model.has_changed

    @property
    def needs_probes(self) -> bool:
        """Whether a change of the model or transform can be detected only by repeating a prediction."""
        model_state, *transform_states = self._estimator_states
        if not model_state.is_complete and self.engine_selector.calls_model:
            return True
        return not all(state.is_complete for state in transform_states)

    @property
    def is_deterministic(self) -> bool:
        """Whether the model has so far returned equal predictions for equal rows."""
        return not self._change_detector.is_nondeterministic

    @property
    def call_overhead_seconds(self) -> float:
        """The duration of the engine's fastest call."""
        return self.engine.cost_model.overhead_seconds

    @property
    def has_slow_calls(self) -> bool:
        """Whether the overhead of a call is high enough to coalesce requests."""
        return isinstance(self.engine, GenericEngine) and self.call_overhead_seconds > _SLOW_CALL_SECONDS

    def select_engine(self) -> EngineChoice:
        """Select the engine now, which may compile the numba kernel."""
        with self.lock:
            return self.engine_selector.select_engine()

    def translate_query(self, query: Query) -> Query:
        """Return ``query`` in terms of the model's input columns. The caller holds ``lock``."""
        return self._inputs.translate_query(query)

    def is_cached(self, key: Hashable, row_indices: IntArray) -> bool:
        """Return whether the query named ``key`` is cached for all of ``row_indices``."""
        with self.lock:
            return self._cache.has_rows(key, row_indices)

    def look_up_request(self, request: PredictionRequest) -> CacheLookup:
        """Find the cached rows of ``request`` for the current engine. The caller holds ``lock``."""
        engine = self.engine
        if engine is not self._cache_engine:  # Engines differ in the last digits, so they never share a cache.
            self._cache = PredictionCache(self._cache_fraction)
            self._cache_engine = engine
        key = self._choose_cache_key(request)
        entry = self._cache.get_entry(key)
        if entry is None:
            is_computed = np.zeros(len(request.row_indices), dtype=bool)
            return CacheLookup(engine, self._cache, key, None, request.row_indices, is_computed)
        return CacheLookup(engine, self._cache, key, entry, *entry.find_rows(request.row_indices))

    def _choose_cache_key(self, request: PredictionRequest) -> Hashable:
        """Give a single row or a segment its own key, so that it does not evict the entry of the whole table."""
        is_single_row = len(request.row_indices) == 1
        if not is_single_row and request.segment_key is None:
            return request.key
        if self._cache.has_rows(request.key, request.row_indices):
            return request.key
        if is_single_row:
            return request.key, int(request.row_indices[0])
        return SegmentCacheKey(request.key, request.segment_key)

    def allocate_entry(self, request: PredictionRequest, lookup: CacheLookup) -> CacheEntry:
        """Return an entry for exactly the rows of ``request``, holding those that are already cached."""
        row_indices = request.row_indices
        cached_entry = lookup.entry
        if cached_entry is not None and cached_entry.row_indices is row_indices:
            entry = cached_entry
        else:
            query = self._inputs.translate_query(request.build_query())
            entry = CacheEntry(query, row_indices, self.output_count, request.slot_count)
        with self.lock:
            if request.should_cache and (cached_entry is None or len(row_indices) >= len(cached_entry.row_indices)):
                lookup.cache.store_entry(lookup.key, entry)  # Evicts before the new entry's memory is written.
            if cached_entry is not None and cached_entry is not entry:
                entry.copy_rows_from(cached_entry)
            for related_entry in lookup.cache.find_related_entries(lookup.key):
                if self.needs_probes and related_entry.find_rows(row_indices)[1].any():
                    self.verify_probe(self.create_probe(related_entry))
                entry.copy_rows_from(related_entry)
        return entry

    def predict_row_uncached(self, queries: Sequence[Query], row_index: int) -> FloatArray:
        """Call the model itself once on edited copies of one row, bypassing the cache and any fast engine."""
        row_indices = np.array([row_index])
        with self.lock, suppress_feature_name_warnings():
            model_queries = [self._inputs.translate_query(query).resolve_edits(row_indices) for query in queries]
            requests = [(query, row_indices) for query in model_queries]
            blocks = self.engine_selector.generic_engine.predict_coalesced(requests)
        # A query that edits none of the model's columns has one slot.
        shapes = [(self.output_count, query.slot_count, 1) for query in queries]
        return np.concatenate(list(map(np.broadcast_to, blocks, shapes)), axis=1)

    def create_probe(self, entry: CacheEntry) -> PredictionProbe:
        """Return a small subset of ``entry`` that ``verify_probe`` can predict again in one call."""
        if probe := self._probes_by_entry.get(entry):
            return probe
        is_complete = entry.is_computed.all()
        probe = PredictionProbe.from_cache_entry(entry, self._table.coverage_row_indices)
        if is_complete:
            self._probes_by_entry[entry] = probe
        return probe

    def verify_probe(self, probe: PredictionProbe) -> None:
        """Raise ``ModelChangedError`` unless the model still gives the predictions in ``probe``."""
        with self.lock:
            if self._change_detector.detect_change(lambda: self._predict_probe(probe), probe.expected_predictions):
                self.model.raise_model_changed()

    def _predict_probe(self, probe: PredictionProbe) -> FloatArray:
        predictions = np.empty(probe.expected_predictions.shape)
        fast_engine = self.engine_selector.fast_engine
        # A single-precision model rounds differently from its fast engine, so that engine repeats its own probes.
        is_single_precision = self.engine.calls_model and self.engine.tolerance > _SINGLE_PRECISION_TOLERANCE
        if fast_engine and is_single_precision and probe is not self.validation_probe:
            with suppress(UnsupportedModelError):
                return batches.predict_batch(fast_engine, probe.query, probe.row_indices, predictions)
        return batches.predict_batch(self.engine_selector.generic_engine, probe.query, probe.row_indices, predictions)

    def verify_model_unchanged(self, batch_count: int) -> None:
        """Raise ``ModelChangedError`` if the model changed during work that took ``batch_count`` batches."""
        has_called_model = batch_count > 0 and self.engine_selector.calls_model
        if self.model.has_changed or (has_called_model and self.is_stale):
            self.model.raise_model_changed()
        if batch_count > 1 and self.needs_probes:
            self.verify_probe(self.validation_probe)
