"""Whether an XGBoost model was fitted with base_margin, inferred from few events."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose

from effect_widgets import Explainer

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=30_000)})
DAYS = RNG.uniform(0.5, 2, len(X))
CLAIMS = RNG.poisson(0.001 * DAYS)
OPTIONS = {"objective": "count:poisson", "n_estimators": 80, "max_depth": 1, "learning_rate": 0.8, "base_score": 0.3}
MODEL = xgboost.XGBRegressor(**OPTIONS, max_delta_step=2).fit(X, CLAIMS, base_margin=np.log(DAYS))


def predict_rate(X):
    return MODEL.predict(X, base_margin=np.zeros(len(X)))


def test_base_margin_is_inferred_from_rare_events():
    assert_allclose(Explainer(MODEL, X, CLAIMS, exposure=DAYS).predictions(), predict_rate(X), rtol=1e-5)


def test_base_margin_of_unconverged_model_is_refused():
    model = xgboost.XGBRegressor(**OPTIONS | {"n_estimators": 1}).fit(X, CLAIMS, base_margin=np.log(DAYS))
    with pytest.raises(ValueError, match="too far from the predictions"):
        Explainer(model, X, CLAIMS, exposure=DAYS)


def test_base_margin_without_events_is_refused_with_remedy():
    rows = np.flatnonzero(CLAIMS == 0)[:200]
    with pytest.raises(ValueError, match=r"too few events.*base_margin=np\.zeros"):
        Explainer(MODEL, X.iloc[rows], CLAIMS[rows], exposure=DAYS[rows])
    explainer = Explainer(predict_rate, X.iloc[rows], CLAIMS[rows], exposure=DAYS[rows])
    assert_allclose(explainer.predictions(), predict_rate(X.iloc[rows]))
