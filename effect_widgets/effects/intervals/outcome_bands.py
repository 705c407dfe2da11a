"""Bands for the mean outcome of a bin. With few events, a t interval is far too narrow and can exceed the bounds."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtr

from effect_widgets._typing import FloatArray
from effect_widgets.effects.statistics import TINY, BandFields, BinMeans, SamplingErrors, compute_half_width

_MAX_UPPER_PROBABILITY = 0.9995


class IntervalMargins(NamedTuple):
    """The distances from each mean to the lower and upper limits of its 95% interval."""

    lower: FloatArray
    upper: FloatArray
    covariance: FloatArray
    """The covariance matrix of the means. Only its correlations are used, which are 0 unless bins share groups."""


def infer_outcome_bounds(outcomes: FloatArray) -> tuple[float, float]:
    """Classify the ``outcomes`` of all rows as binary, non-negative or unbounded, and return that range."""
    if np.isin(outcomes, (0, 1)).all():
        return 0.0, 1.0
    if outcomes.min() >= 0:
        return 0.0, np.inf
    return -np.inf, np.inf


def is_sparse_outcome(outcomes: FloatArray) -> bool:
    """Return whether ``outcomes`` are binary events, or counts or amounts that include zeros."""
    return bool(outcomes.min() == 0 or np.all(outcomes == 1))


def compute_jeffreys_margins(observed: BinMeans, errors: SamplingErrors) -> IntervalMargins:
    """Compute the Jeffreys interval of each proportion, with the effective sample size as the number of trials."""
    proportions = observed.means
    sample_sizes = np.maximum(observed.effective_sample_sizes, 1)
    if errors.has_groups:
        sample_sizes = _reduce_trial_counts(sample_sizes, observed, errors)
    alpha = proportions * sample_sizes + 0.5
    beta = (1 - proportions) * sample_sizes + 0.5
    return IntervalMargins(
        lower=np.maximum(proportions - betaincinv(alpha, beta, 0.025), 0),
        upper=np.maximum(betaincinv(alpha, beta, 0.975) - proportions, 0),
        covariance=errors.covariance,
    )


def _reduce_trial_counts(trial_counts: FloatArray, observed: BinMeans, errors: SamplingErrors) -> FloatArray:
    """Return the numbers of independent trials that are as informative as the grouped rows of each bin.

    As by Korn and Graubard (1998), they allow for the design effect and for the groups' degrees of freedom.
    """
    # A bin without events shows no design effect, so its half event has that of all the bins.
    independent_sum = observed.weight_sums**2 @ observed.independent_variances
    grouped_sum = observed.weight_sums**2 @ errors.variances
    pooled_fraction = independent_sum / grouped_sum if grouped_sum > 0 else 0.0
    pooled_counts = np.minimum(np.maximum(trial_counts * pooled_fraction, errors.sample_sizes), trial_counts)
    variances = errors.variances + 0.5 / pooled_counts**2
    # Solve variance = p (1 − p) / n + 0.5 / n² for n.
    trial_variances = observed.means * (1 - observed.means)
    counts = (trial_variances + np.sqrt(trial_variances**2 + 2 * variances)) / (2 * variances)
    quantile_ratios = compute_half_width(1.0, trial_counts) / compute_half_width(1.0, errors.sample_sizes)
    return np.maximum(np.minimum(counts, trial_counts) * np.minimum(quantile_ratios, 1) ** 2, 1)


def compute_gamma_margins(observed: BinMeans, errors: SamplingErrors) -> IntervalMargins:
    """Compute a gamma interval with half an event added. For Poisson counts, it is the Jeffreys interval."""
    event_sizes = _estimate_event_sizes(observed, errors)
    mean = observed.means + event_sizes / 2
    variance = errors.variances + event_sizes**2 / 2
    scale = np.maximum(variance, TINY) / np.maximum(mean, TINY)
    shape = mean / scale
    # The normal probability of the t quantile widens the interval for few rows, as in a t interval.
    t_quantile = compute_half_width(1.0, errors.sample_sizes)
    upper_probability = np.minimum(ndtr(t_quantile), _MAX_UPPER_PROBABILITY)
    lower_limit = gammaincinv(shape, 1 - upper_probability) * scale
    upper_limit = gammaincinv(shape, upper_probability) * scale
    return IntervalMargins(
        np.fmax(observed.means - lower_limit, 0), np.fmax(upper_limit - observed.means, 0), errors.covariance
    )


def _estimate_event_sizes(observed: BinMeans, errors: SamplingErrors) -> FloatArray:
    """Estimate how much one event adds to each bin's mean, from the variance-to-mean ratio pooled over the bins."""
    outcome_sum = observed.weight_sums @ observed.means
    dispersion: FloatArray | np.floating
    if outcome_sum:
        dispersion = observed.weight_sums**2 @ errors.variances / outcome_sum
    else:
        dispersion = observed.weight_sums.sum() / observed.row_counts.sum()
    return dispersion / np.where(observed.weight_sums > 0, observed.weight_sums, 1)


