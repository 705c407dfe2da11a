"""The missing-value codes that estimators declare, checked against how they treat NaN."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, StackingRegressor, VotingRegressor
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from effect_widgets.models.adapters import create_adapter

X = np.random.default_rng(0).integers(5, size=(120, 2)).astype(float)
Y = (X[:, 0] % 4 == 0).astype(int)
REGRESSOR = XGBRegressor(n_estimators=2, missing=4)
CLASSIFIER = XGBClassifier(n_estimators=2, missing=4)


@pytest.mark.parametrize(
    "model",
    [
        REGRESSOR,
        GridSearchCV(REGRESSOR, {}, cv=2),
        make_pipeline("passthrough", REGRESSOR),
        make_pipeline(SimpleImputer(missing_values=4), Ridge()),
        TransformedTargetRegressor(REGRESSOR),
        BaggingRegressor(REGRESSOR, 2),
        RFE(REGRESSOR),
        VotingRegressor([("ridge", Ridge()), ("trees", REGRESSOR)]),
        StackingRegressor([("trees", REGRESSOR)], cv=2),
        CalibratedClassifierCV(CLASSIFIER, cv=2),
        FixedThresholdClassifier(CLASSIFIER),
        KNNImputer(missing_values=4),
        MissingIndicator(missing_values=4),
    ],
    ids=lambda model: type(model).__name__,
)
def test_missing_code_is_read_through_wrappers(model):
    model.fit(X, Y)
    assert create_adapter(model).get_missing_codes() == (4,)
    assert create_adapter(FrozenEstimator(model)).get_missing_codes() == (4,)


@pytest.mark.parametrize("value", [np.nan, None, pd.NA])
def test_missing_codes_omit_nan(value):
    assert create_adapter(SimpleImputer(missing_values=value)).get_missing_codes() == ()


def test_missing_code_is_not_forwarded_through_scaler():
    assert create_adapter(make_pipeline(StandardScaler(), REGRESSOR).fit(X, Y)).get_missing_codes() == ()


def test_lightgbm_zero_as_missing_survives_serialization():
    model = lightgbm.LGBMRegressor(n_estimators=3, zero_as_missing=True, verbose=-1).fit(X, Y)
    booster = lightgbm.Booster(model_str=model.booster_.model_to_string())
    assert_array_equal(booster.predict(X), booster.predict(np.where(X == 0, np.nan, X)))
    assert create_adapter(booster).get_missing_codes() == create_adapter(model).get_missing_codes() == (0,)
    assert create_adapter(model.set_params(use_missing=False).fit(X, Y)).get_missing_codes() == ()
