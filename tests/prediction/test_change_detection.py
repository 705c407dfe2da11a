"""Changes in a model invalidate cached predictions, even if the model's state cannot be read."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import RBFInterpolator
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR

from effect_widgets import Explainer
from tests.prediction.model_changes import CATBOOST_OPTIONS, GRID, X, Y, assert_change_is_detected
from tests.support.models import CountingModel
from tests.support.optional_dependencies import catboost
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

GLOBAL_MODEL = Ridge()
RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(40),
        LinearRegression(),
        MLPRegressor(hidden_layer_sizes=4, tol=10, n_iter_no_change=1),
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        xgboost.XGBRegressor(n_estimators=5),
        lightgbm.LGBMRegressor(n_estimators=5, verbose=-1),
        catboost.CatBoostRegressor(**CATBOOST_OPTIONS),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_refit_updates_new_results_only(model, is_wrapped):
    model.fit(X, Y)
    explainer = Explainer((lambda X: model.predict(X)) if is_wrapped else model, X)
    _ = explainer.engine  # Forces the selection of a fast engine.
    previous_ice = explainer.ice("a", grid=GRID)
    expected_previous_values = compute_ice_by_column(model.predict, X, "a", GRID)
    model.fit(X, -3 * Y)
    assert_allclose(explainer.ice("a", grid=GRID).values, compute_ice_by_column(model.predict, X, "a", GRID), atol=1e-5)
    assert_allclose(previous_ice.values, expected_previous_values, atol=1e-5)


def test_refit_of_closure_ensemble_is_detected():
    members = [Ridge(alpha).fit(X, Y) for alpha in range(33)]

    def predict(table):
        return np.mean([member.predict(table) for member in members], axis=0)

    def refit_members():
        for member in members:
            member.fit(X, -Y)

    assert_change_is_detected(predict, refit_members)


def test_refit_of_global_in_method_is_detected():
    class Wrapper:
        def predict(self, table):
            return GLOBAL_MODEL.predict(table)

    GLOBAL_MODEL.fit(X, Y)
    assert_change_is_detected(Wrapper(), lambda: GLOBAL_MODEL.fit(X, -Y))


def test_refit_of_global_in_generator_is_detected():
    def predict(table):
        return sum(GLOBAL_MODEL.predict(table + shift) for shift in (0, 1))

    GLOBAL_MODEL.fit(X, Y)
    assert_change_is_detected(predict, lambda: GLOBAL_MODEL.fit(X, -Y))


def test_parameter_file_change_is_detected(tmp_path):
    slope_path = tmp_path / "slope"
    slope_path.write_text("1")
    assert_change_is_detected(lambda table: float(slope_path.read_text()) * table.a, lambda: slope_path.write_text("5"))


def test_reinitialized_interpolator_is_detected():
    model = RBFInterpolator(X.to_numpy(), Y.to_numpy())
    assert_change_is_detected(model, lambda: model.__init__(X.to_numpy(), -Y.to_numpy()))


def test_change_in_custom_transformer_is_detected():
    state = {"scale": 1.0}
    model = make_pipeline(FunctionTransformer(lambda table: table * state["scale"]), Ridge()).fit(X, Y)
    assert_change_is_detected(model, lambda: state.update(scale=3.0))


def test_change_in_custom_final_step_is_detected():
    class ScaledRidge(Ridge):
        factor = 1

        def predict(self, table):
            return self.factor * super().predict(table)

    model = make_pipeline(StandardScaler(), ScaledRidge()).fit(X, Y)
    assert_change_is_detected(model, lambda: setattr(ScaledRidge, "factor", 2))


@pytest.mark.parametrize("feature", ["g", "a"])
def test_change_in_single_category_is_detected(feature):
    categories = list("pqrstuvwxy")
    table = make_normal_table(3000).assign(g=np.random.default_rng(0).choice(categories, 3000, p=[0.91, *[0.01] * 9]))
    slopes = dict.fromkeys(categories, 1.0)

    def predict(X):
        return X.g.map(slopes) * X.a

    explainer = Explainer(predict, table)
    for category in categories:
        slopes[category] += 1
        ice = explainer.ice(feature, grid=4)
        assert_allclose(ice.values, compute_ice_by_column(predict, table, feature, ice.grid))


def test_refresh_clears_cache_after_undetectable_change():
    offsets = {}
    table = make_normal_table(1000)
    explainer = Explainer(lambda X: X.a + X.b.map(offsets).fillna(0), table)
    explainer.ice("a", grid=GRID)
    offsets.update(dict.fromkeys(table.b[[333]], 100))
    explainer.sample(10).refresh()
    assert_array_equal(explainer.ice("a", grid=GRID).values[333], np.add(GRID, 100))


def test_class_count_change_in_function_is_detected():
    classifier = LogisticRegression().fit(X, pd.qcut(Y, 3, labels=False))
    explainer = Explainer(lambda X: classifier.predict_proba(X), X)
    classifier.fit(X, pd.qcut(Y, 4, labels=False))
    expected = compute_ice_by_column(classifier.predict_proba, X, "a", GRID)[..., 0]
    assert_allclose(explainer.ice("a", grid=GRID).values, expected)
    assert len(explainer.outputs) == 4


def test_cache_hit_calls_function_model_once():
    model = CountingModel(lambda X: X.a * X.b)
    explainer = Explainer(model, make_normal_table(2000))
    explainer.ice("a")
    model.batch_sizes.clear()
    explainer.pdp("a", anchor=explainer.grid("a")[3])
    assert len(model.batch_sizes) == 1
    assert 3 * 50 <= model.batch_sizes[0] < 3 * 50 + 30


def test_cache_hit_never_calls_built_in_estimator(monkeypatch):
    explainer = Explainer(make_pipeline(StandardScaler(), SVR()).fit(X, Y), X)
    expected = explainer.ice("a").values.mean(axis=0)
    monkeypatch.delattr(SVR.__mro__[2], "predict")
    assert_allclose(explainer.pdp("a").values, expected)


@pytest.mark.parametrize(
    "generate_noise",
    [lambda X: RNG.normal(size=len(X)), lambda X: np.random.default_rng(0).normal(size=len(X))],
    ids=["random", "seeded per batch"],
)
def test_prediction_noise_does_not_invalidate_cache(generate_noise):
    state = {"slope": 1}
    model = CountingModel(lambda X: state["slope"] * X.a + 0.01 * generate_noise(X))
    explainer = Explainer(model, X)
    for _ in range(10):
        assert_allclose(explainer.pdp("a", grid=GRID).values, GRID, atol=0.01)
    assert model.batch_sizes.count(len(X) * len(GRID)) <= 2
    state["slope"] = 2
    assert_allclose(explainer.pdp("a", grid=GRID).values, np.multiply(GRID, 2), atol=0.01)
