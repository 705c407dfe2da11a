"""Ceteris Paribus curves, ICE and the PDP."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence

from effect_widgets import Explainer, plot
from effect_widgets.effects import context
from effect_widgets.prediction import cache
from effect_widgets.prediction.engines import generic
from tests.support.models import CountingModel
from tests.support.references import compute_ice_by_column, compute_ice_by_row
from tests.support.tables import make_normal_table


@pytest.mark.parametrize(("engine", "expected_engine"), [("auto", "tree"), ("generic", "generic")])
def test_ice_and_pdp_match_sklearn(forest, concrete, engine, expected_engine):
    X = concrete[0].astype(float)
    weights = np.random.default_rng(0).random(1030)
    explainer = Explainer(forest, X, engine=engine, sample_weight=weights)
    assert explainer.engine.name == expected_engine
    expected = partial_dependence(
        forest,
        X,
        ["cement"],
        method="brute",
        kind="both",
        sample_weight=weights,
        percentiles=(0, 1),
        grid_resolution=50,
    )
    grid = expected["grid_values"][0]
    assert_allclose(explainer.ice("cement").grid, grid)
    assert_allclose(explainer.ice("cement", grid=grid).values, expected["individual"][0], rtol=1e-12)
    assert_allclose(explainer.pdp("cement", grid=grid).values, expected["average"][0], rtol=1e-12)


def test_integer_feature_ice_matches_brute_force(forest, concrete):
    X = concrete[0][::100]
    result = Explainer(forest, X).ice("age")
    assert_allclose(result.values, compute_ice_by_row(forest.predict, X, "age", result.grid))


@pytest.mark.parametrize("anchor", [-2.0, 0.123, 1.0, 7.5])
def test_anchor_is_evaluated_not_interpolated(anchor):
    X = make_normal_table(30, "ab")
    explainer = Explainer(lambda X: X.b * X.a**2 + 5 * X.b, X)
    grid = np.array([-2.0, 1.0, 2.0])
    expected = np.outer(X.b, grid**2 - anchor**2)
    assert_allclose(explainer.ice("a", grid=grid, anchor=anchor).values, expected, atol=1e-12)
    assert_allclose(explainer.pdp("a", grid=grid, anchor=anchor).values, expected.mean(axis=0), atol=1e-12)
    profile = explainer.ceteris_paribus("a", 3, grid=grid, anchor=anchor)
    assert_allclose(profile.values, expected[3], atol=1e-12)
    assert profile.prediction == pytest.approx(X.b[3] * (X.a[3] ** 2 - anchor**2))


def test_ceteris_paribus_accepts_all_row_formats(penguins):
    model, X, _ = penguins
    explainer = Explainer(model, X)
    for row_index in (3, 200):  # Row 3 has missing values.
        expected = compute_ice_by_column(
            lambda X: model.predict_proba(X)[:, 0], X.iloc[[row_index]], "body_mass_g", explainer.grid("body_mass_g")
        )
        for row in (row_index, X.iloc[row_index], X.iloc[[row_index], ::-1], X.iloc[row_index].to_dict()):
            profile = explainer.ceteris_paribus("body_mass_g", row)
            assert_allclose(profile.values, expected[0], atol=1e-12)
            assert profile.prediction == pytest.approx(model.predict_proba(X)[row_index, 0])
            assert profile.own_value == (None if row_index == 3 else X.body_mass_g[row_index])


def test_pdp_uses_requested_feature_name_and_grid():
    X = pd.DataFrame({f"c{index}": 100 * index + np.linspace(0, 1, 60) for index in range(5)})
    explainer = Explainer(lambda X: X.to_numpy() @ np.arange(5), X)
    for index in (4, 2):
        result = explainer.pdp(f"c{index}", anchor=100 * index)
        assert result.feature == f"c{index}"
        assert result.grid[0] == 100 * index
        assert result.grid[-1] == 100 * index + 1
        assert_allclose(result.values, index * np.linspace(0, 1, 50), atol=1e-9)


def test_quantile_grid_uses_order_statistics():
    X = pd.DataFrame({"x": np.random.default_rng(0).lognormal(size=4900)})
    grid = Explainer(lambda X: X.x, X).pdp("x", grid="quantile").grid
    assert_array_equal(grid, np.sort(X.x)[np.r_[0, np.arange(100, 4901, 100) - 1]])


def test_explicit_grid_is_exact_for_integer_column():
    for X in (pd.DataFrame({0: np.arange(5, dtype="uint8"), 1: 1}), np.arange(10, dtype="uint8").reshape(5, 2)):
        result = Explainer(lambda X: np.asarray(X)[:, 0], X).pdp(0, grid=[2.5, 300, -1, 2.5])
        assert list(result.grid) == [2.5, 300, -1, 2.5]
        assert list(result.values) == [2.5, 300, -1, 2.5]


def test_pdp_is_exact_within_batch_and_cache_limits(monkeypatch):
    X = make_normal_table(500, [f"x{index}" for index in range(200)])
    coefficients = np.linspace(-1, 1, 200)
    model = CountingModel(lambda X: X.to_numpy() @ coefficients)
    monkeypatch.setattr(generic, "MAX_BATCH_VALUES", 700_000)
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 2_000_000)
    explainer = Explainer(model, X)
    for name, coefficient in zip(X, coefficients, strict=True):
        result = explainer.pdp(name, grid=100)
        expected = X.mean() @ coefficients + coefficient * (result.grid - X[name].mean())
        assert_allclose(result.values, expected, atol=1e-10)
    assert max(model.batch_sizes) * 200 <= 700_000
    assert explainer.scope.handle.predictor._cache.nbytes <= 2_000_000


def test_streamed_pdp_equals_full_matrix_pdp(monkeypatch):
    X = make_normal_table(9000)
    expected = Explainer(lambda X: X.a * X.b, X).pdp("a", anchor=0.3)
    monkeypatch.setattr(context, "MAX_CACHED_VALUES", 1000)
    explainer = Explainer(lambda X: X.a * X.b, X)
    streamed = explainer.pdp("a", anchor=0.3)
    assert_array_equal(streamed.values, expected.values)
    assert_array_equal(streamed.upper, expected.upper)
    assert explainer.scope.handle.predictor._cache.nbytes < 100_000


def test_full_ice_reuses_sample_predictions():
    X = make_normal_table(1000)
    model = CountingModel(lambda X: X.a * X.b)
    explainer = Explainer(model, X)
    model.batch_sizes.clear()
    sample_ice = explainer.sample(100).ice("a")
    full_ice = explainer.ice("a")
    assert_array_equal(sample_ice.values, full_ice.values[sample_ice.rows])
    assert sample_ice.n_rows == 100
    assert full_ice.n_rows == 1000
    prediction_count = sum(size for size in model.batch_sizes if size != 12)
    # The sample's cached predictions are validated before they are reused.
    assert prediction_count == 50_000 + 3 * 50 + 24


def test_probability_bands_stay_in_unit_interval(penguins):
    model, X, species = penguins
    explainer = Explainer(model, X[::20], species[::20])
    for feature in explainer.features:
        for curve in (explainer.pdp(feature), explainer.m_plot(feature), explainer.observed(feature)):
            assert 0 <= curve.lower.min() <= curve.upper.max() <= 1
    # An anchored curve is a difference of probabilities, so it is not clipped at 0.
    assert explainer.pdp("bill_length_mm", anchor=35).lower.min() < -0.5
    axes = plot([explainer.summary(feature) for feature in explainer.features]).figure.axes
    bands = [collection for ax in axes for collection in ax.collections if collection.get_transform() is ax.transData]
    y_values = np.concatenate([path.vertices[:, 1] for band in bands for path in band.get_paths()])
    assert 0 == y_values.min() < y_values.max() <= 1


def test_results_are_immutable_printable_and_serializable(forest, concrete):
    explainer = Explainer(forest, *concrete)
    methods = ("ice", "pdp", "m_plot", "ale", "plausible", "local_effects")
    results = [getattr(explainer, method)("age") for method in methods]
    for result in [*results, explainer.ceteris_paribus("age", 0), explainer.pdp(("age", "water"), grid=4)]:
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.values = None
        with pytest.raises(ValueError, match="read-only"):
            result.values[0] = 0
        assert "age" in repr(result)
        assert len(repr(result)) < 120
        assert result.output == "compressive_strength"
        dataframe = result.to_frame()
        value_column = "plausible" if result.method == "plausible" else "value"
        assert_array_equal(dataframe[value_column], result.values.ravel())
        assert "age" in dataframe
        assert_array_equal(pickle.loads(pickle.dumps(result)).values, result.values)
