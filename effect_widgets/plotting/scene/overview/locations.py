"""Indicates where a finding or a difference lies, as a short text and as layers of a plot."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.plotting.labels import shorten_label
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.overview.ranking import Difference, NamedFinding
from effect_widgets.plotting.scene.scene import Axis, Layer, LineLayer, Scene, build_rectangle_coordinates
from effect_widgets.results.findings import FindingKind
from effect_widgets.settings import OpenedTile

_KIND_LABELS: dict[FindingKind, str] = {
    "leakage": "leaks y?",
    "identifier": "identifier?",
    "sentinel": "missing code?",
    "misfit": "misfit",
    "dependency": "tied to others",
    "extrapolation": "extrapolates",
    "reversal": "turns back",
}
_MAX_NAME_LENGTH = 12
_OPENED_LINE_WIDTH = 3.5
_AXIS_CHARACTER_COUNT = 70
"""The number of characters that fit along the effect view's x axis in a narrow cell."""


def format_findings_label(
    findings: Sequence[NamedFinding], encoding: FeatureEncoding, series_names: Sequence[Hashable]
) -> str:
    """Name the kind and the location of the first of ``findings``, and its model unless every series has that kind."""
    model_name, finding = findings[0]
    label = _KIND_LABELS[finding.kind]
    if finding.interval and len(set(finding.interval)) > 1 and not encoding.is_categorical:
        label += f", {' to '.join(_format_location(value, encoding) for value in finding.interval)}"
    elif finding.x is not None:
        preposition = "" if label.endswith("?") else " at"
        label += f"{preposition} {_format_location(finding.x, encoding)}"
    model_count = len({item.model_name for item in findings if item.finding.kind == finding.kind})
    if model_name is None or model_count == len(series_names):
        return label
    suffix = f" +{model_count - 1}" if model_count > 1 else ""
    return f"{shorten_label(model_name, _MAX_NAME_LENGTH, series_names)}{suffix}: {label}"


def format_difference_label(
    difference: Difference | None, encoding: FeatureEncoding, series_names: Sequence[Hashable]
) -> str:
    if difference is None or np.isnan(difference.distance):
        return "not compared"
    if difference.x is None:
        return "same shape"
    # The size is omitted: it is relative to the mean difference, so the curves would seem to contradict it.
    subject = "shape"
    if difference.model_name is not None and len(series_names) > 2:
        subject = shorten_label(difference.model_name, _MAX_NAME_LENGTH, series_names)
    return f"{subject} differs most at {_format_location(difference.x, encoding)}"


def _format_location(x: Hashable, encoding: FeatureEncoding) -> str:
    text = encoding.format_value(encoding.encode_value(x))
    if encoding.is_categorical:
        return shorten_label(text, _MAX_NAME_LENGTH, encoding.category_labels)
    return text


def indicate_location(scene: Scene, axis: FeatureAxis, tile: OpenedTile) -> Scene:
    """Return the effect view's ``scene`` with the line and the shading of ``tile``, and a tick at that line."""
    color = palette.MUTED_COLOR if tile.difference_sentence else palette.WARNING_COLOR
    line_layers = [
        replace(layer, line_width=_OPENED_LINE_WIDTH) for layer in build_location_layers(axis, tile.x, color)
    ]
    x_axis = scene.x_axis
    if line_layers and not axis.encoding.is_categorical:
        x_axis = _insert_tick(x_axis, float(line_layers[0].x[0]), _format_location(tile.x, axis.encoding))
    layers = (*build_interval_layers(axis, tile.interval), *scene.layers, *line_layers)
    return replace(scene, x_axis=x_axis, layers=layers)


def _insert_tick(axis: Axis, coordinate: float, label: str) -> Axis:
    """Return ``axis`` with one more tick, and without those whose labels would overlap it."""
    character_width = (axis.high - axis.low) / _AXIS_CHARACTER_COUNT
    ticks = [
        (other_coordinate, other_label)
        for other_coordinate, other_label in axis.ticks
        if abs(other_coordinate - coordinate) > ((len(label) + len(other_label)) / 2 + 1) * character_width
    ]
    return replace(axis, ticks=tuple(sorted([*ticks, (coordinate, label)])))


def build_location_layers(axis: FeatureAxis, x: Hashable, color: str) -> list[LineLayer]:
    """Return a vertical line at the value ``x``, or [] if that is None or is not on ``axis``."""
    if x is None:
        return []
    coordinates = axis.to_coordinates(np.full(2, axis.encoding.encode_value(x)))
    if np.isnan(coordinates).any():
        return []
    y = np.array([0.0, 1.0])
    return [LineLayer(key="location", x=coordinates, y=y, color=color, is_dashed=True, y_is_fraction=True)]


def build_interval_layers(axis: FeatureAxis, interval: tuple[Hashable, Hashable] | None) -> list[Layer]:
    """Shade ``interval`` of a numeric ``axis``."""
    if interval is None or axis.encoding.is_categorical:
        return []
    start, stop = axis.to_coordinates(np.array([[axis.encoding.encode_value(value)] for value in interval]))
    if not start < stop:
        return []
    shading = LineLayer(
        key="finding-interval",
        **build_rectangle_coordinates(start, stop, 0.0, 1.0),
        color=palette.WARNING_COLOR,
        opacity=0.16,
        is_filled=True,
        y_is_fraction=True,
    )
    return [shading]
