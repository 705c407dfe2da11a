"""Tree models and inputs for which the tree engine falls back to calling the model."""

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from effect_widgets import Explainer
from effect_widgets.prediction.engines.trees import read_sklearn
from tests.prediction.engines.trees.tree_data import (
    CATEGORY_VALUES,
    X_CATEGORICAL,
    Y_BINARY,
    Y_CATEGORY_EFFECT,
    Y_MULTIOUTPUT,
    X,
    Y,
    make_catboost,
    make_gradient_boosting,
    make_hist_boosting,
    make_lightgbm,
    make_xgboost,
)
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table


class ClippedForest(ensemble.RandomForestRegressor):
    def predict(self, X):
        return np.minimum(super().predict(X), 4)


def compute_squared_loss_derivatives(y, scores):
    return scores - y, np.ones_like(scores)


X_NON_ASCII = X_CATEGORICAL.assign(kind=X_CATEGORICAL.kind.cat.rename_categories({"f": "café"}))
# Each case is (model, X, y, a fragment of the reason for the fallback).
UNSUPPORTED_CASES = {
    "subclass": (ClippedForest(3), X, Y, "no faster route"),
    "adaboost": (ensemble.AdaBoostRegressor(LinearRegression(), n_estimators=3), X, Y, "no faster route"),
    "bagging": (ensemble.BaggingRegressor(ClippedForest(3), n_estimators=3), X, Y, "none of its members"),
    "gb init": (make_gradient_boosting(init=LinearRegression()), X, Y, "initial estimator"),
    "gblinear": (make_xgboost(booster="gblinear"), X, Y, "no trees"),
    "xgb vector leaves": (make_xgboost(multi_strategy="multi_output_tree"), X, Y_MULTIOUTPUT, "vectors"),
    "xgb hinge": (make_xgboost(objective="binary:hinge"), X, Y_BINARY, "binary:hinge rounds"),
    "xgb non-ASCII": (make_xgboost(enable_categorical=True), X_NON_ASCII, Y_CATEGORY_EFFECT, "non-ASCII"),
    "lgb linear": (make_lightgbm(linear_tree=True), X, Y, "linear models"),
    "lgb early stop": (make_lightgbm(pred_early_stop=True), X, Y, "pred_early_stop"),
    "lgb custom classifier": (
        make_lightgbm(lightgbm.LGBMClassifier, objective=compute_squared_loss_derivatives),
        X,
        Y_BINARY,
        "custom objective",
    ),
    "catboost categories": (
        make_catboost(cat_features=["kind"]),
        X.assign(kind=CATEGORY_VALUES),
        Y_CATEGORY_EFFECT,
        "categorical",
    ),
    "catboost depthwise": (make_catboost(grow_policy="Depthwise"), X, Y, "not symmetric"),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case_name", UNSUPPORTED_CASES)
def test_unsupported_model_falls_back_with_reason(case_name):
    model, table, y, reason = UNSUPPORTED_CASES[case_name]
    grid = [0, 3.0]
    explainer = Explainer(model.fit(table, y), table)
    assert str(explainer.engine).startswith("generic")
    assert reason in str(explainer.engine)
    predict = getattr(model, "predict_proba", model.predict)
    expected = compute_ice_by_column(predict, table, "a", grid).reshape(len(table), len(grid), -1)[..., 0]
    assert_allclose(explainer.ice("a", grid=grid).values, expected)


def test_unsupported_missing_value_raises_model_error():
    table = X.copy()
    table.loc[1, "b"] = np.nan
    explainer = Explainer(make_gradient_boosting().fit(X, Y), table)
    assert "has missing values" in str(explainer.engine)
    with pytest.raises(ValueError, match="Input X contains NaN"):
        explainer.pdp("a")


def test_float32_overflow_raises_model_error():
    explainer = Explainer(DecisionTreeRegressor().fit(X, Y), X)
    assert explainer.engine.name == "tree"
    with np.errstate(over="ignore"), pytest.raises(ValueError, match="infinity or a value too large"):
        explainer.pdp("a", grid=[1e300])


def test_validation_detects_wrong_threshold_comparison(monkeypatch):
    class StrictComparisonForest(read_sklearn.Forest):
        def __init__(self, *, threshold, **arrays):
            super().__init__(threshold=np.nextafter(threshold, -np.inf), **arrays)

    monkeypatch.setattr(read_sklearn, "Forest", StrictComparisonForest)
    assert "does not reproduce" in str(Explainer(make_hist_boosting().fit(X, Y), X).engine)


def test_renamed_private_attribute_causes_fallback(monkeypatch):
    model = make_hist_boosting().fit(X, Y)
    monkeypatch.setattr(read_sklearn, "unpack_bitset", None)
    monkeypatch.setattr(read_sklearn, "Forest", lambda **_: model._renamed)
    assert "reading it failed with AttributeError" in str(Explainer(model, X).engine)


@pytest.mark.parametrize(("offset", "engine_name"), [(0, "tree"), (30, "tree"), (1e4, "generic"), (1e6, "generic")])
def test_float32_model_with_large_offset_falls_back(offset, engine_name):
    table = make_normal_table(500)
    model = xgboost.XGBRegressor(n_estimators=50).fit(table, offset + 2 * table.a + table.b * table.c)
    explainer = Explainer(model, table)
    assert explainer.engine.name == engine_name
    ice = explainer.ice("a", grid=9)
    expected = compute_ice_by_column(model.predict, table, "a", ice.grid)
    assert np.abs(ice.values - expected).max() < 1e-4 * np.ptp(expected)
