"""Immutable results. They hold numbers and names, and no drawing code."""

from effect_widgets.results.base import FeatureResult, Result
from effect_widgets.results.curves import Curve, Curves, Profile
from effect_widgets.results.plausibility import Departure, Plausibility, Verdict
from effect_widgets.results.region import Region
from effect_widgets.results.summary import Summary
from effect_widgets.results.surface import Surface

__all__ = [
    "Curve",
    "Curves",
    "Departure",
    "FeatureResult",
    "Plausibility",
    "Profile",
    "Region",
    "Result",
    "Summary",
    "Surface",
    "Verdict",
]
