"""Whether a value of a feature is plausible given the other values of a row."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.blas_threads import limit_blas_threads
from effect_widgets.data.dependencies.ties.tie import MIN_TIE_ROWS
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.custom_row import CustomRow
from effect_widgets.data.tables.segment import Segment
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.context import EffectContext, validate_result_size
from effect_widgets.effects.plausibility.conditional_distribution import ConditionalDistribution
from effect_widgets.effects.plausibility.correlation import (
    SMALL_SAMPLE_ROWS,
    CorrelatedFeature,
    rank_correlated_features,
)
from effect_widgets.effects.plausibility.determination import is_nearly_determined
from effect_widgets.effects.plausibility.duplicates import EncodedValueGetter
from effect_widgets.notes import Note
from effect_widgets.results import Plausibility

TARGET_COVERAGE = 0.95
IMPLAUSIBLE_WARNING_FRACTION = 0.125
"""A fraction of the PDP's rows. Independent features give 0.05, and Gaussians correlated at 0.5 give about this."""
MAX_CONDITIONING_FEATURES = 25
_SMALL_SAMPLE_WARNING_CORRELATION = 0.7
"""In a small table, a correlation above this causes a warning by itself."""
_MAX_CALIBRATION_ROWS = 3_000
_MAX_SCORE_THRESHOLD = 0.5
_MARGINAL_DRAWS_PER_ROW = 8
_MARGINAL_QUANTILE_COUNT = 128 * _MARGINAL_DRAWS_PER_ROW
_MAX_BLOCK_ROWS = 4_096
_MAX_TOP_FEATURES = 3
_MIN_TOP_STRENGTH = 0.25
_MIN_TOP_RELATIVE_STRENGTH = 0.5


class _EvaluatedRows(NamedTuple):
    """The results for some rows that do not depend on the grid."""

    row_indices: IntArray
    bin_probabilities: FloatArray
    is_row_value_plausible: BoolArray


