"""Weighted means, and the errors of the curves that are linear maps of them.

The covariance of the means comes from the sampling of rows, from that of groups, or from the gradients of a fit.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self, TypedDict

import numpy as np
from scipy.special import stdtrit

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.effects.intervals.delta_method import DeltaMethod
from effect_widgets.effects.intervals.group_sampling import GroupedBins, GroupSums

TINY = np.finfo(float).tiny
"""The smallest positive normal float, as a lower bound for divisors."""
_SINGLE_ROW_DEGREES_OF_FREEDOM = 30
"""The degrees of freedom assumed for a bin of about one row, whose variance is pooled from the other bins."""
_MIN_RELIABLE_GROUP_COUNT = 5
"""A variance from fewer groups may be near 0 by chance, so that of independent rows is its lower bound."""
_SPREAD_SAMPLE_SIZE = 32
_MAX_MAGNITUDE_TO_SPREAD = 100
"""The ratio up to which a variance from sums of uncentered squares keeps 12 digits."""


class BandFields(TypedDict):
    """The arguments of ``Curve`` that hold the curve and its band."""

    values: FloatArray
    lower: FloatArray
    upper: FloatArray


@dataclass(frozen=True, eq=False)
class RowWeights:
    """Row weights, and each row's coefficient in the variance of a weighted sum."""

    values: FloatArray
    variance_weights: FloatArray
    """The same object as ``values`` if all weights are 1."""
    group_codes: IntArray | None = None
    """Each row's group, or None if the rows are independent."""
    group_count: int = 0
    """An exclusive upper bound of ``group_codes``, which a selection of the rows keeps."""
    are_time_blocks: bool = False

    @classmethod
    def from_repeats(cls, weights: FloatArray, repeat_counts: FloatArray | None) -> Self:
        """Create weights where a row represents ``repeat_counts`` independent draws that divide its weight equally."""
        if repeat_counts is None:
            return cls(weights, weights**2)
        return cls(weights, weights**2 / np.maximum(repeat_counts, 1))

    @property
    def is_uniform(self) -> bool:
        """Whether all weights are 1."""
        return self.variance_weights is self.values

    def __getitem__(self, selection: IntArray | BoolArray | slice) -> "RowWeights":
        values = self.values[selection]
        variance_weights = values
        if not self.is_uniform:
            variance_weights = self.variance_weights[selection]
        group_codes = None if self.group_codes is None else self.group_codes[selection]
        return RowWeights(values, variance_weights, group_codes, self.group_count, self.are_time_blocks)

    def with_groups(self, group_codes: IntArray, are_time_blocks: bool) -> Self:
        """Return these weights for rows that are sampled in groups.

        A single group has no variance between groups. The result is then about that group, whose rows are sampled.
        """
        weighted_codes = group_codes[self.values > 0]
        if np.all(weighted_codes == weighted_codes[:1]):
            return self
        group_count = int(group_codes.max()) + 1
        return replace(self, group_codes=group_codes, group_count=group_count, are_time_blocks=are_time_blocks)

    def count_rows_by_bin(self, bin_indices: IntArray, bin_count: int) -> IntArray:
        """Count the rows with a positive weight in each bin."""
        if not self.is_uniform:
            bin_indices = bin_indices[self.values > 0]
        return np.bincount(bin_indices, minlength=bin_count)

    def compute_mean(self, values: FloatArray) -> float:
        """Compute the weighted mean of one value for each row."""
        if self.is_uniform:
            return float(values.sum() / len(values))
        return float((self.values * values).sum() / self.values.sum())

    def compute_mean_variance(self, deviations: FloatArray) -> float:
        """Compute the large-sample variance of a weighted mean, given each row's ``deviations`` from it."""
        # A long dot product would wake BLAS's threads, which then busy-wait beside those of the engine.
        if self.group_codes is None:
            squares = self.variance_weights * deviations**2
        else:
            squares = np.bincount(self.group_codes, self.values * deviations) ** 2
        return float(squares.sum() / self.values.sum() ** 2)


def compute_half_width(variance: FloatArray | float, sample_size: FloatArray | float) -> FloatArray:
    """Return half the width of the 95% t interval of an estimate with ``variance`` and effective ``sample_size``."""
    return stdtrit(np.maximum(sample_size - 1, 1), 0.975) * np.sqrt(np.maximum(variance, 0))


