"""Accumulated local effects (Apley and Zhu, 2020).

Numeric and categorical features share one formulation. A *node* is a bin edge or a category, and a *step* connects two
adjacent nodes. A row in an interval measures the step across that interval. A row in a category measures the steps to
the categories on either side.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.features.category_order import build_ale_bins
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import BinOptions, Bins, compute_node_weights
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.curves.binning import assign_rows_to_bins, compute_anchor_weights, create_sentinel_note
from effect_widgets.effects.curves.ice import build_points_with_missing, create_non_finite_note
from effect_widgets.effects.curves.ratios import validate_ratio_terms
from effect_widgets.effects.curves.slopes import to_slope_units, validate_has_slopes
from effect_widgets.effects.intervals.delta_method import DeltaMethod, create_estimability_note
from effect_widgets.effects.statistics import TINY, BandFields, BinMeans, MeanErrors, ParameterErrors, build_band_fields
from effect_widgets.notes import Note, NoteKind
from effect_widgets.results import Curve
from effect_widgets.results.base import FeatureResultFields
from effect_widgets.validation import is_integer

_PRECHECK_ROW_COUNT = 50
"""The number of leading rows that are tested for being on a node before all rows are."""


class _BinnedCurveFields(FeatureResultFields):
    """The arguments of ``Curve`` that ALE and its local effects share."""

    counts: IntArray
    encoded_edges: FloatArray | None
    right_open_count: int
    left_out: int
    gap_rows: IntArray
    band_note: Note


@dataclass(frozen=True, eq=False)
class RowWindows:
    """For each row, the window of adjacent nodes at which it is predicted."""

    bins: Bins
    bin_indices: IntArray

    @property
    def node_indices(self) -> IntArray:
        """The nodes in each window, of shape (window size, rows)."""
        if self.bins.has_intervals:
            return self.bin_indices + np.arange(2)[:, None]
        window_size = min(3, self.bins.bin_count)
        first_node_indices = np.clip(self.bin_indices - 1, 0, self.bins.bin_count - window_size)
        return first_node_indices + np.arange(window_size)[:, None]

    @property
    def step_mask(self) -> BoolArray:
        """Whether the row measures each step of its window, of shape (window size − 1, rows)."""
        if self.bins.has_intervals:
            return np.ones((1, len(self.bin_indices)), dtype=bool)
        step_indices = self.node_indices[:-1]
        return (step_indices == self.bin_indices) | (step_indices == self.bin_indices - 1)


def build_bin_step_matrix(bins: Bins) -> FloatArray:
    """Build a matrix of shape (bins, steps) that is 1 where the rows of a bin measure a step."""
    shape = (bins.bin_count, len(bins.nodes) - 1)
    if bins.has_intervals:
        return np.eye(*shape)
    return np.eye(*shape) + np.eye(*shape, k=-1)


class _StepEffects:
    """The mean change in the prediction over each step of a feature; with ``ratio``, the log of the means' ratio."""

    def __init__(
        self,
        context: EffectContext,
        feature: Feature,
        bin_options: BinOptions,
        ratio: bool = False,
        needs_mean_prediction: bool = False,
    ) -> None:
        self._context = context
        self._feature = feature
        self.bins = build_ale_bins(context.table, feature, bin_options, context.row_indices)
        self._binned_context, (self._bin_indices,), omitted_rows_note = assign_rows_to_bins(
            context, (feature, self.bins)
        )
        self.weights = self._binned_context.weights
        windows = RowWindows(self.bins, self._bin_indices)
        self._node_indices = windows.node_indices
        self._step_mask = windows.step_mask

        predictions = self._predict_windows(needs_mean_prediction)
        self._window_predictions = predictions[: len(self._node_indices)]
        self._binned_context.validate_finite(self._window_predictions)
        self._step_indices = self._select_measured_steps(self._node_indices[:-1])
        self._step_weights = self.weights
        if not self.bins.has_intervals:
            self._step_weights = self.weights[np.nonzero(self._step_mask)[1]]
        self._end_means = self._compute_end_means() if ratio else None
        self.step_means = self._compute_step_means()
        self.missing_prediction: float | None = None
        """The mean prediction of the binned rows with the feature set to missing."""
        if feature.has_missing:
            self.missing_prediction = self.weights.compute_mean(predictions[-1])
        sentinel_note = create_sentinel_note(context, feature, self.bins)
        self._bin_notes = (omitted_rows_note, sentinel_note, _create_lost_bins_note(bin_options, self.bins))

    def _predict_windows(self, needs_mean_prediction: bool) -> FloatArray:
        """Predict each row at the nodes of its window and then at any "missing" point, as (points, rows)."""
        point_indices = self._node_indices
        if self._feature.has_missing:
            missing_point_indices = np.full_like(self._bin_indices, len(self.bins.nodes))
            point_indices = np.vstack([point_indices, missing_point_indices])
        points = build_points_with_missing(self._feature, self.bins.nodes)
        next_row_indices = None
        if needs_mean_prediction and self._own_node_mask is None:
            next_row_indices = self._context.row_indices
        points_per_row = (self.bins.has_intervals, point_indices)
        return self._binned_context.predict_points(points, points_per_row, next_row_indices=next_row_indices)

    def _select_measured_steps(self, values: np.ndarray) -> np.ndarray:
        """Return ``values[_step_mask]``. The rows of an interval measure the only step of their window."""
        if self.bins.has_intervals:
            return values[0]
        return values[self._step_mask]

    def _average_by_step(self, values: FloatArray) -> BinMeans:
        """Average ``values``, which has the shape of ``_step_mask``, over the rows that measure each step."""
        step_count = len(self.bins.nodes) - 1
        return BinMeans(self._select_measured_steps(values), self._step_indices, step_count, self._step_weights)

    def _compute_end_means(self) -> tuple[FloatArray, FloatArray]:
        """Compute the mean prediction at the start of each step, and at its stop."""
        start_means = self._average_by_step(self._window_predictions[:-1])
        stop_means = self._average_by_step(self._window_predictions[1:])
        # A step that no row measures has the ratio 1.
        end_means = np.where(start_means.weight_sums > 0, [start_means.means, stop_means.means], 1.0)
        validate_ratio_terms(self._context, 1.0, end_means)
        return end_means[0], end_means[1]

    def _compute_step_means(self) -> BinMeans:
        predictions = self._window_predictions
        if self._end_means is None:
            return self._average_by_step(predictions[1:] - predictions[:-1])
        start_means, stop_means = (means[self._node_indices[:-1]] for means in self._end_means)
        # These linearized values have the log ratio as their mean, and its first-order variance as that mean's.
        deviations = predictions[1:] / stop_means - predictions[:-1] / start_means
        return self._average_by_step(np.log(stop_means / start_means) + deviations)

    def build_curve_fields(self, half_width: FloatArray) -> _BinnedCurveFields:
        non_finite_note = create_non_finite_note(self._feature, self.missing_prediction)
        estimability_note = create_estimability_note(self._context, half_width)
        return {
            **self._binned_context.build_result_fields(
                self._feature, *self._bin_notes, non_finite_note, estimability_note
            ),
            "counts": self._count_rows_by_bin(),
            "encoded_edges": self.bins.nodes if self.bins.has_intervals else None,
            "right_open_count": self.bins.right_open_count,
            "left_out": len(self._context.row_indices) - len(self._binned_context.row_indices),
            "gap_rows": self._context.find_missing_rows(self._feature),
            "band_note": self._binned_context.band_note,
        }

    def _count_rows_by_bin(self) -> IntArray:
        if self.bins.has_intervals:  # Each interval is one step.
            return self.step_means.row_counts
        return self.weights.count_rows_by_bin(self._bin_indices, self.bins.bin_count)

    def locate_rows(self) -> tuple[IntArray, FloatArray]:
        """Return each binned row's lower node index, and its fraction of the distance to the next node."""
        if not self.bins.has_intervals:
            return self._bin_indices, np.zeros(len(self._bin_indices))
        edges = self.bins.nodes
        fractions = self._feature.encoded_values[self._binned_context.row_indices]
        fractions -= edges[self._bin_indices]
        fractions /= (edges[1:] - edges[:-1])[self._bin_indices]
        return self._bin_indices, fractions

    def compute_mean_prediction(self, divisors: FloatArray | None = None) -> float | None:
        """Compute the mean of the binned rows' predictions over ``divisors``, or None if one is not finite."""
        if self._own_node_mask is None:
            predictions = self._context.predict_subset(self._binned_context)
        else:
            predictions = self._window_predictions.T[self._own_node_mask.T]
        if not np.isfinite(predictions).all():
            return None
        return self.weights.compute_mean(predictions if divisors is None else predictions / divisors)

    @cached_property
    def _own_node_mask(self) -> BoolArray | None:
        """Which node of each row's window equals the row's value, or None unless every row is on a node."""
        row_indices = self._binned_context.row_indices
        encoded_values = self._feature.encoded_values
        if not set(encoded_values[row_indices[:_PRECHECK_ROW_COUNT]].tolist()) <= set(self.bins.nodes.tolist()):
            return None
        is_row_value = self.bins.nodes[self._node_indices] == encoded_values[row_indices]
        if not is_row_value.any(axis=0).all():
            return None
        return np.asarray(is_row_value)

    def compute_errors(self, centering_deviations: FloatArray | None = None) -> MeanErrors:
        """Compute the errors of the step means.

        A curve that is centered at its mean also depends on which feature values were sampled.
        ``centering_deviations`` is then that curve at each row's value.
        """
        delta_method = self._context.delta_method
        if delta_method is not None:
            return ParameterErrors(delta_method, self._compute_step_gradients(delta_method))
        errors = self.step_means.compute_errors(self._compute_row_covariance())
        if centering_deviations is None:
            return errors
        return replace(errors, extra_variance=self.weights.compute_mean_variance(centering_deviations))

    def _compute_step_gradients(self, delta_method: DeltaMethod) -> FloatArray:
        """Compute the gradient of each step mean, of shape (steps, parameters)."""
        bin_count = self.bins.bin_count
        points = [(self._feature, self.bins.nodes)]
        sums = delta_method.sum_gradients(
            self._binned_context, points, self._node_indices, self._bin_indices, bin_count
        )
        bin_windows = RowWindows(self.bins, np.arange(bin_count))
        step_indices = bin_windows.node_indices[:-1][bin_windows.step_mask]
        start_sums = sums[:-1][bin_windows.step_mask]
        stop_sums = sums[1:][bin_windows.step_mask]
        if self._end_means is not None:
            start_sums /= self._end_means[0][step_indices, None]
            stop_sums /= self._end_means[1][step_indices, None]
        weight_sums = self.step_means.weight_sums
        step_sums = np.zeros((len(weight_sums), sums.shape[-1]))
        np.add.at(step_sums, step_indices, stop_sums - start_sums)
        return step_sums / np.where(weight_sums > 0, weight_sums, 1)[:, None]

    def _compute_row_covariance(self) -> FloatArray:
        """Compute the covariance matrix of the step means for independent rows."""
        covariance = np.diag(self.step_means.independent_variances)
        if len(self._step_mask) != 2:
            return covariance
        # The rows of a category measure two adjacent steps, which correlates their means.
        measures_both = self._step_mask.all(axis=0)
        residuals = np.zeros(self._step_mask.shape)
        residuals[self._step_mask] = self.step_means.residuals
        residual_products = (self.weights.variance_weights * residuals.prod(axis=0))[measures_both]
        weight_sums = self.step_means.weight_sums
        weight_products = np.maximum(weight_sums[:-1] * weight_sums[1:], TINY)
        first_step_indices = self._node_indices[0, measures_both]
        off_diagonal = np.bincount(first_step_indices, residual_products, len(weight_products)) / weight_products
        covariance += np.diag(off_diagonal, 1) + np.diag(off_diagonal, -1)
        return covariance


