"""Computes the plots of the features beside the selected one while the widget is idle."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from effect_widgets import progress
from effect_widgets.app.executor import PlanExecutor
from effect_widgets.app.job import Job, JobCancelledError
from effect_widgets.app.plan import ExplainersByName, PlanStage
from effect_widgets.app.result_cache import ViewResultCache
from effect_widgets.app.scheduler import Scheduler
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.scope import ExplainerScope
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.prediction.session import PredictionSession
from effect_widgets.settings import Settings, freeze_settings

_BATCH_SECONDS = 0.004
"""The target interval between two checks for cancellation, and so the longest that a step waits for the model lock."""
_TIME_BUDGET_SECONDS = 2.0
_MAX_PREDICTION_COUNT = 2_000_000
"""For one feature. It is a small part of the prediction cache, so the selected feature's entries are not evicted."""
_STAGES: tuple[PlanStage, ...] = ("curves", "data", "reading", "ranking")
"""The stage "search" does not depend on the feature, and a draw runs the stage "immediate"."""


@dataclass
class PrefetchedView:
    """The results and the plot of one feature. It is the ``ViewDisplay`` of the job that computes them."""

    result_cache: ViewResultCache
    effect_plot: EffectPlot | None = None

    def show_view_data(self, view_data: ViewData) -> None:
        progress.raise_if_cancelled()
        self.effect_plot = EffectPlot(view_data, self.effect_plot)
        self.effect_plot.layout.layers  # noqa: B018  # The property caches them.

    def on_idle(self) -> None:
        """Do nothing, since the plot is not displayed."""

    def clear_view(self) -> None:
        self.effect_plot = None

    def copy_view(self) -> "PrefetchedView":
        """Return a view with the same results, whose cache can be modified independently."""
        cache = self.result_cache
        return replace(self, result_cache=ViewResultCache(dict(cache.entries), dict(cache.sample_sizes)))


class FeaturePrefetcher:
    """Prefetches on its own thread, so that a step never queues behind it. It reports neither status nor errors.

    It predicts only with engines that run none of the user's code. For other models it fits the plausibility model.
    """

    def __init__(self, explainers: ExplainersByName) -> None:
        self._explainers = explainers
        self._scheduler = Scheduler(lambda *_: None)
        self._views: dict[Hashable, PrefetchedView] = {}
        """By feature name. Another thread may read a view, so none is modified once it is stored."""

    def get_view(self, feature_name: Hashable) -> PrefetchedView | None:
        return self._views.get(feature_name)

    def clear_views(self) -> None:
        self._views = {}

    def wait_until_idle(self) -> None:
        self._scheduler.wait_until_idle()

    def submit_job(self, settings: Settings, displayed_cache: ViewResultCache, displayed_job: Job) -> None:
        """Prefetch the neighbors of ``settings.feature``, until the next step cancels ``displayed_job``."""
        target = partial(self._prefetch_neighbors, settings, displayed_cache, displayed_job)
        self._scheduler.submit_job(target, _TIME_BUDGET_SECONDS, first_draw_timeout=0)

    def _prefetch_neighbors(
        self, settings: Settings, displayed_cache: ViewResultCache, displayed_job: Job, job: Job
    ) -> None:
        def raise_if_cancelled(*_: float) -> None:
            if displayed_job.is_cancelled:
                raise JobCancelledError
            job.raise_if_cancelled()

        job.wait_for_debounce()
        scope = self._explainers[settings.model].scope
        neighbors = _list_neighbors(scope.table.features, settings.feature)
        self._views = {feature.name: view for feature in neighbors if (view := self.get_view(feature.name))}
        with progress.use_monitor(progress.ProgressMonitor(raise_if_cancelled, _BATCH_SECONDS)):
            for feature in neighbors:
                raise_if_cancelled()
                with suppress(Exception):  # The error recurs, and is displayed, if the user selects the feature.
                    if settings.plausibility:
                        scope.fit_plausibility_model(feature)
                    # The predictors of a changed model are created by calling it.
                    if not displayed_cache.has_model_changed(self._explainers):
                        self._prefetch_view(_select_feature(settings, feature), job)

    def _prefetch_view(self, settings: Settings, job: Job) -> None:
        scopes = [explainer.scope for explainer in self._explainers.values()]
        prediction_count = settings.grid_size * sum(scope.n_rows * scope.stored_output_count for scope in scopes)
        if settings.refit_bands or prediction_count > _MAX_PREDICTION_COUNT or any(map(_runs_user_code, scopes)):
            return
        view = (self.get_view(settings.feature) or PrefetchedView(ViewResultCache())).copy_view()
        session = PredictionSession(selects_engine=False)
        executor = PlanExecutor(job, session, settings, self._explainers, view.result_cache, view)
        for stage in _STAGES:
            calls = executor.find_pending_calls(stage, executor.total_rows, is_final=True)
            executor.run_stage(stage, executor.total_rows, calls)
        executor.draw_view()
        progress.raise_if_cancelled()
        self._views = self._views | {settings.feature: view}


def _list_neighbors(features: list[Feature], name: Hashable) -> list[Feature]:
    """List the features after and before ``name`` on the slider, which has no stop for a dummy or derived column."""
    names = [feature.name for feature in features]
    if name not in names:
        return []
    index = names.index(name)
    return [features[neighbor] for neighbor in (index + 1, index - 1) if 0 <= neighbor < len(features)]


def _select_feature(settings: Settings, feature: Feature) -> Settings:
    """Return the settings that ``AppState`` has after ``feature`` is selected."""
    changes: dict[str, object] = {"feature": feature.name, "grid": None, "at": None}
    if settings.anchor is not None:
        changes["anchor"] = feature.encoding.decode_value(feature.first_encoded_value)
    if settings.color_by == feature.name:
        changes["color_by"] = None
    return freeze_settings(settings, **changes)


def _runs_user_code(scope: ExplainerScope) -> bool:
    """Return whether a prediction calls the model, or a function that was passed as an option."""
    options = scope.model_options
    if options.transform is not None or callable(options.response) or isinstance(scope.table.options.derived, Mapping):
        return True
    return scope.calls_model
