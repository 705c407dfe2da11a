"""A view's final data in one synchronous pass, for reports and figures."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from effect_widgets import progress
from effect_widgets.app import refit_bands
from effect_widgets.app.plan import AnyPlannedCall, ExplainersByName, PlannedCall, build_plan
from effect_widgets.notes import Note, NoteKind
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.prediction.session import RESTART_ERRORS, PredictionSession, run_in_session
from effect_widgets.settings import Settings, freeze_settings, select_output

type SharedResults = list[tuple[AnyPlannedCall, object]]

_LIVE_ONLY_ROLES = (roles.RANKING, roles.CONTRAST, roles.READING)


def run_with_explainers[T](explainers: ExplainersByName, work: Callable[[ExplainersByName], T]) -> T:
    """Call ``work`` with ``explainers`` bound to one session, so that all its results use one version of each model."""

    def run_work(session: PredictionSession) -> T:
        return work({name: explainer.replace_scope(session=session) for name, explainer in explainers.items()})

    return run_in_session(run_work)


def compute_final_view_data(
    settings: Settings,
    explainers: ExplainersByName,
    max_rows: int | None = None,
    shared_results: SharedResults | None = None,
) -> ViewData:
    """Compute a view on at most ``max_rows`` rows, without the results that only the widget displays.

    New results are appended to ``shared_results``, so views that share that list compute equal calls once.
    If ratios are undefined for the feature, the view has differences instead, and a note that says so.
    """
    try:
        return _compute_view_data(settings, explainers, max_rows, shared_results)
    except ValueError as error:
        if not settings.ratio or isinstance(error, RESTART_ERRORS):
            raise
    view_data = _compute_view_data(freeze_settings(settings, ratio=False), explainers, max_rows, shared_results)
    return replace(view_data, notes=(Note(NoteKind.RATIOS_REPLACED),))


def _compute_view_data(
    settings: Settings, explainers: ExplainersByName, max_rows: int | None, shared_results: SharedResults | None
) -> ViewData:
    table = explainers[settings.model].scope.table
    sample_size = min(max_rows or table.n_rows, table.n_rows)
    results = [] if shared_results is None else shared_results
    explainers = refit_bands.attach_refits(settings, explainers)
    explainers = {name: select_output(explainer, settings.output) for name, explainer in explainers.items()}

    def get_result[T](call: PlannedCall[T]) -> T | None:
        for other, result in results:
            if other == call and other.sample_size == call.sample_size:
                return cast("T", result)
        return None

    while True:
        plan = build_plan(settings, explainers, sample_size, sample_size, get_result)
        calls = [call for call in plan if call.role not in _LIVE_ONLY_ROLES]
        pending_calls = [call for call in calls if get_result(call) is None]
        if not pending_calls:
            break
        # The arguments of a search depend on the other results.
        next_calls = [call for call in pending_calls if call.stage != "search"] or pending_calls
        results += progress.map_with_progress(lambda call: (call, call.run_method(explainers)), next_calls)
    row_counts = {name: explainer.n_rows for name, explainer in explainers.items()}
    results_by_key = {call.result_key: get_result(call) for call in calls}
    return ViewData(settings, table, row_counts, sample_size, results_by_key, planned_keys=list(results_by_key))
