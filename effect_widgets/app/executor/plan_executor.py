"""Runs the calls of a plan in one prediction session, and displays their results."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

from effect_widgets import progress
from effect_widgets.app.executor import failures
from effect_widgets.app.job import Job
from effect_widgets.app.plan import AnyPlannedCall, ExplainersByName, PlanStage, build_plan
from effect_widgets.app.result_cache import CachedResult, DisplayedVersion, ViewResultCache
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.roles import ResultKey
from effect_widgets.plotting.views.view_data import REFIT_BAND, CallFailure, ViewData
from effect_widgets.prediction.dry_run import DryRun
from effect_widgets.prediction.predictor import Predictor
from effect_widgets.prediction.predictor_group import PredictorGroup
from effect_widgets.prediction.session import PredictionSession
from effect_widgets.settings import Settings, freeze_settings, select_output

_REDRAW_SECONDS = 0.7
_MAX_REDRAW_FRACTION = 0.1
"""The limit on the time spent on partial draws. Both their number and their duration grow with the features."""


class ViewDisplay(Protocol):
    """Receives the data of a view. The widget's panels implement it."""

    def show_view_data(self, view_data: ViewData, /) -> None:
        """Draw ``view_data``."""

    def on_idle(self) -> None:
        """Add the details that are deferred while the user drags a control."""

    def clear_view(self) -> None:
        """Remove the plot."""


