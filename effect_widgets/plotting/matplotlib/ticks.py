"""Tick locators, formatters and labels for the axes that matplotlib's defaults do not cover."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axis import XAxis, YAxis

from effect_widgets.plotting.labels import shorten_labels
from effect_widgets.plotting.matplotlib import fonts
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.axes.feature_ticks import MISSING_LABEL
from effect_widgets.plotting.scene.scene import estimate_text_width

type MatplotlibAxis = XAxis | YAxis

_MAX_CATEGORY_LABEL_LENGTH = 24
_MIN_FONT_SIZE = 5.0
_CHARACTER_WIDTH_EM = 0.64


def measure_axis_length(axis: MatplotlibAxis) -> float:
    """Return the length of ``axis`` in points."""
    bbox = axis.axes.bbox
    pixel_length = bbox.width if axis.axis_name == "x" else bbox.height
    return fonts.POINTS_PER_INCH * pixel_length / axis.axes.figure.dpi


def get_tick_font_size(axis: MatplotlibAxis) -> float:
    return float(axis.get_major_ticks(1)[0].label1.get_fontsize())


class TransformedAxisLocator(ticker.Locator):
    """A locator of round values in the view interval of a logarithmic, symmetric log or compressed-tail axis."""

    axis: MatplotlibAxis

    def __init__(self, feature_axis: FeatureAxis, unit: float) -> None:
        """Create the locator. ``unit`` is the encoded length of one matplotlib data unit."""
        self.feature_axis = feature_axis
        self.unit = unit
        self.tick_labels: dict[float, str] = {}

    def __call__(self) -> list[float]:
        view_interval = np.sort(self.axis.get_view_interval()) * self.unit
        visible_domain = view_interval.clip(*self.feature_axis.encoded_domain)
        visible_axis = replace(self.feature_axis, encoded_domain=visible_domain, shows_missing=False)
        if self.axis.axis_name == "x":
            character_width = _CHARACTER_WIDTH_EM * get_tick_font_size(self.axis)
            available_characters = int(measure_axis_length(self.axis) / character_width)
        else:
            available_characters = 40
        max_tick_count = int(np.clip(available_characters // 7, 3, 8))
        ticks = visible_axis.build_scene_axis(max_tick_count, max(available_characters, 10)).ticks
        self.tick_labels = {
            float(visible_axis.invert_transform(np.array(coordinate))) / self.unit: label for coordinate, label in ticks
        }
        return list(self.tick_labels)

    def format_tick(self, value: float, _tick_index: int | None = None) -> str:
        return self.tick_labels.get(value) or self.feature_axis.encoding.format_value(value * self.unit)


class MissingValueLocator(ticker.Locator):
    """The ticks of ``base_locator`` up to ``data_max``, followed by one at ``missing_coordinate``."""

    axis: MatplotlibAxis

    def __init__(self, base_locator: ticker.Locator, data_max: float, missing_coordinate: float) -> None:
        self.base_locator = base_locator
        self.data_max = data_max
        self.missing_coordinate = missing_coordinate

    def __call__(self) -> list[float]:
        ticks = np.array(self.base_locator())
        coordinates = np.r_[ticks, self.missing_coordinate, self.axis.get_view_interval()]
        scaled_coordinates = self.axis.get_transform().transform(coordinates)
        scaled_ticks = scaled_coordinates[:-3]
        scaled_missing, view_start, view_end = scaled_coordinates[-3:]
        distances = measure_axis_length(self.axis) * (scaled_missing - scaled_ticks) / abs(view_end - view_start)
        font_size = get_tick_font_size(self.axis)
        if self.axis.axis_name == "x":
            labels = self.axis.get_major_formatter().format_ticks(list(ticks))
            label_widths = np.array([estimate_text_width(MISSING_LABEL + label[:8], font_size) for label in labels])
            avoids_overlap = distances > label_widths / 2 + 2
        else:
            avoids_overlap = distances > 1.2 * font_size
        return [*ticks[(ticks <= self.data_max) & avoids_overlap], self.missing_coordinate]

    def nonsingular(self, low: float, high: float) -> tuple[float, float]:
        return self.base_locator.nonsingular(low, high)


class MissingValueFormatter(ticker.Formatter):
    """The labels of ``base_formatter``, and "missing" at ``missing_coordinate``."""

    def __init__(self, base_formatter: ticker.Formatter, missing_coordinate: float) -> None:
        self.base_formatter = base_formatter
        self.missing_coordinate = missing_coordinate

    def __call__(self, value: float, tick_index: int | None = None) -> str:
        if value == self.missing_coordinate:
            return MISSING_LABEL
        return self.base_formatter(value, tick_index)

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        data_values = [value for value in values if value != self.missing_coordinate]
        data_labels = iter(self.base_formatter.format_ticks(data_values) if data_values else [])
        return [MISSING_LABEL if value == self.missing_coordinate else next(data_labels) for value in values]

    def get_offset(self) -> str:
        return self.base_formatter.get_offset()


class NonNegativeLocator(ticker.AutoLocator):
    """A locator for a non-negative output, which omits the negative ticks in the margin that holds the data strip."""

    def __init__(self, bottom_margin_fraction: float) -> None:
        super().__init__()
        self.bottom_margin_fraction = bottom_margin_fraction

    def allow_negative_ticks(self) -> None:
        self.bottom_margin_fraction = -np.inf

    def tick_values(self, low: float, high: float) -> Any:
        ticks = np.array(super().tick_values(low, high))
        margin_top = low + (self.bottom_margin_fraction + 0.08) * (high - low)
        return ticks[ticks >= 0] if margin_top > 0 else ticks


def set_category_labels(axis: MatplotlibAxis, category_names: list[str]) -> None:
    """Label the category ticks of ``axis``, wrapping, rotating, shrinking and omitting labels as needed to fit."""
    font_size = get_tick_font_size(axis)
    tick_spacing = 0.85 * measure_axis_length(axis) / len(category_names)
    labels = shorten_labels(category_names, _MAX_CATEGORY_LABEL_LENGTH)
    tick_params: dict[str, Any] = {"labelfontfamily": fonts.resolve_font_families(*labels)}
    if axis.axis_name == "x":
        wrapped_labels = _wrap_labels(labels, font_size, 0.9 * tick_spacing)
        if wrapped_labels is None:
            tick_params["labelrotation"] = 45 if tick_spacing > 1.45 * font_size else 90
        else:
            labels = wrapped_labels
    if tick_spacing < 1.15 * font_size and (axis.axis_name == "y" or "labelrotation" in tick_params):
        font_size = max(tick_spacing / 1.15, min(font_size, _MIN_FONT_SIZE))
        tick_params["labelsize"] = font_size
        labels = _subsample_labels(labels, stride=int(np.ceil(1.14 * font_size / tick_spacing)))
    labels_by_index = dict(enumerate(map(fonts.escape_mathtext, labels)))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: labels_by_index.get(round(value), "")))
    axis.set_tick_params(**tick_params)
    if tick_params.get("labelrotation") == 45:
        for tick_label in axis.get_majorticklabels():
            tick_label.set(ha="right", rotation_mode="anchor")


def _wrap_labels(labels: list[str], font_size: float, available_width: float) -> list[str] | None:
    """Wrap ``labels`` to ``available_width``. Return None if that would split a word or take more than two lines."""
    words = [word for label in labels for word in label.split()]
    wrapped_labels = [fonts.wrap_text(label, font_size, available_width) for label in labels]
    max_word_width = max(fonts.measure_text_width(word, font_size) for word in [*words, ""])
    if max_word_width < available_width and all(label.count("\n") < 2 for label in wrapped_labels):
        return wrapped_labels
    return None


def _subsample_labels(labels: list[str], stride: int) -> list[str]:
    """Keep every ``stride``-th label, counting back from the last, and replace the others with empty strings."""
    last_index = len(labels) - 1
    return [label if (last_index - index) % stride == 0 else "" for index, label in enumerate(labels)]
