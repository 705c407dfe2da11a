"""The effect view: the curves of one feature."""

from collections.abc import Hashable

import ipywidgets as ipw

from effect_widgets.app.prefetch import FeaturePrefetcher
from effect_widgets.app.state import AppState
from effect_widgets.plotting.views import captions, readings, roles
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.plotting.views.snapshot import anonymize_selected_row, remove_selected_row_layers
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.settings import Settings
from effect_widgets.widget.components import (
    build_display_traits,
    create_button,
    create_hbox,
    format_warnings_html,
    set_visible,
)
from effect_widgets.widget.controls.curve_selector import CurveSelector
from effect_widgets.widget.controls.effect_sliders import EffectSliders
from effect_widgets.widget.controls.effect_toggles import EffectToggles
from effect_widgets.widget.controls.mouse_handler import PlotMouseHandler
from effect_widgets.widget.live_box import LiveBox
from effect_widgets.widget.panels.base import ViewPanel
from effect_widgets.widget.panels.crossings import CrossingsPanel
from effect_widgets.widget.panels.effect_html import format_notes_html, format_readings_html
from effect_widgets.widget.panels.method_comparison import MethodComparisonPanel
from effect_widgets.widget.panels.row import RowPanel
from effect_widgets.widget.updates import WidgetUpdate, apply_updates, observe_user_change


