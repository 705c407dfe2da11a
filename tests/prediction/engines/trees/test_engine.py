"""The tree engine against each library's predictions, on split thresholds, missing values and categories."""

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

from effect_widgets import Explainer
from tests.prediction.engines.trees.tree_data import (
    X_CATEGORICAL,
    X_INTEGER,
    X_MISSING,
    Y_BINARY,
    Y_CATEGORY_EFFECT,
    Y_MULTICLASS,
    Y_MULTIOUTPUT,
    Y_POSITIVE,
    X,
    Y,
    make_catboost,
    make_gradient_boosting,
    make_hist_boosting,
    make_lightgbm,
    make_xgboost,
)
from tests.support.optional_dependencies import catboost
from tests.support.references import compute_ice_by_column

# Each case is (model, X, y). "gb" and "hgb" are scikit-learn's GradientBoosting and HistGradientBoosting.
SUPPORTED_CASES = {
    "tree": (DecisionTreeRegressor(), X_MISSING, Y),
    "one leaf": (DecisionTreeRegressor(), X_MISSING, 0 * Y + 3),
    "extra tree": (ExtraTreeRegressor(), X, Y),
    "weighted classes": (DecisionTreeClassifier(class_weight="balanced", min_samples_leaf=5), X_MISSING, Y_MULTICLASS),
    "deep forest": (ensemble.RandomForestRegressor(4), X_MISSING, Y),
    "shallow forest": (ensemble.RandomForestClassifier(4, max_depth=5), X_MISSING, Y_MULTICLASS),
    "binary forest": (ensemble.RandomForestClassifier(4), X_MISSING, Y_BINARY),
    "monotone forest": (ensemble.RandomForestRegressor(4, monotonic_cst=[0, 0, 1, 0]), X, Y),
    "two outputs": (ensemble.ExtraTreesRegressor(3), X, Y_MULTIOUTPUT),
    "deep multiclass": (ensemble.ExtraTreesClassifier(3), X, Y_MULTICLASS),
    **{
        f"gb {loss}": (make_gradient_boosting(loss=loss), X, Y)
        for loss in ("squared_error", "absolute_error", "huber", "quantile")
    },
    "gb zero": (make_gradient_boosting(init="zero"), X, Y),
    "gb early stopping": (make_gradient_boosting(n_estimators=200, n_iter_no_change=1, tol=0.1), X, Y),
    "gb binary": (make_gradient_boosting(ensemble.GradientBoostingClassifier), X, Y_BINARY),
    "gb exponential": (make_gradient_boosting(ensemble.GradientBoostingClassifier, loss="exponential"), X, Y_BINARY),
    "gb multiclass": (make_gradient_boosting(ensemble.GradientBoostingClassifier), X, Y_MULTICLASS),
    "hgb": (make_hist_boosting(), X_MISSING, Y),
    "hgb poisson": (make_hist_boosting(loss="poisson"), X_MISSING, Y_POSITIVE),
    "hgb early stopping": (
        make_hist_boosting(max_iter=200, early_stopping=True, n_iter_no_change=1, tol=0.1),
        X_MISSING,
        Y,
    ),
    "hgb multiclass": (make_hist_boosting(ensemble.HistGradientBoostingClassifier), X_MISSING, Y_MULTICLASS),
    "hgb categories": (make_hist_boosting(), X_CATEGORICAL, Y_CATEGORY_EFFECT),
    "hgb coded categories": (
        make_hist_boosting(categorical_features=["kind"]),
        X_MISSING.assign(kind=10.0 * X_CATEGORICAL.kind.cat.codes + 20),
        Y_CATEGORY_EFFECT,
    ),
    "xgb": (make_xgboost(), X_MISSING, Y * 1e5),
    "xgb missing=0": (make_xgboost(missing=0), X, Y),
    "xgb pruned": (make_xgboost(gamma=20, tree_method="exact"), X_MISSING, Y),
    "xgb deep": (make_xgboost(max_depth=0, max_leaves=400, min_child_weight=0, reg_lambda=0), X_MISSING, Y),
    "xgb dart": (make_xgboost(booster="dart", rate_drop=0.5), X_MISSING, Y),
    "xgb forest": (make_xgboost(xgboost.XGBRFClassifier), X_MISSING, Y_MULTICLASS),
    "xgb binary": (make_xgboost(xgboost.XGBClassifier), X_MISSING, Y_BINARY),
    "xgb logitraw": (make_xgboost(xgboost.XGBClassifier, objective="binary:logitraw"), X_MISSING, Y_BINARY),
    "xgb multiclass": (make_xgboost(xgboost.XGBClassifier), X_MISSING, Y_MULTICLASS),
    "xgb two outputs": (make_xgboost(), X_MISSING, Y_MULTIOUTPUT),
    **{
        f"xgb {objective}": (make_xgboost(objective=objective), X_MISSING, Y_POSITIVE)
        for objective in ("count:poisson", "reg:gamma", "reg:tweedie", "reg:absoluteerror")
    },
    "xgb categories": (make_xgboost(enable_categorical=True), X_CATEGORICAL, Y_CATEGORY_EFFECT),
    "xgb one-hot categories": (
        make_xgboost(enable_categorical=True, max_cat_to_onehot=20),
        X_CATEGORICAL,
        Y_CATEGORY_EFFECT,
    ),
    "lgb": (make_lightgbm(), X_MISSING, Y),
    "lgb one leaf": (make_lightgbm(min_child_samples=600), X_MISSING, Y),
    "lgb zero as missing": (make_lightgbm(zero_as_missing=True), X_MISSING, Y),
    "lgb sqrt": (make_lightgbm(reg_sqrt=True), X_MISSING, Y),
    "lgb dart": (make_lightgbm(boosting_type="dart"), X_MISSING, Y),
    "lgb forest": (
        make_lightgbm(lightgbm.LGBMClassifier, boosting_type="rf", subsample=0.5, subsample_freq=1),
        X_MISSING,
        Y_BINARY,
    ),
    "lgb sigmoid": (make_lightgbm(lightgbm.LGBMClassifier, sigmoid=0.6), X_MISSING, Y_BINARY),
    "lgb multiclass": (make_lightgbm(lightgbm.LGBMClassifier), X_MISSING, Y_MULTICLASS),
    "lgb one-vs-all": (make_lightgbm(lightgbm.LGBMClassifier, objective="multiclassova"), X_MISSING, Y_MULTICLASS),
    **{
        f"lgb {objective}": (make_lightgbm(objective=objective), X_MISSING, Y_POSITIVE / Y_POSITIVE.max())
        for objective in ("tweedie", "cross_entropy", "cross_entropy_lambda")
    },
    "lgb categories": (make_lightgbm(min_data_per_group=5), X_CATEGORICAL, Y_CATEGORY_EFFECT),
    "lgb deep categories": (
        make_lightgbm(num_leaves=400, min_child_samples=1, min_data_in_bin=1, min_data_per_group=1),
        X_CATEGORICAL,
        Y_CATEGORY_EFFECT,
    ),
    "lgb ordered categories": (
        make_lightgbm(),
        X_CATEGORICAL.assign(kind=X_CATEGORICAL.kind.cat.as_ordered()),
        Y_CATEGORY_EFFECT,
    ),
    "catboost": (make_catboost(), X_MISSING, Y),
    "catboost nan_mode=Max": (make_catboost(nan_mode="Max"), X_MISSING, Y),
    "catboost deep": (make_catboost(depth=9), X_MISSING, Y),
    "catboost poisson": (make_catboost(loss_function="Poisson"), X_MISSING, Y_POSITIVE),
    "catboost binary": (make_catboost(catboost.CatBoostClassifier), X_MISSING, Y_BINARY),
    "catboost multiclass": (make_catboost(catboost.CatBoostClassifier), X_MISSING, Y_MULTICLASS),
    "catboost one-vs-all": (
        make_catboost(catboost.CatBoostClassifier, loss_function="MultiClassOneVsAll"),
        X_MISSING,
        Y_MULTICLASS,
    ),
}


