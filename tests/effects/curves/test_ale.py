"""Accumulated local effects, compared with ALEPlot and with closed-form results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer, datasets
from tests.effects.curves.aleplot_reference import ALEPLOT_CASES, predict_concrete_strength, predict_penguin_mass
from tests.support.tables import make_normal_table


@pytest.mark.parametrize("case", ALEPLOT_CASES["concrete"], ids=lambda case: f"{case['feature']}-{case['bins']}")
def test_numeric_and_pair_ale_match_aleplot(concrete, case):
    X, _ = concrete
    is_pair = isinstance(case["feature"], list)
    feature = tuple(case["feature"]) if is_pair else case["feature"]
    result = Explainer(predict_concrete_strength, X).ale(feature, bins=case["bins"])
    assert_allclose(result.grid, case["grid"], atol=1e-9, rtol=0)
    # ALEPlot centers a curve on the bin midpoints, and this package on the rows' values.
    offset = 0 if is_pair else np.interp(X[feature], case["grid"], case["values"]).mean()
    assert_allclose(result.values, np.subtract(case["values"], offset), atol=1e-9, rtol=0)


@pytest.mark.parametrize("case", ALEPLOT_CASES["penguins"], ids=lambda case: case["feature"])
def test_ale_with_categorical_features_matches_aleplot(case):
    X, y = datasets.load_penguins()
    X = X.assign(species=y).dropna().drop(columns="body_mass_g")
    result = Explainer(predict_penguin_mass, X).ale(case["feature"], bins=case["bins"])
    assert list(result.grid) in (case["grid"], case["grid"][::-1])
    offset = 0 if result.edges is None else np.interp(X[case["feature"]], case["grid"], case["values"]).mean()
    expected = np.subtract(case["values"], offset)
    assert_allclose(pd.Series(result.values, result.grid)[case["grid"]], expected, atol=1e-9, rtol=0)


def test_rare_integer_and_boolean_flags_give_mean_probabilities():
    X = make_normal_table(1000, "a").assign(flag=(np.arange(1000) % 10 == 0).astype(int))

    def predict(X):
        return 1 / (1 + np.exp(3 - 4 * X.flag - X.a / 2))

    expected = [predict(X.assign(flag=value)).mean() for value in (0, 1)]
    for table in (X, X.astype({"flag": bool})):
        result = Explainer(predict, table).ale("flag")
        assert_allclose(result.values + result.mean_prediction, expected, atol=0.002)


def test_ale_has_zero_weighted_mean_over_rows(concrete):
    X, _ = concrete
    weights = np.random.default_rng(0).exponential(size=1030)
    result = Explainer(predict_concrete_strength, X, sample_weight=weights).ale("age", bins=4)
    assert weights @ np.interp(X.age, result.grid, result.values) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("correlation", [0.0, 0.9, -0.6])
def test_ale_and_pdp_recover_linear_slope(correlation):
    """The slope of the M-plot also includes the effect of the correlated feature."""
    X = make_normal_table(20_000, "ab", correlation=correlation)
    explainer = Explainer(lambda X: 2 * X.a + 3 * X.b, X)
    for curve in (explainer.ale("a"), explainer.pdp("a")):
        assert_allclose(np.diff(curve.values) / np.diff(curve.grid), 2)
    m_plot = explainer.m_plot("a")
    assert_allclose(m_plot.values, (2 + 3 * correlation) * m_plot.grid, atol=0.3)


def test_ale_ignores_extrapolation_and_correlated_effects():
    """The PDP shows the model's extrapolation, and the M-plot shows the effect of ``x1``."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x1": rng.uniform(size=4000)})
    X["x2"] = X.x1 + rng.normal(0, 0.05, len(X))
    explainer = Explainer(lambda X: X.x1 + 8 * np.maximum(abs(X.x1 - X.x2) - 0.25, 0) ** 2, X)
    assert np.ptp(explainer.ale("x2").values) < 0.01
    m_plot = explainer.m_plot("x2")
    pdp_values = explainer.pdp("x2").values
    assert np.polyfit(m_plot.grid, m_plot.values, 1)[0] == pytest.approx(1, abs=0.06)
    assert min(pdp_values[0], pdp_values[-1]) > pdp_values[25] + 0.8


def test_ale_supports_ordered_and_unordered_categories():
    rng = np.random.default_rng(0)
    sizes = ["small", "medium", "large"]
    category_effects = {"small": 0, "medium": 5, "large": 2, "x": 1, "y": 4, "z": -3}
    X = pd.DataFrame(
        {"size": pd.Categorical(rng.choice(sizes, 90), sizes, ordered=True), "kind": rng.choice(list("xyz"), 90)}
    )

    def predict(X):
        return sum(X[name].astype(str).map(category_effects).astype(float) for name in X)

    assert list(Explainer(predict, X).ale("size").grid) == sizes
    for table, name in ((X, "size"), (X, "kind"), (X[["kind"]], "kind")):
        result = Explainer(predict, table).ale(name)
        expected = [category_effects[category] for category in result.grid] - predict(table[[name]]).mean()
        assert_allclose(result.values, expected)


def test_local_effects_give_slope_mean_and_spread():
    X = make_normal_table(3000, "ab")
    result = Explainer(lambda X: X.a * (2 + X.b), X).local_effects("a", bins=5)
    slopes = (2 + X.b).groupby(pd.cut(X.a, result.edges, include_lowest=True), observed=True)
    assert_allclose(result.values, slopes.mean())
    assert_allclose(result.spread, slopes.std(ddof=0))


@pytest.mark.parametrize("feature", ["a", "count", "kind"])
def test_mean_prediction_excludes_rows_with_missing_feature(feature):
    X = make_normal_table(200).assign(count=np.arange(200) % 5, kind=list("pqrs") * 50)
    X = X.mask(np.eye(200, 5, -9, dtype=bool))
    weights = np.arange(200) % 3 + 1

    def predict(X):
        return X.a.fillna(1) ** 2 * X["count"].fillna(7) + (X.kind == "q")

    has_value = X[feature].notna()
    result = Explainer(predict, X, sample_weight=weights).ale(feature)
    assert result.mean_prediction == pytest.approx(np.average(predict(X)[has_value], weights=weights[has_value]))
