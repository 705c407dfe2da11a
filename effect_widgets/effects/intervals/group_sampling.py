"""Cluster-robust variances of weighted means, for rows that are sampled in groups or in blocks of time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from effect_widgets._typing import FloatArray, IntArray

# Groups beyond these limits are merged. Unions of independent groups are independent, so the variance stays unbiased.
_MAX_GROUP_SUM_VALUES = 2**21
_MIN_SLOT_COUNT = 32

_MIN_BIN_DEGREES_OF_FREEDOM = 8
"""A bin whose own groups give fewer degrees of freedom takes the remainder from the groups of all bins."""
_SUCCESSIVE_DIFFERENCE_EFFICIENCY = 2 / 3
"""The degrees of freedom that each successive difference contributes to a variance."""


def _get_slot_count(group_count: int, point_count: int) -> int:
    """Return the number of groups whose sums at ``point_count`` points are stored separately."""
    return min(group_count, max(_MAX_GROUP_SUM_VALUES // max(point_count, 1), _MIN_SLOT_COUNT))


def _compute_bias_correction(fractions: FloatArray) -> FloatArray:
    """Return the factor that compensates for centering at the estimated mean, or 0 for a single group.

    ``fractions`` holds each group's fraction of the weight along axis 0. For G equal groups, the factor is G / (G − 1).
    """
    square_sum = np.sum(fractions**2, axis=0)
    expected_sum = np.sum(fractions**2 * (1 - 2 * fractions + square_sum), axis=0)
    return square_sum / np.where(expected_sum > 1e-12, expected_sum, np.inf)


def _count_effective_groups(fractions: FloatArray) -> FloatArray:
    """Return the number of equal groups that ``fractions`` is equivalent to along axis 0; 1 if it is all zero."""
    square_sum = np.sum(fractions**2, axis=0)
    return 1 / np.where(square_sum > 0, square_sum, 1)


class GroupSums:
    """The weighted sums of each group's curves, which are added in blocks of shape (points, rows)."""

    def __init__(self, group_count: int, point_count: int) -> None:
        self._sums = np.zeros((_get_slot_count(group_count, point_count), point_count))
        self._weight_sums = np.zeros(len(self._sums))

    def add_block(self, block: FloatArray, row_weights: FloatArray, group_codes: IntArray) -> None:
        row_slots = group_codes % len(self._sums)
        if np.all(row_slots == row_slots[0]):  # This is the usual case in a long time series.
            self._sums[row_slots[0]] += block @ row_weights
            self._weight_sums[row_slots[0]] += row_weights.sum()
            return
        slots, slot_indices = np.unique(row_slots, return_inverse=True)
        row_count = len(row_weights)
        weight_matrix = csc_array((row_weights, slot_indices, np.arange(row_count + 1)), shape=(len(slots), row_count))
        self._sums[slots] += weight_matrix @ block.T
        self._weight_sums[slots] += np.bincount(slot_indices, row_weights)

    @property
    def group_count(self) -> int:
        """The number of groups with a positive weight."""
        return int(np.count_nonzero(self._weight_sums))

    @property
    def effective_group_count(self) -> float:
        return float(_count_effective_groups(self._weight_sums / self._weight_sums.sum()))

    def compute_mean_variance(self) -> FloatArray:
        """Compute the variance of the mean over all rows, at each point."""
        is_occupied = self._weight_sums > 0
        total_weight = self._weight_sums.sum()
        fractions = self._weight_sums[is_occupied] / total_weight
        contributions = self._sums[is_occupied] / total_weight
        contributions -= np.outer(fractions, contributions.sum(axis=0))
        return np.einsum("ij,ij->j", contributions, contributions) * _compute_bias_correction(fractions)


