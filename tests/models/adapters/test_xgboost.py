"""XGBoost's handling of column names, sparse tables and early stopping."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy import sparse

from effect_widgets import Explainer
from tests.models.linear_data import X, Y
from tests.support.references import compute_ice_by_column


def test_xgboost_accepts_multiindex_columns():
    table = X.set_axis(pd.MultiIndex.from_tuples([("p", "a"), ("p", "b"), ("q", "c")]), axis=1)
    model = xgboost.XGBRegressor(n_estimators=5).fit(table, Y)
    ice = Explainer(model, table).ice(("p", "a"), grid=4)
    assert_allclose(ice.values, compute_ice_by_column(model.predict, table, ("p", "a"), ice.grid), atol=1e-5)


@pytest.mark.parametrize(("engine", "expected_engine"), [("auto", "tree"), ("generic", "generic")])
@pytest.mark.parametrize("sparse_class", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_table_preserves_implicit_zeros(engine, expected_engine, sparse_class):
    """XGBoost reads an implicit zero as a missing value."""
    dense = (np.random.default_rng(0).random((400, 4)) < 0.4) * 1.0
    model = xgboost.XGBClassifier(n_estimators=30).fit(sparse.csr_matrix(dense), dense[:, 0])
    explainer = Explainer(model, sparse_class(dense), engine=engine)
    assert explainer.engine.name == expected_engine
    expected = compute_ice_by_column(lambda X: model.predict_proba(sparse.csr_matrix(X))[:, 1], dense, 0, [0, 1])
    assert_allclose(explainer.ice(0).values, expected, atol=1e-6)
    assert_allclose(expected.mean(axis=0), [0, 1], atol=0.02)
    assert np.ptp(explainer.ale(0).values) == pytest.approx(np.ptp(expected.mean(axis=0)), abs=1e-6)


def test_early_stopped_booster_notes_all_rounds_used():
    validation_set = xgboost.DMatrix(X, np.random.default_rng(0).normal(size=400))
    booster = xgboost.train(
        {}, xgboost.DMatrix(X, Y), 50, evals=[(validation_set, "noise")], early_stopping_rounds=4, verbose_eval=False
    )
    explainer = Explainer(booster, X)
    assert_allclose(explainer.predictions(), booster.predict(validation_set), atol=1e-5)
    assert explainer.pdp("a").notes == ("Like its predict, this uses all 5 rounds. For the best, pass booster[:1].",)

    sliced_explainer = Explainer(booster[:1], X)
    assert_allclose(sliced_explainer.predictions(), booster.predict(validation_set, iteration_range=(0, 1)), atol=1e-5)
    assert sliced_explainer.pdp("a").notes == ()