class PlausibilityModel:
    """A calibrated test of whether values of one feature are plausible for a row."""

    def __init__(self, table: Table, feature: Feature) -> None:
        self._table = table
        self.feature = feature
        self.correlated_features = rank_correlated_features(table, feature)
        conditioning_features = [
            correlated.feature for correlated in self.correlated_features[:MAX_CONDITIONING_FEATURES]
        ]
        self._conditional = ConditionalDistribution(table, feature, conditioning_features)
        self._cached_rows: _EvaluatedRows | None = None
        """The most recently evaluated rows, because a widget evaluates the same rows on many grids."""
        self._segment_fraction: tuple[Segment, float] | None = None
        """The most recent result of ``compute_implausible_fraction`` for a part of the table."""

        rng = np.random.default_rng(table.random_state)
        self._calibration_indices = np.sort(rng.permutation(len(self._conditional.row_indices))[:_MAX_CALIBRATION_ROWS])
        """Indices into the reference rows."""
        row_values = feature.encoded_values[self._conditional.row_indices[self._calibration_indices], None]
        probabilities = self._conditional.predict_reference_rows(self._calibration_indices)
        scores = self._conditional.score_values(probabilities, row_values, rng.random(row_values.shape))[:, 0]
        self._calibration_probabilities = probabilities
        self._score_threshold = _calibrate_threshold(scores, self._conditional.weights[self._calibration_indices])
        self.nbytes = self._conditional.nbytes + self._calibration_indices.nbytes + probabilities.nbytes

    @property
    def exact_dependency_warning(self) -> Note | None:
        return self._table.get_exact_dependency_warning(self.feature)

    @property
    def has_enough_rows(self) -> bool:
        """Whether the feature has enough distinct rows for a dependency on other features to be detected."""
        return len(self._conditional.row_indices) >= MIN_TIE_ROWS

    @cached_property
    def is_nearly_determined(self) -> bool:
        """Whether the other features predict the feature almost exactly."""
        brier_skill = self._conditional.compute_brier_skill(self._calibration_indices, self._calibration_probabilities)
        with limit_blas_threads():
            return is_nearly_determined(self._conditional, brier_skill)

    @property
    def top_correlated_features(self) -> list[CorrelatedFeature]:
        """The few features whose association is strong enough to be named in a warning."""
        max_strength = max((correlated.strength for correlated in self.correlated_features), default=0)
        min_strength = max(_MIN_TOP_STRENGTH, _MIN_TOP_RELATIVE_STRENGTH * max_strength)
        candidates = self.correlated_features[:_MAX_TOP_FEATURES]
        return [correlated for correlated in candidates if correlated.strength >= min_strength]

    def compute_implausible_fraction(self, segment: Segment) -> float:
        """Return the fraction of the rows that the PDP of ``segment`` evaluates which are implausible."""
        if segment.row_mask is None:
            return self._table_fraction
        entry = self._segment_fraction  # Read once, because another thread may replace it.
        if entry is None or entry[0] is not segment:
            row_indices = segment.sample_row_indices(_MAX_CALIBRATION_ROWS)
            probabilities = self._predict_table_rows(row_indices)
            entry = (segment, self._compute_rejection_rate(probabilities, segment.table.get_row_weights(row_indices)))
            self._segment_fraction = entry
        return entry[1]

    @cached_property
    def _table_fraction(self) -> float:
        weights = self._conditional.weights[self._calibration_indices]
        return self._compute_rejection_rate(self._calibration_probabilities, weights)

    def compute_plausible_masks(
        self, get_values: EncodedValueGetter, row_indices: IntArray | None, grid: FloatArray
    ) -> tuple[BoolArray, BoolArray]:
        """Return which ``grid`` values are plausible, of shape (rows, grid), and whether each row's actual value is.

        ``get_values`` may give any values, such as those of edited rows. ``row_indices`` has the rows of the table that
        they come from, which are then no evidence for themselves, or is None.
        """
        probabilities = self._conditional.predict_bin_probabilities(get_values, row_indices)
        is_row_value_plausible = self._is_plausible(probabilities, get_values(self.feature)[:, None])[:, 0]
        return self._is_plausible(probabilities, grid[None]), is_row_value_plausible

    def compute_table_masks(self, row_indices: IntArray, grid: FloatArray) -> tuple[BoolArray, BoolArray]:
        """Return ``compute_plausible_masks`` for the unedited rows ``row_indices``."""
        rows = self._cached_rows
        if rows is None or not np.array_equal(rows.row_indices, row_indices):
            probabilities = self._predict_table_rows(row_indices)
            row_values = self.feature.encoded_values[row_indices, None]
            rows = _EvaluatedRows(row_indices, probabilities, self._is_plausible(probabilities, row_values)[:, 0])
            if len(probabilities) > 1:
                self._cached_rows = rows
        return self._is_plausible(rows.bin_probabilities, grid[None]), rows.is_row_value_plausible

    def format_warning(self, segment: Segment) -> str | None:
        """Return the warning that the PDP of ``segment`` evaluates implausible rows, or None if there are few."""
        if self.exact_dependency_warning:
            return self.exact_dependency_warning.format_text()
        top_features = self.top_correlated_features
        cause = f"{self.feature.name} moves with {_format_correlated_features(top_features)}"
        row_count = len(self._conditional.row_indices)
        fraction = self.compute_implausible_fraction(segment)
        if row_count < SMALL_SAMPLE_ROWS and any(
            abs(correlated.correlation or 0) > _SMALL_SAMPLE_WARNING_CORRELATION for correlated in top_features
        ):
            return (
                f"{cause}, so the PDP asks about rows unlike the data; {row_count} are too few rows to tell how many."
            )
        small_sample_margin = 2 / min(row_count, segment.n_rows)
        if fraction < IMPLAUSIBLE_WARNING_FRACTION + small_sample_margin:
            return None
        return f"{cause}, so about {fraction:.0%} of the rows that the PDP asks about are unlike the data."

    def _predict_table_rows(self, row_indices: IntArray) -> FloatArray:
        """Return the bin probabilities of the unedited rows ``row_indices``. Those of calibration rows are stored."""
        sample_indices = self._conditional.find_reference_indices(row_indices)
        offsets = self._calibration_indices.searchsorted(sample_indices)
        if np.array_equal(self._calibration_indices.take(offsets, mode="clip"), sample_indices):
            return self._calibration_probabilities.take(offsets, axis=0)
        return self._conditional.predict_table_rows(row_indices)

    def _compute_rejection_rate(self, probabilities: FloatArray, weights: FloatArray) -> float:
        """Return the weighted fraction of marginal draws that are implausible for rows with these ``probabilities``."""
        conditional = self._conditional
        values = self.feature.encoded_values[conditional.row_indices]
        order = np.argsort(values)
        # A PDP combines each row with the values of other rows. Each row gets one from each of some quantile intervals.
        levels = (np.arange(_MARGINAL_QUANTILE_COUNT) + 0.5) / _MARGINAL_QUANTILE_COUNT * conditional.weights.sum()
        quantiles = values[order[np.cumsum(conditional.weights[order]).searchsorted(levels)]]
        draws = quantiles.reshape(_MARGINAL_DRAWS_PER_ROW, -1).T
        draws = np.random.default_rng(self._table.random_state).permutation(draws)
        is_plausible = self._is_plausible(probabilities, np.resize(draws, (len(probabilities), draws.shape[1])))
        return float(np.average(1 - is_plausible.mean(axis=1), weights=weights))

    def _is_plausible(self, probabilities: FloatArray, encoded_values: FloatArray) -> BoolArray:
        """Test ``encoded_values``, of shape (rows or 1, values). A missing value is always plausible."""
        finite_values = np.nan_to_num(encoded_values, posinf=1e300, neginf=-1e300)
        scores = self._conditional.score_values(probabilities, finite_values)
        return ((scores >= self._score_threshold) & (scores > 0)) | np.isnan(encoded_values)


