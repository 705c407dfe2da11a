"""The layers of a threshold and of the point where a row's curve crosses it."""

from collections.abc import Hashable
from typing import Protocol

import numpy as np
import pandas as pd

from effect_widgets.data.features.encoding import format_number
from effect_widgets.methods import FOREGROUND_COLOR
from effect_widgets.models.outcomes.thresholds import format_threshold
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.curve_styles import CurveStyle
from effect_widgets.plotting.scene.scene import EMPTY_COORDINATES, Axis, Layer, LineLayer, MarkerLayer
from effect_widgets.results import FeatureResult


class Crossing(Protocol):
    """One row of the table from ``Explainer.crossings``."""

    new_value: Hashable
    prediction: float
    plausible: bool


def is_on_prediction_scale(result: FeatureResult) -> bool:
    """Return whether a threshold applies to ``result``. It does not to differences, ratios or slopes."""
    return result.encoded_anchor is None and not result.slope


def format_prediction_near_threshold(prediction: float, threshold: float | None) -> str:
    """Format ``prediction`` with enough digits to show on which side of ``threshold`` it lies."""
    if np.isnan(prediction):
        return "no value"
    if threshold is None or prediction == threshold:
        return format_number(prediction)
    return format_number(prediction, min(abs(prediction), 1000 * abs(prediction - threshold)))


def find_feature_crossing(crossings: pd.DataFrame | None, result: FeatureResult) -> Crossing | None:
    """Return the row of ``crossings`` for the feature of ``result``, or None if there is none to draw."""
    if crossings is None or not is_on_prediction_scale(result):
        return None
    return next((crossing for crossing in crossings.itertuples() if crossing.feature == result.feature), None)


def build_threshold_layer(threshold: float, x_axis: Axis) -> LineLayer:
    return LineLayer(
        key="threshold",
        x=np.array([x_axis.low, x_axis.high]),
        y=np.full(2, threshold),
        color=FOREGROUND_COLOR,
        line_width=1.3,
        opacity=0.8,
        label=f"threshold {format_threshold(threshold)}",
    )


def build_crossing_layers(crossings: pd.DataFrame | None, result: FeatureResult, axis: FeatureAxis) -> list[Layer]:
    """Return the legend entry and the marker of the crossing for the feature of ``result``, if it has one."""
    crossing = find_feature_crossing(crossings, result)
    if crossings is None or crossing is None:
        return []
    encoding = result.scale
    encoded_value = encoding.encode_value(crossing.new_value)
    if encoding.is_categorical:
        y_value = crossing.prediction
    else:
        y_value = crossings.attrs["threshold"]
    label = f"crosses at {encoding.format_exact_value(encoded_value)}"
    style = CurveStyle("crossing", FOREGROUND_COLOR, label, marker="cross")
    return [
        LineLayer(**style.get_layer_fields("line"), **EMPTY_COORDINATES, label=label, legend_marker=style.marker),
        MarkerLayer(
            **style.get_layer_fields("points"),
            x=axis.to_coordinates(np.array([encoded_value])),
            y=np.array([y_value]),
            marker_size=11,
            marker=style.marker,
        ),
    ]
