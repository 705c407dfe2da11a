"""Per-bin means of the predictions (the M-plot), of the observed outcomes, and of the residuals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import BinOptions, Bins, build_bins
from effect_widgets.effects.context import EffectContext, validate_positive
from effect_widgets.effects.curves.binning import assign_rows_to_bins, compute_anchor_weights, create_sentinel_note
from effect_widgets.effects.curves.ice import create_non_finite_note
from effect_widgets.effects.fitted_values import compute_fitted_values
from effect_widgets.effects.intervals import outcome_bands
from effect_widgets.effects.intervals.outcome_bands import IntervalMargins
from effect_widgets.effects.statistics import (
    BandFields,
    BinMeans,
    MeanErrors,
    ParameterErrors,
    build_band_fields,
    build_ratio_band_fields,
)
from effect_widgets.models.outcomes.values import compute_outcome_values
from effect_widgets.results import Curve

_RELATIVE_ZERO_VARIANCE = 1e-24

type RowValueGetter = Callable[[EffectContext], FloatArray]
"""A function that returns one number for each row of a context."""


class _BinnedRows:
    """The rows of a context, assigned to the bins of a feature. ``excluded_count`` more were removed before."""

    def __init__(self, context: EffectContext, feature: Feature, bins: Bins, excluded_count: int = 0) -> None:
        self._context = context
        self._row_count = len(context.row_indices) + excluded_count
        self._feature = feature
        self._bins = bins
        self.binned_context, (self._bin_indices,), self._omitted_rows_note = assign_rows_to_bins(
            context, (feature, bins)
        )

    def compute_bin_means(self, values: FloatArray, within_row_variances: FloatArray | None = None) -> BinMeans:
        """Average ``values``, which has one element for each row of ``binned_context``, in each bin."""
        self.binned_context.validate_finite(values[None])
        weights = self.binned_context.weights
        return BinMeans(values, self._bin_indices, self._bins.bin_count, weights, within_row_variances)

    def _compute_bin_centers(self) -> FloatArray:
        """Return the mean encoded value of the feature in each bin."""
        if not self._bins.has_intervals:
            return self._bins.nodes
        return self.compute_bin_means(self._feature.encoded_values[self.binned_context.row_indices]).means

    def _select_edges(self, is_occupied: BoolArray) -> FloatArray | None:
        """Return the edges that remain if each empty interval loses the edge that it includes."""
        if not self._bins.has_intervals:
            return None
        open_count = self._bins.right_open_count
        return self._bins.nodes[np.concatenate([is_occupied[:open_count], [True], is_occupied[open_count:]])]

    def build_curve(
        self,
        method: str,
        get_row_values: RowValueGetter,
        anchor: float | None,
        ratio: bool = False,
        margins: IntervalMargins | None = None,
    ) -> Curve:
        """Build the curve of the non-empty bins' means. Its band is a t interval, unless ``margins`` is given."""
        row_values = get_row_values(self.binned_context)
        bin_means = self.compute_bin_means(row_values)
        is_occupied = bin_means.weight_sums > 0
        grid = self._compute_bin_centers()[is_occupied]
        anchor_weights: FloatArray = np.zeros(len(is_occupied))
        if anchor is not None:
            anchor_weights[is_occupied] = compute_anchor_weights(self._feature, grid, anchor)
        anchor_value = float(anchor_weights @ bin_means.means)
        if ratio:
            validate_positive(anchor_value)
            band_fields = self._compute_ratio_band(row_values, bin_means, anchor_weights, margins)
        else:
            band_fields = self._compute_centered_band(bin_means, anchor_weights, margins)

        missing_context = self._context.with_rows(self._context.find_missing_rows(self._feature))
        missing_weights = missing_context.weights.values
        missing = None
        if missing_weights.any():
            missing_mean = float(np.average(get_row_values(missing_context), weights=missing_weights))
            missing = missing_mean / anchor_value if ratio else missing_mean - anchor_value

        sentinel_note = create_sentinel_note(self._context, self._feature, self._bins)
        notes = [self._omitted_rows_note, sentinel_note, create_non_finite_note(self._feature, missing)]
        if method != "m_plot":
            notes += self._context.output.calibration_notes
        return Curve(
            method=method,
            **self.binned_context.build_result_fields(self._feature, *notes),
            values=band_fields["values"][is_occupied],
            lower=band_fields["lower"][is_occupied],
            upper=band_fields["upper"][is_occupied],
            band_note=self.binned_context.band_note if method == "m_plot" else self.binned_context.outcome_band_note,
            ratio=ratio,
            positions=grid,
            encoded_anchor=anchor,
            missing=missing,
            counts=bin_means.row_counts[is_occupied],
            encoded_edges=self._select_edges(is_occupied),
            right_open_count=int(is_occupied[: self._bins.right_open_count].sum()),
            left_out=self._row_count - len(self.binned_context.row_indices),
            gap_rows=missing_context.row_indices,
        )

    def _compute_parameter_errors(self, bin_means: BinMeans) -> ParameterErrors | None:
        """Compute the errors of the mean predictions by the context's delta method, if it has one."""
        delta_method = self._context.delta_method
        if delta_method is None:
            return None
        sums = delta_method.sum_gradients(self.binned_context, (), None, self._bin_indices, self._bins.bin_count)[0]
        weight_sums = bin_means.weight_sums
        return ParameterErrors(delta_method, sums / np.where(weight_sums > 0, weight_sums, 1)[:, None])

    def _compute_centered_band(
        self, bin_means: BinMeans, anchor_weights: FloatArray, margins: IntervalMargins | None
    ) -> BandFields:
        """Subtract the value at the anchor from ``bin_means``, and compute the band of the result."""
        values = bin_means.means - anchor_weights @ bin_means.means
        coefficients = np.eye(len(values)) - anchor_weights
        if margins is not None:
            return outcome_bands.combine_margins(values, coefficients, margins)
        errors: MeanErrors = self._compute_parameter_errors(bin_means) or bin_means.compute_errors()
        return build_band_fields(values, errors.compute_half_width(coefficients))

    def _compute_ratio_band(
        self, row_values: FloatArray, bin_means: BinMeans, anchor_weights: FloatArray, margins: IntervalMargins | None
    ) -> BandFields:
        """Divide ``bin_means`` by the value at the anchor, and compute a band that includes that value's error."""
        means = bin_means.means
        if margins is not None:
            return outcome_bands.combine_ratio_margins(means, anchor_weights, margins)
        anchor_value = anchor_weights @ means
        ratios = means / anchor_value
        coefficients = (np.eye(len(means)) - np.outer(ratios, anchor_weights)) / anchor_value
        parameter_errors = self._compute_parameter_errors(bin_means)
        errors: MeanErrors = parameter_errors or bin_means.compute_errors()
        if row_values.min() < 0 and np.any(means < errors.half_width):  # A mean that may be negative has no logarithm.
            return build_band_fields(ratios, errors.compute_half_width(coefficients))
        if parameter_errors is None:
            # With the linearized logs of the means, a bin that pools its variance takes the others' relative variance.
            scales = np.where(means > 0, means, anchor_value)
            row_scales = scales[self._bin_indices]
            errors = self.compute_bin_means(np.log(row_scales) + bin_means.residuals / row_scales).compute_errors()
            coefficients = coefficients * scales
        return build_ratio_band_fields(ratios, errors.compute_half_width(coefficients))


