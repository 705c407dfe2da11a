"""The tables that a model is called with, and the containers that it may return."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from effect_widgets import Explainer
from tests.models.interaction_data import CATBOOST_OPTIONS, GRID, X, Y, compute_ice_values
from tests.support.optional_dependencies import catboost
from tests.support.references import compute_ice_by_column

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "convert_predictions",
    [
        np.asarray,
        list,
        pd.Series,
        lambda predictions: np.asarray(predictions)[:, None],
        lambda predictions: predictions.to_frame(),
        lambda predictions: predictions.astype("Float64"),
    ],
)
def test_model_may_return_any_container(convert_predictions):
    assert_allclose(compute_ice_values(lambda X: convert_predictions(X.a * X.b)), np.outer(X.b, GRID))


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        lightgbm.LGBMRegressor(n_estimators=5, verbose=-1),
        xgboost.XGBRegressor(n_estimators=5),
        catboost.CatBoostRegressor(**CATBOOST_OPTIONS),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("engine", ["auto", "generic"])
def test_input_columns_are_matched_by_name(model, engine):
    table = X.rename(columns={"b": "b 2"})
    model.fit(table, Y)
    reordered_table = table.assign(extra=np.arange(150))[["c", "extra", "b 2", "a"]]
    expected = compute_ice_by_column(model.predict, table, "a", GRID)
    assert_allclose(compute_ice_values(model, reordered_table, engine=engine), expected, atol=1e-6)
    assert np.ptp(Explainer(model, reordered_table, engine=engine).ale("extra").values) == 0


def test_array_input_emits_no_feature_name_warning():
    for model in (KNeighborsRegressor(), make_pipeline(StandardScaler(), RandomForestRegressor(3))):
        explainer = Explainer(model.fit(X, Y), X.to_numpy())
        assert (explainer.engine.name == "tree") == hasattr(model, "steps")
        assert_allclose(explainer.ice(0, grid=GRID).values, compute_ice_by_column(model.predict, X, "a", GRID))
