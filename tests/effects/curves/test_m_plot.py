"""Per-bin means of predictions and of observed outcomes."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from effect_widgets import Explainer


def test_low_cardinality_m_plot_has_point_per_value(forest, concrete):
    X, _ = concrete
    expected = pd.Series(forest.predict(X)).groupby(X.age).mean()
    result = Explainer(forest, X).m_plot("age")
    assert_array_equal(result.grid, expected.index)
    assert_allclose(result.values, expected)


def test_m_plot_and_observed_match_bin_means(forest, concrete):
    X, y = concrete
    explainer = Explainer(forest, X, y)
    result = explainer.m_plot("cement", bins=7)
    bins = pd.cut(X.cement, result.edges, include_lowest=True)
    bin_means = X.assign(prediction=forest.predict(X), y=y).groupby(bins, observed=True).mean()
    assert_allclose(result.grid, bin_means.cement)
    assert_allclose(result.values, bin_means.prediction)
    assert_allclose(explainer.observed("cement", bins=7).values, bin_means.y)


def test_residual_band_is_t_interval_if_feature_determines_y():
    X = pd.DataFrame({"x": np.arange(200) % 2, "z": np.random.default_rng(0).random(200)})
    result = Explainer(lambda X: 0.1 + 0.7 * X.x + 0.1 * X.z, X, X.x == 1).residuals("x")
    expected = stats.t.ppf(0.975, 99) * (0.1 * X.z).groupby(X.x).sem()
    assert_allclose(result.upper - result.values, expected, rtol=1e-3)