class EffectPanel(ViewPanel):
    """The plot, with its toggles above, the row panel beside it, and the sliders and notes below."""

    effect_plot: EffectPlot | None

    def __init__(self, state: AppState, live_box: LiveBox) -> None:
        self.prefetcher = FeaturePrefetcher(state.explainers)
        super().__init__(state)
        self._mouse_handler = PlotMouseHandler(state, live_box, lambda: self.effect_plot)
        self.canvas = self._mouse_handler.canvas
        self._toggles = EffectToggles(state)
        self._sliders = EffectSliders(state)
        self._row_panel = RowPanel(state)
        # These three are created on first use.
        self._comparison_panel: MethodComparisonPanel | None = None
        self._curve_selector: CurveSelector | None = None
        self._crossings_panel: CrossingsPanel | None = None
        self._notes_html = ipw.HTML().add_class("ew-notes")
        observe_user_change(self._toggles.select_toggle, self._set_selecting)
        plot_box = create_hbox(self.canvas.figure, self._row_panel.box, css_class="ew-middle")
        text_boxes = [self._create_readings_box(), self._create_warnings_box(), self._notes_html]
        self.box = ipw.VBox([self._toggles.box, self.canvas.legend, plot_box, self._sliders.box, *text_boxes])

    def _create_readings_box(self) -> ipw.HBox:
        self._readings_html = ipw.HTML()
        self._clear_reading_button = create_button(
            "Clear", "Read the curves at the row's own value again", lambda: setattr(self.state, "at", None)
        )
        return create_hbox(self._readings_html, self._clear_reading_button, css_class="ew-reading-line")

    def _create_warnings_box(self) -> ipw.HBox:
        self._warnings_html = ipw.HTML().add_class("ew-notes")
        self._show_ale_button = create_button("Show ALE", "Draw ALE beside the PDP", self._show_ale)
        set_visible(self._show_ale_button, False)
        return create_hbox(self._warnings_html, self._show_ale_button, css_class="ew-verdict")

    def _show_ale(self) -> None:
        self.state.methods = (*self.state.methods, "pdp", "ale")

    def _set_selecting(self, is_selecting: bool) -> None:
        if self._curve_selector is None:
            self._curve_selector = CurveSelector(self.state, self.canvas, lambda: self.effect_plot)
            self._toggles.box.children += (self._curve_selector.box,)
        self._curve_selector.set_active(is_selecting)
        if not is_selecting:
            self.state.selection = ()
            return
        if settings := self.state.freeze_if_consistent():
            self._curve_selector.sync_controls(settings)
        self.state.methods = (*self.state.methods, "ice")

    def sync_controls(self, settings: Settings) -> None:
        if settings.why and self._comparison_panel is None:
            self._comparison_panel = MethodComparisonPanel(self.state)
            self._comparison_panel.sync_controls(settings)
            self.box.children += (self._comparison_panel.box,)
        if settings.threshold is not None and self._crossings_panel is None:
            self._crossings_panel = CrossingsPanel(self.state)
            children = list(self.box.children)
            children.insert(children.index(self._sliders.box), self._crossings_panel.box)
            self.box.children = children
        for component in (self._sliders, self._toggles, self._row_panel, self._comparison_panel, self._crossings_panel):
            if component:
                component.sync_controls(settings)
        if self._curve_selector and self._toggles.select_toggle.value:
            self._curve_selector.sync_controls(settings)
        set_visible(self._clear_reading_button, settings.at is not None)

    def load_prefetched_results(self, feature_name: Hashable) -> None:
        """Add any prefetched results of ``feature_name`` to the cache, unless that feature is already displayed."""
        view = self.prefetcher.get_view(feature_name)
        if view and self.effect_plot and self.effect_plot.settings.feature != feature_name:
            self.result_cache.entries |= view.result_cache.entries
            self.result_cache.sample_sizes |= view.result_cache.sample_sizes

    def show_view_data(self, view_data: ViewData) -> None:
        if self.state.is_row_anonymous:
            view_data = anonymize_selected_row(view_data)
        prefetched_view = self.prefetcher.get_view(view_data.settings.feature)
        prefetched_plot = prefetched_view.effect_plot if prefetched_view else None
        effect_plot = EffectPlot(view_data, self.effect_plot, prefetched_plot)
        is_row_hidden = self.state.is_row_hidden
        if is_row_hidden:
            scene = remove_selected_row_layers(effect_plot.scene)
            self.canvas.draw_scene(scene, *self._build_text_updates(effect_plot))
        else:
            self._draw_with_row(effect_plot)
        self.effect_plot = effect_plot
        self.displayed_plot = effect_plot.scene
        self._toggles.update_refit_refusals(view_data.settings)
        self._toggles.update_region_option(view_data)
        ranking = view_data.get_result(roles.RANKING)
        if ranking is not None and not is_row_hidden:
            self._toggles.update_color_options(view_data.settings, ranking)

    def _draw_with_row(self, effect_plot: EffectPlot) -> None:
        view_data = effect_plot.view_data
        curve_readings = readings.compute_curve_readings(effect_plot)
        updates = [
            self._mouse_handler.build_anchor_handle_update(effect_plot),
            self._row_panel.build_update(effect_plot),
            (self._readings_html, {"value": format_readings_html(effect_plot, curve_readings)}),
            *self._build_text_updates(effect_plot),
        ]
        if self._comparison_panel and view_data.settings.why:
            updates.append(self._comparison_panel.build_update(view_data))
        if self._crossings_panel and view_data.settings.threshold is not None:
            updates += self._crossings_panel.build_updates(view_data)
        self.canvas.draw_scene(readings.add_reading_markers(effect_plot, curve_readings), *updates)

    def _build_text_updates(self, effect_plot: EffectPlot) -> list[WidgetUpdate]:
        return [
            (self._notes_html, {"value": format_notes_html(effect_plot)}),
            (self._warnings_html, {"value": format_warnings_html(captions.collect_effect_warnings(effect_plot))}),
            (self._show_ale_button.layout, build_display_traits(captions.should_suggest_ale(effect_plot))),
        ]

    def on_idle(self) -> None:
        self._mouse_handler.update_hover_points(None if self.state.is_row_hidden else self.effect_plot)

    def clear_cache(self) -> None:
        super().clear_cache()
        self.prefetcher.clear_views()
        self.effect_plot = None

    def clear_view(self) -> None:
        super().clear_view()
        self.effect_plot = None
        self.canvas.clear_scene()
        self.on_idle()
        if self._crossings_panel:
            apply_updates(self._crossings_panel.build_updates(None))
        text_widgets = [self._warnings_html, self._row_panel.card, self._readings_html, self._notes_html]
        if self._comparison_panel:
            text_widgets.append(self._comparison_panel.content)
        apply_updates(
            [
                self._mouse_handler.build_anchor_handle_update(None),
                (self._show_ale_button.layout, build_display_traits(False)),
                *((widget, {"value": ""}) for widget in text_widgets),
            ]
        )
