"""Selects curves with a brush in the plot, or by their rank at one value of the feature."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

import ipywidgets as ipw
import numpy as np
from bqplot.interacts import BrushSelector

from effect_widgets.app.selection import select_rows
from effect_widgets.app.state import AppState
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.views import hit_testing
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.settings import PartialSelection, Settings, get_displayed_explainer, get_encoded_reading_value
from effect_widgets.widget.canvas import Canvas
from effect_widgets.widget.components import create_hbox, format_html_text, set_visible
from effect_widgets.widget.controls.reading_slider import ReadingSlider
from effect_widgets.widget.hosts import build_label_traits
from effect_widgets.widget.updates import apply_updates, observe_user_change, suppress_callbacks

_FULL_RANK_RANGE = (0, 100)
_GEOMETRY_OPTION_NAMES = (
    "model",
    "output",
    "show_all_outputs",
    "feature",
    "anchor",
    "ratio",
    "slopes",
    "grid",
    "grid_size",
    "spacing",
    "zoom",
    "x_axis",
)
"""The options that move the curves on screen, and so invalidate a brush or a rank range."""
_DEFAULT_HINT = "Drag a box over the curves, or choose them by their rank."
_RANK_TOOLTIP = "Select the curves between these percentiles of height, from the lowest (0) to the highest (100)"


class _AppliedSelection(NamedTuple):
    """A selection that was made with these controls."""

    row_indices: tuple[int, ...]
    geometry: list[object]
    empty_hint: str
    """The text to display if no row is selected."""

    def matches_settings(self, settings: Settings) -> bool:
        """Return whether ``settings`` still have this selection, or its completion, on the same curves."""
        rows = self.row_indices
        if isinstance(rows, PartialSelection):
            completed_rows = rows.final_row_indices
        else:
            completed_rows = None
        return settings.selection in (rows, completed_rows) and _get_geometry(settings) == self.geometry


class CurveSelector(ReadingSlider):
    """The brush, and the sliders under Select. Both are reset when the curves or the selection change."""

    def __init__(self, state: AppState, canvas: Canvas, get_effect_plot: Callable[[], EffectPlot | None]) -> None:
        super().__init__(state, "The value of the feature at which the curves are ranked")
        self._figure = canvas.figure
        self._get_effect_plot = get_effect_plot
        self._applied_selection: _AppliedSelection | None = None
        self._brush = BrushSelector(x_scale=canvas.x_scale, y_scale=canvas.y_scale, color=palette.MUTED_COLOR)
        observe_user_change(self._brush, self._select_by_brush, "brushing")
        self._rank_slider = ipw.IntRangeSlider(
            value=_FULL_RANK_RANGE, continuous_update=False, **build_label_traits("Rank %", _RANK_TOOLTIP)
        )
        observe_user_change(self._rank_slider, lambda _: self._select_by_rank())
        self._hint_html = ipw.HTML()
        sliders = ipw.GridBox([self.slider_box, create_hbox(self._rank_slider)]).add_class("ew-sliders")
        self.box = ipw.VBox([sliders, self._hint_html])

    def set_active(self, is_active: bool) -> None:
        """Show the sliders and enable the brush, or the reverse."""
        self._reset_controls()
        set_visible(self.box, is_active)
        self._figure.interaction = self._brush if is_active else None

    def _show_hint(self, text: str) -> None:
        apply_updates([(self._hint_html, {"value": f"<small>{format_html_text(text)}</small>"})])

    def _reset_controls(self) -> None:
        self._applied_selection = None
        self._clear_brush()
        apply_updates([(self._rank_slider, {"value": _FULL_RANK_RANGE})])
        self._show_hint(_DEFAULT_HINT)

    def _clear_brush(self) -> None:
        with suppress_callbacks():
            self._brush.selected = None

    def _get_current_plot(self) -> EffectPlot | None:
        """Return the displayed plot, unless the settings have moved its curves since."""
        effect_plot = self._get_effect_plot()
        if effect_plot and _get_geometry(effect_plot.settings) == _get_geometry(self.state):
            return effect_plot
        return None

    def _select_by_brush(self, is_brushing: bool) -> None:
        if is_brushing:
            return
        x = self._brush.selected_x
        y = self._brush.selected_y
        effect_plot = self._get_current_plot()
        apply_updates([(self._rank_slider, {"value": _FULL_RANK_RANGE})])
        if effect_plot is None:
            self._clear_brush()
        elif x is None or y is None or not len(x):
            self.state.selection = ()
        else:
            axis = effect_plot.layout.feature_axis
            intersects_box = partial(hit_testing.compute_box_intersection_mask, axis=axis, x=np.array(x), y=np.array(y))
            row_indices = select_rows(get_displayed_explainer(self.state), effect_plot, intersects_box, np.asarray)
            self._apply_selection(row_indices, "No curve passes through the box.")

    def _on_value_change(self, value: Hashable) -> None:
        super()._on_value_change(value)
        if self._rank_slider.value != _FULL_RANK_RANGE:
            self._select_by_rank()

    def _select_by_rank(self) -> None:
        effect_plot = self._get_current_plot()
        low, high = self._rank_slider.value
        self._clear_brush()
        if effect_plot is None or (low, high) == _FULL_RANK_RANGE:
            self._reset_controls()
            self.state.selection = ()
            return
        feature = effect_plot.feature
        axis = effect_plot.layout.feature_axis
        y_axis = effect_plot.scene.y_axis
        encoded_value = get_encoded_reading_value(feature, self.state)
        x = axis.to_coordinates(np.array([encoded_value]))[0]
        location = f"{feature.name} = {feature.encoding.format_value(encoded_value)}"
        interpolate_values = partial(hit_testing.interpolate_ice_values, axis=axis, x=x)
        is_constant = False
        if effect_plot.ice and np.isfinite(x):
            is_constant = hit_testing.is_nearly_constant(interpolate_values(effect_plot.ice), y_axis.high - y_axis.low)
        if is_constant or np.isnan(x) or encoded_value == effect_plot.profile.encoded_anchor:
            self._apply_selection((), f"The curves do not differ at {location}, so they have no ranks there. Move At.")
            return
        compute_mask = partial(hit_testing.compute_rank_range_mask, low=low / 100, high=high / 100)
        is_on_grid = np.isnan(encoded_value) or encoded_value in effect_plot.profile.positions
        if is_on_grid:
            grid = None
        else:
            grid = [feature.encoding.decode_value(encoded_value)]
        row_indices = select_rows(
            get_displayed_explainer(self.state), effect_plot, interpolate_values, compute_mask, grid
        )
        self._apply_selection(row_indices, f"No curve has such a rank at {location}, where many are tied.")

    def _apply_selection(self, row_indices: tuple[int, ...], empty_hint: str) -> None:
        state = self.state
        self._applied_selection = _AppliedSelection(row_indices, _get_geometry(state), empty_hint)
        with state.hold_trait_notifications():
            state.selection = row_indices
            state.color_by = None
            state.regions = False
            state.methods = (*state.methods, "ice")
        self._show_hint(empty_hint if state.selection == () else _DEFAULT_HINT)

    def sync_controls(self, settings: Settings) -> None:
        super().sync_controls(settings)
        selection = self._applied_selection
        if selection is None:
            return
        if selection.matches_settings(settings):
            self._show_hint(selection.empty_hint if settings.selection == () else _DEFAULT_HINT)
        else:
            self._reset_controls()


def _get_geometry(settings: Settings) -> list[object]:
    return [getattr(settings, name) for name in _GEOMETRY_OPTION_NAMES]
