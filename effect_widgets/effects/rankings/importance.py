"""Feature importance, and the heterogeneity of a feature's effect among the rows."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from effect_widgets import progress
from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import BinOptions, Bins, compute_node_weights, locate_in_grid, resolve_grid
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.curves.ale import compute_ale
from effect_widgets.effects.curves.ice import FeatureSweep, build_pdp_curve, iter_ice_blocks
from effect_widgets.effects.statistics import RunningMean
from effect_widgets.notes import Note, NoteKind
from effect_widgets.results import Curve, Summary

RELATIVE_ROUNDING_ERROR = 1e-12

# A probe is a feature value that is not on the grid, at which the curve's interpolation error is measured. With these
# limits, probes cost at most a third of the grid's predictions, and a negligible fraction on a large table.
_MAX_NUMERIC_PROBES = 300
_MAX_CATEGORY_PROBES = 2_000
_MIN_PROBE_ROWS = 4
_MAX_PROBE_ROWS = 32
_PROBE_PREDICTIONS_PER_ROW = 16

_MIN_DISPLAYED_FRACTION = 0.5
"""The fraction of the importance that a curve must display to avoid the note ``GRID_TOO_COARSE``."""


def compute_grid_weights(context: EffectContext, feature: Feature, grid: FloatArray) -> FloatArray:
    """Return the weighted fraction of the rows near each point of the increasing ``grid``."""
    values, value_weights = feature.compute_value_weights(context.row_indices)
    if feature.encoding.is_categorical:
        is_on_grid = np.isin(values, grid)
        values = values[is_on_grid]
        value_weights = value_weights[is_on_grid]
    lower_indices, fractions = locate_in_grid(grid, values)
    return compute_node_weights(lower_indices, fractions, value_weights, len(grid))


def clip_rounding_error(magnitude: float, values: FloatArray) -> float:
    """Return ``magnitude``, or 0 if it is within the rounding error of the ``values`` that it was computed from."""
    if magnitude > RELATIVE_ROUNDING_ERROR * np.abs(values).max():
        return float(magnitude)
    return 0.0


def interpolate_curve(
    feature: Feature, grid: FloatArray, curve_values: FloatArray, encoded_values: FloatArray
) -> FloatArray:
    """Evaluate a curve on ``grid`` at ``encoded_values``. A category that is not in ``grid`` gets the curve's mean."""
    if feature.encoding.is_categorical:
        grid_indices = Bins(grid, has_intervals=False).find_bin_indices(encoded_values)
        return np.append(curve_values, curve_values.mean())[grid_indices]
    return np.interp(encoded_values, grid, curve_values)


