"""Further training, reloading and in-place edits of built-in estimators invalidate cached predictions."""

import inspect

import lightgbm
import pytest
import statsmodels.api as sm
import xgboost
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    VotingRegressor,
)
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import all_estimators

from effect_widgets import Explainer
from tests.prediction.model_changes import CATBOOST_OPTIONS, GRID, X, Y, assert_change_is_detected
from tests.support.optional_dependencies import catboost
from tests.support.references import compute_ice_by_column


def test_incremental_training_is_detected():
    linear_model = SGDRegressor(random_state=0).partial_fit(X, Y)
    forest = RandomForestRegressor(40, warm_start=True).fit(X, Y)
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, Y), 2, keep_training_booster=True)
    for model, continue_training in (
        (linear_model, lambda: linear_model.partial_fit(X, -Y)),
        (forest, lambda: forest.set_params(n_estimators=50).fit(X, -Y)),
        (booster, booster.update),
    ):
        explainer = Explainer(model, X)
        explainer.ice("a", grid=GRID)
        continue_training()
        assert_allclose(explainer.ice("a", grid=GRID).values, compute_ice_by_column(model.predict, X, "a", GRID))


def test_xgboost_booster_reload_is_detected():
    booster = xgboost.train({"base_score": 0}, xgboost.DMatrix(X, Y), 5)
    replacement = xgboost.train({"base_score": 0}, xgboost.DMatrix(X, -Y), 5)
    assert_change_is_detected(
        booster,
        lambda: booster.load_model(replacement.save_raw()),
        predict=lambda table: booster.predict(xgboost.DMatrix(table)),
    )


def test_xgboost_estimator_reload_is_detected(tmp_path):
    model = xgboost.XGBRegressor(n_estimators=5).fit(X, Y)
    replacement_path = tmp_path / "replacement.json"
    xgboost.XGBRegressor(n_estimators=5).fit(X, -Y).save_model(replacement_path)
    assert_change_is_detected(model, lambda: model.load_model(replacement_path))


def test_lightgbm_booster_reload_is_detected():
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, Y), 5)
    replacement = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, -Y), 5)
    assert_change_is_detected(booster, lambda: booster.model_from_string(replacement.model_to_string()))


def test_catboost_reload_is_detected(tmp_path):
    model = catboost.CatBoostRegressor(**CATBOOST_OPTIONS).fit(X, Y)
    replacement_path = tmp_path / "replacement"
    catboost.CatBoostRegressor(**CATBOOST_OPTIONS).fit(X, -Y).save_model(replacement_path)
    assert_change_is_detected(model, lambda: model.load_model(replacement_path))


def test_statsmodels_parameter_edit_is_detected():
    fit = sm.OLS(Y, X).fit()
    assert_change_is_detected(fit, lambda: fit._results.params.__imul__(2))


def fit_replacement_tree():
    return DecisionTreeRegressor(max_depth=2).fit(X.to_numpy(), -9 * Y)


def make_forest():
    return RandomForestRegressor(40, max_depth=3)


def make_scaled_ridge():
    return make_pipeline(StandardScaler(), Ridge())


def scale_leaf_values(forest):
    for tree in forest.estimators_:
        tree.tree_.value[...] *= 2


# Each case is (a factory of the estimator, a function that edits the fitted estimator in place).
EDIT_CASES = {
    "replaced tree": (make_forest, lambda model: model.estimators_.__setitem__(17, fit_replacement_tree())),
    "refitted tree": (make_forest, lambda model: model.estimators_[17].fit(X.to_numpy(), -9 * Y)),
    "removed tree": (make_forest, lambda model: model.estimators_.pop(5)),
    "scaled leaves": (make_forest, scale_leaf_values),
    "replaced stage": (
        GradientBoostingRegressor,
        lambda model: model.estimators_.__setitem__((50, 0), fit_replacement_tree()),
    ),
    "learning rate": (GradientBoostingRegressor, lambda model: model.set_params(learning_rate=0.5)),
    "removed iteration": (HistGradientBoostingRegressor, lambda model: model._predictors.pop(0)),
    "bagging member": (lambda: BaggingRegressor(Ridge(), 40), lambda model: model.estimators_[20].coef_.__imul__(-9)),
    "voting member": (
        lambda: VotingRegressor([("r", Ridge()), ("s", SVR())]),
        lambda model: model.estimators_[0].fit(X, -Y),
    ),
    "coefficient": (Ridge, lambda model: model.coef_.__setitem__(0, 9)),
    "intercept": (Ridge, lambda model: setattr(model, "intercept_", 7.0)),
    "neighbor count": (KNeighborsRegressor, lambda model: model.set_params(n_neighbors=1)),
    "scaler mean": (make_scaled_ridge, lambda model: model[0].mean_.__iadd__(1)),
    "replaced step": (make_scaled_ridge, lambda model: model.steps.__setitem__(1, ("svr", SVR().fit(X.to_numpy(), Y)))),
    "lightgbm leaf": (
        lambda: lightgbm.LGBMRegressor(verbose=-1),
        lambda model: model.booster_.set_leaf_output(3, 1, 50.0),
    ),
    "catboost bias": (
        lambda: catboost.CatBoostRegressor(**CATBOOST_OPTIONS),
        lambda model: model.set_scale_and_bias(2.0, 1.0),
    ),
}


@pytest.mark.parametrize("case_name", EDIT_CASES)
def test_estimator_attribute_edit_is_detected(case_name):
    make_model, edit_model = EDIT_CASES[case_name]
    model = make_model().fit(X, Y)
    assert_change_is_detected(model, lambda: edit_model(model))


def is_usable_with_defaults(estimator_class):
    """Return whether ``estimator_class`` needs no arguments and no special kind of X or y."""
    parameters = inspect.signature(estimator_class).parameters.values()
    if any(parameter.default is parameter.empty for parameter in parameters):
        return False
    return not estimator_class.__name__.startswith(("MultiTask", "Isotonic", "CCA", "PLSCan", "Radius", "Self"))


BUILT_IN_ESTIMATORS = [
    *(
        estimator_class()
        for _, estimator_class in all_estimators(["regressor", "classifier"])
        if is_usable_with_defaults(estimator_class)
    ),
    xgboost.XGBRegressor(),
    lightgbm.LGBMClassifier(verbose=-1),
    catboost.CatBoostRegressor(**CATBOOST_OPTIONS),
    make_pipeline(make_column_transformer((SplineTransformer(), ["a"]), remainder="passthrough"), SVR()),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", BUILT_IN_ESTIMATORS, ids=lambda model: type(model).__name__)
def test_state_is_complete_and_unchanged_by_predict(model):
    table = X[:60].abs()
    model.fit(table, (Y[:60] > 0) + 1)
    explainer = Explainer(model, table)
    predictor = explainer.scope.handle.predictor
    explainer.ice("a", grid=2)
    model.predict(table)
    assert explainer.scope.handle.predictor is predictor
    assert predictor._estimator_states[0].is_complete
