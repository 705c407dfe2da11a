"""Lays out several results for one feature in one scene.

``contents`` holds the inputs, ``layout`` caches and assembles the parts, and each other module computes one part.
"""

from effect_widgets.plotting.scene.effect_layout.contents import CurveResult
from effect_widgets.plotting.scene.effect_layout.layout import EffectLayout

__all__ = ["CurveResult", "EffectLayout"]
