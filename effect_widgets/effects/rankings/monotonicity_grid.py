"""The values of a feature at which its monotonicity is checked."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.context import EffectContext
from effect_widgets.models.feature_name_warnings import suppress_feature_name_warnings
from effect_widgets.prediction.engines.protocol import Query, UnsupportedModelError
from effect_widgets.prediction.engines.split_thresholds import MISSING_RANK
from effect_widgets.prediction.predictor import Predictor

MAX_DISTINCT_VALUES = 1_000
_MAX_TRISECTIONS = 48
"""Enough to narrow an interval to adjacent float64 values, except near zero."""
_VERIFIED_ROW_COUNT = 8
_VERIFICATION_TOLERANCE = 1e-9

type _RankFunction = Callable[[FloatArray], FloatArray]
"""A function from encoded values to their ranks among the thresholds, of shape (split columns, values)."""


class MonotonicityGrid(NamedTuple):
    """Increasing encoded values. Every row's curve is constant from each of ``values`` to that of ``last_values``."""

    values: FloatArray
    last_values: FloatArray
    omits_distinct_values: bool = False
    omits_thresholds: bool = False


def select_distinct_values(feature: Feature) -> MonotonicityGrid:
    """Select all distinct values, or ``MAX_DISTINCT_VALUES`` that cover both the dense regions and the tails."""
    values = feature.compute_value_weights()[0]
    if len(values) <= MAX_DISTINCT_VALUES:
        return MonotonicityGrid(values, values)
    coordinates = np.linspace(0, 1, len(values)) + (values - values[0]) / np.ptp(values)
    indices = np.searchsorted(coordinates, np.linspace(0, 2, MAX_DISTINCT_VALUES))
    # In a sparse region several targets find the same value, so they move to its neighbors.
    offsets = np.arange(MAX_DISTINCT_VALUES)
    indices = np.maximum.accumulate(indices - offsets).clip(max=len(values) - MAX_DISTINCT_VALUES) + offsets
    return MonotonicityGrid(values[indices], values[indices], omits_distinct_values=True)


def add_split_thresholds(context: EffectContext, feature: Feature, grid: MonotonicityGrid) -> MonotonicityGrid:
    """Extend ``grid`` to both sides of every split threshold, and merge the values that no tree distinguishes."""
    predictors = [member.predictor for member in context.member_contexts]
    tree_predictors = [predictor for predictor in predictors if predictor.engine_selector.has_trees]
    if not tree_predictors:
        return grid
    compute_ranks = partial(_compute_ranks, tree_predictors, feature)
    try:
        ranks = compute_ranks(grid.values)
        is_complete = all(_has_all_thresholds(predictor, feature) for predictor in tree_predictors)
        is_step_function = is_complete and _is_step_function(context, feature, grid.values, ranks)
        values, ranks = _refine_values(feature, grid.values, ranks, compute_ranks, is_step_function)
    except UnsupportedModelError:
        return grid._replace(omits_thresholds=True)
    # A step that is not monotonic, such as a spline, may cross a threshold and return between two values.
    has_all_intervals = is_complete and _is_monotonic(ranks)
    omits_thresholds = not has_all_intervals and not _has_all_categories(feature, grid)
    if not is_step_function:
        return MonotonicityGrid(values, values, grid.omits_distinct_values, omits_thresholds)
    first_indices, last_indices = _find_interval_bounds(ranks, np.isin(values, grid.values))
    omits_distinct_values = grid.omits_distinct_values and (feature.encoding.is_categorical or not has_all_intervals)
    return MonotonicityGrid(values[first_indices], values[last_indices], omits_distinct_values, omits_thresholds)


def _has_all_categories(feature: Feature, grid: MonotonicityGrid) -> bool:
    return feature.encoding.is_categorical and not grid.omits_distinct_values


def _has_all_thresholds(predictor: Predictor, feature: Feature) -> bool:
    """Return whether all the trees were read, and their thresholds are at the same feature values in every row."""
    with predictor.lock:
        query = predictor.translate_query(Query(feature.build_edits(np.array([feature.first_encoded_value]))))
        return predictor.engine_selector.split_thresholds.is_complete and query.row_resolver is None