def build_band_fields(values: FloatArray, half_width: FloatArray) -> BandFields:
    return BandFields(values=values, lower=values - half_width, upper=values + half_width)


def build_ratio_band_fields(ratios: FloatArray, half_width: FloatArray) -> BandFields:
    """Build the band of ``ratios`` on the log scale, from its first-order ``half_width`` on their own scale.

    A ratio of 0 or less has no logarithm, and its band is symmetric.
    """
    is_positive = ratios > 0
    with np.errstate(over="ignore"):
        factors = np.exp(half_width / np.where(is_positive, ratios, np.inf))
    lower = np.where(is_positive, ratios / factors, ratios - half_width)
    if np.all(ratios >= 0):
        lower = np.maximum(lower, 0)
    return BandFields(values=ratios, lower=lower, upper=np.where(is_positive, ratios * factors, ratios + half_width))


def _compute_bessel_correction(sample_size: FloatArray | float) -> FloatArray:
    return sample_size / np.maximum(sample_size - 1, 1e-12)


class RunningMean:
    """The weighted mean of curves that are added in blocks of shape (points, rows)."""

    def __init__(self) -> None:
        self._reference_curve: FloatArray | None = None
        """The curve that deviations are measured from, which keeps their squares small. With None, it is 0."""
        self._moment_sums: FloatArray = np.zeros((4, 1))
        """Sums of the deviations and of their squares: two weighted by the weights, two by the variance weights."""
        self._has_rows = False
        self._weight_sum = 0.0
        self._variance_weight_sum = 0.0
        self._group_sums: GroupSums | None = None

    def add_block(self, block: FloatArray, weights: RowWeights) -> None:
        if not self._has_rows:
            self._reference_curve = _choose_reference_curve(block, weights)
            self._has_rows = True
        deviations = block
        if self._reference_curve is not None:
            deviations = block - self._reference_curve[:, None]
        if weights.group_codes is not None:
            self._group_sums = self._group_sums or GroupSums(weights.group_count, len(block))
            self._group_sums.add_block(deviations, weights.values, weights.group_codes)
        self._moment_sums = self._moment_sums + _sum_moments(deviations, weights)
        self._weight_sum += float(weights.values.sum())
        self._variance_weight_sum += float(weights.variance_weights.sum())

    @property
    def _mean_deviation(self) -> FloatArray:
        return self._moment_sums[0] / self._weight_sum

    @property
    def mean(self) -> FloatArray:
        if self._reference_curve is None:
            return self._mean_deviation
        return self._reference_curve + self._mean_deviation

    @property
    def row_variance(self) -> FloatArray:
        """The weighted variance among the rows, at each point."""
        return np.maximum(self._moment_sums[1] / self._weight_sum - self._mean_deviation**2, 0)

    @property
    def half_width(self) -> FloatArray:
        """Half the width of the 95% interval of ``mean``, at each point."""
        variances, sample_size = self.estimate_variances()
        return compute_half_width(variances.max(axis=0), sample_size)

    def estimate_variances(self) -> tuple[FloatArray, float]:
        """Return one or two estimates of the variance of ``mean``, of shape (estimates, points), and the sample size.

        The larger estimate applies. Each is a quadratic form of the curves, so it obeys the identities of variances.
        """
        mean_deviation = self._mean_deviation
        sample_size = self._weight_sum**2 / self._variance_weight_sum
        deviation_sum, square_sum = self._moment_sums[2:]
        centered_square_sum = (
            square_sum - 2 * mean_deviation * deviation_sum + mean_deviation**2 * self._variance_weight_sum
        )
        variance = centered_square_sum / self._weight_sum**2 * _compute_bessel_correction(sample_size)
        variance *= sample_size > 1
        if self._group_sums is None or self._group_sums.group_count < 2:
            return variance[None], sample_size
        variances = [self._group_sums.compute_mean_variance()]
        if self._group_sums.group_count < _MIN_RELIABLE_GROUP_COUNT:
            variances.append(variance)
        return np.array(variances), self._group_sums.effective_group_count


