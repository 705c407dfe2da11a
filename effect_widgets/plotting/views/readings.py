"""Reads the curves of a plot at one value of the feature.

A reading is either the model's exact value there, or the value for a bin that the text names.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.encoding import format_number
from effect_widgets.data.features.grids import Bins
from effect_widgets.methods import FOREGROUND_COLOR
from effect_widgets.notes import CONFIDENCE_BAND_KINDS, SAMPLING_BAND_KINDS
from effect_widgets.plotting.labels import escape_control_characters
from effect_widgets.plotting.scene.curve_styles import CurveStyle
from effect_widgets.plotting.scene.overview.locations import indicate_location
from effect_widgets.plotting.scene.scene import LineLayer, MarkerLayer, Scene
from effect_widgets.plotting.scene.threshold_layers import format_prediction_near_threshold, is_on_prediction_scale
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.results import Curve, Profile
from effect_widgets.settings import get_encoded_reading_value, get_encoded_requested_value

_MAX_HOVER_POINTS_PER_CURVE = 40


@dataclass(frozen=True)
class CurveReading:
    """One curve's value at the reading point, and its formatted text."""

    style: CurveStyle
    y_value: float
    """NaN if the curve has no value there."""
    text: str
    estimate_text: str = ""
    """For a centered PDP, a sentence with the estimate of the change from the anchor to the reading point."""


class _CurveReader:
    """Reads and formats the values of the curves in one plot."""

    def __init__(self, plot: EffectPlot) -> None:
        self._layout = plot.layout
        self._subject = "In the model" if plot.settings.model is None else f"For {plot.settings.model}"
        self._y_span = plot.scene.y_axis.high - plot.scene.y_axis.low
        # A difference near 0 may be rounding error, but a small ratio is not, however far a band stretches the axis.
        self._min_span = 0.0 if plot.profile.ratio else self._y_span / 1000
        if is_on_prediction_scale(plot.profile):
            self._threshold = plot.settings.threshold
        else:
            self._threshold = None

    def read_curve(self, result: Curve | Profile, style: CurveStyle, encoded_value: float) -> CurveReading | None:
        """Return the reading of ``result`` at ``encoded_value``, or None if it has no point or bin there."""
        if np.isnan(encoded_value):
            if result.missing is None:
                return None
            return self._create_reading(style, result.missing + self._layout.compute_y_offset(result))
        if isinstance(result, Curve) and result.encoded_edges is not None:
            return self._read_bin(result, result.encoded_edges, style, encoded_value)
        if encoded_value in result.positions:
            return self._read_point(result, style, int(np.argmax(result.positions == encoded_value)))
        if isinstance(result, Profile) and encoded_value == result.encoded_own_value:
            return self._create_reading(style, result.prediction)
        return None

    def _read_bin(
        self, curve: Curve, edges: FloatArray, style: CurveStyle, encoded_value: float
    ) -> CurveReading | None:
        bins = Bins(edges, has_intervals=True, right_open_count=curve.right_open_count)
        bin_index = int(bins.find_bin_indices(np.array([encoded_value]))[0])
        if bin_index < 0:
            return None
        bin_edges = np.unique(edges[bin_index : bin_index + 2])
        if bin_index < curve.right_open_count and len(curve.values) < len(edges):  # The bin has only a sentinel.
            bin_edges = bin_edges[:1]
        suffix = f" (bin {' to '.join(map(curve.scale.format_value, bin_edges))})"
        if len(curve.values) < len(edges):  # The curve has a value for each bin, rather than for each edge.
            return self._read_point(curve, style, bin_index, suffix)
        if encoded_value in edges:
            return self._read_point(curve, style, int(np.argmax(edges == encoded_value)), suffix)
        y_value = np.interp(encoded_value, edges, curve.values) + self._layout.compute_y_offset(curve)
        return self._create_reading(style, y_value, suffix)

    def _read_point(self, result: Curve | Profile, style: CurveStyle, index: int, suffix: str = "") -> CurveReading:
        """Read ``result.values[index]``. Add the band's limits only if it is drawn, since its caption defines it."""
        y_offset = self._layout.compute_y_offset(result)
        y_value = float(result.values[index] + y_offset)
        if isinstance(result, Profile):
            return self._create_reading(style, y_value, suffix)
        band_text = ""
        if self._layout.should_draw_band(result) and result.spread is None:
            lower_text = self._format_y_value(result.lower[index] + y_offset)
            upper_text = self._format_y_value(result.upper[index] + y_offset)
            if lower_text != upper_text:
                band_text = f"{lower_text} to {upper_text}"
        is_estimate = result.method == "pdp" and result.encoded_anchor is not None
        # Beside an estimate, the sampling of rows would be mistaken for its confidence interval.
        if band_text and not (is_estimate and result.band_note.kind in SAMPLING_BAND_KINDS):
            suffix = f", band {band_text}{suffix}"
        reading = self._create_reading(style, y_value, suffix)
        if is_estimate and result.positions[index] != result.encoded_anchor and np.isfinite(y_value):
            return replace(reading, estimate_text=self._format_estimate(result, index, band_text))
        return reading

    def _format_estimate(self, curve: Curve, index: int, band_text: str) -> str:
        """State the centered PDP at ``index``, which equals ``estimate_effects`` for ``change=(anchor, value)``."""
        start_text = curve.scale.format_value(curve.encoded_anchor or 0.0)
        stop_text = curve.scale.format_value(curve.positions[index])
        value_text = self._format_y_value(curve.values[index])
        if curve.ratio:
            effect_text = f"multiplies the mean {curve.output_label} by {value_text}"
        else:
            sign = "+" if curve.values[index] > 0 and value_text != "0" else ""
            effect_text = f"changes the mean {curve.output_label} by {sign}{value_text}"
        sentence = f"{self._subject}, {curve.feature} from {start_text} to {stop_text} {effect_text}"
        if band_text and curve.band_note.kind in CONFIDENCE_BAND_KINDS:
            return f"{sentence} (95% interval {band_text})."
        if self._layout.should_draw_band(curve) and curve.band_note.kind in SAMPLING_BAND_KINDS:
            return f"{sentence}. Its interval needs refits of the model."
        return f"{sentence}."

    def _create_reading(self, style: CurveStyle, y_value: float, suffix: str = "") -> CurveReading:
        if not np.isfinite(y_value):
            return CurveReading(style, np.nan, "no value")
        return CurveReading(style, y_value, self._format_y_value(y_value) + suffix)

    def _format_y_value(self, y_value: float) -> str:
        """Format ``y_value`` to about four significant digits of the y span, or of ``y_value`` if that is smaller."""
        span = float(np.clip(abs(y_value), self._min_span, self._y_span))
        text = format_number(y_value, span)
        if self._threshold is not None and text == format_number(self._threshold, span):
            return format_prediction_near_threshold(y_value, self._threshold)
        return text


