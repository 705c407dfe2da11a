"""Queries on categorical and text columns, which are answered from a lookup table."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from effect_widgets import Explainer
from effect_widgets.data.tables.adapters import PandasTableAdapter
from effect_widgets.prediction.engines.preprocessing import category_lookup

_RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "color": pd.Categorical(_RNG.choice(["red", "green", "blue", None], 300), ["red", "unused", "green", "blue"]),
        "count": _RNG.integers(0, 5, 300).astype(np.int16),
        "size": pd.Categorical(_RNG.choice([30, 10], 300)),
    }
)
Y = X.color.cat.codes**2 + X["count"] * (X["size"] == 30)
MODELS = {
    "LightGBM": LGBMRegressor(n_estimators=4, min_data_per_group=5, n_jobs=1, verbose=-1),
    "XGBoost": XGBRegressor(n_estimators=4, enable_categorical=True, n_jobs=1),
    "HistGradientBoosting": HistGradientBoostingRegressor(max_iter=4),
}


def make_one_hot_ridge():
    return make_pipeline(
        make_column_transformer((OneHotEncoder(), ["color", "size"]), remainder="passthrough"), Ridge()
    )


def assert_ice_matches_model(explainer, model, table):
    for name in table:
        ice = explainer.ice(name)
        for index, value in enumerate(ice.grid):
            edited = table.assign(**{name: pd.Series(value, table.index, table[name].dtype)})
            assert_allclose(ice.values[:, index], model.predict(edited), atol=1e-5)
    missing = table.assign(color=table.color.mask(table.index >= 0))
    assert_allclose(explainer.ice("color").missing, model.predict(missing), atol=1e-5)


@pytest.mark.parametrize("model_name", MODELS)
def test_lookup_matches_trees_with_native_categories(model_name):
    model = MODELS[model_name].fit(X, Y)
    explainer = Explainer(model, X)
    assert explainer.engine.name == "tree"
    assert_ice_matches_model(explainer, model, X)


@pytest.mark.parametrize("searched_row_count", [2, 300])
def test_lookup_matches_encoder_on_text_even_if_incomplete(monkeypatch, searched_row_count):
    monkeypatch.setattr(category_lookup, "_MAX_SEARCHED_ROWS", searched_row_count)
    table = X.assign(color=X.color.astype(pd.StringDtype()).fillna("none").astype(pd.StringDtype()))
    model = make_one_hot_ridge().fit(table, Y)
    explainer = Explainer(model, table)
    assert explainer.engine.name == "linear"
    ice = explainer.ice("color")
    for index, value in enumerate(ice.grid):
        assert_allclose(ice.values[:, index], model.predict(table.assign(color=value)), atol=1e-9)


def test_curves_build_no_table_after_engine_selection(monkeypatch):
    explainer = Explainer(MODELS["LightGBM"].fit(X, Y), X)
    assert explainer.engine.name == "tree"
    monkeypatch.delattr(PandasTableAdapter, "build_edited_table")
    assert [len(explainer.pdp(name).values) for name in X] == [3, 5, 2]