class _BinnedOutcomes(_BinnedRows):
    """The rows of a context that have a finite y, assigned to the bins of the M-plot of all its rows."""

    def __init__(self, context: EffectContext, feature: Feature, bin_options: BinOptions) -> None:
        self._y = compute_outcome_values(context.table, context.predictor.model, context.output)
        labeled_row_indices = context.row_indices[np.isfinite(self._y[context.row_indices])]
        if not len(labeled_row_indices):
            raise ValueError("y has no finite values in these rows, so observed means cannot be computed.")
        bins = _build_m_plot_bins(context, feature, bin_options)
        labeled_context = replace(context, row_indices=labeled_row_indices, delta_method=None)
        super().__init__(labeled_context, feature, bins, len(context.row_indices) - len(labeled_row_indices))

        all_outcomes = self._y[np.isfinite(self._y)]
        has_trials = context.table.weights_are_trials
        min_outcome, max_outcome = (0.0, 1.0) if has_trials else outcome_bands.infer_outcome_bounds(all_outcomes)
        max_mean = np.inf if context.output.is_rate else max_outcome
        self.bounds = (min_outcome, min(max_mean, context.output.bounds[1]))
        self._is_sparse = has_trials or outcome_bands.is_sparse_outcome(all_outcomes)
        self._is_proportion = self.bounds[1] == max_outcome == 1

    def compute_margins(self, get_residuals: RowValueGetter | None = None) -> IntervalMargins | None:
        """Compute the interval of each bin's mean outcome or residual, or return None if a t interval is adequate."""
        if not self._is_sparse:
            return None
        outcomes = self.get_outcomes(self.binned_context)
        # A proportion of trials represents that many outcomes of 0 or 1, not that many copies of the proportion.
        trial_variances = outcomes * (1 - outcomes) if self._context.table.weights_are_trials else None
        outcome_means = self.compute_bin_means(outcomes, trial_variances)
        errors = outcome_means.compute_errors()
        if self._is_proportion:
            margins = outcome_bands.compute_jeffreys_margins(outcome_means, errors)
        else:
            margins = outcome_bands.compute_gamma_margins(outcome_means, errors)
        if get_residuals is None:
            return margins
        # If the bins determine y, as those of a leak do, the margins have no variance to be rescaled by.
        if errors.variances.max() < _RELATIVE_ZERO_VARIANCE * outcome_means.means.max() ** 2:
            return None
        residual_errors = self.compute_bin_means(get_residuals(self.binned_context), trial_variances).compute_errors()
        return outcome_bands.compute_residual_margins(margins, outcome_means, errors, residual_errors)

    def get_outcomes(self, context: EffectContext) -> FloatArray:
        return self._y[context.row_indices]


