"""Rendering of scenes in a bqplot figure. Marks are reused between scenes, and only changed traits are sent."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

import bqplot as bq
import ipywidgets as ipw
import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.plotting.labels import shorten_label
from effect_widgets.plotting.scene.axes import compute_plot_height
from effect_widgets.plotting.scene.scene import (
    EMPTY_COORDINATES,
    Axis,
    Layer,
    LineLayer,
    MarkerLayer,
    RasterLayer,
    Scene,
    TextLayer,
    build_transparent_raster,
)
from effect_widgets.plotting.svg import render_legend_html
from effect_widgets.widget import hosts
from effect_widgets.widget.live_box import LiveBox
from effect_widgets.widget.updates import WIDGET_UPDATE_LOCK, WidgetUpdate, apply_updates

type _Traits = dict[str, object]
type _MarkKind = tuple[type[Layer], bool]
"""A layer's class and its ``y_is_fraction``. Layers of the same kind can use the same mark."""

_MAX_PATH_COUNT = 20
"""The number of SVG paths for a layer's curves. One for each curve is slow, and overlaps within one do not darken."""
_MIN_CURVES_PER_PATH = 4
"""A layer of few curves has a high opacity, so separate paths would add little shading for their cost."""
_MAX_AXIS_LABEL_LENGTH = 100
_ROTATED_TICK_STYLE = {"text-anchor": "end", "font-size": "11px", "transform": ""}
# bqplot rotates a label about the tick and not about its own end, so at 90 degrees it would lie under the next tick.
_VERTICAL_TICK_STYLE = {"text-anchor": "end", "font-size": "9px", "transform": "rotate(-90deg) translate(-9px, -12px)"}
_HORIZONTAL_TICK_STYLE = {"text-anchor": "middle", "font-size": "13px", "transform": ""}


class _LabelsFirstAxis(bq.Axis):
    """An axis that sends ``tick_labels`` before its other traits.

    bqplot renders ticks one animation frame late, with the labels that it had when the tick values or scale changed.
    So the labels must precede the values within a message, and that message must precede the scale's.
    """

    def get_state(self, key: str | Iterable[str] | None = None, drop_defaults: bool = False) -> _Traits:
        state = super().get_state(key, drop_defaults)
        return dict(sorted(state.items(), key=lambda item: item[0] != "tick_labels"))


