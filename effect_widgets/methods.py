"""The table of curve methods. An entry here and a method of ``Explainer`` add a curve to the widget."""

from dataclasses import dataclass
from typing import Literal

MarkerShape = Literal["circle", "square", "triangle-up", "diamond", "cross"]
FOREGROUND_COLOR = "var(--ew-ink, #222222)"
"""The theme's text color. A view without a theme uses the fallback."""


@dataclass(frozen=True)
class MethodSpec:
    """The label, resolution parameter and drawing style of a curve method."""

    label: str
    color: str
    resolution_parameter: Literal["grid", "bins"]
    tooltip: str = ""
    """The tooltip of the method's toggle in the widget. A method without a tooltip has no toggle."""
    marker: MarkerShape = "circle"
    line_width: float = 3.0
    dodge_fraction: float = 0.0
    """The horizontal offset on a categorical axis, as a fraction of a category's width."""
    shows_markers: bool = False
    """Whether every point gets a marker, because each represents a bin."""
    uses_outcomes: bool = False
    """Whether the points are means of y. Those are noisy, so they are unconnected and always show their band."""
    slope_method: str = ""
    """For a binned method, the method that computes its slopes. A method on a grid takes ``slopes=True``."""


METHOD_SPECS = {
    "cp": MethodSpec("CP", "#e4590c", "grid", "Ceteris Paribus: the chosen row's prediction as the feature varies"),
    "ice": MethodSpec("ICE", "#7d93b2", "grid", "Individual conditional expectation: the same curve for every row"),
    "pdp": MethodSpec("PDP", "#1a73d9", "grid", "Partial dependence: the mean of the ICE curves", "square"),
    "m_plot": MethodSpec(
        "M-plot",
        "#cc6fae",
        "bins",
        "Marginal plot: the mean prediction of the rows near each value",
        "triangle-up",
        line_width=2.0,
        dodge_fraction=0.25,
        shows_markers=True,
    ),
    "ale": MethodSpec(
        "ALE",
        "#00a07e",
        "bins",
        "Accumulated local effects: small steps of nearby rows, added up",
        "diamond",
        dodge_fraction=0.125,
        slope_method="local_effects",
    ),
    "local_effects": MethodSpec("Local effects", "#00a07e", "bins", shows_markers=True),
    "observed": MethodSpec(
        "Observed",
        FOREGROUND_COLOR,
        "bins",
        marker="cross",
        dodge_fraction=-0.25,
        shows_markers=True,
        uses_outcomes=True,
    ),
    "residuals": MethodSpec(
        "Residuals", FOREGROUND_COLOR, "bins", marker="cross", shows_markers=True, uses_outcomes=True
    ),
    "plausible": MethodSpec("Plausibility", "#c28500", "grid"),
}
"""Keyed by the name of the ``Explainer`` method, except that "cp" is short for ``ceteris_paribus``."""
SELECTABLE_METHODS = tuple(name for name, spec in METHOD_SPECS.items() if spec.tooltip)
