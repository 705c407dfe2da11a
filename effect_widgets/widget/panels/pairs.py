"""The pairs view: a heat map of two features, beside the ranking of interactions."""

from collections.abc import Hashable
from functools import partial

import ipywidgets as ipw
import numpy as np
import pandas as pd

from effect_widgets.app.state import AppState
from effect_widgets.notes import format_notes
from effect_widgets.plotting.labels import escape_control_characters, shorten_label
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.scene.surface import HeatMap
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.captions import filter_info_notes, filter_warning_notes, format_row_count
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.settings import Settings
from effect_widgets.widget.canvas import Canvas
from effect_widgets.widget.components import (
    create_dropdown,
    create_hbox,
    format_html_text,
    format_warnings_html,
    get_option_help,
)
from effect_widgets.widget.controls.input_controls import FeaturePicker
from effect_widgets.widget.live_box import LiveBox
from effect_widgets.widget.panels.base import ViewPanel
from effect_widgets.widget.updates import WIDGET_UPDATE_LOCK, apply_updates, observe_user_change, suppress_callbacks

_METHOD_OPTIONS = (("PDP: both effects together", "pdp"), ("ALE: the interaction alone", "ale"))
_RANKING_HEADER = (
    '<div class="ew-pair"><h4>Strongest interactions</h4>'
    '<h4 title="How far the pair together departs from the sum of its parts, in the units of the output">Strength</h4>'
    '<h4 title="The share of the variance of the pair that comes from the interaction">H²</h4></div>'
)
_CANVAS_HEIGHT = 420
_MAX_PAIR_LENGTH = 26
"""The characters that two names share in the ranking."""


class PairsPanel(ViewPanel):
    """A heat map, and the list of pairs."""

    def __init__(self, state: AppState, live_box: LiveBox) -> None:
        super().__init__(state)
        self._heat_map: HeatMap | None = None
        self._displayed_pair: tuple[Hashable, ...] = ()
        self.canvas = Canvas(live_box, _CANVAS_HEIGHT, on_click=self._show_cell_value)
        self._axis_pickers = [
            FeaturePicker(state.table.features, label, f"The feature {label.lower()}", partial(self._set_axis, index))
            for index, label in enumerate(("Across", "Up"))
        ]
        # JupyterLab intercepts the arrow keys that a list box needs, so transparent buttons cover a table instead.
        self._pair_buttons = ipw.ToggleButtons()
        observe_user_change(self._pair_buttons, lambda pair: setattr(state, "pair", pair))
        self._ranking_html = ipw.HTML()
        self._reading_html = ipw.HTML()
        self._notes_html = ipw.HTML().add_class("ew-notes")
        ranking_rows = ipw.Box([self._ranking_html, self._pair_buttons]).add_class("ew-pairs")
        ranking_box = ipw.VBox([ipw.HTML(_RANKING_HEADER), ranking_rows]).add_class("ew-side").add_class("ew-ranking")
        method_dropdown = create_dropdown("Show", get_option_help("pair_method"), _METHOD_OPTIONS)
        self.bind_control("pair_method", method_dropdown)
        self.box = ipw.VBox(
            [
                create_hbox(*(picker.box for picker in self._axis_pickers), method_dropdown),
                self.canvas.legend,
                create_hbox(self.canvas.figure, ranking_box, css_class="ew-middle"),
                self._reading_html,
                self._notes_html,
            ]
        )

    def _set_axis(self, axis_index: int, name: Hashable) -> None:
        """Put the feature ``name`` on one axis. If it is on the other axis, swap the two."""
        table = self.state.table
        pair = list(self._displayed_pair)
        if not pair:
            pair = [name, *(other.name for other in table.list_other_features(table.get_feature(name))[:1])]
        if name in pair and pair.index(name) != axis_index:
            pair.reverse()
        pair[axis_index] = name
        self.state.pair = tuple(pair)

    def _show_pair(self, pair: tuple[Hashable, ...]) -> None:
        self._displayed_pair = pair
        for picker, name in zip(self._axis_pickers, pair, strict=True):
            picker.set_feature(name)

    def sync_controls(self, settings: Settings) -> None:
        super().sync_controls(settings)
        if settings.pair:
            self._show_pair(settings.pair)

    def _show_cell_value(self, x: float, y: float) -> None:
        if self._heat_map and (text := self._heat_map.format_cell_at(x, y)):
            self._reading_html.value = f'<div class="ew-readings">{format_html_text(text)}</div>'

    def show_view_data(self, view_data: ViewData) -> None:
        surface = view_data.get_required_result(roles.SURFACE, view_data.settings.model)
        if self._heat_map is None or self._heat_map.source_surface is not surface:
            self._heat_map = HeatMap(surface)
            hint = '<div class="ew-readings">Click a cell to read its value.</div>'
            self.canvas.draw_scene(self._heat_map.scene, (self._reading_html, {"value": hint}))
        self.displayed_plot = self._heat_map.scene
        self._show_ranking(view_data.get_result(roles.RANKING), surface.feature)
        apply_updates([(self._notes_html, {"value": _format_notes(view_data, self._heat_map.scene)})])

    def _show_ranking(self, ranking: pd.DataFrame | None, displayed_pair: tuple[Hashable, Hashable]) -> None:
        if ranking is None:
            pairs = []
        else:
            pairs = list(zip(ranking["feature"], ranking["other"], strict=True))
        options = [(escape_control_characters(f"{first} × {second}"), (first, second)) for first, second in pairs]
        tooltips = [escape_control_characters(f"Show {first} with {second}") for first, second in pairs]
        with WIDGET_UPDATE_LOCK, suppress_callbacks(), self._pair_buttons.hold_sync():
            self._show_pair(displayed_pair)
            self._ranking_html.value = "" if ranking is None else _format_ranking(ranking)
            if list(self._pair_buttons.options) != options:
                self._pair_buttons.options = options
                self._pair_buttons.tooltips = tooltips
            self._pair_buttons.value = next((pair for pair in pairs if set(pair) == set(displayed_pair)), None)

    def clear_view(self) -> None:
        super().clear_view()
        self._heat_map = None
        self.canvas.clear_scene()
        apply_updates((widget, {"value": ""}) for widget in (self._reading_html, self._notes_html))