@dataclass(frozen=True, eq=False)
class GroupedBins:
    """Weighted values that each belong to one bin and one group, with the estimates that ignore the groups."""

    values: FloatArray
    weights: FloatArray
    variance_weights: FloatArray
    bin_indices: IntArray
    group_codes: IntArray
    are_time_blocks: bool
    bin_means: FloatArray
    row_covariance: FloatArray
    """The covariance matrix of ``bin_means`` if the rows were independent."""
    row_sample_sizes: FloatArray
    """The effective number of rows in each bin."""
    row_variance: float
    """The variance of a row around its bin's mean, pooled over the bins."""

    @cached_property
    def _relative_weights(self) -> FloatArray:
        """Each value's fraction of the weight of its bin."""
        weight_sums = np.bincount(self.bin_indices, self.weights, len(self.bin_means))
        return self.weights / np.where(weight_sums > 0, weight_sums, 1)[self.bin_indices]

    @cached_property
    def _group_weights(self) -> FloatArray:
        return self._sum_by_group(self.weights)

    @property
    def effective_group_count(self) -> float:
        return float(_count_effective_groups(self._group_weights / self._group_weights.sum()))

    def _sum_by_group(self, terms: FloatArray) -> FloatArray:
        return np.bincount(self.group_codes, terms).astype(float)

    def _sum_by_cell(self, terms: FloatArray) -> FloatArray:
        """Sum ``terms`` into an array of shape (groups, bins)."""
        bin_count = len(self.bin_means)
        slot_count = _get_slot_count(len(self._group_weights), bin_count)
        cell_indices = self.group_codes % slot_count * bin_count + self.bin_indices
        return np.bincount(cell_indices, terms, slot_count * bin_count).reshape(slot_count, bin_count).astype(float)

    def compute_covariance(self) -> tuple[FloatArray, FloatArray]:
        """Return the covariance matrix of ``bin_means``, and the degrees of freedom of each bin's variance."""
        fractions = self._sum_by_cell(self._relative_weights)
        contributions = self._sum_by_cell(self._relative_weights * (self.values - self.bin_means[self.bin_indices]))
        degrees_of_freedom = _count_effective_groups(fractions) - 1
        available_degrees_of_freedom = _SUCCESSIVE_DIFFERENCE_EFFICIENCY * (self.effective_group_count - 1)
        min_degrees_of_freedom = np.clip(available_degrees_of_freedom, 1, _MIN_BIN_DEGREES_OF_FREEDOM)
        # The mean of a bin within one group absorbs that group's effect, so the bin's own estimate would be 0.
        own_fractions = np.clip(degrees_of_freedom / min_degrees_of_freedom, 0, 1)
        contributions *= np.sqrt(own_fractions * _compute_bias_correction(fractions))
        covariance = contributions.T @ contributions
        pooled_scales = np.sqrt(1 - own_fractions) * fractions.any(axis=0)
        if pooled_scales.any():
            covariance += np.outer(pooled_scales, pooled_scales) * self._compute_pooled_covariance(fractions)
        return covariance, np.maximum(degrees_of_freedom, min_degrees_of_freedom)

    def _compute_pooled_covariance(self, fractions: FloatArray) -> FloatArray:
        """Compute the covariance of ``bin_means`` from a model with one variance for rows and one for groups."""
        pooled_row_variances = self.row_variance / np.maximum(self.row_sample_sizes, 1)
        row_part = self.row_covariance + np.diag(np.maximum(pooled_row_variances - np.diag(self.row_covariance), 0))
        group_variance = self._estimate_group_variance()
        if not self.are_time_blocks:
            return row_part + group_variance * (fractions.T @ fractions)
        # Blocks are cut at arbitrary times. The variance depends on a bin's length, not on the blocks that it overlaps.
        block_fractions = self.weights / np.where(self._group_weights > 0, self._group_weights, 1)[self.group_codes]
        lengths = np.bincount(self.bin_indices, block_fractions, len(self.bin_means))
        overall_mean = np.average(self.values, weights=self.weights)
        total_variance = np.average((self.values - overall_mean) ** 2, weights=self.weights)
        # The limit is that of perfectly correlated rows, where one run of them may cover two blocks.
        max_variances = total_variance * np.minimum(2 / _count_effective_groups(fractions), 1)
        return row_part + np.diag(np.minimum(group_variance / np.where(lengths > 0, lengths, 1), max_variances))

    def _estimate_group_variance(self) -> float:
        """Estimate the variance of a group's effect from the differences between groups in adjacent bins.

        Deviations from the overall mean would include the curve itself.
        """
        is_occupied = self._group_weights > 0
        group_weights = self._group_weights[is_occupied]
        means = self._sum_by_group(self.weights * self.values)[is_occupied] / group_weights
        mean_bin_indices = self._sum_by_group(self.weights * self.bin_indices)[is_occupied] / group_weights
        inverse_sizes = self._sum_by_group(self.variance_weights)[is_occupied] / group_weights**2
        order = np.argsort(mean_bin_indices.round(9), kind="stable")
        pair_inverse_sizes = inverse_sizes[order][1:] + inverse_sizes[order][:-1]
        estimates = (np.diff(means[order]) ** 2 - self.row_variance * pair_inverse_sizes) / 2
        return max(float(np.average(estimates, weights=1 / pair_inverse_sizes)), 0.0)
