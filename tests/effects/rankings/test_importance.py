"""Feature importance and heterogeneity."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.support.tables import make_normal_table


@pytest.mark.parametrize("method", ["pdp", "ale"])
def test_linear_importance_is_slope_times_standard_deviation(method):
    """This also holds for ``c``, which has a long tail."""
    X = make_normal_table(2000, "abcd", correlation=0.7).assign(c=lambda X: np.exp(3 * X.c))
    ranking = Explainer(lambda X: X.a - 3 * X.b + 1e-5 * X.c, X).importance(method)
    assert list(ranking.index) == ["b", "a", "c", "d"]
    assert_allclose(ranking.importance, X.std(ddof=0)[ranking.index] * [3, 1, 1e-5, 0])
    assert not ranking.heterogeneity.any()


def test_importance_is_robust_to_outlier():
    X = make_normal_table(2000, "ab")
    X.loc[0, "a"] = 1e6
    ranking = Explainer(lambda X: np.tanh(X.a), X).importance()
    assert ranking.importance["a"] == pytest.approx(np.tanh(X.a).std(), rel=0.02)


def test_heterogeneity_detects_zero_mean_effect():
    X = make_normal_table(3000)
    scores = Explainer(lambda X: X.a * X.b, X).importance().loc["a"]
    assert scores.importance < 0.05
    assert scores.heterogeneity == pytest.approx(X.a.std() * X.b.std(), rel=0.01)


def make_rare_categories_case(rng):
    codes = np.r_[rng.integers(40, size=12_000), rng.integers(40, 1000, 8000)]
    category_effects = np.r_[np.zeros(40), rng.normal(0, 4, 960)]
    return pd.Categorical(codes), lambda column: category_effects[column.astype(int)]


def make_daily_cycle_case(rng):
    timestamps = pd.date_range("2024-01-01", periods=49 * 7 * 24 + 1, freq="h")
    return timestamps, lambda column: 10 * np.sin(2 * np.pi * column.dt.hour / 24)


def make_top_percentile_case(rng):
    values = rng.lognormal(size=5000)
    return values, lambda column: 1.0 * (column > np.quantile(values, 0.99))


def make_narrow_pulse_case(rng):
    return rng.random(5000), lambda column: 1.0 * column.between(0.495, 0.525)


@pytest.mark.parametrize("method", ["pdp", "ale"])
@pytest.mark.parametrize(
    "make_case", [make_rare_categories_case, make_daily_cycle_case, make_top_percentile_case, make_narrow_pulse_case]
)
def test_importance_is_independent_of_grid_alignment(make_case, method):
    """Each case is a column and an effect that the default grid would miss or distort."""
    values, compute_effect = make_case(np.random.default_rng(0))
    X = make_normal_table(len(values), "z", seed=1).assign(x=values)
    ranking = Explainer(lambda X: compute_effect(X.x) + 20 * X.z, X).importance(method)
    assert ranking.importance["x"] == pytest.approx(np.std(compute_effect(X.x)), rel=0.15)
    assert ranking.importance["z"] == pytest.approx(20 * X.z.std(ddof=0))
