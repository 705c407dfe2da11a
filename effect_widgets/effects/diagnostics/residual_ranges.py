"""Tests of whether the mean residual is 0, in every range of a feature's bins."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtr

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.effects.statistics import TINY, RowWeights

_MIN_RANGE_ROWS = 10
_MIN_RANGE_GROUPS = 5
_ROWS_PER_VARIANCE_BIN = 500
_MAX_VARIANCE_BINS = 10
_MAX_T_SCORE = 1e6


@dataclass(frozen=True, eq=False)
class Residuals:
    """The difference between y and the fitted value of each row, with what its sampling variance depends on."""

    values: FloatArray
    weights: RowWeights
    expected_variances: FloatArray
    """Each row's variance if the model is right, estimated from the rows with a similar fitted value."""

    def subtract_bin_means(self, bin_indices: IntArray) -> Self:
        """Return the residuals that remain if the model is corrected by a constant in each bin."""
        sums = np.bincount(bin_indices, self.weights.values * self.values)
        means = sums / np.maximum(np.bincount(bin_indices, self.weights.values), TINY)
        return replace(self, values=self.values - means[bin_indices])


class RangeMeans(NamedTuple):
    """The weighted mean residual of each of some sets of rows, and its uncertainty."""

    means: FloatArray
    weight_sums: FloatArray
    variances: FloatArray
    """The variance of each mean, from the set's own rows or groups."""
    third_moments: FloatArray
    """The third central moment of each mean, as if its rows were independent."""
    expected_variances: FloatArray
    """The variance of each mean, from ``Residuals.expected_variances``."""
    sample_sizes: FloatArray
    """The effective number of independent rows or groups."""
    is_testable: BoolArray

    def subtract(self, other: Self) -> Self:
        """Return the differences from the means of ``other``, whose rows are the remaining ones."""
        return self._replace(
            means=self.means - other.means,
            variances=self.variances + other.variances,
            third_moments=self.third_moments - other.third_moments,
            expected_variances=self.expected_variances + other.expected_variances,
            sample_sizes=np.minimum(self.sample_sizes, other.sample_sizes),
            is_testable=self.is_testable & other.is_testable,
        )

    def compute_z_scores(self) -> FloatArray:
        """Return the evidence against a mean of 0 as a standard normal deviate, or 0 for an untestable set.

        It is the weaker of two tests. The set's own variance allows for outliers, groups and heteroscedasticity, but is
        too small where a skewed y happens to have no large value. The expected variance covers that case.
        """
        own_scores = -ndtri(stdtr(np.maximum(self.sample_sizes - 1, 1), -self._compute_t_scores()))
        expected_scores = np.abs(self.means) / np.sqrt(np.maximum(self.expected_variances, TINY))
        return np.where(self.is_testable, np.minimum(own_scores, expected_scores), 0.0)

    def _compute_t_scores(self) -> FloatArray:
        """Return the absolute t statistics, corrected for skewness by Hall's (1992) cubic transformation.

        Without it, an excess of rare events raises its own variance, and is often missed.
        """
        deviations = np.abs(self.means)
        min_errors = np.maximum(deviations / _MAX_T_SCORE, TINY)
        errors = np.maximum(np.sqrt(self.variances.clip(min=0)), min_errors)
        t_scores = deviations / errors
        with np.errstate(all="ignore"):
            skewness = np.nan_to_num(np.sign(self.means) * self.third_moments / errors**3).clip(-1, 1)
        return np.asarray(t_scores + skewness * t_scores**2 / 3 + skewness**2 * t_scores**3 / 27)


