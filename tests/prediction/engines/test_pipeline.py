"""The engine that a pipeline gets, and its agreement with the pipeline's predictions."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVR
from xgboost import XGBRegressor

from effect_widgets import Explainer
from tests.prediction.engines.pipeline_data import IMPUTING_SCALER, X, Y, make_preprocessor
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

COLUMNWISE_STEPS = {
    "one-hot": [make_preprocessor()],
    "sparse": [make_preprocessor(sparse_threshold=1)],
    "pandas output": [
        make_preprocessor(encoder=preprocessing.OneHotEncoder(sparse_output=False)).set_output(transform="pandas")
    ],
    "dropped and rare categories": [
        make_preprocessor(encoder=preprocessing.OneHotEncoder(drop="first", min_frequency=0.1))
    ],
    "ordinal, then scaled": [
        make_preprocessor(encoder=preprocessing.OrdinalEncoder()),
        preprocessing.MinMaxScaler(),
        "passthrough",
    ],
    "target": [make_preprocessor(encoder=preprocessing.TargetEncoder())],
    "indicators": [
        make_column_transformer(
            (SimpleImputer(add_indicator=True), ["empty", "b", "a"]), (preprocessing.OneHotEncoder(), [3])
        )
    ],
    "bins": [make_preprocessor(make_pipeline(SimpleImputer(), preprocessing.KBinsDiscretizer(4, strategy="uniform")))],
    "splines": [make_preprocessor(make_pipeline(SimpleImputer(), preprocessing.SplineTransformer()))],
    "union": [
        make_preprocessor(
            make_union(
                IMPUTING_SCALER, MissingIndicator(), make_pipeline(SimpleImputer(), preprocessing.PowerTransformer())
            )
        )
    ],
    "selection": [make_preprocessor(), SelectKBest(f_regression, k=3)],
    "ufunc": [make_preprocessor(make_pipeline(SimpleImputer(), preprocessing.FunctionTransformer(np.tanh)))],
    "weights": [make_preprocessor().set_params(transformer_weights={"pipeline": 3})],
    "remainder": [
        make_column_transformer(
            (IMPUTING_SCALER, ["b"]),
            (preprocessing.OneHotEncoder(), ["kind"]),
            (IMPUTING_SCALER, []),
            ("drop", ["empty"]),
            remainder="passthrough",
        )
    ],
}
OPAQUE_MODEL = SVR(kernel="poly", degree=2)
FINAL_STEPS_BY_ENGINE = {"tree": RandomForestRegressor(3), "linear": Ridge(), "kernel": SVR(), "pipeline": OPAQUE_MODEL}
TOLERANCE = 1e-9


def assert_engine_matches_pipeline(model, engine_name):
    """Assert that ``model`` gets ``engine_name`` and exact effects, and return its ``Explainer``."""
    explainer = Explainer(model, X)
    generic_explainer = Explainer(model, X, engine="generic")
    assert explainer.engine.name == engine_name, explainer.engine
    for feature in ("a", "b", "c", "kind"):
        ice = explainer.ice(feature, grid=5)
        assert_allclose(ice.values, compute_ice_by_column(model.predict, X, feature, ice.grid), atol=TOLERANCE)
        assert_allclose(explainer.ale(feature).values, generic_explainer.ale(feature).values, atol=TOLERANCE)
    assert explainer.pdp("b").missing == pytest.approx(model.predict(X.assign(b=np.nan)).mean(), abs=TOLERANCE)
    pair = ("a", "kind")
    assert_allclose(explainer.pdp(pair, grid=4).values, generic_explainer.pdp(pair, grid=4).values, atol=TOLERANCE)
    return explainer


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("engine_name", FINAL_STEPS_BY_ENGINE)
@pytest.mark.parametrize("case_name", COLUMNWISE_STEPS)
def test_columnwise_steps_use_final_step_engine(case_name, engine_name):
    model = clone(make_pipeline(*COLUMNWISE_STEPS[case_name], FINAL_STEPS_BY_ENGINE[engine_name])).fit(X, Y)
    assert_engine_matches_pipeline(model, engine_name)


def test_searches_and_nested_pipelines_are_unwrapped():
    inner_pipeline = make_pipeline(preprocessing.MaxAbsScaler(), Ridge())
    search = GridSearchCV(make_pipeline(make_preprocessor(), inner_pipeline), {"pipeline__ridge__alpha": [1, 9]})
    assert_engine_matches_pipeline(search.fit(X, Y), "linear")


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        PCA(2),
        preprocessing.Normalizer(),
        preprocessing.PolynomialFeatures(),
        KNNImputer(),
        preprocessing.FunctionTransformer(lambda X: X * 2),
    ],
)
@pytest.mark.parametrize(("final_step", "engine_name"), [(RandomForestRegressor(3), "tree"), (OPAQUE_MODEL, "generic")])
def test_column_mixing_step_transforms_every_edited_row(step, final_step, engine_name):
    model = clone(make_pipeline(make_preprocessor(), step, final_step)).fit(X, Y)
    explainer = assert_engine_matches_pipeline(model, engine_name)
    assert f"{type(step).__name__} may mix columns" in str(explainer.engine)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("booster", [XGBRegressor(n_estimators=8), LGBMRegressor(n_estimators=8, verbose=-1)])
def test_implicit_sparse_zeros_follow_booster_semantics(booster):
    model = make_pipeline(make_preprocessor(sparse_threshold=1), booster).fit(X, Y)
    explainer = Explainer(model, X)
    assert explainer.engine.name == "tree"
    assert_allclose(explainer.ice("kind").values, Explainer(model, X, engine="generic").ice("kind").values, atol=1e-5)


def test_explicit_sparse_zero_is_not_missing_for_xgboost():
    table = make_normal_table(300).assign(a=np.linspace(0.01, 1.99, 300))
    splines = preprocessing.SplineTransformer(knots=[[0], [1], [2]], degree=1, sparse_output=True)
    transformer = make_column_transformer((splines, ["a"]), ("passthrough", ["b"]), sparse_threshold=1)
    model = make_pipeline(transformer, XGBRegressor(n_estimators=8)).fit(table, np.sin(5 * table.a))
    explainer = Explainer(model, table)
    assert explainer.engine.name == "tree"
    expected = compute_ice_by_column(model.predict, table, "a", [0, 1, 2])
    assert_allclose(explainer.ice("a", grid=[0, 1, 2]).values, expected, atol=1e-5)