class RunningRatio:
    """The ratios of weighted means to that at the last point, for curves in blocks of shape (points, rows)."""

    def __init__(self) -> None:
        self._curve_mean = RunningMean()
        self._difference_mean = RunningMean()
        """The mean difference from the last point, whose variance determines the covariance with that point."""

    def add_block(self, block: FloatArray, weights: RowWeights) -> None:
        self._curve_mean.add_block(block, weights)
        self._difference_mean.add_block(block[:-1] - block[-1], weights)

    @property
    def mean(self) -> FloatArray:
        """The numerators, followed by the denominator."""
        return self._curve_mean.mean

    @property
    def half_width(self) -> FloatArray:
        """Half the width of the first-order 95% interval of each ratio."""
        means = self.mean
        denominator = means[-1] or np.nan
        ratios = means[:-1] / denominator
        variances, sample_size = self._curve_mean.estimate_variances()
        difference_variances, _ = self._difference_mean.estimate_variances()
        # Var(x − r a) = r Var(x − a) + (1 − r) (Var(x) − r Var(a))
        variances = ratios * difference_variances + (1 - ratios) * (variances[:, :-1] - ratios * variances[:, -1:])
        return compute_half_width(variances.max(axis=0), sample_size) / denominator


def _choose_reference_curve(block: FloatArray, weights: RowWeights) -> FloatArray | None:
    """Return the curve of one row, or None if the curves differ enough that subtracting it would only cost time."""
    curve = block[:, weights.values.argmax()].copy()
    if not weights.is_uniform or weights.group_codes is not None or block.shape[1] < _SPREAD_SAMPLE_SIZE:
        return curve
    deviations = block[:, :_SPREAD_SAMPLE_SIZE] - curve[:, None]
    spreads = np.sqrt(np.vecdot(deviations, deviations) / _SPREAD_SAMPLE_SIZE)
    if (np.abs(curve) <= _MAX_MAGNITUDE_TO_SPREAD * spreads).all():
        return None
    return curve


def _sum_moments(deviations: FloatArray, weights: RowWeights) -> FloatArray:
    """Return one block's term of ``RunningMean._moment_sums``, of shape (4, points).

    Unless ``weights`` is uniform, ``deviations`` is overwritten.
    """
    deviation_sum = deviations @ weights.values
    if weights.is_uniform:
        square_sum = np.vecdot(deviations, deviations)
        return np.array([deviation_sum, square_sum, deviation_sum, square_sum])
    variance_weighted_sum = deviations @ weights.variance_weights
    squares = np.multiply(deviations, deviations, out=deviations)
    return np.array(
        [deviation_sum, squares @ weights.values, variance_weighted_sum, squares @ weights.variance_weights]
    )


class MeanErrors(Protocol):
    """The joint uncertainty of several means."""

    @property
    def half_width(self) -> FloatArray:
        """Half the width of the 95% interval of each mean."""

    def compute_half_width(self, coefficients: FloatArray) -> FloatArray:
        """Compute that of linear combinations of the means. ``coefficients`` has shape (combinations, means)."""


@dataclass(frozen=True, eq=False)
class ParameterErrors:
    """The uncertainty of means of predictions that is due to the parameters of a fit."""

    delta_method: DeltaMethod
    gradients: FloatArray
    """The gradient of each mean, of shape (means, parameters)."""

    @property
    def half_width(self) -> FloatArray:
        return self.delta_method.compute_half_width(self.gradients)

    def compute_half_width(self, coefficients: FloatArray) -> FloatArray:
        return self.delta_method.compute_half_width(coefficients @ self.gradients)


@dataclass(frozen=True, eq=False)
class SamplingErrors:
    """The uncertainty of means that is due to the sampling of rows or groups."""

    covariance: FloatArray
    sample_sizes: FloatArray
    """The effective number of independent rows or groups that each mean's variance is estimated from."""
    max_sample_size: float = np.inf
    """The effective number of groups. Means that share them have no more degrees of freedom together."""
    extra_variance: float = 0.0
    """A variance that is added to that of every linear combination."""

    @property
    def has_groups(self) -> bool:
        return bool(np.isfinite(self.max_sample_size))

    @property
    def variances(self) -> FloatArray:
        return self.covariance.diagonal()

    @property
    def half_width(self) -> FloatArray:
        return compute_half_width(self.variances, self.sample_sizes)

    def compute_half_width(self, coefficients: FloatArray) -> FloatArray:
        variance = np.vecdot(coefficients @ self.covariance, coefficients) + self.extra_variance
        # Satterthwaite's degrees of freedom widen the band where it is computed from few rows.
        variance_fractions = coefficients**2 * self.variances
        variance_fractions /= np.maximum(variance_fractions.sum(axis=1, keepdims=True), TINY)
        mean_degrees_of_freedom = np.where(
            self.sample_sizes > 1.5, self.sample_sizes - 1, _SINGLE_ROW_DEGREES_OF_FREEDOM
        )
        degrees_of_freedom = 1 / np.maximum(variance_fractions**2 @ (1 / mean_degrees_of_freedom), 1e-9)
        return compute_half_width(variance, np.minimum(degrees_of_freedom + 1, self.max_sample_size))


