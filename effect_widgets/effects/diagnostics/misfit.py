"""The detector of ranges and categories in which y differs from the predictions by more than chance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from effect_widgets import progress
from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import DEFAULT_BIN_COUNT, BinOptions, build_bins
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.diagnostics.detector import CheckSkippedError, DetectorInput, format_size
from effect_widgets.effects.diagnostics.residual_ranges import (
    BinnedResiduals,
    RangeMeans,
    Residuals,
    estimate_row_variances,
)
from effect_widgets.effects.fitted_values import compute_fitted_values
from effect_widgets.results.findings import Finding

_SIGNIFICANCE_LEVEL = 0.01
"""The nominal probability of any misfit finding for a correct model. Bonferroni's bound divides it among the tests."""
_MIN_FRACTION_OF_PREDICTION_STD = 0.1
_RELATIVE_ROUNDING_ERROR = 1e-6
"""It covers a model that predicts in single precision."""
_ROWS_PER_BIN = 100
_MAX_BIN_COUNT = 40


class _FeatureRanges:
    """The sets of rows that are tested along a feature: each category or run of bins, and the missing values."""

    def __init__(self, context: EffectContext, feature: Feature) -> None:
        self.feature = feature
        self._row_indices = context.row_indices
        requested_count = int(np.clip(len(context.row_indices) // _ROWS_PER_BIN, DEFAULT_BIN_COUNT, _MAX_BIN_COUNT))
        bins = build_bins(feature, BinOptions(requested_count), context.row_indices, allow_single_value_bins=True)
        values = self.get_encoded_values()
        bin_indices = bins.find_bin_indices(values)
        # The last two bins hold the missing values, and those in no bin, such as rare categories.
        bin_indices[bin_indices < 0] = bins.bin_count + 1
        bin_indices[np.isnan(values)] = bins.bin_count
        self.bin_indices: IntArray = bin_indices.astype(np.min_scalar_type(bins.bin_count + 1))
        starts = stops = np.arange(bins.bin_count)
        if feature.encoding.is_ordered:
            starts, stops = np.triu_indices(bins.bin_count)
        all_bins = np.arange(bins.bin_count + 2)
        run_masks = (starts[:, None] <= all_bins) & (all_bins <= stops[:, None])
        self.bin_masks: BoolArray = np.vstack([run_masks, all_bins == bins.bin_count])

    def get_encoded_values(self) -> FloatArray:
        return self.feature.encoded_values[self._row_indices]

    def compute_means(self, residuals: Residuals) -> tuple[RangeMeans, RangeMeans]:
        """Compute the mean residual inside each set, and outside it."""
        binned_residuals = BinnedResiduals(residuals, self.bin_indices, self.bin_masks.shape[1])
        return binned_residuals.compute_means(self.bin_masks), binned_residuals.compute_means(~self.bin_masks)


class _Criteria(NamedTuple):
    """The z score and the size that a mean residual must exceed."""

    min_z_score: float
    min_size: float

    def find_misfits(self, means: RangeMeans) -> BoolArray:
        return (means.compute_z_scores() > self.min_z_score) & (np.abs(means.means) > self.min_size)


class _Candidate(NamedTuple):
    """One of the sets of rows along a feature, and the sum of squared errors that a correction there would remove."""

    gain: float
    ranges: _FeatureRanges
    range_index: int


def detect_misfits(
    detector_input: DetectorInput, features: Sequence[Feature], faulty_features: Sequence[Feature]
) -> list[Finding]:
    """Find at most one misfit along each of ``features``, except any that ``faulty_features`` account for."""
    context, residuals, fitted_values = _compute_residuals(detector_input)
    all_ranges = progress.map_with_progress(lambda feature: _FeatureRanges(context, feature), features)
    test_count = 1 + sum(len(ranges.bin_masks) for ranges in all_ranges)
    criteria = _Criteria(
        min_z_score=float(-ndtri(_SIGNIFICANCE_LEVEL / test_count / 2)),
        min_size=max(
            _MIN_FRACTION_OF_PREDICTION_STD * detector_input.prediction_std,
            _RELATIVE_ROUNDING_ERROR * np.abs(fitted_values).max(),
        ),
    )
    overall_mean = _compute_overall_mean(residuals)
    if not overall_mean.is_testable[0]:
        raise CheckSkippedError("there are too few independent rows with a y")
    remainder = residuals
    for feature in faulty_features:
        remainder = remainder.subtract_bin_means(_FeatureRanges(context, feature).bin_indices)
    candidates = _select_candidates(all_ranges, residuals, remainder, criteria)
    if candidates:
        return [_build_finding(candidate, residuals) for candidate in candidates]
    if features and criteria.find_misfits(_compute_overall_mean(remainder))[0]:
        return [_build_overall_finding(features[0], float(overall_mean.means[0]))]
    return []


def _compute_residuals(detector_input: DetectorInput) -> tuple[EffectContext, Residuals, FloatArray]:
    """Return the context of the weighted rows with a finite residual, their residuals and fitted values."""
    context = detector_input.context
    outcomes = detector_input.outcomes
    if notes := context.output.calibration_notes:
        clause = notes[0].format_clause()
        raise CheckSkippedError(clause[0].lower() + clause[1:])
    fitted_values = compute_fitted_values(context)
    is_usable = np.isfinite(outcomes) & np.isfinite(fitted_values) & (context.weights.values > 0)
    if not is_usable.any():
        raise CheckSkippedError("no row has a finite y and prediction")
    context = context.with_rows(context.row_indices[is_usable])
    outcomes = outcomes[is_usable]
    fitted_values = fitted_values[is_usable]
    table = context.table
    weights = context.weights
    exposures: FloatArray = np.ones(len(outcomes))
    if table.weights_are_trials:  # A row is then one proportion, not that many copies of it.
        exposures = weights.values
        weights = replace(weights, variance_weights=weights.values**2)
    elif table.exposure is not None:
        exposures = table.exposure[context.row_indices]
    variances = estimate_row_variances(outcomes, fitted_values, weights.values, exposures, table.weights_are_trials)
    return context, Residuals(outcomes - fitted_values, weights, variances), fitted_values


def _compute_overall_mean(residuals: Residuals) -> RangeMeans:
    bin_indices = np.zeros(len(residuals.values), dtype=int)
    return BinnedResiduals(residuals, bin_indices, 1).compute_means(np.ones((1, 1), dtype=bool))


def _select_candidates(
    all_ranges: list[_FeatureRanges], residuals: Residuals, remainder: Residuals, criteria: _Criteria
) -> list[_Candidate]:
    """Select the strongest misfit, subtract its feature's bin means from ``remainder``, and repeat.

    A misfit along one feature also shows along those that are correlated with it, but not after the subtraction.
    """
    signs_by_ranges = {}
    for ranges in all_ranges:
        progress.raise_if_cancelled()
        inside, _ = ranges.compute_means(residuals)
        signs = np.sign(inside.means) * criteria.find_misfits(inside)
        if signs.any():
            signs_by_ranges[ranges] = signs
    selected = []
    while signs_by_ranges:
        is_biased = bool(criteria.find_misfits(_compute_overall_mean(remainder))[0])
        candidates = [
            _find_strongest_range(ranges, signs, remainder, criteria, is_biased)
            for ranges, signs in signs_by_ranges.items()
        ]
        strongest = max(candidates, key=lambda candidate: candidate.gain)
        if not strongest.gain:
            break
        selected.append(strongest)
        del signs_by_ranges[strongest.ranges]
        remainder = remainder.subtract_bin_means(strongest.ranges.bin_indices)
    return selected


def _find_strongest_range(
    ranges: _FeatureRanges, signs: FloatArray, remainder: Residuals, criteria: _Criteria, is_biased: bool
) -> _Candidate:
    """Return the strongest of the misfits of ``signs`` that persist in ``remainder``. Its gain is 0 if none does."""
    progress.raise_if_cancelled()
    inside, outside = ranges.compute_means(remainder)
    contrasts = inside.subtract(outside)
    is_misfit = criteria.find_misfits(inside) & (np.sign(inside.means) == signs) & (np.sign(contrasts.means) == signs)
    if is_biased:  # A bias in all rows shows in every range.
        is_misfit &= criteria.find_misfits(contrasts)
    gains = is_misfit * inside.weight_sums * np.minimum(inside.means**2, contrasts.means**2)
    return _Candidate(float(gains.max()), ranges, int(gains.argmax()))


def _build_finding(candidate: _Candidate, residuals: Residuals) -> Finding:
    ranges = candidate.ranges
    feature = ranges.feature
    is_inside = ranges.bin_masks[candidate.range_index][ranges.bin_indices]
    values = np.sort(ranges.get_encoded_values()[is_inside])
    mean = residuals.weights[is_inside].compute_mean(residuals.values[is_inside])
    x = np.nan
    interval = None
    location = "missing"
    if not np.isnan(values[0]):
        x = feature.encoding.decode_value(values[len(values) // 2])
        location = " to ".join(dict.fromkeys(map(feature.encoding.format_value, values[[0, -1]])))
    if values[0] < values[-1]:
        interval = (feature.encoding.decode_value(values[0]), feature.encoding.decode_value(values[-1]))
    message = (
        f"Where {feature.name} is {location} ({len(values):,} rows), the model predicts {_describe_bias(mean)} on "
        "average, more than chance explains, so it may miss an effect; compare these rows with the training data, "
        f"or let the model fit {feature.name} more flexibly."
    )
    return Finding("misfit", feature.name, x, abs(mean), message, interval)


def _build_overall_finding(feature: Feature, mean: float) -> Finding:
    message = (
        f"Over all rows, whatever the value of {feature.name} or any other feature, the model predicts "
        f"{_describe_bias(mean)} on average, so y may have shifted since training; check its units, or recalibrate."
    )
    return Finding("misfit", feature.name, None, abs(mean), message)


def _describe_bias(mean_residual: float) -> str:
    direction = "low" if mean_residual > 0 else "high"
    return f"{format_size(abs(mean_residual))} too {direction}"
