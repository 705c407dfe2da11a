"""Builds diagrams of the rows that each method passes to the model, at one value of the feature."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import Bins
from effect_widgets.methods import METHOD_SPECS
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.scene import (
    LineLayer,
    MarkerLayer,
    Scene,
    build_rectangle_coordinates,
    join_with_nan_breaks,
)
from effect_widgets.plotting.views.row_scatter import MAX_POINTS, RowScatter, SelectedBin
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results import Curve

_MAX_SEGMENTS = 25
"""The maximum number of rows whose change of value is drawn as a line."""


@dataclass(frozen=True, eq=False)
class MethodDiagram:
    """A plot and a description of how one method modifies the rows."""

    method: str
    title: str
    scene: Scene
    caption: str


class _AleStep(NamedTuple):
    """The values between which ALE moves the rows at ``point_indices``, and the text that describes it."""

    nodes: FloatArray
    point_indices: IntArray
    title: str
    caption: str


def build_method_diagrams(view_data: ViewData) -> list[MethodDiagram]:
    """Return a diagram for each of PDP, M-plot and ALE that is displayed. The table must have a second feature."""
    scatter = RowScatter(view_data)
    results_by_method = view_data.get_displayed_results(view_data.settings.model)
    diagrams = []
    if "pdp" in results_by_method:
        diagrams.append(_build_pdp_diagram(scatter))
    m_plot = results_by_method.get("m_plot")
    if isinstance(m_plot, Curve):
        diagrams.append(_build_m_plot_diagram(scatter, _get_bins(m_plot)))
    ale = results_by_method.get("ale")
    if isinstance(ale, Curve):
        diagrams.append(_build_ale_diagram(scatter, _get_bins(ale)))
    return diagrams


def _get_bins(curve: Curve) -> Bins:
    if curve.encoded_edges is None:
        return Bins(curve.positions, has_intervals=False)
    return Bins(curve.encoded_edges, has_intervals=True, right_open_count=curve.right_open_count)


def _build_pdp_diagram(scatter: RowScatter) -> MethodDiagram:
    target_x = scatter.x_axis.to_coordinates(np.array([scatter.encoded_value]))
    segment_y = scatter.y_coordinates[:_MAX_SEGMENTS]
    segments = LineLayer(
        key="trails",
        x=join_with_nan_breaks(scatter.x_coordinates[:_MAX_SEGMENTS], target_x),
        y=join_with_nan_breaks(segment_y, segment_y),
        color=palette.MUTED_COLOR,
        line_width=0.8,
        opacity=0.6,
    )
    feature = scatter.feature
    caption = (
        f"Each row gets {feature.name} = {feature.encoding.format_value(scatter.encoded_value)} "
        "and keeps its other values. "
        f"For {scatter.plausibility.unrealistic[0]:.0%} of the rows (crosses) that is outside the usual range."
    )
    scene = scatter.build_scene(segments, *_build_modified_row_layers(scatter, target_x))
    return MethodDiagram("pdp", "PDP moves every row", scene, caption)


def _build_modified_row_layers(scatter: RowScatter, target_x: FloatArray) -> list[MarkerLayer]:
    """Return markers at ``target_x``: crosses for the rows that are unrealistic there, and dots for the others."""
    plausibility = scatter.plausibility
    point_indices = np.flatnonzero(np.isin(scatter.row_indices[:MAX_POINTS], plausibility.rows))
    is_plausible = plausibility.values[np.searchsorted(plausibility.rows, scatter.row_indices[point_indices]), 0]
    x = target_x + 0.6 * scatter.x_jitter[point_indices]
    y = scatter.y_coordinates[point_indices]
    # The crosses are larger and behind the dots, so that both are visible where they overlap.
    crosses = MarkerLayer(
        key="unrealistic", x=x[~is_plausible], y=y[~is_plausible], color=palette.WARNING_COLOR, marker="cross"
    )
    dots = MarkerLayer(
        key="realistic", x=x[is_plausible], y=y[is_plausible], color=METHOD_SPECS["pdp"].color, marker_size=4
    )
    return [crosses, dots]


def _build_m_plot_diagram(scatter: RowScatter, bins: Bins) -> MethodDiagram:
    selected_bin = scatter.select_bin(bins)
    point_indices = selected_bin.point_indices[:MAX_POINTS]
    color = METHOD_SPECS["m_plot"].color
    points = MarkerLayer(
        key="slice",
        x=scatter.x_coordinates[point_indices],
        y=scatter.y_coordinates[point_indices],
        color=color,
        marker_size=5,
        opacity=0.9,
    )
    caption = (
        f"It averages the real rows with {_format_condition(scatter.feature, selected_bin.nodes)}."
        f"{_format_bin_remarks(scatter, selected_bin)} {_describe_confounding(scatter)}"
    )
    scene = scatter.build_scene(_build_bin_shading(scatter.x_axis, selected_bin.nodes, color), points)
    return MethodDiagram("m_plot", "M-plot moves none", scene, caption.rstrip())


def _describe_confounding(scatter: RowScatter) -> str:
    """Describe whether the M-plot includes the effect of a correlated feature, or return "" while that is pending."""
    name = scatter.feature.name
    other_name = scatter.other_feature.name
    if not scatter.correlated_features:
        return f"No one feature moves much with {name}."
    if scatter.used_correlated_features is None:
        return ""
    if not scatter.used_correlated_features:
        return f"{other_name} moves with {name}, but the model hardly uses it, so it adds little."
    return f"{other_name} moves with {name} and the model uses it, so its effect is mixed in."


def _build_ale_diagram(scatter: RowScatter, bins: Bins) -> MethodDiagram:
    step = _describe_ale_step(scatter, bins)
    x = np.sort(scatter.x_axis.to_coordinates(step.nodes))
    y = scatter.y_coordinates[step.point_indices[:_MAX_SEGMENTS]]
    color = METHOD_SPECS["ale"].color
    segments = LineLayer(
        key="pairs",
        x=join_with_nan_breaks(np.full_like(y, x[0]), x[-1]),
        y=join_with_nan_breaks(y, y),
        color=color,
        line_width=1.2,
    )
    endpoints = MarkerLayer(key="tips", x=np.tile(x, len(y)), y=np.repeat(y, len(x)), color=color, marker_size=4.5)
    scene = scatter.build_scene(_build_bin_shading(scatter.x_axis, step.nodes, color), segments, endpoints)
    return MethodDiagram("ale", step.title, scene, step.caption)


def _describe_ale_step(scatter: RowScatter, bins: Bins) -> _AleStep:
    feature = scatter.feature
    if len(bins.nodes) == 2:
        all_point_indices = np.arange(len(scatter.row_indices))
        caption = _format_two_value_caption(feature, bins.nodes)
        return _AleStep(bins.nodes, all_point_indices, "ALE moves every row too", caption)
    selected_bin = scatter.select_bin(bins)
    nodes = selected_bin.nodes
    condition = _format_condition(feature, nodes)
    if len(bins.nodes) == 1:
        title = "ALE moves none"
        caption = f"{feature.name} has no other value to move the rows to."
    elif bins.has_intervals:
        title = "ALE moves nearby rows a little"
        caption = (
            f"It moves just the rows with {condition} across their bin, and averages the change."
            f"{_format_bin_remarks(scatter, selected_bin)}"
        )
    else:
        category = nodes[0]
        category_index = int(np.argmax(bins.nodes == category))
        nodes = bins.nodes[max(category_index - 1, 0) : category_index + 2]
        neighbors = " and to ".join(feature.encoding.format_value(node) for node in nodes if node != category)
        title = "ALE moves rows to the next level"
        caption = f"It moves the rows with {condition} to {neighbors}, and the rows there back."
        caption += _format_bin_remarks(scatter, selected_bin)
    return _AleStep(nodes, selected_bin.point_indices, title, caption)


def _format_two_value_caption(feature: Feature, nodes: FloatArray) -> str:
    start, stop = map(feature.encoding.format_value, nodes)
    if feature.has_missing:
        return f"It moves every row that has a value of {feature.name} from {start} to {stop}, as a PDP would."
    return f"It moves every row from {start} to {stop}, as a PDP would. So the two change by the same amount."


def _format_condition(feature: Feature, nodes: FloatArray) -> str:
    """Describe the value or the interval of ``feature`` that ``nodes`` define."""
    labels = [feature.encoding.format_value(node) for node in nodes]
    if len(labels) == 1:
        return f"{feature.name} = {labels[0]}"
    return f"{feature.name} from {' to '.join(labels)}"


def _format_bin_remarks(scatter: RowScatter, selected_bin: SelectedBin) -> str:
    """State whether ``selected_bin`` merges several bins, and whether it lacks the reading point."""
    text = ""
    if selected_bin.merged_count > 1:
        text += f" ({selected_bin.merged_count} bins are drawn as one.)"
    if not selected_bin.nodes.min() <= scatter.encoded_value <= selected_bin.nodes.max():
        value_text = scatter.feature.encoding.format_value(scatter.encoded_value)
        text += f" There is no bin at {value_text}, so this shows another."
    return text


def _build_bin_shading(axis: FeatureAxis, nodes: FloatArray, color: str) -> LineLayer:
    x = axis.to_coordinates(nodes)
    if axis.encoding.is_categorical:
        margin = 0.4
    else:
        margin = 0.03 * axis.category_width
    rectangle = build_rectangle_coordinates(x.min(keepdims=True) - margin, x.max(keepdims=True) + margin, 0.0, 1.0)
    return LineLayer(key="bin", **rectangle, color=color, opacity=0.15, is_filled=True, y_is_fraction=True)