def compute_curve_readings(plot: EffectPlot) -> list[CurveReading]:
    """Return a reading of each of ``plot.readable_curves`` at the reading point."""
    encoded_value = get_encoded_reading_value(plot.feature, plot.settings)
    reader = _CurveReader(plot)
    readings = []
    for result_key, result, style in plot.readable_curves:
        if error := plot.view_data.get_error(roles.READING, result_key):
            readings.append(CurveReading(style, np.nan, f"no value ({type(error).__name__})"))
            continue
        exact_result = plot.view_data.get_result(roles.READING, result_key)
        reading = reader.read_curve(exact_result or result, style, encoded_value)
        if reading and result_key != (roles.AVERAGES["pdp"], plot.settings.model):
            reading = replace(reading, estimate_text="")
        readings.append(reading or CurveReading(style, np.nan, _get_placeholder_text(result, encoded_value)))
    return readings


def _get_placeholder_text(result: Curve | Profile, encoded_value: float) -> str:
    """Return the text for a curve that has no reading at ``encoded_value``. An ellipsis means that it is pending."""
    if isinstance(result, Curve) and result.counts is not None:
        return "no rows here"
    return "…" if np.isfinite(encoded_value) else "no value"


def format_reading_heading(plot: EffectPlot) -> str:
    feature = plot.feature
    settings = plot.settings
    encoded_value = get_encoded_reading_value(feature, settings)
    requested_value = get_encoded_requested_value(feature, settings)
    heading = f"At {feature.name} = {feature.encoding.format_value(encoded_value)}"
    if np.isfinite(requested_value) and requested_value != encoded_value:
        return f"{heading}, the nearest grid point"
    if settings.at is not None:
        return heading
    if feature.name in settings.edits:
        return f"{heading}, as edited"
    return f"{heading}, as in {plot.profile.row_name}"


def add_reading_markers(plot: EffectPlot, readings: list[CurveReading]) -> Scene:
    """Return the scene with a vertical line at ``settings.at``, if that is set, and a dot for each of ``readings``.

    A dot may lie off its curve, because the curve only connects the grid points. The location of an opened
    tile is indicated too.
    """
    scene = plot.scene
    if tile := plot.view_data.opened_tile:
        scene = indicate_location(scene, plot.layout.feature_axis, tile)
    encoded_value = get_encoded_reading_value(plot.feature, plot.settings)
    x = plot.layout.feature_axis.to_coordinates(np.array([encoded_value]))[0]
    if plot.settings.at is None or not scene.x_axis.low <= x <= scene.x_axis.high:
        return scene
    line = LineLayer(
        key="at",
        x=np.full(2, x),
        y=np.array([0.0, 1.0]),
        color=FOREGROUND_COLOR,
        line_width=1,
        opacity=0.7,
        y_is_fraction=True,
    )
    y_values = np.array([reading.y_value for reading in readings])
    dots = MarkerLayer(key="at-dots", x=np.full(len(y_values), x), y=y_values, color=FOREGROUND_COLOR, marker_size=6)
    return replace(scene, layers=(*scene.layers, line, dots))


def compute_hover_points(plot: EffectPlot) -> tuple[FloatArray, FloatArray, list[str]]:
    """Return the x and y, as fractions of the axes, and the tooltips of points along every readable curve."""
    axis = plot.layout.feature_axis
    reader = _CurveReader(plot)
    x_values = []
    y_values = []
    tooltips = []
    for _, result, style in plot.readable_curves:
        stride = ceil(len(result.positions) / _MAX_HOVER_POINTS_PER_CURVE)
        encoded_values = np.append(result.positions[::stride], np.nan)
        for encoded_value, x in zip(encoded_values, axis.to_coordinates(encoded_values), strict=True):
            reading = reader.read_curve(result, style, encoded_value)
            if reading and np.isfinite(x + reading.y_value):
                x_values.append(x)
                y_values.append(reading.y_value)
                tooltip = f"{style.label}: {reading.text} at {result.scale.format_value(encoded_value)}"
                tooltips.append(escape_control_characters(tooltip))
    scene = plot.scene
    return scene.x_axis.to_fractions(np.array(x_values)), scene.y_axis.to_fractions(np.array(y_values)), tooltips