def _calibrate_threshold(scores: FloatArray, weights: FloatArray) -> float:
    """Return a threshold that at least the weight fraction ``TARGET_COVERAGE`` of ``scores`` reaches."""
    order = np.argsort(scores)
    rejected_count = np.searchsorted(np.cumsum(weights[order]), (1 - TARGET_COVERAGE) * weights.sum())
    if not rejected_count:
        return 0.0
    return min(scores[order[rejected_count - 1]], _MAX_SCORE_THRESHOLD)


def _format_correlated_features(correlated_features: list[CorrelatedFeature]) -> str:
    labels = [str(correlated) for correlated in correlated_features]
    if not labels:
        return "a combination of other features"
    if len(labels) == 1:
        return labels[0]
    return f"{', '.join(labels[:-1])} and {labels[-1]}"


def _compute_masks_in_blocks(
    model: PlausibilityModel, row_indices: IntArray, grid: FloatArray
) -> tuple[BoolArray, BoolArray]:
    """Call ``model.compute_table_masks`` on blocks of ``row_indices``, and report progress."""
    block_count = -(-len(row_indices) // _MAX_BLOCK_ROWS)
    block_masks = progress.map_with_progress(
        lambda block: model.compute_table_masks(block, grid), np.array_split(row_indices, block_count)
    )
    grid_masks, row_value_masks = zip(*block_masks, strict=True)
    return np.concatenate(grid_masks), np.concatenate(row_value_masks)


def compute_plausibility(
    context: EffectContext, model: PlausibilityModel, grid: FloatArray, custom_row: CustomRow | None = None
) -> Plausibility:
    """Test each value of ``grid`` for each row of ``context``, or for ``custom_row`` alone if it is given."""
    if custom_row is None:
        validate_result_size(len(context.row_indices), len(grid))
        grid_mask, row_value_mask = _compute_masks_in_blocks(model, context.row_indices, grid)
        if context.weights.values.any():
            weights = context.weights.values
        else:
            weights = np.ones(len(grid_mask))
    else:
        grid_mask, row_value_mask = model.compute_plausible_masks(
            lambda feature: np.array([custom_row.get_encoded_value(feature)]), None, grid
        )
        context = context.with_rows(np.empty(0, dtype=int))
        weights = np.ones(1)
    fields = context.build_result_fields(model.feature)
    if custom_row:
        fields["row_name"] = custom_row.display_name
    return Plausibility(
        method="plausible",
        **fields,
        positions=grid,
        values=grid_mask,
        own=row_value_mask,
        unrealistic=np.einsum("i,ij->j", weights, ~grid_mask) / weights.sum(),
        companions=tuple(correlated.feature.name for correlated in model.top_correlated_features),
        related=tuple(correlated.feature.name for correlated in model.correlated_features),
        warning=model.format_warning(context.segment),
        dependency_note=model.exact_dependency_warning,
    )
