"""Refits of XGBoost, LightGBM and CatBoost estimators, with the settings that their parameters omit."""

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from effect_widgets import Explainer
from effect_widgets.models.refitting import FitSettings, RefitError, create_refitter, fit_clone
from tests.models.refitting.training_data import COUNTS, EXPOSURE, LABELS, X_VALIDATION, Y_VALIDATION, X, Y, list_refits
from tests.support.optional_dependencies import catboost

pytestmark = pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
EVAL_SET = [(X_VALIDATION, Y_VALIDATION)]
LIGHTGBM_PARAMETERS = {"num_leaves": 4, "learning_rate": 0.3, "verbose": -1, "n_jobs": 1}
CATBOOST_PARAMETERS = {"depth": 2, "verbose": False, "allow_writing_files": False, "thread_count": 1}


def create_lightgbm(**parameters):
    return lightgbm.LGBMRegressor(**LIGHTGBM_PARAMETERS, **parameters)


EARLY_STOPPED_MODELS = {
    "xgboost": lambda: xgboost.XGBRegressor(max_depth=2, early_stopping_rounds=2, n_jobs=1).fit(
        X, Y, eval_set=EVAL_SET, verbose=False
    ),
    "lightgbm callback": lambda: create_lightgbm(n_estimators=300).fit(
        X, Y, eval_set=EVAL_SET, callbacks=[lightgbm.early_stopping(3, verbose=False)]
    ),
    "lightgbm aliases": lambda: create_lightgbm(num_boost_round=300, early_stopping=3).fit(X, Y, eval_set=EVAL_SET),
    "transformed target": lambda: TransformedTargetRegressor(create_lightgbm(early_stopping_round=3)).fit(
        X, Y, eval_set=EVAL_SET
    ),
    "catboost": lambda: catboost.CatBoostRegressor(300, early_stopping_rounds=3, **CATBOOST_PARAMETERS).fit(
        X, Y, eval_set=EVAL_SET
    ),
}


@pytest.mark.parametrize("name", EARLY_STOPPED_MODELS)
def test_clone_reproduces_early_stopped_model_without_output(name, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = EARLY_STOPPED_MODELS[name]()
    refit = fit_clone(create_refitter(model).list_clones()[0], X, Y, {}, FitSettings())
    assert_allclose(refit.predict(X_VALIDATION), model.predict(X_VALIDATION), atol=1e-6)
    first, second = list_refits(model, X, Y)
    assert not np.allclose(first.predict(X), second.predict(X))
    assert capfd.readouterr().out == ""
    assert list(tmp_path.iterdir()) == []


def test_lightgbm_categories_reach_refits_through_wrappers():
    pipeline = Pipeline([("model", create_lightgbm(n_estimators=5))]).fit(X, Y, model__categorical_feature=["code"])
    search = GridSearchCV(create_lightgbm(n_estimators=5), {"max_depth": [2]}, cv=2).fit(X, Y, categorical_feature=[2])
    classifier = lightgbm.LGBMClassifier(n_estimators=5, **LIGHTGBM_PARAMETERS)
    calibrated = CalibratedClassifierCV(classifier, cv=2).fit(X, LABELS, categorical_feature=[2])
    estimators = [
        list_refits(pipeline, X, Y)[0][-1],
        list_refits(search, X, Y)[0],
        list_refits(calibrated, X, LABELS)[0].calibrated_classifiers_[0].estimator,
    ]
    for estimator in estimators:
        assert set(estimator.booster_.dump_model()["feature_infos"]["code"]["values"]) >= {0, 1, 2, 3, 4}


def test_lightgbm_refit_can_split_half_of_small_table():
    """With the default of 20 rows in a leaf, a half of 30 rows would give a constant."""
    model = create_lightgbm(n_estimators=5).fit(X[:60], Y[:60])
    assert all(np.ptp(refit.predict(X)) > 0.3 for refit in list_refits(model, X[:60], Y[:60]))


def save_and_load_xgboost(path, **parameters):
    xgboost.XGBRegressor(n_estimators=8, max_depth=3, n_jobs=1, **parameters).fit(X, Y).save_model(path)
    model = xgboost.XGBRegressor(n_jobs=1)
    model.load_model(path)
    return model


def test_loaded_xgboost_recovers_depth_and_rounds(tmp_path):
    refit = list_refits(save_and_load_xgboost(tmp_path / "model.json"), X, Y)[0]
    assert (refit.n_estimators, refit.max_depth, refit.base_score) == (8, 3, None)


def test_loaded_xgboost_with_lost_settings_needs_fit_function(tmp_path):
    explainer = Explainer(save_and_load_xgboost(tmp_path / "model.json", subsample=0.5), X, Y, engine="generic")
    with pytest.raises(RefitError, match=r"does not reproduce it.*fit="):
        explainer.bootstrap(2)
    learner = {"n_estimators": 8, "max_depth": 3, "subsample": 0.5, "n_jobs": 1}
    refitted = explainer.bootstrap(2, fit=lambda X, y: xgboost.XGBRegressor(**learner).fit(X, y))
    assert "cover refitting" in refitted.pdp("a", grid=[0]).band


def test_refits_receive_exposure_as_offset():
    model = create_lightgbm(n_estimators=10, objective="poisson").fit(X, COUNTS, init_score=np.log(EXPOSURE))
    mean_rate = np.mean([refit.predict(X) for refit in list_refits(model, X, COUNTS, exposure=EXPOSURE)])
    assert_allclose(mean_rate, model.predict(X).mean(), rtol=0.2)


def test_catboost_refit_keeps_text_categories_inside_wrapper():
    table = X.assign(code=X.code.map(dict(enumerate("pqrst"))))
    model = TransformedTargetRegressor(catboost.CatBoostRegressor(5, **CATBOOST_PARAMETERS))
    model.fit(table, Y, cat_features=["code"])
    assert list_refits(model, table, Y)[0].regressor_.get_cat_feature_indices() == [2]