def build_threshold_grid(explainer, table, feature):
    """Return split thresholds of ``feature``, and the adjacent float32 and float64 values on both sides."""
    forest = explainer.scope.handle.predictor.engine_selector.fast_engine.forest
    splits = forest.nodes[forest.nodes["column"] >= 0]
    thresholds = splits["threshold"][forest.split_columns[splits["column"]] == table.columns.get_loc(feature)]
    thresholds = np.r_[0.0, np.unique(thresholds[np.abs(thresholds) < 1e30])[::3][:25]]
    adjacent_values = [
        np.nextafter(thresholds.astype(dtype), dtype(direction))
        for dtype in (np.float32, np.float64)
        for direction in (-np.inf, np.inf)
    ]
    return np.concatenate([thresholds, *adjacent_values])


def assert_tree_engine_matches_model(model, table):
    explainer = Explainer(model, table)
    assert explainer.engine.name == "tree", explainer.engine
    explainer = explainer.for_output(explainer.outputs[-1])
    generic_explainer = Explainer(model, table, engine="generic", output=explainer.output)
    predict = getattr(model, "predict_proba", model.predict)
    relative_tolerance = 3e-6 if "xgboost" in type(model).__module__ else 1e-12
    tolerance = relative_tolerance * np.abs(predict(table)).max()
    for feature in table.columns.intersection(["a", "d", "kind"]):
        grid = explainer.grid(feature) if feature == "kind" else build_threshold_grid(explainer, table, feature)
        actual = explainer.ice(feature, grid=grid)
        expected = generic_explainer.ice(feature, grid=grid)
        assert_allclose(actual.values, expected.values, rtol=0, atol=tolerance)
        reference = compute_ice_by_column(predict, table, feature, actual.grid[:2]).reshape(len(table), 2, -1)[..., -1]
        assert_allclose(actual.values[:, :2], reference, rtol=0, atol=tolerance)
        if actual.missing is not None:
            assert_allclose(actual.missing, expected.missing, rtol=0, atol=tolerance)
        for compute_effect in (
            lambda explainer, feature: explainer.ale(feature),
            lambda explainer, feature: explainer.ale((feature, "b"), bins=4),
            lambda explainer, feature: explainer.pdp((feature, "b"), grid=9),
        ):
            actual = compute_effect(explainer, feature)
            expected = compute_effect(generic_explainer, feature)
            assert_allclose(actual.values, expected.values, rtol=0, atol=10 * tolerance)


