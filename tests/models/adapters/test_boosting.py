"""The native booster classes of XGBoost, LightGBM and CatBoost."""

import lightgbm
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from effect_widgets import Explainer
from tests.models.interaction_data import CATBOOST_OPTIONS, GRID, Y_BINARY, Y_MULTICLASS, X, compute_ice_values
from tests.support.optional_dependencies import catboost
from tests.support.references import compute_ice_by_column

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("engine", ["auto", "generic"])]


def test_xgboost_softmax_booster_returns_probabilities(engine):
    booster = xgboost.train({"objective": "multi:softmax", "num_class": 3}, xgboost.DMatrix(X, Y_MULTICLASS), 4)

    def predict_probabilities(table):
        return softmax(booster.predict(xgboost.DMatrix(table), output_margin=True), axis=1)

    expected = compute_ice_by_column(predict_probabilities, X, "a", GRID)
    assert_allclose(compute_ice_values(booster, output=2, engine=engine), expected[..., 2], atol=1e-6)


def test_lightgbm_binary_booster_returns_probabilities(engine):
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, Y_BINARY), 4)
    assert_allclose(compute_ice_values(booster, engine=engine), compute_ice_by_column(booster.predict, X, "a", GRID))
    assert Explainer(booster, X).pdp("a").output_label == "probability of class 1"


def test_catboost_logloss_booster_returns_probabilities(engine):
    booster = catboost.CatBoost({"loss_function": "Logloss", **CATBOOST_OPTIONS}).fit(X, Y_BINARY)
    expected = expit(compute_ice_by_column(booster.predict, X, "a", GRID))
    assert_allclose(compute_ice_values(booster, engine=engine), expected)
