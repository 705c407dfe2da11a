"""The scale and limits of a matplotlib axis for a scene's axis.

The data units are matplotlib's usual ones, so that a user's calls such as ``axvline`` and ``set_xlim`` work.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import category, dates, ticker
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.axis_transforms import CompressedTailsTransform, LogAxisTransform
from effect_widgets.data.features.encoding import MICROSECONDS_PER_DAY, FeatureEncoding
from effect_widgets.plotting.labels import escape_control_characters
from effect_widgets.plotting.matplotlib import fonts, ticks
from effect_widgets.plotting.matplotlib.ticks import MatplotlibAxis
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.axes.feature_ticks import MISSING_LABEL, list_category_names
from effect_widgets.plotting.scene.scene import Axis

type CoordinateConverter = Callable[[FloatArray], FloatArray]
"""A function from scene coordinates to the data units of a matplotlib axis."""


class CompressedScaleOnlyMixin:
    """A mixin that hides an artist once the user has replaced the compressed x scale."""

    axes: Any

    def draw(self, renderer: RendererBase) -> None:
        if self.axes and self.axes.get_xscale() == "function":
            super().draw(renderer)  # type: ignore[misc]


class _CompressedTailLabel(CompressedScaleOnlyMixin, Text):
    """The label inside a compressed interval. If it is longer than the Axes is high, it has only the extreme value."""

    def __init__(self, x: float, extreme_text: str) -> None:
        super().__init__(x, 0.97, f"squeezed, {extreme_text}", va="top", size="x-small", alpha=0.75)
        self._extreme_text = extreme_text

    def draw(self, renderer: RendererBase) -> None:
        full_text = self.get_text()
        if self.axes and self.get_window_extent(renderer).height > 0.97 * self.axes.bbox.height:
            self.set_text(self._extreme_text)
        super().draw(renderer)
        self.set_text(full_text)


class _MissingValueLabel(Text):
    """A "missing" label inside the plot, drawn only once the user's scale or locator has removed that tick."""

    def draw(self, renderer: RendererBase) -> None:
        if self.axes and not isinstance(self.axes.xaxis.get_major_locator(), ticks.MissingValueLocator):
            super().draw(renderer)


def configure_axis(axis: MatplotlibAxis, scene_axis: Axis) -> CoordinateConverter:
    """Set the scale and ticks of ``axis`` for ``scene_axis``, preserving any that the user has set."""
    feature_axis = scene_axis.feature_axis
    if feature_axis and feature_axis.encoding.is_categorical:
        return _configure_categorical_axis(axis, feature_axis)
    if feature_axis:
        return _configure_numeric_axis(axis, feature_axis)
    if scene_axis.has_text_ticks:
        coordinates = [coordinate for coordinate, _ in scene_axis.ticks]
        labels = [escape_control_characters(label) for _, label in scene_axis.ticks]
        axis.set_ticks(coordinates, labels, **fonts.build_plain_text_properties(*labels))
    elif scene_axis.data_extent:
        _configure_output_axis(axis, scene_axis.data_extent[0], scene_axis.bottom_margin_fraction)
    return np.asarray


def compute_data_limits(axis: MatplotlibAxis, scene_axis: Axis, convert: CoordinateConverter) -> FloatArray:
    """Return the lower and upper value, in data units, that autoscaling must include."""
    if feature_axis := scene_axis.feature_axis:
        start, end = feature_axis.coordinate_range
        if feature_axis.shows_missing:
            end = feature_axis.missing_coordinate + 0.35 * feature_axis.category_width
        # An earlier plot on the same axis may have put the categories in another order.
        if feature_axis.encoding.is_categorical:
            category_count = len(feature_axis.encoded_domain)
        else:
            category_count = 0
        return np.sort(convert(np.r_[start, np.arange(category_count), end]))[[0, -1]]
    low, high = scene_axis.data_extent or (scene_axis.low, scene_axis.high)
    if axis.get_scale() == "linear":
        low -= (high - low) * scene_axis.bottom_margin_fraction / (1 - scene_axis.bottom_margin_fraction)
    return np.array([low, high])