def compute_residual_margins(
    margins: IntervalMargins, observed: BinMeans, observed_errors: SamplingErrors, residual_errors: SamplingErrors
) -> IntervalMargins:
    """Rescale the outcome's ``margins`` to exclude the variance that the model explains."""
    base_variance = _estimate_event_sizes(observed, observed_errors) ** 2 / 2 + TINY
    factor = np.sqrt((residual_errors.variances + base_variance) / (observed_errors.variances + base_variance))
    return IntervalMargins(margins.lower * factor, margins.upper * factor, residual_errors.covariance)


def _compute_correlations(margins: IntervalMargins) -> FloatArray:
    scales = np.sqrt(np.diag(margins.covariance))
    scales = np.where(scales > 0, scales, 1)
    correlations = margins.covariance / np.outer(scales, scales)
    np.fill_diagonal(correlations, 1)
    return correlations


def _combine_lower_margins(coefficients: FloatArray, margins: IntervalMargins) -> FloatArray:
    """Return the distance from each linear combination of the means to its lower limit, by the MOVER method."""
    terms = coefficients * np.where(coefficients > 0, margins.lower, margins.upper)
    return np.sqrt(np.maximum(np.einsum("ij,ij->i", terms @ _compute_correlations(margins), terms), 0))


def combine_margins(values: FloatArray, coefficients: FloatArray, margins: IntervalMargins) -> BandFields:
    """Compute the band of ``values``, which are linear combinations of means.

    ``coefficients`` has shape (points, means).
    """
    return BandFields(
        values=values,
        lower=values - _combine_lower_margins(coefficients, margins),
        upper=values + _combine_lower_margins(-coefficients, margins),
    )


def combine_ratio_margins(means: FloatArray, anchor_weights: FloatArray, margins: IntervalMargins) -> BandFields:
    """Compute the band of the ratios of ``means`` to ``anchor_weights @ means`` (Donner and Zou, 2012).

    Unlike a band on the log scale, it has a width for a mean of 0.
    """
    # A ratio is 1 / (anchor weight + remainder / mean), where the remainder is the other bins' part of the anchor.
    remainder_coefficients = anchor_weights * (1 - np.eye(len(means)))
    remainders = combine_margins(remainder_coefficients @ means, remainder_coefficients, margins)
    remainder_means = remainders["values"]
    correlations = _correlate_with_combinations(remainder_coefficients, margins.covariance)
    lowest_quotients = _compute_lower_quotients(
        remainder_means, remainder_means - remainders["lower"], means, margins.upper, correlations
    )
    lowest_inverses = _compute_lower_quotients(
        means, margins.lower, remainder_means, remainders["upper"] - remainder_means, correlations
    )
    with np.errstate(divide="ignore"):
        return BandFields(
            values=means / (anchor_weights @ means),
            lower=1 / (anchor_weights + 1 / lowest_inverses),
            upper=1 / (anchor_weights + lowest_quotients),
        )


def _correlate_with_combinations(coefficients: FloatArray, covariance: FloatArray) -> FloatArray:
    """Return the correlation of mean i with the linear combination ``coefficients[i]`` of the means."""
    products = coefficients @ covariance
    variance_products = np.diag(covariance) * np.einsum("ij,ij->i", products, coefficients)
    return np.clip(np.diag(products) / np.sqrt(np.where(variance_products > 0, variance_products, np.inf)), -1, 1)


def _compute_lower_quotients(
    numerators: FloatArray,
    lower_margins: FloatArray,
    denominators: FloatArray,
    upper_margins: FloatArray,
    correlations: FloatArray,
) -> FloatArray:
    """Return the smallest q for which the interval of numerator − q × denominator contains 0."""
    constant = np.maximum(numerators**2 - lower_margins**2, 0)
    linear = numerators * denominators - correlations * lower_margins * upper_margins
    quadratic = denominators**2 - upper_margins**2
    divisors = linear + np.sqrt(np.maximum(linear**2 - constant * quadratic, 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(constant > 0, constant / np.maximum(divisors, 0), 0)
