"""The tree engine on values that a model or one of its steps treats as missing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from effect_widgets import Explainer
from tests.prediction.engines.trees.tree_data import (
    X_CATEGORICAL,
    X_MISSING,
    Y_CATEGORY_EFFECT,
    make_lightgbm,
    make_xgboost,
)
from tests.support.references import compute_ice_by_column

Y = Y_CATEGORY_EFFECT + 3 * X_MISSING.a.isna()
# Each case is (model, X, the code, whether only the user declares it).
CASES = {
    "xgb": (make_xgboost(missing=-999), X_MISSING.fillna(-999), -999, False),
    "xgb integers": (make_xgboost(missing=-999), (10 * X_MISSING).fillna(-999).astype(int), -999, False),
    "xgb beside NaN": (make_xgboost(missing=-999), X_MISSING.fillna({"a": -999}), -999, False),
    "xgb rounded code": (make_xgboost(missing=-99.9), X_MISSING.fillna(-99.9), -99.9, False),
    "xgb sparse": (make_xgboost(missing=-999), X_MISSING.fillna(-999), -999, False),
    "xgb code of a category": (
        make_xgboost(missing=0, enable_categorical=True),
        X_CATEGORICAL.fillna({"a": 0}),
        0,
        False,
    ),
    "lgb zero": (make_lightgbm(zero_as_missing=True), X_MISSING.fillna(0), 0, False),
    "lgb without missing": (make_lightgbm(zero_as_missing=True, use_missing=False), X_MISSING.fillna(0), 0, True),
    "lgb user's code": (make_lightgbm(), X_MISSING.fillna(-999), -999, True),
    "imputer": (
        make_pipeline(SimpleImputer(missing_values=-999, add_indicator=True), StandardScaler(), make_lightgbm()),
        X_MISSING.fillna(-999),
        -999,
        False,
    ),
}


@pytest.mark.parametrize("case_name", CASES)
def test_missing_point_matches_prediction_at_code(case_name):
    estimator, table, code, is_declared_by_user = CASES[case_name]
    is_sparse = "sparse" in case_name
    convert = sparse.csr_matrix if is_sparse else lambda table: table
    model = clone(estimator).fit(convert(table), Y)
    options = {"missing_values": {"a": code}} if is_declared_by_user else {}
    explainer = Explainer(model, convert(table), **options)
    assert explainer.engine.name == "tree", explainer.engine
    ice = explainer.ice(0 if is_sparse else "a", grid=[-1, 2])
    expected = compute_ice_by_column(lambda X: model.predict(convert(X)), table, "a", [-1, 2, code])
    assert_allclose(np.column_stack([ice.values, ice.missing]), expected, atol=1e-5)
