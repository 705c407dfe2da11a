"""Progressive refinement: a small sample first, then larger ones until the plot uses every row."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import Any

from effect_widgets import progress
from effect_widgets.app import background_imports, refit_bands
from effect_widgets.app.executor import PlanExecutor, ViewDisplay
from effect_widgets.app.job import STATUS_DELAY_SECONDS, DeadlineExceededError, Job, ModelBusyError
from effect_widgets.app.plan import AnyPlannedCall, ExplainersByName, PlanStage
from effect_widgets.app.result_cache import ViewResultCache
from effect_widgets.models.callable_model import ModelChangedError
from effect_widgets.prediction.session import PredictionSession, run_in_session
from effect_widgets.settings import Settings

MAX_INITIAL_SAMPLE_SIZE = 20_000
_MIN_SAMPLE_SIZE = 6

# Time limits for each of a stage's first three calls. A forecast assumes that all are as slow as the first, ICE.
_FIRST_DRAW_SECONDS = 0.1
_WHILE_COMPILING_SECONDS = 1.0
_STEP_SECONDS = 3.0
_MAX_TIMED_CALLS = 3
_MAX_CALLS_BEFORE_ENGINES = 12

_READING_SECONDS = 0.01


def refine_view(
    job: Job,
    settings: Settings,
    explainers: ExplainersByName,
    result_cache: ViewResultCache,
    display: ViewDisplay,
    validate_cache_first: bool = False,
) -> None:
    """Draw the view on samples of increasing size, up to all the rows. Restart if a model changes meanwhile.

    The view is drawn without the calls that fail. If that leaves nothing, it is cleared and the error is raised.
    """

    def refine_in_session(session: PredictionSession) -> None:
        def run_pass(bound_explainers: ExplainersByName, is_first_pass: bool, **options: Any) -> None:
            executor = PlanExecutor(job, session, settings, bound_explainers, result_cache, display, **options)
            with _attribute_errors_to_training(job, executor):
                _Refinement(job, executor, display).run_all_stages(validate_cache_first and is_first_pass)

        refit_errors = {}
        has_pending_refits = bool(refit_bands.find_pending_refits(settings, explainers))
        if has_pending_refits:
            run_pass(explainers, is_first_pass=True, has_pending_refits=True)
            refit_errors = refit_bands.run_refits(job, settings, explainers)
        with_refits = refit_bands.attach_refits(settings, explainers, refit_errors)
        run_pass(with_refits, is_first_pass=not has_pending_refits, refit_errors=refit_errors)

    try:
        run_in_session(refine_in_session, selects_engine=False)
    except ModelBusyError:
        raise
    except BaseException:
        if not job.is_cancelled and not job.is_paused:
            job.record_failure()
            result_cache.mark_failed(_read_version_tokens(explainers))
            display.clear_view()
        raise


@contextmanager
def _attribute_errors_to_training(job: Job, executor: PlanExecutor) -> Iterator[None]:
    """Restart the block instead of failing if a model has changed, since one that is being fitted raises anything."""
    try:
        yield
    except Exception as error:
        is_changed = isinstance(error, ModelChangedError)
        if job.overlaps_cell and (is_changed or any(item.is_stale for item in executor.predictors.predictors)):
            raise ModelBusyError from None  # The cell may go on training the model, without any call of ``fit``.
        if not is_changed:
            executor.predictors.raise_if_stale()
        raise


def _read_version_tokens(explainers: ExplainersByName) -> dict[Hashable, object]:
    """Return the token of each model's current version, or None for a model that cannot predict."""
    version_tokens: dict[Hashable, object] = dict.fromkeys(explainers)
    for name, explainer in explainers.items():
        with suppress(Exception):
            version_tokens[name] = explainer.scope.get_predictors().version_token
    return version_tokens


