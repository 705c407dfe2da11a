"""The results and options from which an effect plot is laid out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from effect_widgets.data.features.distribution import Histogram
from effect_widgets.data.features.feature import Feature
from effect_widgets.methods import METHOD_SPECS
from effect_widgets.plotting.scene.curve_styles import CurveStyle
from effect_widgets.results import Curve, Curves, Plausibility, Profile, Region
from effect_widgets.settings import DEFAULT_MAX_LINES

CurveResult = Curve | Curves | Profile

ZERO_CENTERED_METHODS = ("ale", "residuals")
"""The methods whose values are differences even without an anchor."""


@dataclass(frozen=True, eq=False)
class EffectContents:
    """Everything that an effect plot displays, except the curves of single rows."""

    reference_result: CurveResult
    """Any result of the scene. It supplies the feature, output and anchor."""
    styled_curves: Sequence[tuple[Curve, CurveStyle]] = ()
    ice: Curves | None = None
    plausibility: Plausibility | None = None
    groups: Sequence[Region] = ()
    feature: Feature | None = None
    """Set only by the widget, which also displays bin counts and reserves layers for later updates."""
    histograms: Sequence[Histogram] = ()
    named_ice: Sequence[tuple[Curves, CurveStyle]] = ()
    """Several ICE results, each drawn as a sample of lines in its style's color."""
    range_only_results: Sequence[CurveResult] = ()
    """Results that the layout does not draw, but that the axes must cover."""
    extra_y_values: Sequence[float] = ()
    """Additional values that the y axis must cover, unless ``zoom`` is set."""
    extra_encoded_values: Sequence[float] = ()
    """Additional values that the x axis must cover."""
    has_row_curves: bool = False
    """Whether ``build_scene`` will receive row curves that are not among ``range_only_results``."""
    bands: bool = False
    zoom: bool = False
    """Whether the y axis excludes the highest and lowest ICE curves."""
    max_lines: int = DEFAULT_MAX_LINES
    x_axis: str = "auto"
    selected_suffix: str = ""
    """Among several series, the label suffix of the one that ``ice`` and ``groups`` belong to."""

    @cached_property
    def all_results(self) -> list[CurveResult]:
        """The results that the axes must cover."""
        results: list[CurveResult] = [curve for curve, _ in self.styled_curves]
        if self.ice:
            results.append(self.ice)
        results += [ice for ice, _ in self.named_ice]
        results += [region.curve for region in self.groups]
        results += self.range_only_results
        return results

    @property
    def has_residuals(self) -> bool:
        return any(curve.method == "residuals" for curve, _ in self.styled_curves)

    def compute_y_offset(self, result: CurveResult) -> float:
        """Return the mean prediction for an ALE that is drawn with uncentered curves, and otherwise 0."""
        if not isinstance(result, Curve) or result.method != "ale" or result.encoded_anchor is not None:
            return 0.0
        has_uncentered_curves = self.has_row_curves or any(
            other.method not in ZERO_CENTERED_METHODS and other.encoded_anchor is None for other in self.all_results
        )
        if not has_uncentered_curves:
            return 0.0
        return result.mean_prediction or 0.0

    def should_draw_band(self, result: CurveResult) -> bool:
        return self.bands or METHOD_SPECS[result.method].uses_outcomes
