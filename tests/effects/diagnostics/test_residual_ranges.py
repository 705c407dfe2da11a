"""The means and variances of residuals in unions of bins."""

import numpy as np
import pytest
from scipy import stats

from effect_widgets.effects.diagnostics.residual_ranges import BinnedResiduals, Residuals, estimate_row_variances
from effect_widgets.effects.statistics import RowWeights

BIN_INDICES = np.arange(120) % 3
FIRST_TWO_BINS = np.array([[True, True, False]])


def compute_means(values, weights, expected_variance=0.0):
    residuals = Residuals(values, weights, np.full(len(values), expected_variance))
    return BinnedResiduals(residuals, BIN_INDICES, 3).compute_means(FIRST_TWO_BINS)


@pytest.mark.parametrize("group_size", [1, 6])
def test_z_score_matches_t_test_of_group_means(group_size):
    deviations = np.random.default_rng(0).normal(size=60)
    values = 0.3 + np.r_[deviations, -deviations]  # Without skewness, no correction applies.
    weights = RowWeights.from_repeats(np.ones(120), None)
    group_codes = np.arange(120) // group_size
    if group_size > 1:
        weights = weights.with_groups(group_codes, False)
    is_inside = BIN_INDICES < 2
    group_means = [values[is_inside & (group_codes == code)].mean() for code in np.unique(group_codes[is_inside])]
    expected = stats.norm.isf(stats.ttest_1samp(group_means, 0).pvalue / 2)
    assert compute_means(values, weights).compute_z_scores() == pytest.approx([expected])


def test_z_score_of_range_without_events_is_binomial():
    means = compute_means(np.full(120, -0.05), RowWeights.from_repeats(np.ones(120), None), 0.05 * 0.95)
    assert means.compute_z_scores() == pytest.approx([0.05 / np.sqrt(0.05 * 0.95 / 80)])


def test_z_score_of_excess_events_is_near_exact_test():
    is_event = np.arange(120) < 18
    means = compute_means(is_event - 0.03, RowWeights.from_repeats(np.ones(120), None), 0.03 * 0.97)
    exact_score = stats.norm.isf(stats.binom.sf(11, 80, 0.03))
    assert 0.75 * exact_score < means.compute_z_scores()[0] < exact_score


def test_row_variance_of_rate_is_inverse_to_exposure():
    rng = np.random.default_rng(0)
    exposures = rng.uniform(0.2, 2, 20_000)
    rates = np.full(20_000, 0.5)
    variances = estimate_row_variances(rng.poisson(rates * exposures) / exposures, rates, exposures, exposures, False)
    np.testing.assert_allclose(variances, rates / exposures, rtol=0.05)
