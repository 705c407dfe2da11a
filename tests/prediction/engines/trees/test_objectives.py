"""The tree engine against every objective that the installed libraries list."""

import re
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn._loss.link import IdentityLink
from sklearn._loss.loss import HalfSquaredError

from effect_widgets.prediction.engines.trees import xgboost_objectives
from tests.prediction.engines.declared_functions import (
    X_MISSING,
    Y_BINARY,
    Y_FRACTION,
    Y_LABELS,
    Y_MULTICLASS,
    Y_POSITIVE,
    X,
    Y,
    assert_outputs_match,
    get_predict_method,
)
from tests.prediction.engines.trees.tree_data import make_catboost, make_lightgbm, make_xgboost
from tests.support.optional_dependencies import catboost
from tests.support.references import compute_ice_by_column

XGBOOST_TOLERANCE = 2e-5
LEVELS = [0.4, 0.5, 0.6]


def list_xgboost_objectives():
    """Return the objectives that XGBoost suggests in place of an unknown one, without a deprecated alias."""
    with pytest.raises(xgboost.core.XGBoostError) as error:
        xgboost.train({"objective": "unknown"}, xgboost.DMatrix(X, Y), 1)
    return sorted(set(re.findall(r"candidate: (\S+)", str(error.value))) - {"reg:linear"})


def train_xgboost(objective):
    parameters = {"objective": objective, "nthread": 1, "learning_rate": 0.8}
    y = Y_BINARY if objective.startswith(("binary", "rank")) else Y_FRACTION
    if objective.startswith("multi"):
        parameters["num_class"] = 3
        y = Y_MULTICLASS
    if match := re.search("quantile|expectile", objective):
        parameters[f"{match[0]}_alpha"] = LEVELS
    return xgboost.train(parameters, xgboost.DMatrix(X_MISSING, y, label_lower_bound=y, label_upper_bound=y), 6)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("objective", list_xgboost_objectives())
def test_xgboost_objective_matches_predict(objective):
    booster = train_xgboost(objective)

    def predict(table):
        if objective != "multi:softmax":
            return booster.predict(xgboost.DMatrix(table))
        odds = np.exp(booster.predict(xgboost.DMatrix(table), output_margin=True))
        return odds / odds.sum(axis=1, keepdims=True)

    engine_name = "generic" if objective == "binary:hinge" else "tree"
    assert_outputs_match(booster, predict, engine_name, X_MISSING, XGBOOST_TOLERANCE)


@pytest.mark.parametrize("objective", ["binary:logistic", "binary:logitraw", "multi:softmax", "multi:softprob"])
def test_xgboost_classifier_matches_predict_proba(objective):
    y = Y_MULTICLASS if objective.startswith("multi") else Y_BINARY
    model = make_xgboost(xgboost.XGBClassifier, objective=objective).fit(X, y)
    assert_outputs_match(model, model.predict_proba, "tree", tolerance=XGBOOST_TOLERANCE)


@pytest.mark.parametrize("levels", [[0.1, 0.5, 0.9], [0.3, 0.4, 0.5, 0.6, 0.7]])
def test_xgboost_quantiles_that_cross_match_predict(levels):
    """With this seed, three quantiles cross along the grid, and in none of the rows."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    y = 2 * table.a + table.b + rng.normal(size=300)
    model = make_xgboost(objective="reg:quantileerror", quantile_alpha=levels).fit(table, y)
    grid = [-3, -1, 0, 1, 3]
    margins = compute_ice_by_column(partial(model.predict, output_margin=True), table, "a", grid)
    assert np.diff(margins).min() < -0.01
    assert_outputs_match(model, model.predict, "tree", table, XGBOOST_TOLERANCE, grid)


def test_unknown_objective_is_declined_although_rows_match(monkeypatch):
    monkeypatch.delitem(xgboost_objectives._OBJECTIVE_BY_NAME, "reg:absoluteerror")
    model = make_xgboost(objective="reg:absoluteerror").fit(X, Y)
    choice = assert_outputs_match(model, model.predict, "generic")
    assert "knows its objective, reg:absoluteerror" in choice.reason


# LightGBM does not list its objectives.
LIGHTGBM_REGRESSION_OBJECTIVES = ["regression", "regression_l1", "huber", "fair", "quantile", "mape"]
LIGHTGBM_POSITIVE_OBJECTIVES = ["poisson", "gamma", "tweedie", "cross_entropy", "cross_entropy_lambda"]
LIGHTGBM_FOREST = {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1}
LIGHTGBM_CASES = [
    *((name, {"reg_sqrt": is_sqrt}, Y) for name in LIGHTGBM_REGRESSION_OBJECTIVES for is_sqrt in (False, True)),
    *((name, {"reg_sqrt": is_sqrt}, Y_FRACTION) for name in LIGHTGBM_POSITIVE_OBJECTIVES for is_sqrt in (False, True)),
    *((name, {"sigmoid": 0.4}, Y_BINARY) for name in ("binary", "lambdarank", "rank_xendcg")),
    *((name, {"sigmoid": 2.5, "num_class": 3}, Y_MULTICLASS) for name in ("multiclass", "multiclassova")),
    ("regression", {"reg_sqrt": True, **LIGHTGBM_FOREST}, Y),
    ("poisson", LIGHTGBM_FOREST, Y_POSITIVE),
    ("binary", {"sigmoid": 3, **LIGHTGBM_FOREST}, Y_BINARY),
    ("multiclass", {"num_class": 3, **LIGHTGBM_FOREST}, Y_MULTICLASS),
    (lambda scores, data: (scores - data.get_label(), np.ones_like(scores)), {}, Y),
]


@pytest.mark.slow
@pytest.mark.parametrize(("objective", "options", "y"), LIGHTGBM_CASES)
def test_lightgbm_objective_matches_predict(objective, options, y):
    parameters = {"objective": objective, "verbose": -1, "min_data": 5, "learning_rate": 0.5, **options}
    booster = lightgbm.train(parameters, lightgbm.Dataset(X_MISSING, y, group=[len(y)]), 6)
    assert_outputs_match(booster, booster.predict, "tree", X_MISSING)


def test_lightgbm_square_keeps_sign_beyond_positive_rows():
    """Every row's score is positive, so the rows alone do not show whether the square is signed."""
    model = make_lightgbm(n_estimators=30, reg_sqrt=True, min_child_samples=5).fit(X, 4 * X.a)
    assert_outputs_match(model, model.predict, "tree", X[X.a > 0.5])


