"""The ``transform`` option of ``Explainer``, which maps the raw table to the model's input."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from effect_widgets import Explainer
from tests.data.dependencies.sample_data import COLOUR_TABLE, COLOUR_TARGET, NUMERIC_TABLE, TOWN_TABLE
from tests.support.references import compute_ice_by_column


def encode_with_pandas(X):
    return pd.get_dummies(X, drop_first=True).assign(x=(X.x - 0.5) / 0.3)


@pytest.mark.parametrize(
    "transform",
    [
        make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), ["x"])).fit(COLOUR_TABLE),
        make_column_transformer((OneHotEncoder(), ["colour"]), (PCA(), ["x"]), sparse_threshold=1).fit(COLOUR_TABLE),
        encode_with_pandas,
    ],
)
@pytest.mark.parametrize(
    ("model", "expected_engine"), [(LogisticRegression(), "linear"), (LGBMClassifier(verbose=-1), "tree")]
)
@pytest.mark.filterwarnings("ignore:X does not have valid")
def test_transform_preserves_units_engine_and_link_function(transform, model, expected_engine):
    def apply_transform(X):
        X = X.astype({"colour": pd.CategoricalDtype(sorted(set(COLOUR_TABLE.colour)))})
        return getattr(transform, "transform", transform)(X)

    def predict_probability(X):
        return model.predict_proba(apply_transform(X))[:, 1]

    model.fit(apply_transform(COLOUR_TABLE), COLOUR_TARGET + 9 * np.sin(99 * COLOUR_TABLE.x) > 5)
    explainer = Explainer(model, COLOUR_TABLE, transform=transform, response="link")
    assert explainer.engine.name == expected_engine
    for feature in COLOUR_TABLE:
        ice = explainer.ice(feature, grid=7)
        expected = compute_ice_by_column(predict_probability, COLOUR_TABLE, feature, ice.grid)
        assert_allclose(1 / (1 + np.exp(-ice.values)), expected)
    generic_explainer = Explainer(model, COLOUR_TABLE, transform=transform, response="link", engine="generic")
    assert_allclose(explainer.ale("x").values, generic_explainer.ale("x").values, atol=1e-9)
    assert_allclose(explainer.ceteris_paribus("x", COLOUR_TABLE[5:6], grid=7).values, ice.values[5])


def test_transform_scales_column_subset_and_tracks_refit():
    table = pd.get_dummies(COLOUR_TABLE)
    scaler = StandardScaler().fit(table[["x"]])
    model = LinearRegression().fit(table.assign(x=scaler.transform(table[["x"]])), COLOUR_TARGET)
    explainer = Explainer(model, table, COLOUR_TARGET, transform=scaler)
    assert_allclose(explainer.pdp("x", grid=[0, 1], anchor=0).values, [0, 1])
    assert_allclose(explainer.pdp("colour").values, [0.5, 5.5, 10.5])
    scaler.fit(2 * table[["x"]])
    assert_allclose(explainer.pdp("x", grid=[0, 1], anchor=0).values, [0, 0.5])


def test_transform_supports_statsmodels_constant_column():
    scaler = StandardScaler().fit(NUMERIC_TABLE)
    model = sm.OLS(3 * NUMERIC_TABLE.a, sm.add_constant(scaler.transform(NUMERIC_TABLE))).fit()
    assert_allclose(Explainer(model, NUMERIC_TABLE, transform=scaler).pdp("a", grid=[1, 2]).values, [3, 6])


def test_get_dummies_transform_supports_rare_and_numeric_categories():
    def encode_dummies(X):
        return pd.get_dummies(X, columns=["town", "code"], drop_first=True)

    model = LinearRegression().fit(encode_dummies(TOWN_TABLE), TOWN_TABLE.x + (TOWN_TABLE.code == 300))
    with pytest.raises(ValueError, match="name those in categorical="):
        Explainer(model, TOWN_TABLE, transform=encode_dummies).pdp("code", grid=[50, 300])
    explainer = Explainer(model, TOWN_TABLE, transform=encode_dummies, categorical=["code"])
    assert_allclose(explainer.ceteris_paribus("code", 3).values, TOWN_TABLE.x[3] + np.eye(7)[3], atol=1e-9)
