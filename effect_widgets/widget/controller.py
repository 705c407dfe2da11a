"""Connects the state of an ``ExplainerWidget`` to its panels, and submits a job for each change."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from effect_widgets.app.caller_context import CallerContext
from effect_widgets.app.job import Job, JobStatus
from effect_widgets.app.refinement import refine_view
from effect_widgets.app.scheduler import Scheduler
from effect_widgets.app.selection import find_notable_row
from effect_widgets.app.state import AppState
from effect_widgets.explainer import Explainer
from effect_widgets.export.code import generate_view_code
from effect_widgets.plotting.scene.overview import Overview
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.views.snapshot import (
    Snapshot,
    build_effect_snapshot,
    build_overview_snapshot,
    build_pairs_snapshot,
)
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.settings import PartialSelection, Settings, get_displayed_explainer
from effect_widgets.widget.components import create_style_sheet
from effect_widgets.widget.controls.status_bar import StatusBar
from effect_widgets.widget.controls.toolbar import Toolbar
from effect_widgets.widget.live_box import LiveBox
from effect_widgets.widget.panels.base import ViewPanel
from effect_widgets.widget.panels.effect import EffectPanel
from effect_widgets.widget.panels.export import ExportPanel
from effect_widgets.widget.panels.overview import OverviewPanel
from effect_widgets.widget.panels.pairs import PairsPanel
from effect_widgets.widget.updates import observe_user_change, suppress_callbacks

_DRAW_TIMEOUT_SECONDS = 0.15
"""How long a change of an option blocks for its first plot."""
_DISPLAY_TIMEOUT_SECONDS = 1.0
"""How long creating or displaying the widget blocks for its first plot."""
_LAZY_PANEL_TYPES = {"overview": OverviewPanel, "pairs": PairsPanel}


class WidgetController:
    """Fills ``box`` with the panels, and runs the jobs that keep them consistent with ``state``.

    ``owned_explainers`` are those that the widget created. Only their predictions are released on suspension, since
    the user may still be working with the others.
    """

    def __init__(self, box: LiveBox, state: AppState, owned_explainers: Sequence[Explainer]) -> None:
        self._box = box
        self._state = state
        self._owned_explainers = owned_explainers
        self._submitted_settings: Settings | None = None
        self._is_suspended = False
        self._scheduler = Scheduler(self._show_status)
        self._status_bar = StatusBar(self._scheduler.pause_job, self._scheduler.resume_job)
        self._export_panel = ExportPanel()
        self._toolbar = Toolbar(state, self._status_bar.progress_box, self._export_panel.toggle_button)
        observe_user_change(self._export_panel.toggle_button, lambda _: self._submit_job())
        self.effect_panel = EffectPanel(state, box)
        self._panels: dict[str, ViewPanel] = {"effect": self.effect_panel}
        self._header_widgets = (
            create_style_sheet(box._snapshots.hide_css_rule),
            self._toolbar.box,
            self._export_panel.box,
            self._status_bar.message_html,
        )

    def submit_first_job(self) -> None:
        """Transfer the scheduler and the components to the box, which closes them, and draw the first plot."""
        self._box._retained_components = (self._toolbar, self._panels, self._header_widgets)
        self._box._scheduler = self._scheduler
        self._submit_job(_DISPLAY_TIMEOUT_SECONDS)

    @property
    def _is_open(self) -> bool:
        return self._box._scheduler is not None

    @property
    def error(self) -> BaseException | None:
        """The exception that ended the latest job, or None."""
        return self._scheduler.error if self._is_open else None

    def get_panel(self, view: str) -> ViewPanel:
        """Return the panel of ``view``, which is created on first use."""
        if view not in self._panels:
            self._panels[view] = _LAZY_PANEL_TYPES[view](self._state, self._box)
        return self._panels[view]

    def submit_if_settings_changed(self) -> None:
        if self._is_open and self._state.freeze_if_consistent() != self._submitted_settings:
            self._box._is_page_loading = False
            with suppress_callbacks():
                self._export_panel.toggle_button.value = False
            self._submit_job()

    def submit_if_model_changed(self) -> None:
        if not self._is_open or not self._scheduler.is_idle or self._is_suspended:
            return
        if self.get_panel(self._state.view).result_cache.has_model_changed(self._state.explainers):
            self._submit_job(first_draw_timeout=0)

    def submit_before_display(self) -> None:
        """Submit a job unless the first one has yet to draw, since the model may have changed after the last draw."""
        if self.get_panel(self._state.view).result_cache.displayed_version or self.error:
            self._submit_job(_DISPLAY_TIMEOUT_SECONDS, validate_cache_first=True)

    def recompute_results(self) -> None:
        """Discard every prediction, adopt the caller's context for later jobs, and submit one."""
        for explainer in self._state.explainers.values():
            explainer.refresh()
        if self._is_open:
            self._scheduler.base_context = CallerContext()
        self._submit_job()

    def suspend_jobs(self) -> None:
        """Cancel the running job and release the results, until the next job is submitted."""
        if self._is_open:
            self._is_suspended = True
            self._scheduler.submit_job(self._release_results, None, first_draw_timeout=0)

    def resume_jobs(self) -> None:
        """Redraw if the widget was suspended, or was drawn for a host that had no viewer."""
        if self._state.is_state_persisted:
            self._state.is_state_persisted = False
            self.effect_panel.result_cache.view_data = None
            self._submit_job()
        elif self._is_suspended:
            self._submit_job()

    def wait_until_final(self) -> None:
        """Block until the plot and its snapshot are final, regardless of ``time_budget``."""
        if self._is_open and (self._scheduler.is_idle or self._is_suspended):
            self._submit_job(first_draw_timeout=0)  # The model may have changed since the last job.
        self.submit_if_settings_changed()
        if self._is_open:
            self._scheduler.wait_until_done()
        self._box._flush_deferred_draws()
        self._box._snapshots.update_outputs(self.build_snapshot)

    def get_view_data(self, view: str) -> ViewData | None:
        """Return the displayed data of ``view``. A suspended widget has released it, so it is recomputed first."""
        if self._is_suspended:
            self.wait_until_final()
        return self.get_panel(view).result_cache.view_data

    def wait_for_final_plot(self) -> tuple[Scene | Overview, ViewData]:
        """Return the final plot of the current view and its data. Raise RuntimeError if there is none."""
        self.wait_until_final()
        panel = self.get_panel(self._state.view)
        if panel.displayed_plot is None or panel.result_cache.view_data is None:
            message = "There is no plot, since the last choice failed or the widget is closed."
            raise RuntimeError(message) from self.error
        return panel.displayed_plot, panel.result_cache.view_data

    def build_snapshot(self) -> Snapshot | None:
        """Return a snapshot of the displayed plot, or None if it is absent or stale."""
        settings = self._submitted_settings
        if self.error:  # Only its type is reported, since its message may identify a row.
            return None, [f"There is no picture: the last choice failed with {type(self.error).__name__}."]
        if settings is None or self._is_plot_stale(settings):
            return None
        if settings.view == "effect":
            effect_plot = self.effect_panel.effect_plot
            if effect_plot:
                return build_effect_snapshot(effect_plot, self._state.is_row_requested)
            return None
        plot = self._panels[settings.view].displayed_plot
        view_data = self._panels[settings.view].result_cache.view_data
        if plot is None or view_data is None:
            return None
        if isinstance(plot, Scene):
            return build_pairs_snapshot(view_data, plot)
        return build_overview_snapshot(view_data, plot)

    def _is_plot_stale(self, settings: Settings) -> bool:
        return self._panels[settings.view].result_cache.is_stale(settings, self._state.explainers)

    def _show_status(self, status: JobStatus, fraction_done: float, error: BaseException | None) -> None:
        settings = self._submitted_settings
        is_stale = False
        if settings is not None and status in ("working", "paused"):
            is_stale = self._is_plot_stale(settings)
        view_data = self._panels[settings.view].result_cache.view_data if settings else None
        self._status_bar.show_status(status, fraction_done, error, is_stale, view_data, self._state.is_row_hidden)
        self._box._schedule_snapshot(status)
        if status in ("paused", "failed"):
            self._export_panel.show_placeholder(status)

    def _submit_job(
        self, first_draw_timeout: float = _DRAW_TIMEOUT_SECONDS, validate_cache_first: bool = False
    ) -> None:
        """Synchronize the controls with the state, and submit the job that draws its view.

        With ``validate_cache_first``, the job checks that the models are unchanged before it draws cached results.
        """
        settings = self._state.freeze_if_consistent()
        if settings is None or not self._is_open:
            return
        panel = self.get_panel(settings.view)
        self._submitted_settings = settings
        self._is_suspended = False
        self._box._snapshots.cancel_update()
        target = partial(self._run_job, panel, settings, validate_cache_first)
        with self._box._batcher.hold_messages():  # The controls are painted in the same frame as the first plot.
            self._sync_controls(panel, settings)
            self._scheduler.submit_job(target, self._state.time_budget, first_draw_timeout)
            self._box._flush_deferred_draws()

    def _sync_controls(self, panel: ViewPanel, settings: Settings) -> None:
        self._toolbar.sync_controls(settings)
        panel.sync_controls(settings)
        if self._status_bar.status in ("paused", "failed"):
            self._scheduler.report_status("done")
        self._export_panel.show_placeholder("working")
        self._box.children = (*self._header_widgets, panel.box)

    def _run_job(self, panel: ViewPanel, settings: Settings, validate_cache_first: bool, job: Job) -> None:
        self._export_panel.show_placeholder("working")  # A paused job resumes without passing through _submit_job.
        self._sync_outputs(job)
        if settings.go_to:
            self._select_notable_row(settings.go_to, job)
            return
        if panel is self.effect_panel:
            self.effect_panel.load_prefetched_results(settings.feature)
        try:
            refine_view(job, settings, self._state.explainers, panel.result_cache, panel, validate_cache_first)
        except ValueError:
            self._sync_outputs(job)  # A change to the model behind a function is detected only by calling it.
            raise
        self._sync_outputs(job)  # The job restarts if the model changes meanwhile.
        if isinstance(settings.selection, PartialSelection):
            self._complete_selection(settings.selection, job)
        elif self._export_panel.toggle_button.value and panel.displayed_plot and panel.result_cache.view_data:
            cache = panel.result_cache
            code = generate_view_code(settings, self._state.explainers, cache.get_result, cache.get_error)
            self._export_panel.show_download_links(panel.displayed_plot, panel.result_cache.view_data, code, job)
        elif panel is self.effect_panel and self._box._is_displayed and not job.is_inline:
            self.effect_panel.prefetcher.submit_job(settings, panel.result_cache, job)

    def _sync_outputs(self, job: Job) -> None:
        """List the model's current outputs, which a refit may change, and update ``output`` and ``threshold``."""
        with suppress(Exception):  # A model that cannot predict also fails in refine_view, which clears its plot.
            self._toolbar.update_output_options(self._state.model)
            if not self._state.is_valid_value("output", self._state.output):
                self._state.output = None
            self._state.update_model_threshold()
        job.raise_if_cancelled()

    def _select_notable_row(self, criterion: str, job: Job) -> None:
        row_index = find_notable_row(get_displayed_explainer(self._state), criterion)
        job.raise_if_cancelled()
        self._state.row = row_index
        self._state.go_to = None

    def _complete_selection(self, selection: PartialSelection, job: Job) -> None:
        selection.final_row_indices = tuple(selection.select_from_all_rows().tolist())
        job.raise_if_cancelled()
        self._state.selection = selection.final_row_indices

    def _release_results(self, _: Job) -> None:
        for panel in list(self._panels.values()):
            panel.clear_cache()
        for explainer in self._owned_explainers:
            explainer.refresh()
