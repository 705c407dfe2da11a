"""How ICE curves differ in shape, and which other features explain the differences."""

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import resolve_grid
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.curves.ice import FeatureSweep, iter_ice_blocks
from effect_widgets.effects.rankings.importance import compute_grid_weights, summarize_feature
from effect_widgets.effects.subgroups.splitting import MAX_SPLIT_SEARCH_ROWS, SplitTargets, Splitter, build_split_groups

MIN_RELATIVE_HETEROGENEITY = 0.05
"""Curves are treated as parallel if their heterogeneity is at most this fraction of the feature's importance."""
_MAX_COMPONENTS = 12
_RETAINED_VARIANCE = 0.995


def compute_shape_components(context: EffectContext, feature: Feature) -> SplitTargets | None:
    """Return the leading principal components of each ICE curve's centered deviation from the PDP.

    They are scaled to a weighted sum of squares of 1. The result is None if the curves are nearly parallel.
    """
    summary = summarize_feature(context, feature, probe_off_grid=False)
    grid = resolve_grid(feature, None)
    if summary.heterogeneity <= MIN_RELATIVE_HETEROGENEITY * summary.importance or not summary.heterogeneity:
        return None
    grid_weights = compute_grid_weights(context, feature, grid)
    row_weights = context.weights.values / context.weights.values.sum()

    def compute_deviations(block: FloatArray) -> FloatArray:
        deviations = block[: len(grid)] - summary.curve.values[:, None]
        return (deviations - grid_weights @ deviations) * (np.sqrt(grid_weights) / summary.heterogeneity)[:, None]

    covariance = np.zeros((len(grid), len(grid)))
    for block_rows, block in iter_ice_blocks(context, FeatureSweep(feature, grid)):
        deviations = compute_deviations(block)
        covariance += deviations * row_weights[block_rows] @ deviations.T
    variances, eigenvectors = np.linalg.eigh(covariance)
    component_count = min(_MAX_COMPONENTS, int(np.searchsorted(np.cumsum(variances[::-1]), _RETAINED_VARIANCE)) + 1)
    axes = eigenvectors[:, ::-1][:, :component_count]
    scores = [axes.T @ compute_deviations(block) for _, block in iter_ice_blocks(context, FeatureSweep(feature, grid))]
    return SplitTargets(context.row_indices, np.concatenate(scores, axis=1), row_weights)


def sample_split_targets(context: EffectContext, shapes: SplitTargets) -> SplitTargets:
    """Return the sample of ``shapes`` in which to search for splits: rows with positive weights, normalized to 1."""
    row_indices = context.sample_row_indices(MAX_SPLIT_SEARCH_ROWS)
    row_indices = row_indices[context.table.get_row_weights(row_indices) > 0]
    sample = shapes[np.searchsorted(shapes.row_indices, row_indices)]
    return SplitTargets(sample.row_indices, sample.values, sample.weights / sample.weights.sum())


def compute_explained_fraction(shapes: SplitTargets, codes: IntArray) -> float:
    """Return the between-group fraction of the sum of squares, adjusted for that of as many random groups."""
    null_fraction = (np.count_nonzero(np.bincount(codes, shapes.weights)) - 1) / max(
        shapes.effective_sample_size - 1, 1
    )
    fraction = shapes.compute_between_sum_of_squares(codes) / max(shapes.total_sum_of_squares, 1e-300)
    if null_fraction < 1:
        return float(np.clip((fraction - null_fraction) / (1 - null_fraction), 0, 1))
    return 0.0


def compute_disagreement(context: EffectContext, feature: Feature) -> pd.DataFrame:
    """Return the fraction of the shape variance of the ICE curves that each other feature explains, largest first."""
    other_features = context.table.list_other_features(feature)
    explained_fractions = dict.fromkeys(other_features, 0.0)
    shapes = compute_shape_components(context, feature)
    if shapes is not None:
        sample = sample_split_targets(context, shapes)
        for split in Splitter(sample, len(other_features)).find_splits(other_features, len(other_features)):
            side_codes = split.group_mask[split.groups.group_codes].astype(int)
            bin_codes = build_split_groups(split.feature, sample.row_indices).group_codes
            explained_fractions[split.feature] = max(
                compute_explained_fraction(sample, bin_codes), compute_explained_fraction(sample, side_codes)
            )
    index = pd.Index([other.name for other in other_features], name="other", tupleize_cols=False)
    result = pd.DataFrame({"explained": list(explained_fractions.values())}, index, dtype=float)
    return result.sort_values("explained", ascending=False, kind="stable")
