"""The layers below the curves: the histogram, the bin counts and the fraction of unrealistic rows."""

from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.distribution import MAX_HISTOGRAM_BARS, Histogram
from effect_widgets.methods import FOREGROUND_COLOR
from effect_widgets.notes import Note, NoteKind
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.scene import (
    EMPTY_ARRAY,
    Coordinates,
    Layer,
    LineLayer,
    TextLayer,
    build_rectangle_coordinates,
    join_with_nan_breaks,
)
from effect_widgets.results import Curve, Plausibility

HEIGHT_FRACTION = 0.19
"""The fraction of the plot's height that is reserved for these layers."""

# As fractions of the plot's height.
_BIN_EDGE_TOP = 0.03
_BIN_COUNT_Y = 0.055
_HISTOGRAM_TOP = 0.11
_TRACK_BOTTOM = 0.125
_TRACK_TOP = 0.18

_MIN_BAR_FRACTION = 0.03
"""Relative to the tallest bar. It keeps a bar of one row visible."""
_CHARACTER_HALF_WIDTH = 0.0075
"""As a fraction of the x axis."""


class _Bars(NamedTuple):
    """Histogram bars in axis coordinates. The last bar counts the missing values."""

    centers: FloatArray
    weights: FloatArray
    spacing: float


def _compute_bars(histogram: Histogram, axis: FeatureAxis) -> _Bars:
    """Return bars of equal width on ``axis``, which requires rebinning if it is not linear."""
    if not axis.transform:
        return _Bars(axis.to_coordinates(histogram.bar_centers), histogram.bar_weights, histogram.bar_spacing)
    encoded_values, weights = histogram.fine_histogram
    centers = axis.to_coordinates(encoded_values)
    spacing = float(np.diff(centers).min(initial=np.inf))
    if len(centers) > MAX_HISTOGRAM_BARS:
        is_sentinel = np.isin(encoded_values, histogram.sentinel_values)  # A suspected missing code keeps its own bar.
        bar_weights, edges = np.histogram(
            centers.clip(*axis.coordinate_range),
            MAX_HISTOGRAM_BARS,
            axis.coordinate_range,
            weights=weights * ~is_sentinel,
        )
        centers = np.append((edges[:-1] + edges[1:]) / 2, centers[is_sentinel])
        weights = np.append(bar_weights, weights[is_sentinel])
        spacing = edges[1] - edges[0]
    missing_center = axis.to_coordinates(np.array([np.nan]))
    return _Bars(np.append(centers, missing_center), np.append(weights, histogram.bar_weights[-1]), spacing)


def build_missing_bar_note(histogram: Histogram, axis: FeatureAxis) -> Note | None:
    """Return a note with the fraction of missing values if their bar is clipped, and otherwise None."""
    weights = _compute_bars(histogram, axis).weights
    if weights[-1] <= weights[:-1].max():
        return None
    fraction = f"{weights[-1] / weights.sum():.0%}"
    return Note.create(NoteKind.MISSING_BAR_CLIPPED, feature=str(axis.encoding.name), fraction=fraction)


def build_histogram_layer(
    histogram: Histogram, axis: FeatureAxis, height_fraction: float = _HISTOGRAM_TOP
) -> LineLayer:
    centers, weights, spacing = _compute_bars(histogram, axis)
    weights = np.minimum(weights, weights[:-1].max())  # A tall bar of missing values would flatten the others.
    is_visible = np.isfinite(centers)
    centers = centers[is_visible]
    weights = weights[is_visible]
    if axis.encoding.is_categorical:
        bar_width = 0.6
    else:
        bar_width = np.clip(0.88 * spacing, axis.category_width / 12, axis.category_width / 2)
    relative_weights = np.maximum(weights / weights.max(initial=1e-300), _MIN_BAR_FRACTION)
    bar_tops = np.where(weights > 0, height_fraction * relative_weights, 0)
    return LineLayer(
        key="histogram",
        **build_rectangle_coordinates(centers - bar_width / 2, centers + bar_width / 2, 0.0, bar_tops),
        color=palette.MUTED_COLOR,
        opacity=0.55,
        is_filled=True,
        y_is_fraction=True,
        label="data",
    )