def _create_lost_bins_note(bin_options: BinOptions, bins: Bins) -> Note | None:
    """Create a note if ``bins`` has fewer nodes than ``bin_options`` lists explicitly."""
    if is_integer(bin_options.bins):
        return None
    lost_count = len(set(bin_options.bins)) - len(bins.nodes)
    if lost_count <= 0:  # A sentinel can add an edge.
        return None
    if bins.has_intervals:
        return Note.create(NoteKind.BINS_MERGED, bin_count=bins.bin_count, requested_count=bins.bin_count + lost_count)
    return Note.create(NoteKind.EMPTY_CATEGORIES_OMITTED, category_count=lost_count)


def compute_ale(
    context: EffectContext, feature: Feature, bin_options: BinOptions, anchor: float | None, ratio: bool = False
) -> Curve:
    """Compute ALE. With ``ratio``, which needs an ``anchor``, multiply the steps' ratios of mean predictions."""
    effects = _StepEffects(context, feature, bin_options, ratio, needs_mean_prediction=not ratio)
    nodes = effects.bins.nodes
    steps = effects.step_means.means
    accumulated = np.concatenate([[0.0], steps.cumsum()])
    lower_indices, fractions = effects.locate_rows()

    def evaluate_at_rows(node_values: FloatArray) -> FloatArray:
        return node_values[lower_indices] + fractions * np.concatenate([steps, [0.0]])[lower_indices]

    # The dot product of mean_weights with a curve is its mean over the rows; of zero_weights, the value to subtract.
    mean_weights = compute_node_weights(lower_indices, fractions, effects.weights.values, len(nodes))
    zero_weights = mean_weights if anchor is None else compute_anchor_weights(feature, nodes, anchor)
    values = accumulated - zero_weights @ accumulated
    errors = effects.compute_errors(evaluate_at_rows(values) if anchor is None else None)
    cumsum_matrix = np.greater.outer(np.arange(len(nodes)), np.arange(len(steps))).astype(float)
    half_width = errors.compute_half_width(cumsum_matrix - zero_weights @ cumsum_matrix)
    band_fields = build_band_fields(values, half_width)

    mean_prediction = None
    missing = None
    if ratio:
        band_fields = _exponentiate_band(band_fields)
        if effects.missing_prediction is not None:
            missing = _compute_missing_ratio(effects, effects.missing_prediction, np.exp(evaluate_at_rows(values)))
    else:
        mean_prediction = effects.compute_mean_prediction()
        if effects.missing_prediction is not None:
            missing_effect = effects.missing_prediction - (np.nan if mean_prediction is None else mean_prediction)
            missing = float(missing_effect + (mean_weights - zero_weights) @ accumulated)
    return Curve(
        method="ale",
        **effects.build_curve_fields(half_width),
        **band_fields,
        positions=nodes,
        encoded_anchor=anchor,
        missing=missing,
        mean_prediction=mean_prediction,
        ratio=ratio,
    )