def estimate_row_variances(
    outcomes: FloatArray, fitted_values: FloatArray, weights: FloatArray, exposures: FloatArray, has_trials: bool
) -> FloatArray:
    """Estimate the variance of each of ``outcomes``, which is a rate over its element of ``exposures``."""
    residuals = outcomes - fitted_values
    bin_count = int(np.clip(len(outcomes) // _ROWS_PER_VARIANCE_BIN, 1, _MAX_VARIANCE_BINS))
    edges = np.quantile(fitted_values, np.arange(1, bin_count) / bin_count)
    bin_indices = np.searchsorted(edges, fitted_values)
    weight_sums = np.maximum(np.bincount(bin_indices, weights), TINY)
    deviations = residuals - (np.bincount(bin_indices, weights * residuals) / weight_sums)[bin_indices]
    square_sums = np.bincount(bin_indices, weights * deviations**2 * exposures)
    variances = (square_sums / weight_sums)[bin_indices]
    # A bin with few events underestimates its variance, so that of a binomial or quasi-Poisson y is a lower bound.
    if has_trials or np.isin(outcomes, (0, 1)).all():
        variances = np.maximum(variances, fitted_values * (1 - fitted_values))
    elif outcomes.min() == 0 and (expected_sum := weights @ fitted_values.clip(min=0)) > 0:
        variances = np.maximum(variances, fitted_values * square_sums.sum() / expected_sum)
    return variances / exposures


class BinnedResiduals:
    """The sums of residuals in each bin, from which the mean of any union of bins and its variance follow."""

    def __init__(self, residuals: Residuals, bin_indices: IntArray, bin_count: int) -> None:
        self._bin_indices = bin_indices
        self._bin_count = bin_count
        self._weights = residuals.weights
        self._values = residuals.values
        self._weight_sums = self._sum_by_bin(self._weights.values)
        self._value_sums = self._sum_by_bin(self._weights.values * self._values)
        self._variance_weight_sums = self._sum_by_bin(self._weights.variance_weights)
        self._variance_sums = self._sum_by_bin(self._weights.variance_weights * residuals.expected_variances)
        self._products = self._compute_products()
        self._cube_sums = self._compute_cube_sums()

    def _sum_by_bin(self, terms: FloatArray) -> FloatArray:
        return np.bincount(self._bin_indices, terms, self._bin_count).astype(float, copy=False)

    def _compute_products(self) -> list[FloatArray]:
        """Return WᵀW, SᵀW and SᵀS, where W and S hold each independent unit's weight and residual sum in each bin."""
        weights = self._weights
        if weights.group_codes is None:
            return [np.diag(self._sum_by_bin(weights.variance_weights * self._values**power)) for power in range(3)]
        indices = (weights.group_codes, self._bin_indices)
        shape = (weights.group_count, self._bin_count)
        weight_sums = sparse.csr_array((weights.values, indices), shape)
        value_sums = sparse.csr_array((weights.values * self._values, indices), shape)
        pairs = [(weight_sums, weight_sums), (value_sums, weight_sums), (value_sums, value_sums)]
        return [(first.T @ second).toarray() for first, second in pairs]

    def _compute_cube_sums(self) -> list[FloatArray]:
        """Return each bin's sums of the powers 0 to 3 of the residuals, with the weights of a third moment."""
        terms = self._weights.variance_weights**2 / self._weights.values
        sums = []
        for _ in range(4):
            sums.append(self._sum_by_bin(terms))
            terms = terms * self._values
        return sums

    def compute_means(self, bin_masks: BoolArray) -> RangeMeans:
        """Compute the mean residual of each union of bins in ``bin_masks``, of shape (unions, bins)."""
        masks = bin_masks.astype(float)
        weight_sums = masks @ self._weight_sums
        divisors = np.where(weight_sums > 0, weight_sums, 1)
        means = masks @ self._value_sums / divisors
        weight_squares, products, value_squares = (np.vecdot(masks @ matrix, masks) for matrix in self._products)
        sample_sizes = _count_effective_units(weight_sums, weight_squares)
        row_counts = _count_effective_units(weight_sums, masks @ self._variance_weight_sums)
        square_sums = value_squares - 2 * means * products + means**2 * weight_squares
        zeroth, first, second, third = (masks @ sums for sums in self._cube_sums)
        cube_sums = third - 3 * means * second + 3 * means**2 * first - means**3 * zeroth
        return RangeMeans(
            means=means,
            weight_sums=weight_sums,
            variances=square_sums / divisors**2 * sample_sizes / np.maximum(sample_sizes - 1, 1),
            third_moments=cube_sums / divisors**3,
            expected_variances=masks @ self._variance_sums / divisors**2,
            sample_sizes=sample_sizes,
            is_testable=(row_counts.round() >= _MIN_RANGE_ROWS) & (sample_sizes.round() >= _MIN_RANGE_GROUPS),
        )


def _count_effective_units(weight_sums: FloatArray, square_sums: FloatArray) -> FloatArray:
    """Return Kish's effective sample size of each set, or 0 for an empty one."""
    return np.divide(weight_sums**2, square_sums, out=np.zeros_like(square_sums), where=square_sums > 0)