class PlanExecutor:
    """Computes the plan of ``settings`` at the sample sizes that its caller chooses, into ``result_cache``.

    A call that raises is cached with its error, and the view is drawn without it. ``refit_errors`` has the errors of
    the models whose requested refits could not be fitted.
    """

    def __init__(
        self,
        job: Job,
        session: PredictionSession,
        settings: Settings,
        explainers: ExplainersByName,
        result_cache: ViewResultCache,
        display: ViewDisplay,
        has_pending_refits: bool = False,
        refit_errors: Mapping[Hashable, Exception] | None = None,
    ) -> None:
        self._job = job
        self._session = session
        self._settings = settings
        self._result_cache = result_cache
        self._display = display
        self._has_pending_refits = has_pending_refits
        self._refit_errors = refit_errors or {}
        self._explainers = dict(explainers)
        self._predictors_by_model: dict[Hashable, PredictorGroup] = {}
        self._version_tokens: dict[Hashable, object] = {}
        self._model_errors: dict[Hashable, Exception] = {}
        """For each model that cannot predict at all, the error with which all its calls fail."""
        for name in explainers:
            self._bind_model(name)
        self._plans: dict[tuple[int, int], list[AnyPlannedCall]] = {}
        """By sample size and ranking sample size. Each new result clears it."""
        self._next_draw_time = self._job.clock.get_time() + _REDRAW_SECONDS
        self.total_rows = max(explainer.n_rows for explainer in explainers.values())
        self.predictors = PredictorGroup.merge_groups(self._predictors_by_model.values())

        session.pin_predictors(self.predictors.predictors)
        result_cache.entries = {
            key: entry
            for key, entry in result_cache.entries.items()
            if entry.version_tokens == self._list_version_tokens(entry.call)
        }
        self._inherited_failures = {entry for entry in result_cache.entries.values() if entry.error is not None}
        # Results of earlier jobs are reused at once, and verified when the user stops dragging.
        self._inherited_probes = result_cache.collect_probes()
        session.defer_verification(self._inherited_probes)

    def _bind_model(self, name: Hashable) -> None:
        """Bind the explainer ``name`` to the session, and record its model's current version."""
        with failures.capture_error() as errors:
            explainer = select_output(self._explainers[name], self._settings.output)
            self._explainers[name] = explainer.replace_scope(session=self._session)
            self._predictors_by_model[name] = explainer.scope.get_predictors()
            self._version_tokens[name] = self._predictors_by_model[name].version_token
        if errors:
            self._exclude_model(name, errors[0])

    def _list_version_tokens(self, call: AnyPlannedCall) -> list[object]:
        return [self._version_tokens.get(name) for name in call.model_names]

    def _exclude_model(self, name: Hashable, error: Exception) -> None:
        """Make every call of the model ``name`` fail with ``error``. The view cannot do without the selected model."""
        if name == self._settings.model:
            raise error
        self._job.record_failure()
        self._model_errors[name] = error
        self._predictors_by_model[name] = PredictorGroup([])
        cache = self._result_cache
        cache.entries = {key: entry for key, entry in cache.entries.items() if name not in entry.call.model_names}

    @property
    def has_displayed_plot(self) -> bool:
        """Whether this job or an earlier one has drawn the view."""
        return self._result_cache.displayed_version is not None

    def get_planned_predictors(self) -> PredictorGroup:
        """Return the predictors of the models that the plan has calls for."""
        model_names = {call.model_name for call in self._get_plan()}
        return PredictorGroup.merge_groups(self._predictors_by_model[name] for name in model_names)

    def get_sample_size(self, stage: PlanStage) -> int:
        """Return the sample size at which ``stage`` was last completed, or all the rows."""
        return self._result_cache.sample_sizes.get(stage, self.total_rows)

    def _get_plan(self, stage: PlanStage | None = None, sample_size: int | None = None) -> list[AnyPlannedCall]:
        """Return the plan at the current sample sizes, or with ``sample_size`` for ``stage``."""
        curves_size = self.get_sample_size("curves")
        ranking_size = self.get_sample_size("ranking")
        if sample_size and stage in ("curves", "reading"):
            curves_size = sample_size
        elif sample_size and stage == "ranking":
            ranking_size = sample_size
        if (curves_size, ranking_size) not in self._plans:
            self._plans[curves_size, ranking_size] = build_plan(
                self._settings, self._explainers, curves_size, ranking_size, self._result_cache.get_result
            )
        return self._plans[curves_size, ranking_size]

    def find_pending_calls(
        self, stage: PlanStage, sample_size: int | None = None, is_final: bool = False
    ) -> list[AnyPlannedCall]:
        """Return the calls of ``stage`` that have no result. With ``is_final``, it must be the selected engine's."""

        def is_pending(call: AnyPlannedCall) -> bool:
            entry = self._result_cache.get_entry(call)
            if entry is None or entry.call.sample_size < call.sample_size:
                return True
            return is_final and entry.fast_engine_count != self._predictors_by_model[call.model_name].fast_engine_count

        return [call for call in self._get_plan(stage, sample_size) if call.stage == stage and is_pending(call)]

    def run_stage(self, stage: PlanStage, sample_size: int, calls: list[AnyPlannedCall]) -> None:
        """Run ``calls``, which are those pending for ``stage``, and make ``sample_size`` its current size."""
        optional_calls = []
        if stage == "curves":
            optional_calls = [*self.find_pending_calls("immediate"), *self.find_pending_calls("reading", sample_size)]
        self.run_calls(calls, optional_calls)
        self._result_cache.sample_sizes[stage] = sample_size

    def run_calls(self, calls: list[AnyPlannedCall], optional_calls: Sequence[AnyPlannedCall] = ()) -> None:
        """Run ``calls``, and ``optional_calls`` too if they can share a call of the model.

        Results that are not independent are cached only once all have been computed.
        """
        if not calls:
            return
        if self._prefetch_predictions(calls, optional_calls):
            calls = [*calls, *optional_calls]
        dependent_entries: dict[ResultKey, CachedResult] = {}

        def run_and_store(call: AnyPlannedCall) -> None:
            if call.is_independent:
                entries = self._result_cache.entries
            else:
                entries = dependent_entries
            entries[call.result_key] = self._run_call(call)
            self._plans = {}
            is_redraw_due = self._job.clock.get_time() > self._next_draw_time
            if call.is_independent and call.stage == "curves" and is_redraw_due:
                with self._job.track_progress():
                    self.draw_view()
                self._job.first_draw_event.set()

        progress.map_with_progress(run_and_store, calls)
        self._result_cache.entries.update(dependent_entries)

    def _run_call(self, call: AnyPlannedCall) -> CachedResult:
        name = call.model_name
        for model_name in call.model_names:
            if model_name in self._model_errors:
                return CachedResult(call, None, [object()], 0, {}, self._model_errors[model_name])
        fast_engine_count = self._predictors_by_model[name].fast_engine_count
        result = None
        with self._session.capture_probes() as probes:
            with failures.capture_error() as errors:
                result = call.run_method(self._explainers)
            if errors and call.has_refit_band:
                with failures.capture_error():
                    result = call.run_method({name: self._explainers[name].replace_scope(refits=None)})
        if errors:  # A model that is being refitted can raise anything.
            self._job.record_failure()
            self.predictors.raise_if_stale()
        return CachedResult(call, result, self._list_version_tokens(call), fast_engine_count, probes, *errors)

    def retry_inherited_failures(self) -> bool:
        """Repeat the calls that failed in an earlier job, since an error may be transient. Return whether any had."""
        calls = [entry.call for entry in self._result_cache.entries.values() if entry in self._inherited_failures]
        self._inherited_failures = set()
        self.run_calls(calls)
        return bool(calls)

    def _prefetch_predictions(self, calls: Sequence[AnyPlannedCall], optional_calls: Sequence[AnyPlannedCall]) -> bool:
        """Coalesce the predictions of each model with slow calls, and return whether there were any."""
        has_prefetched = False
        for name, predictors in self._predictors_by_model.items():
            if not predictors.supports_coalescing:
                continue
            dry_run = DryRun(self._session)
            explainers = {name: self._explainers[name].replace_scope(session=dry_run)}
            _record_requests(calls, explainers)
            if dry_run.has_requests:
                _record_requests(optional_calls, explainers)
                dry_run.prefetch_predictions()
                has_prefetched = True
        return has_prefetched

    def verify_inherited_results(self) -> None:
        """Raise ``ModelChangedError`` if a cached result of an earlier job no longer matches its model."""
        used_keys = [key for key in self._result_cache.collect_probes() if key in self._inherited_probes]
        probes = {key: self._inherited_probes[key] for key in used_keys}
        names_by_group: dict[tuple[Predictor, ...], list[Hashable]] = {}
        for name, group in self._predictors_by_model.items():  # Segments share their predictors.
            names_by_group.setdefault(tuple(group.predictors), []).append(name)
        for predictors, names in names_by_group.items():
            with failures.capture_error() as errors:
                PredictorGroup(predictors).verify_probes(probes)
            for name in names if errors else ():
                self._exclude_model(name, errors[0])

    def verify_models_unchanged(self) -> None:
        """Raise ``ModelChangedError`` if a model has changed during this job."""
        self._session.verify_models_unchanged()

    def draw_view(self) -> None:
        """Display the current results, and evict those that the plan no longer has.

        If failures leave nothing to draw, raise the first error, unless a larger sample or a retry may yet succeed.
        """
        self.run_calls(self.find_pending_calls("immediate"))
        start_time = self._job.clock.get_time()
        cache = self._result_cache
        cache.entries = {call.result_key: entry for call in self._get_plan() if (entry := cache.get_entry(call))}
        if blocking_entries := failures.list_blocking_failures(self._settings, cache.entries.values()):
            self._raise_if_final(blocking_entries)
            return
        view_data = self._build_view_data()
        if self._job.overlaps_cell:
            self._verify_opaque_models()
        self.predictors.raise_if_stale()
        self._job.raise_if_cancelled()
        if not view_data.is_equivalent_to(cache.view_data):
            self._display.show_view_data(view_data)
            cache.view_data = view_data
        cache.displayed_version = DisplayedVersion(self._settings, self._version_tokens)
        cache.failed_tokens = {name: self._version_tokens.get(name) for name in self._model_errors}
        self._job.refresh_status()
        now = self._job.clock.get_time()
        self._next_draw_time = now + max(_REDRAW_SECONDS, (now - start_time) / _MAX_REDRAW_FRACTION)

    def _verify_opaque_models(self) -> None:
        """Raise ``ModelChangedError`` if a model has changed that shows it only in its predictions."""
        for predictor in self.predictors.predictors:
            with failures.capture_error() as errors:
                if predictor.needs_probes:
                    predictor.verify_probe(predictor.validation_probe)
            if errors:
                self._job.record_failure()

    def _raise_if_final(self, failed_entries: list[CachedResult]) -> None:
        if self._inherited_failures.intersection(failed_entries) or self.find_pending_calls("curves", self.total_rows):
            return
        raise next(entry.error for entry in failed_entries if entry.error is not None)

    def _build_view_data(self) -> ViewData:
        settings = self._settings
        entries = self._result_cache.entries
        explainer = self._explainers[settings.model]
        results = {key: entry.result for key, entry in entries.items() if entry.result is not None}
        empty_profile = None
        if settings.view == "effect" and (roles.PROFILE, settings.model) not in results:
            empty_profile = failures.replace_failed_profile(explainer, settings, self._get_plan())
        if any(role == roles.SENSITIVITY for role, _ in entries.keys() - results.keys()):
            settings = freeze_settings(settings, rank_by="pdp")  # The summaries suffice for this ranking.
            results = {key: result for key, result in results.items() if key[0] != roles.SENSITIVITY}
        return ViewData(
            settings,
            explainer.scope.table,
            {name: explainer.n_rows for name, explainer in self._explainers.items()},
            self._get_displayed_sample_size(),
            results,
            self._has_pending_refits,
            self._collect_failures(),
            empty_profile,
            list(entries),
            pending_keys=[call.result_key for call in self._get_plan() if call.result_key not in entries],
            version_tokens=self._version_tokens,
        )

    def _collect_failures(self) -> dict[ResultKey, CallFailure]:
        failures_by_key: dict[ResultKey, CallFailure] = {}
        for entry in self._result_cache.entries.values():
            if entry.error is not None and failures.is_displayed_call(entry.call):
                is_final = self._is_final_call(entry.call)
                failures_by_key[failures.get_failure_key(entry)] = CallFailure(entry.error, is_final)
        for name, error in self._refit_errors.items():
            failures_by_key[REFIT_BAND, name] = CallFailure(error, is_final=True)
        return failures_by_key

    def _is_final_call(self, call: AnyPlannedCall) -> bool:
        """Return whether ``call`` has all the rows that refinement would give it."""
        final_calls = [other for other in self._get_plan(call.stage, self.total_rows) if other.role == call.role]
        return any(other.key == call.key and other.sample_size <= call.sample_size for other in final_calls)

    def _get_displayed_sample_size(self) -> int:
        if not self.find_pending_calls("curves", self.total_rows):
            return self.total_rows
        calls = [entry.call for entry in self._result_cache.entries.values()]
        sample_sizes = [call.sample_size for call in calls if call.stage == "curves" and call.is_independent]
        return min(sample_sizes, default=self.get_sample_size("curves"))


def _record_requests(calls: Sequence[AnyPlannedCall], explainers: ExplainersByName) -> None:
    """Run those ``calls`` that are for ``explainers``, whose session is a dry run, and discard their results."""

    def run_call(call: AnyPlannedCall) -> None:
        # Placeholders can be outside a method's domain, and a real error recurs in the real run.
        with failures.capture_error():
            call.run_method(explainers)

    model_calls = [call for call in calls if call.model_names == list(explainers) and call.requires_predictions]
    progress.map_with_progress(run_call, model_calls)