def _sample_probes(
    context: EffectContext, feature: Feature, values: FloatArray, value_weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Draw one of ``values`` from each stratum, or all if they are few. Return them and the weights they represent."""
    if feature.encoding.is_categorical:
        probe_count = _MAX_CATEGORY_PROBES
    else:
        probe_count = _MAX_NUMERIC_PROBES
    if len(values) <= probe_count:
        return values, value_weights
    stratum_edges = np.linspace(0, 1, probe_count + 1)
    if not feature.encoding.is_categorical:
        # The rare effects of a numeric feature are in its tails, so the strata are narrower there.
        stratum_edges = (1 - np.cos(np.pi * stratum_edges)) / 2
    stratum_widths = np.diff(stratum_edges)
    rng = np.random.default_rng(context.table.random_state)
    quantile_levels = stratum_edges[:-1] + stratum_widths * rng.random(probe_count)
    cdf = np.cumsum(value_weights) / value_weights.sum()
    value_indices = np.searchsorted(cdf, quantile_levels).clip(max=len(values) - 1)
    return values[value_indices], stratum_widths * value_weights.sum()


def _estimate_interpolation_errors(
    context: EffectContext, feature: Feature, grid: FloatArray, probes: FloatArray
) -> FloatArray:
    """Estimate the PDP minus its interpolation from ``grid`` at ``probes``.

    A few rows suffice, because each row's constant offset cancels in the difference.
    """
    affordable_row_count = _PROBE_PREDICTIONS_PER_ROW * len(context.row_indices) // len(probes)
    row_count = int(np.clip(affordable_row_count, _MIN_PROBE_ROWS, _MAX_PROBE_ROWS))
    sample = context.with_rows(context.sample_row_indices(row_count))
    with np.errstate(invalid="ignore"):
        predictions = sample.predict_points([(feature, np.r_[grid, probes])])
        means = np.average(predictions, axis=1, weights=sample.weights.values)
        errors = means[len(grid) :] - interpolate_curve(feature, grid, means[: len(grid)], probes)
    tolerance = RELATIVE_ROUNDING_ERROR * np.abs(means[np.isfinite(means)]).max(initial=0)
    return np.where((np.abs(errors) > tolerance) & np.isfinite(errors), errors, 0)


def _compute_importances(
    context: EffectContext, feature: Feature, curve: Curve, probe_off_grid: bool
) -> tuple[float, float]:
    """Return the effect's standard deviation over the rows: as ``curve`` displays it, and corrected by probes."""
    grid = curve.positions
    values, value_weights = feature.compute_value_weights(context.row_indices)
    effects = interpolate_curve(feature, grid, curve.values, values)
    effect_weights = value_weights
    if curve.missing is not None and np.isfinite(curve.missing):
        missing_weight = context.weights.values @ np.isnan(feature.encoded_values[context.row_indices])
        effects = np.append(effects, curve.missing)
        effect_weights = np.append(value_weights, missing_weight)
    if not effect_weights.any():
        return 0.0, 0.0
    mean_effect = np.average(effects, weights=effect_weights)
    displayed_variance = float(np.average((effects - mean_effect) ** 2, weights=effect_weights))

    corrected_variance = displayed_variance
    is_off_grid = ~np.isin(values, grid)
    if probe_off_grid and is_off_grid.any():
        off_grid_weights = value_weights[is_off_grid] / effect_weights.sum()
        probes, probe_weights = _sample_probes(context, feature, values[is_off_grid], off_grid_weights)
        errors = _estimate_interpolation_errors(context, feature, grid, probes)
        deviations = interpolate_curve(feature, grid, curve.values, probes) - mean_effect
        # Var(effect + error) = Var(effect) + Var(error) + 2 Cov(effect, error)
        corrected_variance += float(
            probe_weights @ (errors * (errors + 2 * deviations)) - (probe_weights @ errors) ** 2
        )
    displayed_importance = clip_rounding_error(np.sqrt(displayed_variance), curve.values)
    corrected_importance = clip_rounding_error(np.sqrt(max(corrected_variance, 0)), curve.values)
    return displayed_importance, corrected_importance


def summarize_feature(
    context: EffectContext, feature: Feature, method: str = "pdp", probe_off_grid: bool = True
) -> Summary:
    """Compute the curve of ``method``, "pdp" or "ale", with the importance and heterogeneity of ``feature``.

    If ``probe_off_grid`` is false, the importance is that of the curve as drawn, interpolated between its points.
    """
    grid = resolve_grid(feature, None)
    sweep = FeatureSweep(feature, grid)
    weights = context.weights
    grid_weights = compute_grid_weights(context, feature, grid)
    ice_mean = RunningMean()
    centered_ice_mean = RunningMean()
    with np.errstate(invalid="ignore"):
        for row_slice, block in iter_ice_blocks(context, sweep):
            ice_mean.add_block(block, weights[row_slice])
            grid_block = block[: len(grid)]
            centered_ice_mean.add_block(grid_block - grid_weights @ grid_block, weights[row_slice])
        pdp_context = context if method == "pdp" else replace(context, delta_method=None)
        curve = build_pdp_curve(pdp_context, sweep, ice_mean)
        # The rounding error depends on the size of the ICE curves, which may cancel in the PDP.
        ice_magnitudes = np.abs(curve.values) + np.sqrt(ice_mean.row_variance[: len(grid)])
    point_variances = centered_ice_mean.row_variance
    heterogeneity = clip_rounding_error(float(np.sqrt(grid_weights @ point_variances)), ice_magnitudes)
    if method == "ale":
        curve = compute_ale(context, feature, BinOptions(), None)
    displayed_importance, importance = _compute_importances(context, feature, curve, probe_off_grid)
    if displayed_importance < _MIN_DISPLAYED_FRACTION * importance:
        curve = replace(curve, structured_notes=(*curve.structured_notes, Note(NoteKind.GRID_TOO_COARSE)))
    return Summary(curve, importance, heterogeneity, np.sqrt(point_variances))


def rank_features(context: EffectContext, method: str) -> pd.DataFrame:
    """Build the frame of ``Explainer.importance``."""
    features = context.table.features
    summaries = progress.map_with_progress(partial(summarize_feature, context, method=method), features)
    records = [(summary.importance, summary.heterogeneity) for summary in summaries]
    index = pd.Index([feature.name for feature in features], name="feature", tupleize_cols=False)
    frame = pd.DataFrame(records, index, ["importance", "heterogeneity"])
    return frame.sort_values("importance", ascending=False, kind="stable")
