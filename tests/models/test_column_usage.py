"""Which columns a model reads, and which it treats as categorical."""

import lightgbm
import pytest
import statsmodels.formula.api as smf
import xgboost
from numpy.testing import assert_array_equal
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler, TargetEncoder

from effect_widgets import Explainer
from tests.models.linear_data import X, Y
from tests.models.sales_data import SALES, STORE_CODES, STORE_EFFECT
from tests.support.optional_dependencies import catboost
from tests.support.references import compute_ice_by_column


def make_store_pipeline(encoder):
    return make_pipeline(make_column_transformer((encoder, ["store"]), remainder="passthrough"), LinearRegression())


@pytest.mark.parametrize(
    "fit_model",
    [
        make_store_pipeline(OneHotEncoder(handle_unknown="ignore")).fit,
        lambda X, y: make_store_pipeline(make_pipeline(SimpleImputer(), TargetEncoder())).fit(X, y).predict,
        TransformedTargetRegressor(make_store_pipeline(OneHotEncoder()), transformer=StandardScaler()).fit,
        HistGradientBoostingRegressor(categorical_features=["store"], max_iter=40).fit,
        catboost.CatBoostRegressor(
            20, 0.5, cat_features=["store"], one_hot_max_size=2, verbose=0, allow_writing_files=False
        ).fit,
        lambda X, y: lightgbm.LGBMRegressor(verbose=-1).fit(X, y, categorical_feature=["store"]),
        lambda X, y: xgboost.XGBRegressor(n_estimators=20, feature_types=["q", "c"], enable_categorical=True).fit(X, y),
        lambda X, y: smf.ols("y ~ x + C(store)", X.assign(y=y)).fit(),
    ],
)
def test_declared_categorical_column_gets_category_grid(fit_model):
    model = fit_model(SALES, STORE_EFFECT + SALES.x)
    explainer = Explainer(model, SALES)
    assert list(explainer.grid("store")) == list(STORE_CODES)
    pdp = compute_ice_by_column(getattr(model, "predict", model), SALES[:60], "store", STORE_CODES).mean(axis=0)
    assert explainer.summary("store").importance == pytest.approx(pdp.std(), rel=0.01)
    assert len(explainer.grid("x")) == 50
    assert len(Explainer(model, SALES, categorical=False).grid("store")) == 50


@pytest.fixture(scope="module")
def binning_model():
    encoder = make_pipeline(KBinsDiscretizer(encode="ordinal"), OneHotEncoder())
    return make_store_pipeline(encoder).fit(SALES, STORE_EFFECT)


def test_discretized_column_stays_numeric(binning_model):
    assert len(Explainer(binning_model, SALES).grid("store")) == 50


def test_widget_merges_categorical_declarations_of_models(binning_model, make_widget):
    models = {"binned": binning_model, "one-hot": make_store_pipeline(OneHotEncoder()).fit(SALES, STORE_EFFECT)}
    for widget in (
        make_widget(models, SALES),
        make_widget({name: Explainer(model, SALES) for name, model in models.items()}),
    ):
        assert list(widget.explainer.grid("store")) == list(STORE_CODES)


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression().fit(X, Y),
        make_pipeline(make_column_transformer(("passthrough", list(X))), LinearRegression()).fit(X.join(Y), Y),
        smf.ols("target ~ a + b + c", X.join(Y)).fit(),
        lambda X: X.a,
    ],
)
def test_plausible_range_ignores_target_column(model):
    with_target = Explainer(model, X.join(Y), Y).plausible("a")
    without_target = Explainer(model, X, Y).plausible("a")
    assert_array_equal(with_target.values, without_target.values)
    assert with_target.warning is None
    assert with_target.related == without_target.related
