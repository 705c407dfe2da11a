"""Curves as ratios to their value at the anchor."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from effect_widgets import Explainer
from tests.effects.intervals.regression_data import is_within_band

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.integers(0, 3, 300), "z": RNG.normal(size=300)})
OPTIONS = {"anchor": 0, "ratio": True}


def predict_risk(rows):
    return expit(rows.x.fillna(-1) + 2 * rows.z - 1)


def compute_mean_risk(rows, x, weights=None):
    return np.average(predict_risk(rows.assign(x=float(x))), weights=weights)


def test_pdp_ratio_divides_mean_predictions():
    rows = X.assign(x=X.x.mask(X.index % 10 == 0))
    weights = np.random.default_rng(1).uniform(0.5, 2, 300)
    explainer = Explainer(predict_risk, rows, sample_weight=weights)
    pdp = explainer.pdp("x", anchor=0.5, ratio=True)
    expected = np.array([compute_mean_risk(rows, x, weights) for x in (0, 1, 2, np.nan, 0.5)])
    assert_allclose([*pdp.values, pdp.missing], expected[:-1] / expected[-1])

    is_member = rows.z > 0
    curve = explainer.groups("x", {"high": is_member}, **OPTIONS)[0].curve
    expected = np.array([compute_mean_risk(rows[is_member], x, weights[is_member]) for x in (0, 1, 2, np.nan)])
    assert_allclose([*curve.values, curve.missing], expected / expected[0])


def test_ice_and_profile_ratios_are_those_of_each_row():
    explainer = Explainer(predict_risk, X)
    risks = np.column_stack([predict_risk(X.assign(x=x)) for x in range(3)])
    assert_allclose(explainer.ice("x", **OPTIONS).values, risks / risks[:, :1])
    for row in (7, {"x": X.x[7], "z": X.z[7]}):
        profile = explainer.ceteris_paribus("x", row, **OPTIONS)
        assert_allclose(profile.values, risks[7] / risks[7, 0])
        assert profile.predicted == pytest.approx(risks[7, X.x[7]])
        assert profile.prediction == pytest.approx(profile.predicted / risks[7, 0])


def test_ale_ratio_multiplies_ratios_of_bin_means():
    lower_rows = X[X.x <= 1]
    upper_rows = X[X.x == 2]
    steps = [compute_mean_risk(lower_rows, 1) / compute_mean_risk(lower_rows, 0)]
    steps.append(compute_mean_risk(upper_rows, 2) / compute_mean_risk(upper_rows, 1))
    assert_allclose(Explainer(predict_risk, X).ale("x", **OPTIONS).values, np.cumprod([1, *steps]))


def test_ale_missing_ratio_recovers_multiplicative_factor():
    rows = X.assign(x=X.x.mask(X.index % 10 == 0), z=X.z + X.x)
    ale = Explainer(lambda rows: np.exp(rows.x.fillna(-2) + rows.z), rows).ale("x", anchor=1, ratio=True)
    assert_allclose([*ale.values, ale.missing], np.exp([-1, 0, 1, -3]))


def test_pdp_ratio_band_matches_interval_of_log_ratio():
    risks = np.array([predict_risk(X.assign(x=x)) for x in (2, 0)])
    means = risks.mean(axis=1)
    gradient = np.array([1, -1]) / means
    standard_error = np.sqrt(gradient @ np.cov(risks) @ gradient / 300)
    expected = np.exp(stats.t.interval(0.95, 299, np.log(means[0] / means[1]), standard_error))
    pdp = Explainer(predict_risk, X).pdp("x", grid=[0, 2], **OPTIONS)
    assert_allclose(np.c_[pdp.lower, pdp.upper], [[1, 1], expected])


def test_average_ratios_allow_predictions_of_zero():
    def predict(rows):
        return (rows.z > 0) * (1 + rows.x * (1 + (rows.z > 1)))

    explainer = Explainer(predict, X)
    means = np.array([predict(X.assign(x=x)).mean() for x in range(3)])
    assert_allclose(explainer.pdp("x", **OPTIONS).values, means / means[0])
    assert explainer.ale("x", **OPTIONS).values[1] == pytest.approx(means[1] / means[0], rel=0.1)
    assert_allclose(explainer.groups("x", {"all": X.index}, **OPTIONS)[0].curve.values, means / means[0])
    pdp = explainer.pdp("z", grid=[-1, 0.5], anchor=0.5, ratio=True)
    assert_allclose([pdp.lower, pdp.values, pdp.upper], [[0, 1]] * 3, atol=1e-7)


def test_rows_and_groups_predicted_zero_at_anchor_have_no_ratio():
    explainer = Explainer(lambda rows: (rows.z > 0) * (1 + rows.x), X)
    ice = explainer.ice("x", **OPTIONS)
    assert_allclose(ice.values, np.outer(np.where(X.z > 0, 1, np.nan), [1, 2, 3]))
    assert ice.notes == (f"No ratio exists for {(X.z <= 0).sum()} rows predicted as 0 at the anchor.",)
    assert np.isnan(explainer.ceteris_paribus("x", row=int(X.z.argmin()), **OPTIONS).values).all()
    groups = explainer.groups("x", {"zero": X.index[X.z <= 0], "positive": X.index[X.z > 0]}, **OPTIONS)
    assert_allclose([group.curve.values for group in groups], [[np.nan] * 3, [1, 2, 3]])
    assert groups[0].curve.notes == ice.notes
    with pytest.raises(ValueError, match="Ratios need positive values"):
        explainer.pdp("z", anchor=-1, ratio=True)


def test_regions_of_ratios_compare_curves_on_log_scale():
    explainer = Explainer(lambda rows: np.exp(rows.x + rows.z), X)
    assert explainer.regions("x", anchor=0)
    assert not explainer.regions("x", **OPTIONS)


def test_model_list_ratio_divides_mean_of_models():
    pdp = Explainer([lambda rows: 1.0 + rows.x, lambda rows: 9.0 + rows.x], X).pdp("x", grid=[1], **OPTIONS)
    assert_allclose([pdp.lower, pdp.values, pdp.upper], [[10 / 9], [12 / 10], [2]])


def test_observed_ratio_band_includes_error_of_anchor():
    rows = pd.DataFrame({"kind": np.repeat(list("abc"), [200, 2000, 200])})
    y = np.r_[np.arange(200) < 20, np.arange(2000) < 600, np.zeros(200)]
    observed = Explainer(lambda rows: np.full(len(rows), 0.3), rows, y).observed("kind", anchor="a", ratio=True)
    expected = stats.contingency.relative_risk(600, 2000, 20, 200).confidence_interval()
    assert_allclose(np.c_[observed.lower, observed.upper][:2], [[1, 1], expected], rtol=0.03)
    assert observed.values[2] == observed.lower[2] == 0
    assert 0.1 < observed.upper[2] < 0.2


def test_m_plot_ratio_band_of_single_row_uses_relative_variance():
    rows = pd.DataFrame({"kind": ["a"] * 100 + ["b"], "z": np.random.default_rng(1).normal(size=101)})
    explainer = Explainer(lambda rows: np.exp(rows.z / 2 - 10 * (rows.kind == "b")), rows)
    m_plot = explainer.m_plot("kind", anchor="a", ratio=True)
    assert np.log(m_plot.upper[1] / m_plot.values[1]) == pytest.approx(1.1, rel=0.25)


@pytest.mark.slow
def test_ratio_bands_cover_population_curves():
    rng = np.random.default_rng(0)
    options = {"anchor": 0.2, "ratio": True}
    edges = np.linspace(0, 1, 6)

    def compute_curves(row_count):
        rows = pd.DataFrame({"x": rng.random(row_count), "z": rng.normal(size=row_count)})
        explainer = Explainer(predict_risk, rows, rng.random(row_count) < predict_risk(rows))
        amounts = Explainer(predict_risk, rows, rng.exponential(predict_risk(rows)))
        return {
            "pdp": explainer.pdp("x", grid=edges, **options),
            "ale": explainer.ale("x", bins=edges, **options),
            "m_plot": explainer.m_plot("x", bins=edges, **options),
            "events": explainer.observed("x", bins=edges, **options),
            "amounts": amounts.observed("x", bins=edges, **options),
        }

    population_curves = compute_curves(300_000)
    is_covered = defaultdict(list)
    for _ in range(150):
        for name, curve in compute_curves(400).items():
            is_covered[name] += is_within_band(curve, population_curves[name].values)[curve.positions > 0.3].tolist()
    coverage = {name: np.mean(flags) for name, flags in is_covered.items()}
    assert all(0.9 <= fraction <= 0.99 for fraction in coverage.values()), coverage


def test_observed_ratio_band_of_signed_outcome_near_zero_is_symmetric():
    rows = pd.DataFrame({"kind": np.repeat(list("ab"), 100)})
    y = np.repeat([5, 0.001], 100) + np.tile([-1, 1], 100)
    observed = Explainer(lambda rows: np.ones(len(rows)), rows, y).observed("kind", anchor="a", ratio=True)
    expected = stats.t.interval(0.95, 99, 0.001 / 5, stats.sem(y[100:]) / 5)
    assert_allclose([observed.lower[1], observed.upper[1]], expected, rtol=1e-4)


def test_refit_band_of_ratio_is_symmetric_on_log_scale():
    y = np.random.default_rng(1).random(300) < predict_risk(X)
    explainer = Explainer(LogisticRegression().fit(X, y), X, y).bootstrap(4)
    for curve in (explainer.pdp("x", **OPTIONS), explainer.ale("x", **OPTIONS), explainer.m_plot("x", **OPTIONS)):
        assert "refitting the model, from" in curve.band
        assert np.all(curve.upper[1:] > curve.values[1:])
        assert_allclose(curve.lower * curve.upper, curve.values**2)