def _build_m_plot_bins(context: EffectContext, feature: Feature, bin_options: BinOptions) -> Bins:
    return build_bins(feature, bin_options, context.row_indices, allow_single_value_bins=True)


def compute_m_plot(
    context: EffectContext, feature: Feature, bin_options: BinOptions, anchor: float | None, ratio: bool = False
) -> Curve:
    binned_rows = _BinnedRows(context, feature, _build_m_plot_bins(context, feature, bin_options))
    return binned_rows.build_curve("m_plot", context.predict_subset, anchor, ratio)


def compute_observed_means(
    context: EffectContext, feature: Feature, bin_options: BinOptions, anchor: float | None, ratio: bool = False
) -> Curve:
    outcomes = _BinnedOutcomes(context, feature, bin_options)
    curve = outcomes.build_curve("observed", outcomes.get_outcomes, anchor, ratio, outcomes.compute_margins())
    return replace(curve, bounds=outcomes.bounds)


def compute_residual_means(context: EffectContext, feature: Feature, bin_options: BinOptions) -> Curve:
    outcomes = _BinnedOutcomes(context, feature, bin_options)
    fitted_values = compute_fitted_values(context)

    def compute_residuals(subset: EffectContext) -> FloatArray:
        return outcomes.get_outcomes(subset) - fitted_values[np.searchsorted(context.row_indices, subset.row_indices)]

    return outcomes.build_curve(
        "residuals", compute_residuals, None, margins=outcomes.compute_margins(compute_residuals)
    )
