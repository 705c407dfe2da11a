"""Sweeps that start from the cached sums of the unedited rows equal those that traverse every path."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesClassifier, RandomForestRegressor

from effect_widgets import Explainer
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.prediction.engines.trees import engine as engine_module
from effect_widgets.prediction.engines.trees.row_cache import RowCache
from tests.prediction.engines.trees.tree_data import make_catboost, make_lightgbm

ROW_COUNT = 700
_RNG = np.random.default_rng(0)
# With over 64 columns, some share a bit of the kernel's column masks.
X_WIDE = pd.DataFrame(_RNG.normal(size=(ROW_COUNT, 70))).add_prefix("x")
Y = X_WIDE.x0 * X_WIDE.x1 + X_WIDE.x65 + X_WIDE.sum(axis=1) / 2
X_MISSING = X_WIDE.mask(_RNG.random(X_WIDE.shape) < 0.05)
X_CATEGORICAL = X_MISSING.assign(x65=pd.qcut(X_MISSING.x65, 6, labels=list("cafbed")))
CASES = {
    "deep forest": (RandomForestRegressor(2, max_features=0.3, random_state=0), X_MISSING, Y),
    "deep multiclass": (ExtraTreesClassifier(2, random_state=0), X_WIDE, pd.qcut(Y, 4, labels=False)),
    "categories": (make_lightgbm(min_data_per_group=5, n_jobs=1), X_CATEGORICAL, Y),
    "symmetric": (make_catboost(border_count=8, thread_count=1), X_MISSING, Y),
    "weighted median": (AdaBoostRegressor(n_estimators=4, random_state=0), X_WIDE, Y),
}


def create_engine(model, table):
    """Return an explainer, and its engine with an empty row cache."""
    explainer = Explainer(model, table, one_hot=False, derived=False)
    assert explainer.engine.name == "tree"
    engine = explainer.scope.handle.predictor.engine
    replace_row_cache(engine, max_bytes=2**30)
    return explainer, engine


def replace_row_cache(engine, max_bytes):
    output_count = len(engine.forest.base_scores)
    engine._row_cache = RowCache(ROW_COUNT, output_count, engine._traverser.recorded_leaf_count, max_bytes)


def record_traversals(engine, monkeypatch):
    """Return a list that receives, for each traversal from now on, whether it reuses the sums."""
    traversals = []
    traverse_trees = engine._traverser.traverse_trees

    def record_traversal(trees, inputs, variants, *arguments):
        traversals.append(variants.reuses_sums)
        traverse_trees(trees, inputs, variants, *arguments)

    monkeypatch.setattr(engine, "_thread_count", 1)
    monkeypatch.setattr(engine._traverser, "traverse_trees", record_traversal)
    return traversals


def predict_query(engine, query, row_indices):
    predictions = np.empty((engine.output_count, query.slot_count, len(row_indices)))
    engine.predict_into(query, row_indices, predictions)
    return predictions


@pytest.mark.parametrize("case_name", CASES)
def test_reused_sums_give_identical_predictions(case_name, monkeypatch):
    model, table, y = CASES[case_name]
    explainer, engine = create_engine(model.fit(table, y), table)
    generic_engine = explainer.scope.handle.predictor.engine_selector.generic_engine
    monkeypatch.setattr(engine._traverser, "max_tests_for_reuse", np.inf)
    monkeypatch.setattr(engine_module, "_MIN_THREADED_SECONDS", 0)
    row_indices = np.arange(ROW_COUNT)[::-3]
    requests = []
    for columns in ([1], [65], [0, 65]):
        edits = {column: table.iloc[:70, column].array for column in columns}
        point_indices = _RNG.integers(70, size=(6, len(row_indices)))
        requests += [(Query(edits), row_indices[:90]), (Query(edits, point_indices), row_indices)]
    predict_query(engine, Query(), np.arange(ROW_COUNT))
    reused_predictions = [predict_query(engine, *request) for request in requests]

    replace_row_cache(engine, max_bytes=0)
    for request, actual in zip(requests, reused_predictions, strict=True):
        assert_array_equal(actual, predict_query(engine, *request))
    for request, actual in zip(requests[-2:], reused_predictions[-2:], strict=True):
        assert_allclose(actual, predict_query(generic_engine, *request), atol=1e-12)


def test_first_ale_traverses_once_and_later_features_reuse_it(monkeypatch):
    model = make_lightgbm(n_jobs=1).fit(X_WIDE, Y)
    explainer, engine = create_engine(model, X_WIDE)
    traversals = record_traversals(engine, monkeypatch)
    assert explainer.ale("x65").mean_prediction == pytest.approx(model.predict(X_WIDE).mean())
    assert traversals == [False]
    explainer.ale("x1")
    assert traversals == [False, True]


def test_sums_are_cached_from_second_sweep(monkeypatch):
    explainer, engine = create_engine(make_lightgbm(n_jobs=1).fit(X_WIDE, Y), X_WIDE)
    traversals = record_traversals(engine, monkeypatch)
    rare_columns = engine.forest.split_columns[engine.forest.split_counts.argsort()[:3]]
    for column in rare_columns:
        explainer.pdp(f"x{column}")
    assert traversals == [False, False, True, True]


def test_row_cache_above_memory_limit_stores_nothing():
    cache = RowCache(row_count=1_000, output_count=1, leaf_count=10, max_bytes=47_999)
    cache.store_rows(slice(0, 2), np.zeros((1, 2)), np.zeros((10, 2)))
    assert not cache.has_rows(slice(0, 2))
    assert cache.sums.nbytes + cache.leaves.nbytes == 0


def test_one_row_on_long_grid_takes_one_traversal(monkeypatch):
    model = make_lightgbm(n_jobs=1).fit(X_WIDE, Y)
    explainer, engine = create_engine(model, X_WIDE)
    traversals = record_traversals(engine, monkeypatch)
    curves = explainer.ice("x65", rows=[3], grid=500)
    assert len(traversals) == 1
    assert_allclose(curves.values[0], model.predict(X_WIDE.iloc[[3] * 500].assign(x65=curves.grid)), atol=1e-12)
