"""Tables with exact zeros, missing values and categories, their targets, and factories of small boosted models."""

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor

from tests.support.optional_dependencies import catboost
from tests.support.tables import make_normal_table

_RNG = np.random.default_rng(0)
X = make_normal_table(700, "abcd").assign(d=lambda X: X.d.where(X.d > 0, 0.0))
Y = X.a * X.b + np.sin(2 * X.a) + X.c + 2 * (X.d == 0) * X.a + 0.3 * _RNG.normal(size=700)
X_MISSING = X.mask(_RNG.random(X.shape) < [0.15, 0.1, 0, 0.1])
CATEGORY_VALUES = np.array(["k", "b", "z", "m", "c", "e", "f"])[_RNG.integers(7, size=700)]
X_CATEGORICAL = X_MISSING.assign(
    kind=pd.Categorical(np.where(_RNG.random(700) < 0.1, None, CATEGORY_VALUES), ["z", "b", "k", "m", "c", "e", "f"])
)
# float32 cannot represent the odd integers above 2**24.
X_INTEGER = np.column_stack([2**24 + _RNG.integers(0, 12, 700), _RNG.integers(0, 6, 700)])
Y_CATEGORY_EFFECT = Y + 3 * np.isin(CATEGORY_VALUES, ["k", "c", "f"]) * X.b + 2 * X_CATEGORICAL.kind.isna()
Y_BINARY = (Y > 0).astype(int)
Y_MULTICLASS = pd.qcut(Y, 3, labels=False)
Y_POSITIVE = np.exp(Y / 4)
Y_MULTIOUTPUT = np.column_stack([Y, -X.a])


def make_xgboost(model_class=xgboost.XGBRegressor, **options):
    return model_class(n_estimators=8, **options)


def make_lightgbm(model_class=lightgbm.LGBMRegressor, n_estimators=8, **options):
    return model_class(n_estimators=n_estimators, verbose=-1, **options)


def make_catboost(model_class=catboost.CatBoostRegressor, **options):
    return model_class(iterations=12, verbose=0, allow_writing_files=False, **options)


def make_hist_boosting(model_class=HistGradientBoostingRegressor, max_iter=8, **options):
    return model_class(max_iter=max_iter, **options)


def make_gradient_boosting(model_class=GradientBoostingRegressor, n_estimators=8, **options):
    return model_class(n_estimators=n_estimators, **options)
