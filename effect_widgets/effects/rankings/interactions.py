"""The strength of two-way interactions, and Friedman and Popescu's H²."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets import progress
from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.features.feature import Feature, select_most_frequent
from effect_widgets.data.features.grids import compute_quantile_edges, locate_in_grid
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.curves.ice import FeatureSweep, append_missing_point, compute_pdp
from effect_widgets.effects.curves.pairs import compute_joint_mean
from effect_widgets.effects.rankings.importance import clip_rounding_error, summarize_feature
from effect_widgets.validation import format_list

MAX_PAIRED_FEATURES = 10
MAX_PARTNER_FEATURES = 20
DEFAULT_MAX_ROWS = 20_000
"""Beyond this row count, the sampling error of a strength is far below the error from its coarse grid."""
_QUANTILE_GRID_SIZE = 16
_MAX_GRID_SIZE = 24
"""A feature with at most this many distinct values has all of them in its grid."""


class _GridLocations(NamedTuple):
    """The location of each row on a grid, for linear interpolation."""

    lower_indices: IntArray
    """The grid index at or below the row's value: ``len(grid)`` for a missing value, and -1 if there is none."""
    fractions: FloatArray
    """The fraction of the distance from that grid point to the next."""

    def select_rows(self, row_mask: BoolArray) -> "_GridLocations":
        return _GridLocations(self.lower_indices[row_mask], self.fractions[row_mask])


class _MainEffect(NamedTuple):
    """What all the pairs with one feature share."""

    feature: Feature
    extended_grid: FloatArray
    """The coarse grid, followed by any "missing" point."""
    pdp_values: FloatArray
    locations: _GridLocations


def rank_interactions(
    context: EffectContext, feature: Feature | None, candidates: list[Feature], max_rows: int | None
) -> pd.DataFrame:
    """Build the frame of ``Explainer.interactions``: all pairs of ``candidates``, or each paired with ``feature``."""
    total_row_count = len(context.row_indices)
    sample = context.with_rows(context.sample_row_indices(max_rows or total_row_count))
    if feature is None:
        selected_features = _select_heterogeneous_features(sample, candidates, MAX_PAIRED_FEATURES)
        pairs = list(combinations(selected_features, 2))
        total_pair_count = len(candidates) * (len(candidates) - 1) // 2
    else:
        partners = [candidate for candidate in candidates if not candidate.has_common_columns(feature)]
        selected_features = _select_heterogeneous_features(sample, partners, MAX_PARTNER_FEATURES)
        pairs = [(feature, partner) for partner in selected_features]
        total_pair_count = len(partners)
    frame = _rank_pairs(sample, pairs)

    row_count = len(sample.row_indices)
    if row_count == total_row_count:
        row_text = f"{row_count:,}"
    else:
        row_text = f"{row_count:,} of {total_row_count:,}"
    note = f"{len(pairs):,} of {total_pair_count:,} pairs evaluated, on {row_text} rows."
    if len(pairs) < total_pair_count:
        names = format_list([selected.name for selected in selected_features], MAX_PARTNER_FEATURES)
        note += f" Kept the features whose curves disagree most: {names}."
    frame.attrs = {"note": note, "rows": row_count, "output": sample.output.name}
    return frame


def _select_heterogeneous_features(context: EffectContext, features: list[Feature], max_count: int) -> list[Feature]:
    """Select the ``max_count`` features with the highest heterogeneity. Parallel ICE curves imply no interaction."""
    if len(features) <= max_count:
        return features
    heterogeneities = progress.map_with_progress(
        lambda feature: summarize_feature(context, feature, probe_off_grid=False).heterogeneity, features
    )
    descending_order = np.argsort(np.negative(heterogeneities), kind="stable")
    return [features[index] for index in descending_order[:max_count]]