class Canvas:
    """A bqplot figure and its legend. A scene that needs new marks is deferred until ``live_box`` can create them."""

    def __init__(
        self, live_box: LiveBox, height: int = 380, on_click: Callable[[float, float], None] | None = None
    ) -> None:
        self._can_create_widgets = live_box._can_create_widgets
        self._hold_messages = live_box._batcher.hold_messages
        self._deferred_draw: tuple[Scene, tuple[WidgetUpdate, ...]] | None = None
        live_box._register_deferred_draw(self._draw_deferred_scene)
        self.x_scale = _create_unit_scale()
        self.y_scale = _create_unit_scale()
        self.x_fraction_scale = _create_unit_scale()
        self.y_fraction_scale = _create_unit_scale()
        self._x_axis = _LabelsFirstAxis(scale=self.x_scale, grid_lines="none", label_offset="38px")
        self._y_axis = _LabelsFirstAxis(scale=self.y_scale, side="left", label_location="end", label_offset="0px")
        self.legend = ipw.HTML().add_class("ew-legend-box")
        self._min_height = height
        self.figure = self._create_figure(height)
        self.overlay_marks: list[bq.Mark] = []
        """Interactive marks, which are drawn above the scene."""
        self._marks_by_key: dict[str, bq.Mark] = {}
        self._drawn_layers: dict[str, Layer] = {}
        self._mark_pools: dict[_MarkKind, list[bq.Mark]] = defaultdict(list)
        self._image_buffers: dict[bq.Mark, list[ipw.Image]] = {}
        """The two image widgets of each raster mark, the displayed one first."""
        self._key_order: list[str] = []
        """The keys of ``_marks_by_key``, from back to front."""
        if on_click:
            self.overlay_marks.append(self._create_click_target(on_click))

    def to_data_coordinates(self, x_fraction: float, y_fraction: float) -> tuple[float, float]:
        """Convert fractions of the plot area, measured from its bottom left corner, to scene coordinates."""
        x = self.x_scale.min + (self.x_scale.max - self.x_scale.min) * x_fraction
        y = self.y_scale.min + (self.y_scale.max - self.y_scale.min) * y_fraction
        return x, y

    def draw_scene(self, scene: Scene, *extra_updates: WidgetUpdate) -> None:
        """Draw ``scene``, and apply ``extra_updates`` to other widgets in the same batch."""
        with WIDGET_UPDATE_LOCK:
            required_counts = Counter(map(_get_mark_kind, scene.layers))
            missing_kinds = [
                kind for kind, count in required_counts.items() for _ in range(count - len(self._mark_pools[kind]))
            ]
            if missing_kinds and not self._can_create_widgets():
                self._deferred_draw = (scene, extra_updates)
                return
            self._deferred_draw = None
            for kind in missing_kinds:
                self._mark_pools[kind].append(self._create_mark(*kind))
            self._apply_scene(scene, extra_updates)

    def clear_scene(self) -> None:
        with WIDGET_UPDATE_LOCK:
            updates = self._build_hide_updates(set(self._drawn_layers))
            updates.append((self.legend, {"value": ""}))
            updates += [(axis, {"label": ""}) for axis in self.figure.axes]
            self._apply_as_batch(updates)
            self._drawn_layers = {}
            self._deferred_draw = None

    def _create_figure(self, height: int) -> bq.Figure:
        return bq.Figure(
            axes=[self._x_axis, self._y_axis],
            scale_x=self.x_fraction_scale,
            scale_y=self.y_fraction_scale,
            padding_y=0,
            fig_margin=Scene(Axis("", 0, 1), Axis("", 0, 1)).margins,
            layout={"flex": "1 1 0", "min_width": "0", "height": f"{height}px", "margin": "0"},
            **hosts.HIDE_TOOLBAR_TRAITS,
        )

    def _create_click_target(self, on_click: Callable[[float, float], None]) -> bq.Mark:
        """Create a transparent image over the plot area. No other bqplot mark reports the coordinates of a click."""

        def handle_click(_mark: bq.Mark, event: Mapping[str, Mapping[str, float]]) -> None:
            on_click(*self.to_data_coordinates(event["data"]["click_x"], event["data"]["click_y"]))

        scales = {"x": self.x_fraction_scale, "y": self.y_fraction_scale}
        mark = bq.Image(image=_create_transparent_image(), scales=scales)
        mark.on_element_click(handle_click)
        return mark

    def _create_mark(self, layer_class: type[Layer], y_is_fraction: bool) -> bq.Mark:
        traits: _Traits = {
            "scales": {"x": self.x_scale, "y": self.y_fraction_scale if y_is_fraction else self.y_scale},
            "preserve_domain": {"x": True, "y": True},
            "enable_hover": False,
        }
        if layer_class is RasterLayer:
            images = [_create_transparent_image(), _create_transparent_image()]
            mark = bq.Image(image=images[0], pixelated=False, **traits)
            self._image_buffers[mark] = images
            return mark
        if layer_class is TextLayer:
            return hosts.ThemedLabel(default_size=10, font_weight="normal", align="middle", **traits)
        if layer_class is LineLayer:
            return hosts.ThemedLines(**traits)
        return hosts.ThemedScatter(**traits)

    def _draw_deferred_scene(self) -> None:
        if self._deferred_draw:
            scene, extra_updates = self._deferred_draw
            self.draw_scene(scene, *extra_updates)

    def _apply_scene(self, scene: Scene, extra_updates: Iterable[WidgetUpdate]) -> None:
        self._assign_marks(scene)
        layers_by_key = {layer.key: layer for layer in scene.layers}
        mark_updates = self._build_hide_updates(self._drawn_layers.keys() - layers_by_key.keys())
        for layer in scene.layers:
            mark_updates += self._build_layer_updates(layer)
        figure_updates = self._build_figure_updates(scene)
        self._drawn_layers = layers_by_key
        legend_update = (self.legend, {"value": render_legend_html(scene)})
        self._apply_as_batch([*figure_updates, *mark_updates, legend_update, *extra_updates])

    def _apply_as_batch(self, updates: list[WidgetUpdate]) -> None:
        with self._hold_messages(widget for widget, _ in updates):
            apply_updates(updates)

    def _assign_marks(self, scene: Scene) -> None:
        """Assign a mark to each new layer: an unassigned one if possible, or else that of a layer not in ``scene``."""
        scene_keys = {layer.key for layer in scene.layers}
        insert_index = 0
        for layer in scene.layers:
            if layer.key not in self._marks_by_key:
                keys_by_mark = {mark: key for key, mark in self._marks_by_key.items()}
                pool = self._mark_pools[_get_mark_kind(layer)]
                available_marks = [mark for mark in pool if keys_by_mark.get(mark) not in scene_keys]
                mark = min(available_marks, key=lambda candidate: candidate in keys_by_mark)
                self._marks_by_key[layer.key] = mark
                if mark in keys_by_mark:
                    evicted_key = keys_by_mark[mark]
                    if self._key_order.index(evicted_key) < insert_index:
                        insert_index -= 1
                    self._key_order.remove(evicted_key)
                    del self._marks_by_key[evicted_key]
                self._key_order.insert(insert_index, layer.key)
            insert_index = max(insert_index, self._key_order.index(layer.key) + 1)

    def _build_hide_updates(self, layer_keys: set[str]) -> list[WidgetUpdate]:
        marks = [mark for key, mark in self._marks_by_key.items() if key in layer_keys]
        return [(mark, {"visible": False} if mark in self._image_buffers else EMPTY_COORDINATES) for mark in marks]

    def _build_layer_updates(self, layer: Layer) -> list[WidgetUpdate]:
        if self._drawn_layers.get(layer.key) is layer:
            return []
        mark = self._marks_by_key[layer.key]
        if not isinstance(layer, RasterLayer):
            return [(mark, _build_mark_traits(layer) | {"labels": [layer.key]})]
        # bqplot redraws an image only when its ``image`` trait is set to another widget, so alternate between two.
        images = self._image_buffers[mark]
        images.reverse()
        return [
            (images[0], {"value": layer.to_data_url().encode()}),
            (mark, _build_mark_traits(layer) | {"image": images[0], "visible": True}),
        ]

    def _build_figure_updates(self, scene: Scene) -> list[WidgetUpdate]:
        """Return the updates of the axes, scales and figure, in the order that ``_LabelsFirstAxis`` requires."""
        margins = scene.margins
        is_rotated = scene.x_axis.has_rotated_labels
        rotated_style = _VERTICAL_TICK_STYLE if scene.x_axis.has_vertical_labels else _ROTATED_TICK_STYLE
        x_axis_traits = _build_axis_traits(scene.x_axis) | {
            "tick_rotate": -45 if is_rotated else 0,
            "tick_style": rotated_style if is_rotated else _HORIZONTAL_TICK_STYLE,
            "label_offset": f"{margins['bottom'] - 8}px",
        }
        marks = [self._marks_by_key[key] for key in self._key_order] + self.overlay_marks
        return [
            (self._x_axis, x_axis_traits),
            (self._y_axis, _build_axis_traits(scene.y_axis)),
            (self.x_scale, {"min": float(scene.x_axis.low), "max": float(scene.x_axis.high)}),
            (self.y_scale, {"min": float(scene.y_axis.low), "max": float(scene.y_axis.high)}),
            (self.figure, {"fig_margin": margins, "marks": marks}),
            (self.figure.layout, {"height": f"{compute_plot_height(scene, self._min_height)}px"}),
        ]