def _format_notes(view_data: ViewData, scene: Scene) -> str:
    model_name = view_data.settings.model
    surface = view_data.get_required_result(roles.SURFACE, model_name)
    ranking = view_data.get_result(roles.RANKING)
    sentences = [
        f"Heat map of {format_row_count(surface.n_rows, view_data.row_counts_by_model[model_name])}.",
        *format_notes(filter_info_notes(scene.notes)),
    ]
    if ranking is not None:
        sentences.append(f"Ranking: {ranking.attrs['note']}")
    elif not view_data.get_error(roles.RANKING):
        sentences.append("Ranking the pairs…")
    warnings_html = format_warnings_html(format_notes(filter_warning_notes(scene.notes)))
    return f'{warnings_html}<p class="ew-quiet">{format_html_text(" ".join(sentences))}</p>'


def _format_pair_name(name: Hashable, other_name: Hashable, all_names: list[Hashable]) -> str:
    """Shorten ``name`` to the space that ``other_name`` leaves, so that it differs from ``all_names``."""
    max_length = _MAX_PAIR_LENGTH - min(len(str(other_name)), _MAX_PAIR_LENGTH // 2)
    return f"<span>{format_html_text(shorten_label(name, max_length, all_names))}</span>"


def _format_ranking(ranking: pd.DataFrame) -> str:
    max_strength = ranking["strength"].max()
    names = [*ranking["feature"], *ranking["other"]]
    decimals = int(np.clip(2 - np.floor(np.log10(max_strength or 1)), 0, 9))
    return "".join(
        '<div class="ew-pair">'
        f"<span>{_format_pair_name(first, second, names)} × {_format_pair_name(second, first, names)}</span>"
        f"<span>{strength:,.{decimals}f}</span><span>{h_squared:.2f}</span></div>"
        for first, second, strength, h_squared in ranking.itertuples(index=False)
    )