CATBOOST_OPTIONS = {
    "Expectile": ":alpha=0.7",
    "Focal": ":focal_alpha=0.5;focal_gamma=2",
    "Huber": ":delta=1",
    "Lq": ":q=3",
    "MultiQuantile": ":alpha=0.45,0.5,0.55",
    "StochasticRank": ":metric=NDCG",
    "Tweedie": ":variance_power=1.5",
}


def fit_catboost(model_class, loss):
    """Return a model with ``loss``, or None if CatBoost cannot train ``model_class`` with it."""
    if loss.startswith("MultiClass"):
        y = Y_MULTICLASS
    elif loss in ("MultiLogloss", "MultiCrossEntropy"):
        y = Y_LABELS
    elif loss.startswith("MultiRMSE") or loss == "SurvivalAft":
        y = np.column_stack([Y_POSITIVE, Y_POSITIVE + 1])
    else:
        y = Y_BINARY if loss in ("Logloss", "Focal") else Y_FRACTION
    parameters = {"loss_function": loss + CATBOOST_OPTIONS.get(loss, ""), "iterations": 4, "depth": 3}
    parameters |= {"learning_rate": 0.5, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    try:
        return model_class(**parameters).fit(catboost.Pool(X_MISSING, y, group_id=np.arange(len(X)) // 10))
    except catboost.CatBoostError:
        return None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("class_name", "min_loss_count"), [("CatBoostRegressor", 12), ("CatBoostClassifier", 6), ("CatBoostRanker", 6)]
)
def test_catboost_losses_match_predict(class_name, min_loss_count):
    pool = catboost.Pool(X, Y)
    with pytest.raises(catboost.CatBoostError, match="Valid options") as error:
        catboost.CatBoost({"loss_function": "Unknown"}).fit(pool)
    losses = re.findall(r"'(\w+)'", str(error.value).partition("Valid options")[2])
    models = [fit_catboost(getattr(catboost, class_name), loss) for loss in losses]
    models = [model for model in models if model is not None]
    assert len(models) >= min_loss_count
    for model in models:
        assert_outputs_match(model, get_predict_method(model), "tree", X_MISSING)


@pytest.mark.parametrize(("loss", "y"), [("RMSEWithUncertainty", Y), ("Poisson", Y_POSITIVE)])
def test_catboost_scale_and_bias_precede_link(loss, y):
    model = make_catboost(loss_function=loss).fit(X, y)
    model.set_scale_and_bias(1.5, np.add(model.get_scale_and_bias()[1], 0.3).tolist())
    assert_outputs_match(model, model.predict, "tree")


@pytest.mark.parametrize("loss", ["MultiClass", "MultiClassOneVsAll"])
def test_catboost_sum_of_models_matches_predict(loss):
    member = make_catboost(catboost.CatBoostClassifier, loss_function=loss).fit(X, Y_MULTICLASS)
    model = catboost.sum_models([member, member], weights=[0.5, 2])
    assert_outputs_match(model, partial(model.predict, prediction_type="Probability"), "tree")


def list_sklearn_loss_cases():
    """Return each boosting class with each loss that its parameter validation accepts, and a target."""
    targets_by_class = {
        ensemble.GradientBoostingRegressor: [Y],
        ensemble.GradientBoostingClassifier: [Y_BINARY, Y_MULTICLASS],
        ensemble.HistGradientBoostingRegressor: [Y_POSITIVE],
        ensemble.HistGradientBoostingClassifier: [Y_BINARY, Y_MULTICLASS],
    }
    return [
        (model_class, loss, y)
        for model_class, targets in targets_by_class.items()
        for loss in sorted(model_class._parameter_constraints["loss"][0].options)
        for y in targets
        if loss != "exponential" or y is Y_BINARY
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("model_class", "loss", "y"), list_sklearn_loss_cases())
def test_sklearn_loss_matches_predict(model_class, loss, y):
    model = model_class(loss=loss, learning_rate=0.5)
    sizes = {"n_estimators": 5, "max_iter": 5, "quantile": 0.7}
    model.set_params(**{name: value for name, value in sizes.items() if name in model.get_params()}).fit(X, y)
    assert_outputs_match(model, get_predict_method(model), "tree")


def test_custom_sklearn_loss_is_declined():
    class ClippedLink(IdentityLink):
        def inverse(self, raw_prediction):
            return np.minimum(raw_prediction, 100)

    loss = HalfSquaredError()
    loss.link = ClippedLink()
    model = ensemble.HistGradientBoostingRegressor(loss=loss, max_iter=3).fit(X, Y)
    assert "ClippedLink" in assert_outputs_match(model, model.predict, "generic").reason
