"""The axes of a scene: their ranges, coordinates and ticks."""

from effect_widgets.plotting.scene.axes.feature_axis import FeatureAxis
from effect_widgets.plotting.scene.axes.output_axis import build_output_axis, compute_central_y_range, compute_y_range
from effect_widgets.plotting.scene.axes.plot_height import compute_plot_height
from effect_widgets.plotting.scene.axes.ticks import compute_numeric_ticks

__all__ = [
    "FeatureAxis",
    "build_output_axis",
    "compute_central_y_range",
    "compute_numeric_ticks",
    "compute_plot_height",
    "compute_y_range",
]
