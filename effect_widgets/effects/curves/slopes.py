"""Derivative curves: the change in the prediction per unit of a feature."""

from dataclasses import replace

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.data.features.feature import Feature
from effect_widgets.results import Curves, Profile

_BLOCK_VALUES = 2**20


def validate_has_slopes(feature: Feature) -> None:
    if not feature.encoding.supports_slopes:
        raise ValueError(f"{feature.name!r} is categorical or constant, so it has no slopes. Use ice() or ale().")


def to_slope_units(encoding: FeatureEncoding, distances: FloatArray) -> FloatArray:
    """Convert encoded ``distances`` to a slope's denominator unit: the feature's unit, or a suitable time unit."""
    if encoding.kind == "number":
        return distances
    return distances / encoding.duration_unit[1]


def compute_gradient(values: FloatArray, encoding: FeatureEncoding, grid: FloatArray, axis: int) -> FloatArray:
    """Differentiate ``values``, whose ``axis`` corresponds to ``grid``, by finite differences."""
    if len(grid) < 2 or np.any(np.diff(grid) <= 0):
        raise ValueError("Slopes need a grid of at least two values in strictly increasing order.")
    # Subtracting each curve's first value makes the slope of a constant curve exactly zero.
    return np.gradient(values - values.take([0], axis), to_slope_units(encoding, grid - grid[0]), axis=axis)


def compute_ice_slopes(curves: Curves) -> Curves:
    slopes = np.empty_like(curves.uncentered_values)
    # Differentiating needs several temporary copies, so it runs in blocks of rows.
    block_size = max(_BLOCK_VALUES // len(curves.positions), 1)
    for start in range(0, len(slopes), block_size):
        rows = slice(start, start + block_size)
        slopes[rows] = compute_gradient(curves.uncentered_values[rows], curves.scale, curves.positions, axis=1)
    return replace(curves, uncentered_values=slopes, anchor_offsets=None, missing=None, encoded_anchor=None, slope=True)


def compute_profile_slopes(profile: Profile) -> Profile:
    slopes = compute_gradient(profile.values, profile.scale, profile.positions, axis=0)
    row_slope = float(np.interp(profile.encoded_own_value, profile.positions, slopes))
    return replace(profile, values=slopes, prediction=row_slope, missing=None, encoded_anchor=None, slope=True)
