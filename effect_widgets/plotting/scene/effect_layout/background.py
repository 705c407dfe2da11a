"""Builds the data strip and the reference lines of an effect plot."""

from dataclasses import replace

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.methods import FOREGROUND_COLOR
from effect_widgets.notes import SAMPLING_BAND_KINDS
from effect_widgets.plotting.scene import data_strip
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.effect_layout.contents import EffectContents
from effect_widgets.plotting.scene.scene import Axis, Layer, LineLayer


def build_data_strip_layers(contents: EffectContents, axis: FeatureAxis) -> list[Layer]:
    layers = data_strip.build_compressed_tail_layers(axis)
    for index, histogram in enumerate(contents.histograms):
        bars = data_strip.build_histogram_layer(histogram, axis)
        label = bars.label if index == 0 else ""
        layers.append(replace(bars, opacity=bars.opacity / len(contents.histograms), label=label))
    if contents.feature or contents.plausibility:
        layers += data_strip.build_unrealistic_fraction_layers(contents.plausibility, axis)
    if contents.feature and contents.bands:
        # Bin counts explain the width of a row-sampling band, but not that of a refit band.
        for curve, style in contents.styled_curves:
            is_selected = style.label_suffix in ("", contents.selected_suffix)  # Each segment has its own bins.
            if is_selected and curve.counts is not None and curve.band_note.kind in SAMPLING_BAND_KINDS:
                layers += data_strip.build_bin_count_layers(curve, axis)
                break
    return layers


def build_anchor_layer(anchor_coordinates: FloatArray) -> LineLayer:
    """Return a vertical line at the anchor, or an empty layer if ``anchor_coordinates`` is empty."""
    x = np.repeat(anchor_coordinates, 2)
    return LineLayer(
        key="anchor",
        x=x,
        y=np.array([0.0, 1.0])[: len(x)],
        color=FOREGROUND_COLOR,
        line_width=1,
        opacity=0.6,
        is_dashed=True,
        y_is_fraction=True,
    )


def build_zero_line_layer(x_axis: Axis) -> LineLayer:
    x = np.array([x_axis.low, x_axis.high])
    return LineLayer(key="zero", x=x, y=np.zeros(2), color=FOREGROUND_COLOR, line_width=1)
