"""The plot and the side panel of ``SimulatorWidget``."""

from collections.abc import Mapping

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.datasets import Simulation
from effect_widgets.methods import FOREGROUND_COLOR, METHOD_SPECS
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.axes import compute_numeric_ticks
from effect_widgets.plotting.scene.curve_layers import build_curve_layers
from effect_widgets.plotting.scene.curve_styles import CurveStyle
from effect_widgets.plotting.scene.effect_layout import EffectLayout
from effect_widgets.plotting.scene.scene import EMPTY_COORDINATES, Axis, LineLayer, MarkerLayer, Scene
from effect_widgets.plotting.svg import render_plot_svg
from effect_widgets.results import Curve, Curves
from effect_widgets.widget.components import format_color_swatch

X1_GRID = np.linspace(-0.96, 0.96, 25)
"""The values of ``x1`` at which the PDP and the ICE curves are computed."""
_MAX_SCATTER_POINTS = 400


def compute_errors(curves_by_method: Mapping[str, Curve]) -> dict[str, float]:
    """Return the standard deviation of each curve's difference from the true effect."""
    return {
        method: float(np.std(curve.values - Simulation.true_effect(curve.grid)))
        for method, curve in curves_by_method.items()
    }


def build_simulator_scene(curves_by_method: Mapping[str, Curve], ice: Curves, previous_pdps: list[FloatArray]) -> Scene:
    """Build the main plot. Each of ``previous_pdps`` holds the values of an earlier sample's PDP on ``X1_GRID``."""
    # The previous PDPs would be hard to distinguish from ICE curves, so they replace them.
    layout = EffectLayout(ice, ice=None if previous_pdps else ice)
    layers = [*layout.layers, _build_true_effect_layer(), _build_previous_pdps_layer(previous_pdps)]
    for method, curve in curves_by_method.items():
        layers += build_curve_layers(curve, layout.feature_axis, CurveStyle.from_method(method))
    # The limits are fixed, so that curves can be compared between settings.
    y_axis = Axis("y: change from x1 = 0", -3.4, 3.4, compute_numeric_ticks(-3, 3, 6))
    return Scene(_build_feature_axis("x1", max_tick_count=8), y_axis, tuple(layers))


def render_side_panel_html(simulation: Simulation, curves_by_method: Mapping[str, Curve]) -> str:
    """Render a scatter plot of ``x1`` and ``x2``, and the error of each method."""
    x1, x2 = simulation.X[["x1", "x2"]].to_numpy()[:_MAX_SCATTER_POINTS].T
    points = MarkerLayer(key="data", x=x1, y=x2, color=palette.MUTED_COLOR, marker_size=3.5, opacity=0.6)
    scene = Scene(_build_feature_axis("x1", max_tick_count=2), _build_feature_axis("x2", max_tick_count=2), (points,))
    margins = {"left": 28, "right": 6, "bottom": 36}
    scatter_svg = render_plot_svg(scene, width=210, height=220, font_size=12, margins=margins)
    error_rows = ""
    for method, error in reversed(compute_errors(curves_by_method).items()):
        spec = METHOD_SPECS[method]
        error_rows += f"<div><span>{format_color_swatch(spec.color)}{spec.label}</span><span>{error:.2f}</span></div>"
    return f"<h4>The sample</h4>{scatter_svg}<h4>Distance from the truth</h4><div class='ew-list'>{error_rows}</div>"


def _build_feature_axis(label: str, max_tick_count: int) -> Axis:
    return Axis(label, -1.04, 1.04, compute_numeric_ticks(-1, 1, max_tick_count))


def _build_true_effect_layer() -> LineLayer:
    x = np.linspace(-1, 1, 81)
    y = Simulation.true_effect(x)
    return LineLayer(key="truth", x=x, y=y, color=FOREGROUND_COLOR, line_width=7, opacity=0.3, label="true effect")


def _build_previous_pdps_layer(previous_pdps: list[FloatArray]) -> LineLayer:
    coordinates = EMPTY_COORDINATES
    label = ""
    if previous_pdps:
        coordinates = {"x": X1_GRID, "y": np.array(previous_pdps)}
        noun = "sample" if len(previous_pdps) == 1 else "samples"
        label = f"PDP of {len(previous_pdps)} earlier {noun}"
    color = METHOD_SPECS["pdp"].color
    return LineLayer(key="earlier", **coordinates, color=color, line_width=1.2, opacity=0.55, label=label)