def label_compressed_tails(ax: Axes, feature_axis: FeatureAxis, convert: CoordinateConverter) -> None:
    """Label each compressed interval with its extreme value, unless ``ax`` already has such labels."""
    if any(isinstance(text, _CompressedTailLabel) for text in ax.texts):
        return
    min_value, max_value = feature_axis.encoded_domain
    for interval in feature_axis.compressed_intervals:
        if interval[1] == feature_axis.coordinate_range[1]:
            text = f"to {feature_axis.encoding.format_value(max_value)}"
        else:
            text = f"from {feature_axis.encoding.format_value(min_value)}"
        x = convert(np.mean([interval], axis=1))[0]
        _add_vertical_label(ax, _CompressedTailLabel(x, text))


def _add_vertical_label(ax: Axes, label: Text) -> None:
    label.set(rotation=90, ha="center", in_layout=False, transform=ax.get_xaxis_transform())
    ax.add_artist(label)


def _configure_output_axis(axis: MatplotlibAxis, data_min: float, bottom_margin_fraction: float) -> None:
    locator = axis.get_major_locator()
    if data_min < 0 and isinstance(locator, ticks.NonNegativeLocator):
        locator.allow_negative_ticks()
    elif bottom_margin_fraction and type(locator) is ticker.AutoLocator and data_min >= 0:
        sibling_axes = axis.axes.get_shared_y_axes().get_siblings(axis.axes)
        if not any(sibling.dataLim.y0 < 0 for sibling in sibling_axes):
            axis.set_major_locator(ticks.NonNegativeLocator(bottom_margin_fraction))


def _get_unit_and_origin(encoding: FeatureEncoding) -> tuple[float, float]:
    """Return ``unit`` and ``origin`` such that a value in data units is ``encoded_value / unit + origin``."""
    if encoding.kind == "date":
        return MICROSECONDS_PER_DAY, float(dates.date2num(np.datetime64("1970-01-01")))
    if encoding.kind == "duration":
        return encoding.duration_unit[1], 0.0
    return 1.0, 0.0


def _configure_numeric_axis(axis: MatplotlibAxis, feature_axis: FeatureAxis) -> CoordinateConverter:
    transform = feature_axis.transform
    unit, origin = _get_unit_and_origin(feature_axis.encoding)

    def convert_coordinates(coordinates: FloatArray) -> FloatArray:
        return feature_axis.invert_transform(np.asarray(coordinates)) / unit + origin

    if feature_axis.encoding.kind == "date":
        axis.axis_date(feature_axis.encoding.time_zone)
    if axis.get_scale() == "linear" and isinstance(transform, LogAxisTransform | CompressedTailsTransform):
        if axis.axis_name == "x":
            set_scale = axis.axes.set_xscale
        else:
            set_scale = axis.axes.set_yscale
        if isinstance(transform, LogAxisTransform) and feature_axis.encoded_domain[0] > 0:
            set_scale("log")
            axis.set_minor_formatter(ticker.NullFormatter())
        else:
            functions = (lambda values: transform.to_coordinates((values - origin) * unit), convert_coordinates)
            set_scale("function", functions=functions)
        locator = ticks.TransformedAxisLocator(feature_axis, unit)
        axis.set_major_locator(locator)
        axis.set_major_formatter(ticker.FuncFormatter(locator.format_tick))
    else:
        _adjust_default_ticks(axis, feature_axis, unit)
    if feature_axis.shows_missing:
        return _add_missing_value_tick(axis, feature_axis, convert_coordinates)
    return convert_coordinates


