"""Mouse input in the main plot: selecting a curve, reading a value and dragging the anchor."""

from collections.abc import Callable, Mapping

import bqplot as bq
import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.app.state import AppState
from effect_widgets.data.features.feature import Feature
from effect_widgets.methods import FOREGROUND_COLOR
from effect_widgets.plotting.views import hit_testing, readings
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.settings import build_grid_from_settings
from effect_widgets.widget.canvas import Canvas
from effect_widgets.widget.hosts import ThemedScatter
from effect_widgets.widget.live_box import LiveBox
from effect_widgets.widget.updates import WidgetUpdate, apply_updates, observe_user_change

_HANDLE_Y_FRACTION = 0.975


class PlotMouseHandler:
    """The main canvas, with the overlay marks that receive mouse events."""

    def __init__(self, state: AppState, live_box: LiveBox, get_effect_plot: Callable[[], EffectPlot | None]) -> None:
        self.state = state
        self._get_effect_plot = get_effect_plot
        self._is_dragging = False
        self.canvas = Canvas(live_box, on_click=self._handle_click)
        self._hover_points = self._create_hover_points()
        self._anchor_handle = self._create_anchor_handle()
        self.canvas.overlay_marks += [self._hover_points, self._anchor_handle]

    def _create_hover_points(self) -> ThemedScatter:
        hover_points = ThemedScatter(
            # On the data's scales, every redraw would move all the points.
            scales={"x": self.canvas.x_fraction_scale, "y": self.canvas.y_fraction_scale},
            preserve_domain={"x": True, "y": True},
            colors=[FOREGROUND_COLOR],
            opacities=[0.0],
            default_size=130,
            hovered_style={"opacity": 0.45},
            display_names=False,
            names_unique=False,
            tooltip=bq.Tooltip(fields=["name"], show_labels=False),
            tooltip_style={"opacity": 1},
        )
        hover_points.on_element_click(lambda _, event: self._handle_point_click(event["data"]))
        return hover_points

    def _create_anchor_handle(self) -> ThemedScatter:
        handle = ThemedScatter(
            scales={"x": self.canvas.x_scale, "y": self.canvas.y_fraction_scale},
            preserve_domain={"x": True, "y": True},
            colors=[FOREGROUND_COLOR],
            marker="triangle-down",
            default_size=150,
            drag_size=1.5,
            enable_move=True,
            restrict_x=True,
            update_on_move=True,
            labels=["anchor-handle"],
        )
        # The trait is observed instead of on_drag, whose messages are never merged and would queue up.
        observe_user_change(handle, self._handle_drag, "x")
        handle.on_drag_start(lambda *_: self._start_drag())
        handle.on_drag_end(lambda *_: self._finish_drag())
        return handle

    def _get_plot_of_selected_feature(self) -> EffectPlot | None:
        """Return the displayed plot, unless it still shows the previous feature."""
        effect_plot = self._get_effect_plot()
        if effect_plot is None or effect_plot.settings.feature != self.state.feature:
            return None
        return effect_plot

    def _handle_point_click(self, point: Mapping[str, float]) -> None:
        x, y = self.canvas.to_data_coordinates(point["x"], point["y"])
        self._handle_click(x, y, selects_row=False)

    def _handle_click(self, x: float, y: float, selects_row: bool = True) -> None:
        effect_plot = self._get_plot_of_selected_feature()
        if effect_plot is None:
            return
        feature = effect_plot.feature
        axis = effect_plot.layout.feature_axis
        encoded_value = axis.find_nearest_encoded_value(x)
        if np.isnan(encoded_value) or not axis.should_connect_points(effect_plot.profile.positions):
            x = axis.to_coordinates(np.array([encoded_value]))[0]
        if selects_row:
            row_index = hit_testing.find_nearest_row(effect_plot, x, y)
        else:
            row_index = None
        with self.state.hold_trait_notifications():
            if np.isnan(encoded_value):
                self.state.at = np.nan
            else:
                self.state.at = feature.encoding.decode_value(_round_to_displayed_value(feature, encoded_value))
            if row_index is not None:
                self.state.row = row_index

    def _start_drag(self) -> None:
        self._is_dragging = True

    def _handle_drag(self, handle_x: FloatArray) -> None:
        effect_plot = self._get_plot_of_selected_feature()
        if effect_plot and len(handle_x):
            grid = build_grid_from_settings(effect_plot.feature, effect_plot.settings)
            distances = np.abs(effect_plot.layout.feature_axis.to_coordinates(grid) - handle_x[0])
            self.state.anchor = effect_plot.feature.encoding.decode_value(grid[np.nanargmin(distances)])

    def _finish_drag(self) -> None:
        """Snap the handle to the anchor. It may have been released between grid points or outside the plot."""
        self._is_dragging = False
        if effect_plot := self._get_effect_plot():
            apply_updates([self.build_anchor_handle_update(effect_plot)])

    def build_anchor_handle_update(self, effect_plot: EffectPlot | None) -> WidgetUpdate:
        """Return the update that moves the handle to the anchor of ``effect_plot``. It is empty during a drag."""
        if self._is_dragging:
            return self._anchor_handle, {}
        x = np.empty(0) if effect_plot is None else effect_plot.layout.anchor_coordinates
        return self._anchor_handle, {"x": x, "y": np.full(len(x), _HANDLE_Y_FRACTION)}

    def update_hover_points(self, effect_plot: EffectPlot | None) -> None:
        """Move the invisible tooltip points onto the curves of ``effect_plot``, or remove them for None."""
        if effect_plot is None:
            traits = {"x": np.empty(0), "y": np.empty(0), "names": np.array([], dtype=str)}
        else:
            x, y, tooltips = readings.compute_hover_points(effect_plot)
            traits = {"x": x, "y": y, "names": np.array(tooltips, dtype=str)}
        apply_updates([(self._hover_points, traits)])


def _round_to_displayed_value(feature: Feature, encoded_value: float) -> float:
    """Round ``encoded_value`` as its text does, so that a reading is taken at exactly the value that it names."""
    encoding = feature.encoding
    if encoding.is_categorical:
        return encoded_value
    representable_value = float(feature.round_to_dtype(np.array([encoded_value]))[0])
    return encoding.parse_value(encoding.format_value(representable_value))
