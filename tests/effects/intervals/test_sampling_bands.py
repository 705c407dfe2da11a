"""The default bands of PDP, M-plot and ALE, which cover the sampling of rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from effect_widgets import Explainer
from tests.effects.intervals.regression_data import is_within_band
from tests.support.tables import make_normal_table

BIN_EDGES = np.linspace(0, 1, 9)


def sample_rows(rng, row_count):
    x = rng.random(row_count)
    return pd.DataFrame(
        {"x": x, "z": x + rng.normal(size=row_count), "kind": pd.Categorical((x * 4).astype(int), ordered=True)}
    )


def predict_with_interactions(X):
    return X.x * X.z + 2 * X.x + X.kind.cat.codes**2 * X.z / 4


def test_pdp_band_matches_t_interval_of_ice():
    explainer = Explainer(lambda X: 1e6 + X.a * X.b, make_normal_table(15))
    ice_values = explainer.ice("a").values
    pdp = explainer.pdp("a")
    expected = stats.t.interval(0.95, 14, ice_values.mean(axis=0), stats.sem(ice_values))
    assert_allclose([pdp.lower, pdp.upper], expected, rtol=1e-12)


@pytest.mark.parametrize("is_weighted", [pytest.param(False, marks=pytest.mark.extended), True])
@pytest.mark.parametrize("is_centered", [False, True])
@pytest.mark.slow
def test_bands_cover_population_curve(is_centered, is_weighted):
    rng = np.random.default_rng(0)
    numeric_anchor = 0.55 if is_centered else None
    category_anchor = 1 if is_centered else None

    def compute_curves(row_count):
        X = sample_rows(rng, row_count)
        weights = np.exp(0.5 * X.z) * rng.uniform(0.2, 2, row_count) if is_weighted else None
        explainer = Explainer(predict_with_interactions, X, sample_weight=weights)
        return {
            "pdp": explainer.pdp("x", grid=BIN_EDGES, anchor=numeric_anchor),
            "m_plot": explainer.m_plot("x", bins=BIN_EDGES, anchor=numeric_anchor),
            "ale": explainer.ale("x", bins=BIN_EDGES, anchor=numeric_anchor),
            "categorical ale": explainer.ale("kind", anchor=category_anchor),
        }

    population_curves = compute_curves(600_000)
    samples = [compute_curves(400) for _ in range(250)]
    for method, population_curve in population_curves.items():
        is_covered = np.array([is_within_band(sample[method], population_curve.values) for sample in samples])
        coverage = is_covered[:, population_curve.upper > population_curve.lower].mean()
        assert 0.90 <= coverage <= 0.99, (method, coverage)


def test_categorical_ale_band_includes_covariance_between_steps():
    rows_per_category = 4000
    categories = pd.Categorical([0, 1, 2] * rows_per_category, ordered=True)
    X = make_normal_table(3 * rows_per_category, "z").assign(kind=categories)
    ale = Explainer(lambda X: X.kind.cat.codes * X.z, X).ale("kind", anchor=0)
    # Each step averages the rows of two categories, so the middle category enters the cumulative sum twice.
    variances = np.array([0, 1 + 1, 1 + 2**2 + 1]) * rows_per_category / (2 * rows_per_category) ** 2
    assert_allclose(ale.upper - ale.values, 1.96 * np.sqrt(variances), rtol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(("min_weight", "max_weight"), [(1, 366), (500, 5000)])
def test_integer_weight_band_is_calibrated_and_scale_invariant(min_weight, max_weight):
    is_covered = []
    for seed in range(400):
        X = make_normal_table(300, seed=seed)
        weights = np.random.default_rng(seed + 999).integers(min_weight, max_weight, 300)
        pdp = Explainer(lambda X: X.a + 3 * X.b, X, sample_weight=weights).pdp("a", grid=[1])
        is_covered.append(is_within_band(pdp, 1))
    assert 0.92 <= np.mean(is_covered) <= 0.98
    rescaled_pdp = Explainer(lambda X: X.a + 3 * X.b, X, sample_weight=weights / 365.25).pdp("a", grid=[1])
    assert_allclose(rescaled_pdp.lower, pdp.lower)
    assert_allclose(rescaled_pdp.upper, pdp.upper)