def list_sample_sizes(total_rows: int) -> list[int]:
    """List sample sizes in descending order, by halving ``total_rows``."""
    sample_sizes = [total_rows]
    while sample_sizes[-1] > _MIN_SAMPLE_SIZE:
        sample_sizes.append(-(-sample_sizes[-1] // 2))
    return sample_sizes


class _Refinement:
    """Chooses the order of the stages and the sample size of each step. ``executor`` does the work."""

    def __init__(self, job: Job, executor: PlanExecutor, display: ViewDisplay) -> None:
        self._job = job
        self._executor = executor
        self._display = display
        self._sample_sizes = list_sample_sizes(executor.total_rows)

    def run_all_stages(self, validate_cache_first: bool) -> None:
        """Draw a first plot quickly, and refine it until it is final."""
        executor = self._executor
        if self._job.is_inline and executor.predictors.call_overhead_seconds > STATUS_DELAY_SECONDS:
            self._job.report_progress()  # An inline job has no timer thread to show the status.
        if validate_cache_first:
            executor.verify_inherited_results()
        else:  # Otherwise the widget is about to be displayed, and its first plot is waiting.
            self._run_data_stage_before_first_draw()
        if not executor.has_displayed_plot:
            self._select_engines_before_many_calls()
        self._update_view()
        self._job.wait_for_debounce()
        if not validate_cache_first:
            executor.verify_inherited_results()
        if executor.retry_inherited_failures() or executor.find_pending_calls("reading"):
            self._update_view(wait_for_readings=True)
        self._refine_until_engines_are_ready()
        self._refine_to_all_rows()

    def _select_engines_before_many_calls(self) -> None:
        """Select the engines now unless that waits for numba. The model's own cost for a row grows with the columns."""
        predictors = self._executor.get_planned_predictors()
        call_count = len(self._executor.find_pending_calls("curves"))
        if call_count > _MAX_CALLS_BEFORE_ENGINES and predictors.pending_loader is None:
            predictors.select_engines()

    def _run_data_stage_before_first_draw(self) -> None:
        """Fit a new feature's plausibility model now, so that its curves are not drawn solid and then dashed.

        A view's very first plot does not wait, since that may import scikit-learn and search for column dependencies.
        """
        has_imports = self._job.is_inline or background_imports.SKLEARN_TREE_LOADER.is_finished
        if self._executor.has_displayed_plot and has_imports:
            with suppress(DeadlineExceededError), self._job.track_progress(_FIRST_DRAW_SECONDS):
                self._executor.run_calls(self._executor.find_pending_calls("data"))

    def _refine_until_engines_are_ready(self) -> None:
        """Do the work that needs no fast engine, and then wait for those engines."""
        executor = self._executor
        engine_loader = executor.get_planned_predictors().pending_loader
        is_small_table = executor.total_rows <= MAX_INITIAL_SAMPLE_SIZE
        should_try_all_rows = engine_loader is not None and is_small_table
        if should_try_all_rows and self._try_sample_size("curves", executor.total_rows, _WHILE_COMPILING_SECONDS):
            self._update_view(wait_for_readings=True)
        if calls := executor.find_pending_calls("data"):
            background_imports.wait_for_loader(background_imports.SKLEARN_TREE_LOADER, self._job)
            if engine_loader and not is_small_table and not self._job.is_inline:
                engine_loader.start_loading()  # Most rows depend on it, so it loads in parallel.
            executor.run_calls(calls)
            self._update_view()
        self._display.on_idle()
        if engine_loader:
            background_imports.wait_for_loader(engine_loader, self._job)
        executor.get_planned_predictors().select_engines()

    def _refine_to_all_rows(self) -> None:
        """Alternate between the rankings and the curves until both use all their rows."""
        executor = self._executor
        if calls := executor.find_pending_calls("search"):
            executor.run_calls(calls)
            self._update_view()
        self._run_diagnoses_if_curves_are_final()
        while stages := self._list_unfinished_stages():
            for stage in stages:
                if executor.find_pending_calls(stage):
                    completed_size = 0
                else:
                    completed_size = executor.get_sample_size(stage)
                larger_sizes = [size for size in self._sample_sizes if size > completed_size]
                time_limit = max(_STEP_SECONDS, executor.predictors.call_overhead_seconds)
                self._run_largest_sample(stage, larger_sizes or [executor.total_rows], time_limit)
                executor.verify_models_unchanged()
                self._update_view(wait_for_readings=True, is_final=True)
                self._display.on_idle()
            self._run_diagnoses_if_curves_are_final()
        self._update_view(wait_for_readings=True, is_final=True)

    def _run_diagnoses_if_curves_are_final(self) -> None:
        """Diagnose one model at a time, and draw its findings."""
        executor = self._executor

        def run_and_draw(call: AnyPlannedCall) -> None:
            executor.run_calls([call])
            executor.verify_models_unchanged()
            self._update_view(is_final=True)

        calls = executor.find_pending_calls("diagnosis", is_final=True)
        if calls and "curves" not in self._list_unfinished_stages():
            progress.map_with_progress(run_and_draw, calls)

    def _list_unfinished_stages(self) -> list[PlanStage]:
        executor = self._executor
        stages: list[PlanStage] = ["ranking", "curves"]
        return [stage for stage in stages if executor.find_pending_calls(stage, executor.total_rows, is_final=True)]

    def _run_largest_sample(self, stage: PlanStage, sample_sizes: list[int], time_limit: float) -> None:
        """Run ``stage`` at the largest of ``sample_sizes`` that fits ``time_limit``, or else at the smallest."""
        for sample_size in sample_sizes[:-1]:
            if self._try_sample_size(stage, sample_size, time_limit):
                return
        self._try_sample_size(stage, sample_sizes[-1], inf)

    def _try_sample_size(self, stage: PlanStage, sample_size: int, time_limit: float) -> bool:
        """Run ``stage`` at ``sample_size``. Return False if that is forecast to exceed ``time_limit`` for each call."""
        calls = self._executor.find_pending_calls(stage, sample_size, is_final=True)
        try:
            with self._job.track_progress(time_limit * min(len(calls), _MAX_TIMED_CALLS)):
                self._executor.run_stage(stage, sample_size, calls)
        except DeadlineExceededError:
            return False
        return True

    def _update_view(self, wait_for_readings: bool = False, is_final: bool = False) -> None:
        """Compute what a draw requires, on a first sample if there is none, and draw."""
        executor = self._executor
        # Single rows come first, since they measure the model's speed before a sample size is chosen.
        # With slow calls they are coalesced with the first sample instead.
        if not executor.predictors.has_slow_calls:
            executor.run_calls(executor.find_pending_calls("immediate", is_final=is_final))
        if executor.find_pending_calls("curves"):
            initial_sizes = [size for size in self._sample_sizes if size <= MAX_INITIAL_SAMPLE_SIZE]
            self._run_largest_sample("curves", initial_sizes, _FIRST_DRAW_SECONDS)
        executor.run_calls(executor.find_pending_calls("immediate", is_final=is_final))
        readings = executor.find_pending_calls("reading", is_final=is_final)
        if readings and (wait_for_readings or self._has_fast_readings()):
            time_limit = inf if wait_for_readings else _READING_SECONDS
            with suppress(DeadlineExceededError), self._job.track_progress(time_limit):
                executor.run_calls(readings)
        executor.draw_view()

    def _has_fast_readings(self) -> bool:
        # Forecasts are calibrated on whole grids, and underestimate one point for each of very many rows.
        is_small_sample = self._executor.get_sample_size("curves") <= MAX_INITIAL_SAMPLE_SIZE
        return is_small_sample and self._executor.predictors.call_overhead_seconds < _READING_SECONDS
