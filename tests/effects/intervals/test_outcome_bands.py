"""Bands of observed outcomes and residuals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from effect_widgets import Explainer, plot
from tests.effects.intervals.regression_data import is_within_band
from tests.support.tables import make_normal_table

# Each value is the true mean and a function that samples outcomes.
OUTCOME_DISTRIBUTIONS = {
    "rare events": (0.01, lambda rng, exposure: rng.random(len(exposure)) < 0.01),
    "common events": (0.3, lambda rng, exposure: rng.random(len(exposure)) < 0.3),
    "rare claims": (0.03, lambda rng, exposure: rng.poisson(0.03 * exposure)),
    "overdispersed counts": (2.0, lambda rng, exposure: rng.negative_binomial(1, 1 / (1 + 2.0 * exposure))),
    "claim amounts": (50.0, lambda rng, exposure: rng.gamma(2 * rng.poisson(0.05 * exposure), 500)),
}


@pytest.mark.parametrize("distribution", OUTCOME_DISTRIBUTIONS)
def test_outcome_bands_are_calibrated_and_bounded(distribution):
    true_mean, sample_outcomes = OUTCOME_DISTRIBUTIONS[distribution]
    is_binary = "events" in distribution
    rng = np.random.default_rng(0)
    is_covered = []
    for _ in range(60):
        X = pd.DataFrame({"x": rng.random(1000)})
        exposure = rng.uniform(0.1, 2, 1000)
        options = {} if is_binary else {"exposure": exposure}
        explainer = Explainer(lambda X: np.full(len(X), true_mean), X, sample_outcomes(rng, exposure), **options)
        observed = explainer.observed("x")
        centered = explainer.observed("x", anchor=0)
        assert observed.lower.min() >= 0
        assert np.all(observed.upper > observed.lower)
        if is_binary:
            assert observed.upper.max() <= 1
        is_covered.append(
            [
                is_within_band(observed, true_mean)[1:],
                is_within_band(explainer.residuals("x"), 0)[1:],
                is_within_band(centered, 0)[1:],
            ]
        )
    observed_coverage, residual_coverage, centered_coverage = np.mean(is_covered, axis=(0, 2))
    assert 0.92 <= observed_coverage <= 0.99
    assert 0.92 <= residual_coverage <= 0.99
    assert centered_coverage >= 0.92


def test_binary_outcome_band_matches_jeffreys_interval():
    X = pd.DataFrame({"group": np.repeat(list("abc"), 50)})
    y = np.r_[np.zeros(50), np.arange(50) < 2, np.ones(50)]
    observed = Explainer(lambda X: np.full(len(X), 0.3), X, y).observed("group")
    lower, upper = proportion_confint([0, 2, 50], 50, method="jeffreys")
    assert_allclose(observed.lower, [0, *lower[1:]])
    assert_allclose(observed.upper, [*upper[:2], 1])


def test_residuals_recover_omitted_term_with_t_interval():
    X = make_normal_table(600, "ab").assign(a=np.tile([-2, 0, 1], 200))
    y = X.a**2 + 10 * X.b + make_normal_table(600, "e", seed=1).e
    X.loc[::50, "a"] = np.nan
    y[1] = np.nan
    residuals = Explainer(lambda X: 10 * X.b, X, y).residuals("a")
    errors = (y - 10 * X.b).groupby(X.a)
    assert_allclose(residuals.values, errors.mean())
    assert_allclose(residuals.upper, stats.t.interval(0.95, errors.count() - 1, errors.mean(), errors.sem())[1])
    assert residuals.missing == pytest.approx((y - 10 * X.b)[::50].mean())
    assert residuals.left_out == 12 + 1
    assert plot(residuals).get_ylabel() == "prediction: observed less predicted"


def test_classifier_residual_band_allows_negative_values(penguins):
    model, X, y = penguins
    residuals = Explainer(model, X, y, output="Chinstrap").residuals("island")
    assert_allclose(residuals.values, ((y == "Chinstrap") - model.predict_proba(X)[:, 1]).groupby(X.island).mean())
    assert np.all(residuals.lower < residuals.values + 1e-12)
    assert residuals.lower.min() < 0


def test_binomial_trials_have_band_of_their_single_outcomes():
    rows = pd.DataFrame({"dose": [0, 1, 1, 2], "successes": [2, 10, 30, 9], "failures": [38, 20, 10, 1]})
    fit = smf.glm("successes + failures ~ dose", rows, family=sm.families.Binomial()).fit()
    trial_rows = rows.loc[rows.index.repeat(rows.successes + rows.failures), ["dose"]].reset_index(drop=True)
    outcomes = np.repeat(np.tile([1, 0], 4), rows[["successes", "failures"]].to_numpy().ravel())
    explainer = Explainer(fit, rows[["dose"]], rows[["successes", "failures"]])
    trial_explainer = Explainer(lambda X: fit.predict(X), trial_rows, outcomes)
    for method in (Explainer.observed, Explainer.residuals):
        actual = method(explainer, "dose")
        expected = method(trial_explainer, "dose")
        assert_allclose([actual.lower, actual.upper], [expected.lower, expected.upper])