def _adjust_default_ticks(axis: MatplotlibAxis, feature_axis: FeatureAxis, unit: float) -> None:
    """Fit matplotlib's default date or number ticks to the axis length. Leave any other locator unchanged."""
    encoding = feature_axis.encoding
    locator = axis.get_major_locator()
    if isinstance(locator, dates.AutoDateLocator) and axis.isDefault_majloc:
        max_interval_count = max(int(ticks.measure_axis_length(axis) / (4.5 * ticks.get_tick_font_size(axis))), 3)
        date_locator = dates.AutoDateLocator(encoding.time_zone, minticks=2, maxticks=max_interval_count + 1)
        axis.set_major_locator(date_locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(date_locator, encoding.time_zone))
    elif type(locator) is ticker.AutoLocator:
        locator.set_params(integer=bool(encoding.step) and encoding.kind == "number")
        # matplotlib's tick spacing assumes labels of about three digits.
        max_magnitude = np.abs(feature_axis.encoded_domain).max() / unit
        if axis.axis_name == "x" and 1e4 <= max_magnitude < 1e9 and axis.isDefault_majfmt:
            interval_count = ticks.measure_axis_length(axis) / (4 * ticks.get_tick_font_size(axis))
            locator.set_params(nbins=int(np.clip(interval_count, 3, 8)))
            if np.ptp(feature_axis.encoded_domain) / unit > max_magnitude / 10:
                axis.set_major_formatter(ticker.EngFormatter(sep=""))


def _add_missing_value_tick(
    axis: MatplotlibAxis, feature_axis: FeatureAxis, convert: CoordinateConverter
) -> CoordinateConverter:
    """Add a "missing" tick, or reuse that of an earlier plot. Return a converter that maps missing values to it."""
    range_end = feature_axis.coordinate_range[1]
    data_max, default_coordinate = convert(np.array([range_end, feature_axis.missing_coordinate])).tolist()
    locator = axis.get_major_locator()
    formatter = axis.get_major_formatter()
    if isinstance(locator, ticks.MissingValueLocator) and locator.missing_coordinate > data_max:
        locator.data_max = max(locator.data_max, data_max)
        tick_coordinate = locator.missing_coordinate
    else:
        tick_coordinate = default_coordinate
        axis.set_major_locator(ticks.MissingValueLocator(locator, data_max, tick_coordinate))
        axis.set_major_formatter(ticks.MissingValueFormatter(formatter, tick_coordinate))
    if axis.axis_name == "x":
        label = _MissingValueLabel(tick_coordinate, 0.02, MISSING_LABEL, size=ticks.get_tick_font_size(axis))
        _add_vertical_label(axis.axes, label)
    shift = tick_coordinate - default_coordinate
    missing_slot_start = range_end + 0.1 * feature_axis.category_width
    return lambda coordinates: convert(coordinates) + shift * (np.asarray(coordinates) > missing_slot_start)


def _configure_categorical_axis(axis: MatplotlibAxis, feature_axis: FeatureAxis) -> CoordinateConverter:
    """Register the categories as matplotlib string categories, so that later plots and shared axes match by name."""
    category_names = _build_unique_category_names(feature_axis)
    axis.update_units(category_names)
    axis_coordinates = np.asarray(axis.convert_units(category_names), dtype=float)
    scene_coordinates = np.arange(len(category_names))
    locator = axis.get_major_locator()
    if isinstance(locator, category.StrCategoryLocator):
        formatter = category.StrCategoryFormatter(axis.get_units()._mapping)
        ticks.set_category_labels(axis, formatter.format_ticks(locator()))

    def convert_coordinates(coordinates: FloatArray) -> FloatArray:
        nearest_indices = np.searchsorted((scene_coordinates[:-1] + scene_coordinates[1:]) / 2, coordinates)
        return coordinates + (axis_coordinates - scene_coordinates)[nearest_indices]

    return convert_coordinates


def _build_unique_category_names(feature_axis: FeatureAxis) -> list[str]:
    """Return a name for each slot. Duplicates get trailing spaces, or matplotlib would merge their slots."""
    unique_names: dict[str, None] = {}
    for name in map(escape_control_characters, list_category_names(feature_axis)):
        while name in unique_names:
            name += " "
        unique_names[name] = None
    return list(unique_names)