def _exponentiate_band(fields: BandFields) -> BandFields:
    return BandFields(values=np.exp(fields["values"]), lower=np.exp(fields["lower"]), upper=np.exp(fields["upper"]))


def _compute_missing_ratio(effects: _StepEffects, missing_prediction: float, row_ratios: FloatArray) -> float:
    """Divide ``missing_prediction`` by the mean prediction at the anchor, which is inferred from ``row_ratios``."""
    anchor_prediction = effects.compute_mean_prediction(row_ratios)
    if anchor_prediction is None or anchor_prediction <= 0:
        return np.nan
    return missing_prediction / anchor_prediction


def compute_local_effects(context: EffectContext, feature: Feature, bin_options: BinOptions) -> Curve:
    validate_has_slopes(feature)
    effects = _StepEffects(context, feature, bin_options)
    nodes = effects.bins.nodes
    step_means = effects.step_means
    bin_widths = to_slope_units(feature.encoding, np.diff(nodes))
    half_width = effects.compute_errors().half_width / bin_widths
    return Curve(
        method="local_effects",
        **effects.build_curve_fields(half_width),
        **build_band_fields(step_means.means / bin_widths, half_width),
        positions=(nodes[:-1] + nodes[1:]) / 2,
        spread=step_means.standard_deviations / bin_widths,
        slope=True,
    )
