"""The decision of when to select a fast engine, which for trees requires waiting for numba."""

from collections.abc import Hashable, Set
from contextlib import suppress
from functools import cache, partial
from time import perf_counter

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import Estimator
from effect_widgets.models.callable_model import CallableModel
from effect_widgets.models.feature_name_warnings import suppress_feature_name_warnings
from effect_widgets.prediction import batches
from effect_widgets.prediction.engines.factory import (
    EngineChoice,
    find_forest_reader,
    find_tree_estimators,
    select_fast_engine,
)
from effect_widgets.prediction.engines.generic import GenericEngine
from effect_widgets.prediction.engines.parallel import ParallelEngine
from effect_widgets.prediction.engines.protocol import Engine, Query
from effect_widgets.prediction.engines.split_thresholds import SplitThresholds
from effect_widgets.prediction.engines.trees import warmup
from effect_widgets.prediction.engines.trees.startup.distinct_points import DistinctPointEngine
from effect_widgets.prediction.engines.trees.startup.kernel_parts import list_kernel_parts

_MAX_FALLBACK_SECONDS = 0.05
"""The total time in the generic engine after which the process loads numba. A very short script never does."""
_MIN_RESTART_SECONDS = 0.3
"""The estimated duration below which work in progress keeps its engine instead of restarting on a faster one."""
_TIMING_ROW_COUNT = 2_000
_total_fallback_seconds = 0.0


def record_fallback_time(seconds: float) -> None:
    """Add time that the numba kernel would have saved to a per-process total, and start loading if that is large."""
    global _total_fallback_seconds
    _total_fallback_seconds += seconds
    if _total_fallback_seconds > _MAX_FALLBACK_SECONDS:
        warmup.KERNEL_LOADER.start_loading()


def _is_faster_than_loading(seconds: float) -> bool:
    """Return whether ``seconds`` is less than the remaining load time. Raise if the job has been cancelled."""
    progress.raise_if_cancelled()
    return seconds < warmup.estimate_remaining_seconds()


def _read_split_thresholds(estimator: Estimator, generic_engine: GenericEngine) -> SplitThresholds:
    with suppress_feature_name_warnings():
        return SplitThresholds(estimator, generic_engine.table_adapter)


def _list_needed_parts(tree_estimators: list[Estimator]) -> list[str]:
    parts = []
    for estimator in tree_estimators:
        with suppress(Exception):  # select_fast_engine reports why the trees cannot be read.
            if read_forest := find_forest_reader(estimator):
                parts += list_kernel_parts(read_forest(estimator))
    return parts


class EngineSelector:
    """The engines of one model: the fallback engine at first, and a fast engine once one is selected."""

    def __init__(
        self,
        model: CallableModel,
        generic_engine: GenericEngine,
        requested_engine: str,
        n_jobs: int | None,
        missing_codes: Set[Hashable] = frozenset(),
    ) -> None:
        self._model = model
        self._n_jobs = n_jobs
        self._missing_codes = missing_codes
        tree_estimators = find_tree_estimators(model.estimator)
        self.has_trees = bool(tree_estimators)
        self.generic_engine = generic_engine
        self.fallback_engine: Engine = generic_engine
        if n_jobs not in (None, 1):
            self.fallback_engine = ParallelEngine(generic_engine, n_jobs or 1)
        self.fast_engine: Engine | None = None
        self.engine_choice: EngineChoice | None = None
        """The result of the selection, or None before it."""
        if requested_engine == "generic":
            self.engine_choice = EngineChoice("generic", "calls the model, as asked")
        self._get_split_thresholds = cache(partial(_read_split_thresholds, model.estimator, generic_engine))
        if self.needs_numba_kernel:
            self._part_request = partial(_list_needed_parts, tree_estimators)
            warmup.part_requests.add(self._part_request)
            if self.fallback_engine is generic_engine:
                self.fallback_engine = DistinctPointEngine(generic_engine, self._get_split_thresholds)

    @property
    def needs_numba_kernel(self) -> bool:
        """Whether selecting an engine would have to wait for numba."""
        return self.engine_choice is None and self.has_trees and not warmup.is_kernel_loaded()

    @property
    def uses_numba_kernel(self) -> bool:
        return self.fast_engine is not None and self.has_trees and warmup.is_kernel_loaded()

    @property
    def calls_model(self) -> bool:
        """Whether predictions come from calling the model, not from a copy of its fitted parameters."""
        return (self.fast_engine or self.fallback_engine).calls_model

    @property
    def split_thresholds(self) -> SplitThresholds:
        """The thresholds of the model's trees. They are the same whichever engine is selected, or none."""
        return self._get_split_thresholds()

    @property
    def _can_select_without_waiting(self) -> bool:
        return not self.needs_numba_kernel or warmup.KERNEL_LOADER.is_finished

    def select_engine(self) -> EngineChoice:
        """Select the engine unless that has been done, loading the numba kernel in this thread if necessary."""
        if self.engine_choice is None:
            with suppress_feature_name_warnings():
                self.fast_engine, self.engine_choice = select_fast_engine(
                    self._model, self.generic_engine, self._n_jobs, self._missing_codes
                )
            if isinstance(self.fallback_engine, DistinctPointEngine):
                self.fallback_engine.skips_points = False  # The selection may have found that the trees are misread.
        return self.engine_choice

    def select_engine_if_worthwhile(self, cell_count: int, is_in_progress: bool) -> None:
        """Select the engine, unless the model would predict ``cell_count`` cells before the numba kernel is loaded.

        Work that ``is_in_progress`` must restart on a new engine, so a short request does not trigger the selection.
        """
        if self.engine_choice or not self.has_trees:
            self.select_engine()
            return
        is_ready = self._can_select_without_waiting
        if is_in_progress or not is_ready:
            generic_seconds = self._estimate_generic_seconds(cell_count)
            if is_in_progress and generic_seconds < _MIN_RESTART_SECONDS:
                return
            if not is_ready and generic_seconds > warmup.estimate_remaining_seconds():
                warmup.KERNEL_LOADER.wait_until_loaded(partial(_is_faster_than_loading, generic_seconds))
        if self._can_select_without_waiting:
            self.select_engine()

    def _estimate_generic_seconds(self, cell_count: int) -> float:
        """Estimate the generic engine's time for ``cell_count`` cells.

        The call on the validation rows is mostly overhead, so for a large request a larger call is timed first.
        """
        engine = self.generic_engine
        cost_model = engine.cost_model
        seconds = cost_model.estimate_seconds(cell_count)
        if seconds <= warmup.estimate_remaining_seconds() or cost_model.max_cell_count >= _TIMING_ROW_COUNT:
            return seconds
        row_indices = np.arange(_TIMING_ROW_COUNT) % len(engine.table_adapter.index_labels)
        start_time = perf_counter()
        batches.predict_batch(engine, Query(), row_indices, np.empty((engine.output_count, 1, len(row_indices))))
        extrapolated_seconds = (perf_counter() - start_time) * cell_count / _TIMING_ROW_COUNT
        return max(cost_model.estimate_seconds(cell_count), extrapolated_seconds / 2)
