"""Refits of a model on halves of its rows. They are computed in steps, so that the work can be paused and resumed."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from threading import RLock
from time import perf_counter

import joblib
import numpy as np

from effect_widgets import progress
from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.resampling import compute_class_variance_factor
from effect_widgets.data.tables.row_groups import RowGroups
from effect_widgets.data.tables.segment import Segment
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.intervals.clone_tasks import iter_clone_task_factories, list_row_selections
from effect_widgets.effects.intervals.refit_tasks import (
    FitFunction,
    FitFunctionTaskFactory,
    RefitTaskFactory,
    StoredRowsTaskFactory,
    TrainingData,
)
from effect_widgets.effects.intervals.refit_validation import (
    FitFailure,
    describe_failure,
    read_sklearn_config,
    run_refit_task,
    select_task_factory,
    validate_new_models,
)
from effect_widgets.effects.model_handle import ModelHandle
from effect_widgets.models.callable_model import ModelChangedError, ModelOutput
from effect_widgets.models.refitting import RefitError, StatsmodelsRefitter, create_refitter, is_statsmodels_fit
from effect_widgets.notes import Note, NoteKind
from effect_widgets.prediction.session import PredictionSession

DEFAULT_REFIT_COUNT = 20
MAX_REFIT_COUNT = 1_000
_MAX_FAILURE_FRACTION = 0.1
"""The halves that fail are the extreme ones, so replacing more of them would narrow the band noticeably."""
_MIN_UNIT_COUNT = 4
_SMALL_TABLE_HINT = (
    "A half has too few rows or groups for this model. Fit a simpler or a penalized one, or merge its rare classes and "
    "categories. A function in fit= can also adapt the model to a half."
)


@dataclass(frozen=True, eq=False)
class BootstrapConfig:
    """The arguments of ``bootstrap``, with the model and the rows on which it is refitted."""

    handle: ModelHandle
    segment: Segment
    refit_count: int = DEFAULT_REFIT_COUNT
    row_groups: RowGroups | None = None
    has_groups_argument: bool = False
    """Whether ``row_groups`` were passed to ``bootstrap``, and so replace those of the table."""
    fit_function: FitFunction | None = None
    n_jobs: int | None = None


def validate_refittable(handle: ModelHandle, fit: object) -> None:
    """Raise ``RefitError`` for a model that is known, without fitting it, not to be refittable."""
    if fit is not None and not callable(fit):
        raise TypeError(f"fit must be a function of X and y that returns a fitted model; got {fit!r}.")
    if len(handle.member_adapters) > 1:
        raise RefitError("a list of models has a band already, from their differences", "Bootstrap one model instead.")
    if fit is not None:
        return
    model = handle.member_models[0]
    if is_statsmodels_fit(model):
        StatsmodelsRefitter(model).validate_refittable()
        return
    adapter = handle.member_adapters[0]
    create_refitter(model).validate_refittable()
    if adapter.get_cluster_labels() is not None:
        raise RefitError("refits would number the clusters differently")
    if handle.table.y is None and not adapter.is_outlier_detector():
        raise RefitError("refitting needs y", "Pass Explainer the outcomes that the model was fitted on, after X.")


def _find_task_factory(config: BootstrapConfig) -> RefitTaskFactory:
    """Return the verified way to refit the model, or raise ``RefitError``."""
    handle = config.handle
    has_groups_option = config.has_groups_argument or handle.table.options.groups is False
    data = TrainingData(handle, config.segment, config.row_groups, has_groups_option and config.row_groups is None)
    factories: Iterable[RefitTaskFactory]
    if config.fit_function is not None:
        factories = [FitFunctionTaskFactory(data, rows, config.fit_function) for rows in list_row_selections(data)]
    elif is_statsmodels_fit(handle.member_models[0]):
        factories = [StoredRowsTaskFactory(data)]
    else:
        factories = iter_clone_task_factories(data)
    if not len(data.row_indices) and not is_statsmodels_fit(handle.member_models[0]):
        raise RefitError("y is missing in every row", "Pass Explainer the outcomes that the model was fitted on.")
    factory = select_task_factory(data, factories)
    if factory.sampler.unit_count < _MIN_UNIT_COUNT:
        raise RefitError(
            f"it has only {factory.sampler.unit_count} independent rows or groups, too few to halve",
            "If smaller groups are independent, give bootstrap those as groups=, or groups=False.",
        )
    return factory


def _detect_model_change(handle: ModelHandle) -> None:
    """Call a model whose changes show only in its predictions, so that an earlier refusal does not outlive it."""
    predictor = handle.predictor
    if predictor.needs_probes:
        with suppress(ModelChangedError):  # The handle then creates a new predictor.
            predictor.verify_probe(predictor.validation_probe)


@dataclass(eq=False)
class _RefitState:
    """The progress of refitting one version of a model."""

    version_token: object = None
    refusal: RefitError | None = None
    task_factory: RefitTaskFactory | None = None
    models: list[Estimator] = field(default_factory=list)
    half_sizes: list[int] = field(default_factory=list)
    failure_descriptions: list[str] = field(default_factory=list)
    variance_factor: float = 1.0
    handles_by_table: dict[Table, ModelHandle] = field(default_factory=dict)


class BootstrapRefits:
    """The refits of the current version of a model. They are discarded when it changes, and omitted from a copy."""

    def __init__(self, config: BootstrapConfig) -> None:
        self.config = config
        self._lock = RLock()
        self._state = _RefitState()

    def __reduce__(self) -> tuple[object, ...]:
        return BootstrapRefits, (self.config,)

    def _get_current_state(self) -> _RefitState:
        state = self._state
        if self.config.handle.is_token_current(state.version_token):
            return state
        return _RefitState()

    @property
    def completed_fraction(self) -> float:
        return len(self._get_current_state().models) / self.config.refit_count

    @property
    def refusal(self) -> RefitError | None:
        """The error with which an earlier step refused the current version of the model."""
        return self._get_current_state().refusal

    @property
    def _task_factory(self) -> RefitTaskFactory:
        task_factory = self._state.task_factory
        if task_factory is None:  # Another thread has started on a new version.
            self.config.handle.predictor.model.raise_model_changed()
        return task_factory

    def get_handle_if_ready(self, table: Table) -> ModelHandle | None:
        """Return the handle of the list of refits on ``table``, or None if it has not been computed."""
        return self._get_current_state().handles_by_table.get(table)

    def ensure_handle(self, table: Table) -> ModelHandle:
        """Return the handle of the list of refits on ``table``, running any remaining steps."""
        start_time = perf_counter()
        initial_fraction = self.completed_fraction
        with progress.ensure_monitor("Refitting") as monitor:
            while (handle := self.get_handle_if_ready(table)) is None:
                fraction = self.completed_fraction
                remaining_seconds = 0.0
                if fraction > initial_fraction:
                    remaining_seconds = (perf_counter() - start_time) * (1 - fraction) / (fraction - initial_fraction)
                monitor.report_progress(fraction, remaining_seconds)
                self.run_next_step(table)
        return handle

    def run_next_step(self, table: Table) -> None:
        """Verify the fit, or fit one more half on each worker, or create the refits' handle on ``table``."""
        config = self.config
        with self._lock:
            if self._state.task_factory is None:
                _detect_model_change(config.handle)
            version_token = config.handle.predictor.version_token
            if version_token is not self._state.version_token:
                self._state = _RefitState(version_token)
            state = self._state
            if state.refusal:
                raise RefitError(state.refusal.reason, state.refusal.hint)
            try:
                if state.task_factory is None:
                    state.task_factory = _find_task_factory(config)
                elif len(state.models) < config.refit_count:
                    self._fit_next_batch(state)
                elif table not in state.handles_by_table:
                    state.handles_by_table[table] = self._create_handle(state, table)
            except RefitError as error:
                # A copy is stored because the traceback would keep the fitted models alive.
                self._state = _RefitState(version_token, RefitError(error.reason, error.hint))
                raise

    def _fit_next_batch(self, state: _RefitState) -> None:
        config = self.config
        factory = self._task_factory
        start = len(state.models) + len(state.failure_descriptions)
        batch_size = min(joblib.effective_n_jobs(config.n_jobs), config.refit_count - len(state.models))
        halves = list(map(factory.sampler.draw_half, range(start, start + batch_size)))
        sklearn_config = read_sklearn_config()
        results = joblib.Parallel(config.n_jobs)(
            joblib.delayed(run_refit_task)(factory.create_task(half), sklearn_config) for half in halves
        )
        for half, result in zip(halves, results, strict=True):
            if isinstance(result, FitFailure):
                self._record_failure(state, result)
            else:
                state.half_sizes.append(half.unit_count)
                state.models.append(result)
        validate_new_models(state.models, config.handle.model)

    def _record_failure(self, state: _RefitState, failure: FitFailure) -> None:
        state.failure_descriptions.append(failure.description)
        failure_count = len(state.failure_descriptions)
        if failure_count > max(_MAX_FAILURE_FRACTION * self.config.refit_count, 1):
            attempt_count = failure_count + len(state.models)
            reason = f"{failure_count} of {attempt_count} halves could not be fitted ({failure.description})"
            raise RefitError(reason, _SMALL_TABLE_HINT) from failure.error

    def _create_handle(self, state: _RefitState, table: Table) -> ModelHandle:
        """Create the handle of the refits, after checking that each predicts every class for every category."""
        factory = self._task_factory
        state.variance_factor = factory.sampler.compute_variance_factor(
            float(np.mean(state.half_sizes)), factory.slope_count
        )
        if not np.isfinite(state.variance_factor):
            raise RefitError("a half needs all the rows to have each class and category", _SMALL_TABLE_HINT)
        handle = ModelHandle(state.models, table, self.config.handle.options)
        try:
            context = handle.create_context(PredictionSession(selects_engine=False), None, Segment(table))
            context.with_rows(np.unique(table.coverage_row_indices)).predict_rows()
        except (ValueError, KeyError, IndexError) as error:
            reason = f"a fit to a half cannot predict all the rows ({describe_failure(error).description})"
            raise RefitError(reason, _SMALL_TABLE_HINT) from error
        return handle

    def count_category_units(self, feature: Feature | FeatureEncoding, encoded_values: FloatArray) -> FloatArray:
        """Return the number of training rows or groups in each category of ``encoded_values``; inf for numbers."""
        encoding = feature.encoding if isinstance(feature, Feature) else feature
        return self._task_factory.count_category_units(encoding, encoded_values)

    def count_class_units(self, output: ModelOutput) -> float:
        """Return the same for the class of ``output``."""
        return self._task_factory.count_class_units(output)

    def compute_standard_errors(
        self, member_values: FloatArray, output: ModelOutput, unit_counts: FloatArray | float = np.inf
    ) -> tuple[FloatArray, FloatArray]:
        """Return the standard errors and degrees of freedom for ``member_values``, of shape (refits, ...).

        ``unit_counts`` is the size of the rarest category that each value depends on.
        """
        return self.convert_variances(member_values.var(axis=0, ddof=1), output, unit_counts)

    def convert_variances(
        self, variances: FloatArray, output: ModelOutput, unit_counts: FloatArray | float = np.inf
    ) -> tuple[FloatArray, FloatArray]:
        """Return the result of ``compute_standard_errors`` from the ``variances`` between the refits."""
        sampler = self._task_factory.sampler
        class_unit_count = self.count_class_units(output)
        factor = self._state.variance_factor * compute_class_variance_factor(class_unit_count)
        refit_freedom = self.config.refit_count - 1
        if sampler.is_grouped:
            # Satterthwaite's sum of two errors in the variance: that of few refits, and that of few groups.
            freedom = 1 / (1 / refit_freedom + 1 / max(sampler.effective_group_count - 1, 1))
        else:
            freedom = min(refit_freedom, sampler.unit_count - 1)
        # The variance of a count of k events is estimated as precisely as with 2k degrees of freedom.
        degrees_of_freedom = np.maximum(np.minimum(min(freedom, 2 * class_unit_count), unit_counts - 1), 1)
        return np.sqrt(variances * factor), np.broadcast_to(degrees_of_freedom, np.shape(variances))

    @property
    def band_description(self) -> Note:
        """The description of the uncertainty that the band represents."""
        factory = self._task_factory
        counts = {"resample_count": self.config.refit_count, "row_count": factory.row_count}
        if factory.sampler.is_grouped:
            return Note.create(NoteKind.GROUPED_REFIT_BAND, group_count=factory.sampler.unit_count, **counts)
        return Note.create(NoteKind.REFIT_BAND, **counts)

    @property
    def notes(self) -> tuple[Note, ...]:
        descriptions = self._state.failure_descriptions
        if not descriptions:
            return ()
        return (Note.create(NoteKind.REFITS_REPLACED, failure_count=len(descriptions), reason=descriptions[0]),)


def get_default_refits(handle: ModelHandle, segment: Segment, refit_count: int) -> BootstrapRefits:
    """Return refits with default options. The last two are cached on ``handle``: a widget needs them on each update."""
    key: Hashable = (refit_count, None if segment.row_mask is None else segment)
    if key not in handle.refit_cache:
        config = BootstrapConfig(handle, segment, refit_count, handle.table.row_groups, n_jobs=handle.options.n_jobs)
        latest_entry = dict(list(handle.refit_cache.items())[-1:])
        handle.refit_cache = latest_entry | {key: BootstrapRefits(config)}
    return handle.refit_cache[key]
