"""The numba kernel's results for any number of threads, row blocks and grid points."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from effect_widgets import Explainer
from effect_widgets.prediction.engines.protocol import Query
from tests.prediction.engines.trees.small_models import SMALL_TREE_MODELS
from tests.prediction.engines.trees.tree_data import X_MISSING, X, Y, make_hist_boosting
from tests.support.optional_dependencies import catboost
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table


def test_symmetric_trees_match_model_across_row_blocks():
    model = catboost.CatBoostRegressor(iterations=301, depth=8, verbose=0, allow_writing_files=False).fit(X_MISSING, Y)
    table = pd.concat([X_MISSING * scale for scale in np.linspace(0.5, 1.5, 7)], ignore_index=True)
    explainer = Explainer(model, table, n_jobs=1)
    assert explainer.engine.name == "tree"
    ice = explainer.ice("a", grid=70)
    assert_allclose(ice.values, compute_ice_by_column(model.predict, table, "a", ice.grid), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "model", [RandomForestRegressor(6), make_hist_boosting(max_iter=40)], ids=["row lists", "bitsets"]
)
def test_results_are_identical_across_threads_and_samples(model):
    table = make_normal_table(40_000, "abcd", seed=1)
    model.fit(X, Y)
    serial_explainer = Explainer(model, table, n_jobs=1)
    threaded_explainer = Explainer(model, table)
    assert serial_explainer.engine.name == "tree"
    assert threaded_explainer.engine.name == "tree"
    sample_ice = threaded_explainer.sample(3000).ice("a", grid=70)
    serial_ice = serial_explainer.ice("a", grid=70)
    assert_array_equal(sample_ice.values, serial_ice.values[sample_ice.rows])
    assert_array_equal(threaded_explainer.ice("a", grid=70).values, serial_ice.values)
    expected = compute_ice_by_column(model.predict, table, "a", serial_ice.grid[[5, 69]])
    assert_allclose(serial_ice.values[:, [5, 69]], expected, atol=1e-12)


@settings(max_examples=60)
@given(
    model=st.sampled_from(SMALL_TREE_MODELS),
    seed=st.integers(0, 10**6),
    row_count=st.sampled_from([3, 40, 600]),
    grid_size=st.integers(2, 140),
    decimals=st.integers(0, 3),
    has_missing=st.booleans(),
)
def test_tree_engine_matches_generic_engine(model, seed, row_count, grid_size, decimals, has_missing):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(row_count, 3)).round(decimals)
    table[1:][rng.random((row_count - 1, 3)) < 0.2 * has_missing] = np.nan
    original_table = table.copy()
    model.fit(table, rng.normal(size=row_count))
    tree_explainer = Explainer(model, table)
    generic_explainer = Explainer(model, table, engine="generic")
    assert tree_explainer.engine.name == "tree"
    grid = rng.normal(size=grid_size).round(decimals + 1)
    anchor = rng.normal()
    for compute_effect in (
        lambda explainer: explainer.ice(0, grid=grid, anchor=anchor),
        lambda explainer: explainer.ale(1, bins=grid_size),
    ):
        assert_allclose(compute_effect(tree_explainer).values, compute_effect(generic_explainer).values, atol=1e-12)
    assert_array_equal(table, original_table)


def test_bitsets_distinguish_more_than_256_thresholds():
    table = make_normal_table(2_500, "ab", seed=2)
    model = RandomForestRegressor(12, max_leaf_nodes=200, random_state=0).fit(table, table.a + np.sin(40 * table.a))
    explainer = Explainer(model, table)
    assert explainer.engine.name == "tree"
    assert len(explainer.scope.handle.predictor.engine.forest.column_thresholds[0]) > 512
    assert_allclose(explainer.predictions(), model.predict(table), atol=1e-12)


@pytest.mark.parametrize(("tree_count", "max_depth", "row_count"), [(1, 1, 3), (13, 3, 37), (5, None, 33)])
def test_weighted_median_matches_model_with_partial_outputs_and_row_blocks(tree_count, max_depth, row_count):
    table = make_normal_table(700, "ab", seed=3)
    model = AdaBoostRegressor(DecisionTreeRegressor(max_depth=max_depth), n_estimators=tree_count, random_state=0)
    model.fit(table, table.a * table.b + np.sin(9 * table.a))
    explainer = Explainer(model, table[:row_count], derived=False)
    assert explainer.engine.name == "tree"
    ice = explainer.ice("a", grid=np.linspace(-2, 2, 7))
    assert_array_equal(ice.values, compute_ice_by_column(model.predict, table[:row_count], "a", ice.grid))


@pytest.mark.parametrize("max_depth", [3, None], ids=["bitsets", "row lists"])
def test_traversal_in_place_writes_only_its_own_rows(max_depth):
    table = make_normal_table(700, "ab", seed=4)
    model = RandomForestRegressor(2, max_depth=max_depth, random_state=0).fit(
        table, table * table.a.to_numpy()[:, None]
    )
    explainer = Explainer(model, table, n_jobs=1)
    assert explainer.engine.name == "tree"
    engine = explainer.scope.handle.predictor.engine
    grid = np.linspace(-2, 2, 5)
    out = np.full((2, 7, 300), np.nan)
    engine.predict_into(Query({0: grid}), np.arange(257), out[:, 1:6, 20:277])
    expected = np.full(out.shape, np.nan)
    for point, value in enumerate(grid, start=1):
        expected[:, point, 20:277] = model.predict(table[:257].assign(a=value)).T
    assert_allclose(out, expected, atol=1e-12)
