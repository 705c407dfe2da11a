"""Plausibility of feature values, on data whose distribution is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer, datasets
from effect_widgets.effects.plausibility.plausibility_model import PlausibilityModel
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table


def compute_plausibility(X, feature, grid=50):
    return Explainer(lambda X: np.zeros(len(X)), X).plausible(feature, grid=grid)


@pytest.mark.parametrize("other_columns", ["b", "bcdefg"])
def test_plausible_range_approximates_true_conditional_interval(other_columns):
    X = make_normal_table(5000, "a" + other_columns, correlation=0.9)
    grid = np.linspace(-3.5, 3.5, 141)
    plausibility = compute_plausibility(X, "a", grid)
    is_central = X.b.abs() < 1.5
    lower = grid[plausibility.values.argmax(axis=1)]
    upper = grid[::-1][plausibility.values[:, ::-1].argmax(axis=1)]
    half_width = 1.96 * np.sqrt(1 - 0.81)
    assert np.abs(lower - (0.9 * X.b - half_width))[is_central].mean() < 0.15
    assert np.abs(upper - (0.9 * X.b + half_width))[is_central].mean() < 0.15
    assert 0.93 < plausibility.own.mean() < 0.97
    assert plausibility.companions == ("b",)
    assert "a moves with b (0.90)" in plausibility.warning


def test_plausibility_detects_uncorrelated_quadratic_dependence():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.uniform(-2, 2, 4000)})
    X["b"] = X.a**2 + rng.normal(0, 0.2, 4000)
    assert abs(X.a.corr(X.b)) < 0.05
    b_plausibility = compute_plausibility(X, "b", [0.1, 3.0])
    assert_allclose(b_plausibility.values[X.a.abs() < 0.3].mean(axis=0), [1, 0], atol=0.05)
    assert "b moves with a," in b_plausibility.warning
    # Conditional on b, the distribution of a is bimodal, with no density between the modes.
    a_plausibility = compute_plausibility(X, "a", [-1.5, 0, 1.5])
    assert_allclose(a_plausibility.values[(X.b - 2.25).abs() < 0.1].mean(axis=0), [1, 0, 1], atol=0.05)


def test_plausibility_reflects_seasons_in_bikes_dataset():
    X = datasets.load_bikes()[0]
    cold_fraction, hot_fraction = compute_plausibility(X, "temp", [2, 30]).values[X.season == "winter"].mean(axis=0)
    assert cold_fraction > 0.75
    assert hot_fraction < 0.01
    season_plausibility = compute_plausibility(X, "season", ["winter", "summer"])
    winter_fraction, summer_fraction = season_plausibility.values[X.mnth == "Jul"].mean(axis=0)
    assert winter_fraction < 0.01
    assert summer_fraction > 0.99


@pytest.mark.parametrize("use_strings", [False, True])
def test_plausibility_detects_xor_dependence(use_strings):
    """Every pair of columns is independent, so only the three together are implausible."""
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(2000, 2)), columns=["a", "b"])
    X["c"] = X.a ^ X.b
    X["noise"] = np.random.default_rng(1).normal(size=2000)
    plausibility = compute_plausibility(X.astype({"a": str, "c": str}) if use_strings else X, "c")
    assert (plausibility.values == np.column_stack([X.c == 0, X.c == 1])).mean() > 0.99
    assert ("a combination of other features" if use_strings else "a, b and c are exactly tied") in plausibility.warning


@pytest.mark.parametrize("row_count", [150, 3000])
def test_independent_features_have_no_warning(row_count):
    rng = np.random.default_rng(0)
    X = make_normal_table(row_count).assign(flat=rng.random(row_count), skewed=rng.exponential(size=row_count))
    X = X.assign(hour=rng.integers(24, size=row_count), kind=rng.choice(list("pqr"), row_count))
    for feature in X:
        grid = 50 if feature == "kind" else X[feature].quantile(np.linspace(0.1, 0.9, 17)).to_numpy()
        plausibility = compute_plausibility(X, feature, grid)
        assert plausibility.values.mean() > 0.97, feature
        assert plausibility.warning is None
        assert plausibility.own.mean() > 0.92


def test_plausibility_is_calibrated_on_held_out_rows():
    X = make_normal_table(30_000, "abcd", correlation=0.8)
    explainer = Explainer(lambda X: X.a, X)
    plausibility_model = explainer.scope.handle.get_plausibility_model(explainer.scope.table.get_feature("a"))
    held_out_indices = np.setdiff1d(np.arange(len(X)), plausibility_model._conditional.row_indices)
    assert len(held_out_indices) == 20_000
    assert 0.935 < explainer.plausible("a").own[held_out_indices].mean() < 0.965


def test_plausibility_is_deterministic_and_model_independent():
    X = make_normal_table(500, correlation=0.7)
    model = CountingModel(lambda X: X.a)
    explainer = Explainer(model, X)
    model.batch_sizes.clear()
    grid = [-20, 0, 0.5, 20]
    plausibility = explainer.plausible("a", grid=grid)
    assert not model.batch_sizes
    assert_array_equal(plausibility.values, compute_plausibility(X, "a", grid).values)
    # The first and last grid values are outside the range of the data.
    assert not plausibility.values[:, [0, 3]].any()
    assert_allclose(plausibility.unrealistic, 1 - plausibility.values.mean(axis=0))


@pytest.mark.parametrize("row_count", [20, 40])
def test_small_table_warning_distinguishes_correlation_from_noise(row_count):
    for seed in range(10):
        correlated_table = make_normal_table(row_count, correlation=0.995, seed=seed)
        assert "a moves with b" in compute_plausibility(correlated_table, "a").warning
        assert compute_plausibility(make_normal_table(row_count, seed=seed), "a").warning is None


@pytest.mark.parametrize(("row_count", "column_names"), [(40, "ab"), (200, "abc"), (3000, "abcdef")])
def test_plausibility_ignores_duplicate_rows(row_count, column_names):
    for correlation in (0, 0.9):
        X = make_normal_table(row_count, column_names, correlation=correlation)
        original = compute_plausibility(X, "a", "quantile")
        duplicated = compute_plausibility(pd.concat([X] * 10), "a", "quantile")
        is_independent = correlation == 0
        assert (duplicated.warning is None) == is_independent
        assert (original.warning is None) == is_independent
        # With fewer rows, the variation between seeds exceeds the tolerance.
        if row_count > 1000:
            assert duplicated.unrealistic.mean() == pytest.approx(original.unrealistic.mean(), abs=0.02)


@pytest.mark.parametrize("row_indices", [None, np.arange(20)])
def test_plausibility_model_scores_edited_rows(row_indices):
    table = Explainer(lambda X: X.a, make_normal_table(2000, "ab", correlation=0.95)).scope.table
    model = PlausibilityModel(table, table.get_feature("a"))
    grid = np.array([-1.0, 1.0])
    model.compute_table_masks(np.arange(20), grid)
    edits = {"a": np.ones(20), "b": np.tile(grid, 10)}
    grid_mask, row_value_mask = model.compute_plausible_masks(lambda feature: edits[feature.name], row_indices, grid)
    assert_array_equal(grid_mask, edits["b"][:, None] == grid)
    assert_array_equal(row_value_mask, edits["b"] == 1)


def test_implausible_fraction_equals_mean_over_all_pairs_of_rows():
    X = make_normal_table(500, correlation=0.8)
    explainer = Explainer(lambda X: X.a, X)
    expected = explainer.plausible("a", grid=np.sort(X.a)).unrealistic.mean()
    assert explainer.verdict("a").unrealistic == pytest.approx(expected, abs=0.015)


def test_plausibility_model_defers_search_for_ties(monkeypatch):
    table = Explainer(lambda X: X.a, make_normal_table(200)).scope.table
    monkeypatch.delattr(table, "ties")
    model = PlausibilityModel(table, table.get_feature("a"))
    assert model.compute_table_masks(np.arange(200), np.zeros(1))[0].mean() > 0.95