def _create_unit_scale() -> bq.LinearScale:
    return bq.LinearScale(min=0, max=1, allow_padding=False)


def _create_transparent_image() -> ipw.Image:
    # The page loads a data URL at once. It would load PNG bytes as a blob, and paint them a frame after the curves.
    return ipw.Image(value=build_transparent_raster("").to_data_url().encode(), format="url")


def _get_mark_kind(layer: Layer) -> _MarkKind:
    return type(layer), layer.y_is_fraction


def _build_axis_traits(axis: Axis) -> _Traits:
    return {
        "label": shorten_label(axis.label, _MAX_AXIS_LABEL_LENGTH),
        "tick_values": np.array([value for value, _ in axis.ticks], dtype=float),
        "tick_labels": {_format_javascript_number(value): label for value, label in axis.ticks},
    }


def _format_javascript_number(value: float) -> str:
    """Format ``value`` as JavaScript's ``String(value)`` does. bqplot looks up a tick's label by this string."""
    if value == 0 or 1e-6 <= abs(value) < 1e21:
        return np.format_float_positional(value + 0.0, trim="-")  # Adding 0.0 turns -0.0 into 0.0.
    return np.format_float_scientific(value, trim="-", exp_digits=1)


def _build_mark_traits(layer: Layer) -> _Traits:
    if isinstance(layer, LineLayer):
        return {
            **_build_line_coordinates(layer),
            "colors": [layer.color],
            "opacities": [layer.opacity] * (_MAX_PATH_COUNT if layer.y.ndim == 2 else 1),
            "stroke_width": 0.0 if layer.is_filled else layer.line_width,
            "line_style": "dashed" if layer.is_dashed else "solid",
            "fill": "inside" if layer.is_filled else "none",
        }
    is_finite = np.isfinite(layer.x + layer.y)
    traits: _Traits = {"x": layer.x[is_finite].astype(float), "y": layer.y[is_finite].astype(float)}
    if isinstance(layer, MarkerLayer):
        traits.update(colors=[layer.color], default_size=int(0.8 * layer.marker_size**2), marker=layer.marker)
    elif isinstance(layer, TextLayer):
        traits.update(colors=[layer.color], text=np.array(layer.texts, dtype=str))
    return traits