@pytest.mark.parametrize("case_name", SUPPORTED_CASES)
def test_tree_engine_matches_model(case_name):
    model, table, y = SUPPORTED_CASES[case_name]
    assert_tree_engine_matches_model(model.fit(table, y), table)


@pytest.mark.parametrize(
    "model",
    [ensemble.RandomForestRegressor(3), make_hist_boosting(), make_xgboost(), make_lightgbm(), make_catboost()],
    ids=lambda model: type(model).__name__,
)
def test_unseen_missing_values_follow_library_default(model):
    assert_tree_engine_matches_model(model.fit(X, Y), X_MISSING)


@pytest.mark.parametrize(
    "model",
    [make_hist_boosting(), make_xgboost(enable_categorical=True), make_lightgbm(min_data_per_group=5)],
    ids=lambda model: type(model).__name__,
)
def test_categories_are_matched_by_label(model):
    model.fit(X_CATEGORICAL, Y_CATEGORY_EFFECT)
    subset = X_CATEGORICAL[X_CATEGORICAL.kind != "b"]
    reordered_column = subset.kind.cat.set_categories(["f", "e", "c", "m", "k", "z"])
    assert_tree_engine_matches_model(model, subset.assign(kind=reordered_column))
    if not isinstance(model, xgboost.XGBModel):
        renamed_column = X_CATEGORICAL.kind.cat.rename_categories({"k": "unseen"})
        assert_tree_engine_matches_model(model, X_CATEGORICAL.assign(kind=renamed_column))


def fit_with_validation_set(model, **fit_options):
    """Fit ``model`` to 500 rows, and validate it on a shifted target, so that training stops early."""
    validation_set = (X_MISSING[500:], Y[500:] + X.c[500:] * -1.5)
    return model.fit(X_MISSING[:500], Y[:500], eval_set=[validation_set], **fit_options)


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_xgboost_early_stopping_matches_predict():
    """The estimator predicts with the trees up to the best iteration, and its booster with all trees."""
    model = fit_with_validation_set(xgboost.XGBRegressor(n_estimators=60, early_stopping_rounds=5), verbose=False)
    booster = model.get_booster()
    assert model.best_iteration + 1 < booster.num_boosted_rounds()
    assert_tree_engine_matches_model(model, X_MISSING)

    booster_explainer = Explainer(booster, X_MISSING)
    assert booster_explainer.engine.name == "tree"
    expected = booster.predict(xgboost.DMatrix(X_MISSING.assign(a=0.5)))
    assert_allclose(booster_explainer.ice("a", grid=[0.5]).values[:, 0], expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_lightgbm_early_stopping_matches_predict():
    callbacks = [lightgbm.early_stopping(3, verbose=False)]
    model = fit_with_validation_set(make_lightgbm(n_estimators=60), callbacks=callbacks)
    assert_tree_engine_matches_model(model, X_MISSING)


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_catboost_early_stopping_matches_predict():
    model = fit_with_validation_set(make_catboost(learning_rate=0.9), early_stopping_rounds=2)
    assert_tree_engine_matches_model(model, X_MISSING)


def test_lightgbm_rounds_integers_and_truncates_category_codes():
    """LightGBM converts an integer array to float32."""
    float_table = X_INTEGER.astype(float)
    y = X_INTEGER[:, 0] % 12 + X_INTEGER[:, 1] % 2 * 9
    model = make_lightgbm(min_data_per_group=5).fit(float_table, y, categorical_feature=[1])
    for table, feature, grid in (
        (X_INTEGER, 0, np.unique(X_INTEGER[:, 0])),
        (float_table, 1, [-2, -0.5, 0.9, 1.9, 5, 70]),
    ):
        explainer = Explainer(model, table, categorical=False)
        assert explainer.engine.name == "tree"
        expected = compute_ice_by_column(model.predict, table, feature, grid)
        assert_allclose(explainer.ice(feature, grid=grid).values, expected)