class BinMeans:
    """The weighted mean of ``values`` in each bin, with its variance. An empty bin has the mean 0.

    If a value is itself the mean of its row's repeats, ``within_row_variances`` holds the variance among those.
    """

    def __init__(
        self,
        values: FloatArray,
        bin_indices: IntArray,
        bin_count: int,
        weights: RowWeights,
        within_row_variances: FloatArray | None = None,
    ) -> None:
        def sum_by_bin(terms: FloatArray) -> FloatArray:
            return np.bincount(bin_indices, terms, bin_count).astype(float, copy=False)

        def sum_weighted(terms: FloatArray) -> FloatArray:
            return sum_by_bin(terms if weights.is_uniform else weights.values * terms)

        self._values = values
        self._bin_indices = bin_indices
        self._weights = weights
        self.row_counts = weights.count_rows_by_bin(bin_indices, bin_count)
        if weights.is_uniform:
            self.weight_sums = self.row_counts.astype(float)
            variance_weight_sums = self.weight_sums
        else:
            self.weight_sums = sum_by_bin(weights.values)
            variance_weight_sums = sum_by_bin(weights.variance_weights)
        self.effective_sample_sizes = self.weight_sums**2 / np.where(variance_weight_sums > 0, variance_weight_sums, 1)

        divisors = np.where(self.weight_sums > 0, self.weight_sums, 1)
        self.means = sum_weighted(values) / divisors
        self.residuals = values - self.means[bin_indices]
        squares = self.residuals**2
        if within_row_variances is not None:
            squares += within_row_variances
        square_sums = sum_weighted(squares)
        self.standard_deviations = np.sqrt(square_sums / divisors)
        if not weights.is_uniform:
            square_sums = sum_by_bin(weights.variance_weights * squares)
        biased_variances = square_sums / divisors**2
        variances = biased_variances * _compute_bessel_correction(self.effective_sample_sizes)

        has_multiple_rows = self.effective_sample_sizes > 1 + 1e-9
        self._row_variance = 0.0
        if has_multiple_rows.any():
            row_variances = (variances * self.effective_sample_sizes)[has_multiple_rows]
            weight_sums = self.weight_sums[has_multiple_rows]
            self._row_variance = float(row_variances @ weight_sums / weight_sums.sum())
        self.independent_variances = np.where(has_multiple_rows, variances, self._row_variance * (self.weight_sums > 0))
        """The variance of each mean if rows are independent. A single row takes the pooled variance of the others."""

    def compute_errors(self, row_covariance: FloatArray | None = None) -> SamplingErrors:
        """Compute the errors of ``means``. If rows are in several bins, pass the resulting ``row_covariance``."""
        if row_covariance is None:
            row_covariance = np.diag(self.independent_variances)
        weights = self._weights
        if weights.group_codes is None:
            return SamplingErrors(row_covariance, self.effective_sample_sizes)
        grouped_bins = GroupedBins(
            values=self._values,
            weights=weights.values,
            variance_weights=weights.variance_weights,
            bin_indices=self._bin_indices,
            group_codes=weights.group_codes,
            are_time_blocks=weights.are_time_blocks,
            bin_means=self.means,
            row_covariance=row_covariance,
            row_sample_sizes=self.effective_sample_sizes,
            row_variance=self._row_variance,
        )
        covariance, degrees_of_freedom = grouped_bins.compute_covariance()
        return SamplingErrors(covariance, degrees_of_freedom + 1, grouped_bins.effective_group_count)