def _build_line_coordinates(layer: LineLayer) -> Mapping[str, object]:
    """Return the ``x`` and ``y`` traits of a ``Lines`` mark."""
    x = layer.x
    y = layer.y
    if not x.size or not np.isfinite(y).any():
        return EMPTY_COORDINATES
    if y.ndim == 2:
        x, y = _pack_curves(x, y)
    # bqplot logs an error for NaN in x, and for a path that ends in NaN. An isolated final point is not visible.
    is_finite_x = np.isfinite(x)
    x = np.where(is_finite_x, x, x[is_finite_x][0])
    y = np.where(is_finite_x, y, np.nan)
    if np.isnan(y[..., -1]).any():
        isolated_point = np.broadcast_to([np.nan, np.nanmax(y)], (*y.shape[:-1], 2))
        x = np.append(x, x[-2:])
        y = np.concatenate([y, isolated_point], axis=-1)
    if len(x) <= 1:
        return EMPTY_COORDINATES
    if y.ndim == 2 and len(y) == 1:
        y = y[0]
    return {"x": x, "y": y}


def _pack_curves(x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Concatenate the rows of ``y``, separated by NaN, into at most ``_MAX_PATH_COUNT`` rows. Tile ``x`` to match."""
    curve_count = len(y)
    curves_per_path = max(math.ceil(curve_count / _MAX_PATH_COUNT), min(curve_count, _MIN_CURVES_PER_PATH))
    path_count = math.ceil(curve_count / curves_per_path)
    padded_x = np.append(x, x[-1]) if curves_per_path > 1 else x
    padded_y = np.full((path_count * curves_per_path, len(padded_x)), np.nan)
    padded_y[:curve_count, : len(x)] = y
    return np.tile(padded_x, curves_per_path), padded_y.reshape(path_count, -1)