def _rank_pairs(context: EffectContext, pairs: list[tuple[Feature, Feature]]) -> pd.DataFrame:
    paired_features = dict.fromkeys(feature for pair in pairs for feature in pair)
    main_effects = {feature: _compute_main_effect(context, feature) for feature in paired_features}

    def build_record(pair: tuple[Feature, Feature]) -> tuple[object, ...]:
        feature_a, feature_b = pair
        strength, h_squared = _measure_interaction(context, main_effects[feature_a], main_effects[feature_b])
        return feature_a.name, feature_b.name, strength, h_squared

    records = progress.map_with_progress(build_record, pairs)
    frame = pd.DataFrame(records, columns=["feature", "other", "strength", "h2"])
    return frame.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def _build_coarse_grid(feature: Feature) -> FloatArray:
    values, value_weights = feature.compute_value_weights()
    if len(values) <= _MAX_GRID_SIZE:
        return values
    if feature.encoding.is_categorical:
        return np.sort(select_most_frequent(values, value_weights, _MAX_GRID_SIZE))
    return compute_quantile_edges(values, value_weights, _QUANTILE_GRID_SIZE - 1)


def _compute_main_effect(context: EffectContext, feature: Feature) -> _MainEffect:
    grid = _build_coarse_grid(feature)
    pdp_values = _compute_pdp_values(context, feature, grid)
    locations = _locate_rows(feature, grid, context.row_indices)
    return _MainEffect(feature, append_missing_point(feature, grid), pdp_values, locations)


def _measure_interaction(context: EffectContext, a: _MainEffect, b: _MainEffect) -> tuple[float, float]:
    """Return the strength and H² of an interaction.

    The strength is the standard deviation, over the rows, of the joint PDP minus the two single PDPs. H² is its square
    as a fraction of the joint PDP's variance.
    """
    joint_mean = compute_joint_mean(context, a.feature, b.feature, a.extended_grid, b.extended_grid)
    joint_pdp = joint_mean.mean.reshape(len(a.extended_grid), -1)
    with np.errstate(invalid="ignore"):
        interaction = joint_pdp - a.pdp_values[:, None] - b.pdp_values

    is_usable = (a.locations.lower_indices >= 0) & (b.locations.lower_indices >= 0)
    is_usable &= np.isfinite(interaction[a.locations.lower_indices, b.locations.lower_indices])
    weights = context.weights.values[is_usable]
    if not weights.any():
        return 0.0, 0.0
    locations = (a.locations.select_rows(is_usable), b.locations.select_rows(is_usable))
    joint_pdp = np.where(np.isfinite(joint_pdp), joint_pdp, 0)
    interaction = np.where(np.isfinite(interaction), interaction, 0)
    strength = clip_rounding_error(_compute_surface_std(interaction, *locations, weights), joint_pdp)
    joint_std = clip_rounding_error(_compute_surface_std(joint_pdp, *locations, weights), joint_pdp)
    h_squared = (strength / joint_std) ** 2 if joint_std else 0.0
    return strength, h_squared


def _compute_surface_std(
    surface: FloatArray, locations_a: _GridLocations, locations_b: _GridLocations, weights: FloatArray
) -> float:
    """Compute the weighted standard deviation of ``surface``, interpolated bilinearly at the rows' locations."""
    padded = np.pad(surface, (0, 1), mode="edge")
    i, fractions_a = locations_a
    j, fractions_b = locations_b
    lower_values = (1 - fractions_b) * padded[i, j] + fractions_b * padded[i, j + 1]
    upper_values = (1 - fractions_b) * padded[i + 1, j] + fractions_b * padded[i + 1, j + 1]
    row_values = (1 - fractions_a) * lower_values + fractions_a * upper_values
    deviations = row_values - np.average(row_values, weights=weights)
    return np.sqrt(np.average(deviations**2, weights=weights))


def _compute_pdp_values(context: EffectContext, feature: Feature, grid: FloatArray) -> FloatArray:
    """Compute the PDP on ``grid``, followed by its value at any "missing" point."""
    curve = compute_pdp(context, FeatureSweep(feature, grid))
    if curve.missing is None:
        return curve.values
    return np.append(curve.values, curve.missing)


def _locate_rows(feature: Feature, grid: FloatArray, row_indices: IntArray) -> _GridLocations:
    encoded_values = feature.encoded_values[row_indices]
    lower_indices, fractions = locate_in_grid(grid, np.nan_to_num(encoded_values))
    if feature.encoding.is_categorical:
        is_located = np.isin(encoded_values, grid)
    else:
        is_located = np.isfinite(encoded_values)
    lower_indices = np.where(is_located, lower_indices, -1)
    return _GridLocations(np.where(np.isnan(encoded_values), len(grid), lower_indices), fractions * is_located)