def build_compressed_tail_layers(axis: FeatureAxis) -> list[Layer]:
    """Shade the compressed intervals of ``axis``, since slopes there are not comparable with the rest."""
    if not axis.compressed_intervals:
        return []
    starts, stops = np.transpose(axis.compressed_intervals)
    shading = LineLayer(
        key="tails",
        part="tails",
        **build_rectangle_coordinates(starts, stops, 0.0, 1.0),
        color=palette.MUTED_COLOR,
        opacity=0.12,
        is_filled=True,
        y_is_fraction=True,
    )
    return [shading]


def build_unrealistic_fraction_layers(plausibility: Plausibility | None, axis: FeatureAxis) -> list[Layer]:
    """Return a track, and a fill whose height is the fraction of the PDP that is computed from unrealistic rows.

    Both are empty if ``plausibility`` is None.
    """
    track, fill = _compute_track_coordinates(plausibility, axis)
    color = palette.WARNING_COLOR
    label = "share of unrealistic rows" if plausibility else ""
    return [
        LineLayer(key="strip-track", **track, color=color, opacity=0.13, is_filled=True, y_is_fraction=True),
        LineLayer(key="strip", **fill, color=color, opacity=0.6, is_filled=True, y_is_fraction=True, label=label),
    ]


def _compute_track_coordinates(plausibility: Plausibility | None, axis: FeatureAxis) -> tuple[Coordinates, Coordinates]:
    """Return the outlines of the track and of its fill."""
    if plausibility is None:
        empty = Coordinates(x=EMPTY_ARRAY, y=EMPTY_ARRAY)
        return empty, empty
    x, point_indices = axis.build_curve_path(plausibility.positions, include_missing=False)
    fill_tops = _TRACK_BOTTOM + (_TRACK_TOP - _TRACK_BOTTOM) * plausibility.unrealistic[point_indices]
    if axis.should_connect_points(plausibility.positions):
        track = build_rectangle_coordinates(x[:1], x[-1:], _TRACK_BOTTOM, _TRACK_TOP)
        return track, Coordinates(x=np.r_[x[0], x, x[-1]], y=np.r_[_TRACK_BOTTOM, fill_tops, _TRACK_BOTTOM])
    # The path has three vertices for each category: the two ends of its dash, and a break.
    lefts = x[::3]
    rights = x[1::3]
    return (
        build_rectangle_coordinates(lefts, rights, _TRACK_BOTTOM, _TRACK_TOP),
        build_rectangle_coordinates(lefts, rights, _TRACK_BOTTOM, fill_tops[::3]),
    )


def build_bin_count_layers(curve: Curve, axis: FeatureAxis) -> list[Layer]:
    """Return a tick at each bin edge, and the row count of each bin that is wide enough for the text."""
    if curve.encoded_edges is None:
        edges = EMPTY_ARRAY
    else:
        edges = axis.to_coordinates(curve.encoded_edges)
    centers = (edges[:-1] + edges[1:]) / 2 if len(edges) else axis.to_coordinates(curve.positions)
    texts = np.array([f"{count:,}" for count in np.asarray(curve.counts)])
    labeled_indices = _select_nonoverlapping_texts(centers, texts, axis)
    edge_ticks = LineLayer(
        key="bin-edges",
        x=join_with_nan_breaks(edges, edges),
        y=join_with_nan_breaks(0 * edges, 0 * edges + _BIN_EDGE_TOP),
        color=FOREGROUND_COLOR,
        line_width=1,
        opacity=0.7,
        y_is_fraction=True,
    )
    count_labels = TextLayer(
        key="bin-counts",
        x=centers[labeled_indices],
        y=np.full(len(labeled_indices), _BIN_COUNT_Y),
        texts=tuple(texts[labeled_indices]),
        color=FOREGROUND_COLOR,
        y_is_fraction=True,
    )
    return [edge_ticks, count_labels]


def _select_nonoverlapping_texts(centers: FloatArray, texts: np.ndarray, axis: FeatureAxis) -> list[int]:
    """Return the indices of ``texts``, from left to right, that do not overlap a previously selected text."""
    selected_indices = []
    previous_right = -np.inf
    for index in np.argsort(centers):
        half_width = _CHARACTER_HALF_WIDTH * len(texts[index]) * axis.coordinate_span
        if centers[index] - half_width > previous_right:
            selected_indices.append(index)
            previous_right = centers[index] + half_width
    return selected_indices