def _compute_ranks(predictors: list[Predictor], feature: Feature, values: FloatArray) -> FloatArray:
    """Return the ranks of ``values`` in the first row, or raise ``UnsupportedModelError`` if a step rejects one."""
    query = Query(feature.build_edits(values))
    ranks: list[FloatArray] = [np.empty((0, len(values)))]
    for predictor in predictors:
        progress.raise_if_cancelled()
        try:
            with predictor.lock, suppress_feature_name_warnings(), np.errstate(all="ignore"):
                model_query = predictor.translate_query(query).resolve_edits(np.zeros(1, dtype=int))
                if model_query.edits:
                    ranks.append(predictor.engine_selector.split_thresholds.compute_ranks(model_query))
        except Exception as error:  # The check itself raises any error that a value of the table causes.
            raise UnsupportedModelError(str(error)) from error
    return np.concatenate(ranks)


def _find_interval_starts(ranks: FloatArray) -> BoolArray:
    """Return whether each value is the first, or has other ranks than the previous one."""
    return np.r_[True, np.any(ranks[:, 1:] != ranks[:, :-1], axis=0)]


def _is_monotonic(ranks: FloatArray) -> bool:
    """Return whether the ranks of each column only increase or only decrease, apart from missing values."""
    differences = np.diff(ranks[:, np.all(ranks != MISSING_RANK, axis=0)])
    return bool(np.all(np.all(differences >= 0, axis=1) | np.all(differences <= 0, axis=1)))


def _is_step_function(context: EffectContext, feature: Feature, values: FloatArray, ranks: FloatArray) -> bool:
    """Return whether the model has only trees, and a few rows confirm that equal ``ranks`` give equal predictions."""
    for member in context.member_contexts:
        selector = member.predictor.engine_selector
        if not selector.has_trees or not selector.split_thresholds.has_only_trees:
            return False
    sample = context.with_rows(context.sample_row_indices(_VERIFIED_ROW_COUNT))
    curves = sample.predict_points([(feature, values)], should_cache=False)
    indices = np.flatnonzero(~_find_interval_starts(ranks))
    return np.allclose(curves[indices], curves[indices - 1], rtol=_VERIFICATION_TOLERANCE, atol=0)


def _refine_values(
    feature: Feature, values: FloatArray, ranks: FloatArray, compute_ranks: _RankFunction, is_step_function: bool
) -> tuple[FloatArray, FloatArray]:
    """Insert values between adjacent ``values`` that thresholds separate, and return all with their ranks.

    A step function needs one value in each interval. Any other function needs the two nearest to each threshold.
    Searching with the model's own steps and conversions needs no inverse of them, and reproduces their rounding.
    """
    if feature.encoding.is_categorical:
        return values, ranks
    is_original = np.ones(len(values), dtype=bool)
    for _ in range(_MAX_TRISECTIONS):
        is_open = np.abs(np.diff(ranks)).sum(axis=0) > int(is_step_function)
        new_values = _trisect_intervals(feature, values[:-1][is_open], values[1:][is_open])
        if not len(new_values):
            break
        new_ranks = compute_ranks(new_values)
        is_present = np.all(new_ranks != MISSING_RANK, axis=0)
        if not is_present.any():
            break
        indices = np.searchsorted(values, new_values[is_present])
        values = np.insert(values, indices, new_values[is_present])
        ranks = np.insert(ranks, indices, new_ranks[:, is_present], axis=1)
        is_original = np.insert(is_original, indices, False)
        is_start = _find_interval_starts(ranks)
        is_needed = is_original | is_start | np.roll(is_start, -1)
        values = values[is_needed]
        ranks = ranks[:, is_needed]
        is_original = is_original[is_needed]
    return values, ranks


def _trisect_intervals(feature: Feature, lower: FloatArray, upper: FloatArray) -> FloatArray:
    """Return sorted valid values strictly inside the intervals. Of two thirds, at least one is not a missing code."""
    third = upper / 3 - lower / 3
    # LightGBM has thresholds so close to either side of zero that no trisection would get between them.
    values = feature.round_to_dtype(np.array([lower + third, upper - third, np.zeros_like(lower)]))
    values = np.unique(values[(values > lower) & (values < upper)])
    return values[~feature.encoding.is_missing_code(values)]


def _find_interval_bounds(ranks: FloatArray, is_observed: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the indices of the first and last value of each run of equal ``ranks``, preferring observed values."""
    is_start = _find_interval_starts(ranks)
    run_indices = np.cumsum(is_start) - 1
    has_observed = np.bincount(run_indices, is_observed) > 0
    candidates = np.flatnonzero(is_observed | (is_start & ~has_observed[run_indices]))
    is_first = np.diff(run_indices[candidates], prepend=-1) > 0
    return candidates[is_first], candidates[np.roll(is_first, -1)]
