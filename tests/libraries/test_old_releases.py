"""Library releases that predate the tested range but are in common use. ``old_releases.txt`` pins them."""

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

X = make_normal_table(200)


@pytest.mark.parametrize("engine", ["auto", "generic"])
def test_old_xgboost_fitted_check_and_ice(engine):
    """The estimators of this XGBoost release fail scikit-learn's checks."""
    with pytest.raises(ValueError, match="not fitted"):
        Explainer(xgboost.XGBRegressor(), X)
    model = xgboost.XGBClassifier(n_estimators=5).fit(X, X.a > X.b)
    ice = Explainer(model, X, engine=engine).ice("a", grid=4)
    assert_allclose(ice.values, compute_ice_by_column(model.predict_proba, X, "a", ice.grid)[..., 1], atol=1e-5)


def test_deserialized_binary_lightgbm_booster_predicts_probability():
    dataset = lightgbm.Dataset(np.array(X), np.array(X.a > X.b, dtype=np.float32))
    trained_booster = lightgbm.train({"objective": "binary", "verbose": -1}, dataset, 5)
    booster = lightgbm.Booster(model_str=trained_booster.model_to_string())
    ice = Explainer(booster, X.to_numpy()).ice(0, grid=4)
    assert ice.output_label == "probability of class 1"
    assert_allclose(ice.values, compute_ice_by_column(booster.predict, X.to_numpy(), 0, ice.grid))
