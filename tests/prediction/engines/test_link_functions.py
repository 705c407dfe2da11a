"""The combination of a model's declared link with ``response="link"``."""

import lightgbm
import numpy as np
import pytest
import xgboost
from scipy.special import logit
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression, PoissonRegressor, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier

from tests.prediction.engines.declared_functions import Y_BINARY, Y_MULTICLASS, Y_POSITIVE, X, assert_outputs_match
from tests.prediction.engines.trees.tree_data import make_gradient_boosting, make_lightgbm, make_xgboost

STACKING = ensemble.StackingClassifier([("linear", LogisticRegression())], cv=2, passthrough=True)
RAW_SCORE_CASES = {
    "binary": (LogisticRegression(), Y_BINARY, "linear"),
    "multiclass": (LogisticRegression(), Y_MULTICLASS, "linear"),
    "boosting": (make_gradient_boosting(ensemble.GradientBoostingClassifier), Y_MULTICLASS, "tree"),
    "AdaBoost": (ensemble.AdaBoostClassifier(n_estimators=5), Y_BINARY, "tree"),
    "stacking": (STACKING, Y_BINARY, "composed"),
    "one-vs-rest": (OneVsRestClassifier(LogisticRegression()), Y_BINARY, "composed"),
}
LOG_ODDS_CASES = {
    "sigmoid": (make_lightgbm(lightgbm.LGBMClassifier, sigmoid=0.5), "tree"),
    "exponential loss": (make_gradient_boosting(ensemble.GradientBoostingClassifier, loss="exponential"), "tree"),
    "forest": (ensemble.RandomForestClassifier(5, min_samples_leaf=25, random_state=0), "tree"),
    "modified Huber": (SGDClassifier("modified_huber", alpha=200, random_state=0), "linear"),
}


@pytest.mark.parametrize("case_name", RAW_SCORE_CASES)
def test_link_response_keeps_raw_scores_where_probability_saturates(case_name):
    estimator, y, engine_name = RAW_SCORE_CASES[case_name]
    assert_outputs_match(estimator.fit(X, y), estimator.decision_function, engine_name, response="link")


@pytest.mark.parametrize("case_name", LOG_ODDS_CASES)
def test_link_response_is_log_odds_of_probability(case_name):
    estimator, engine_name = LOG_ODDS_CASES[case_name]
    estimator.fit(X, Y_BINARY)
    assert_outputs_match(estimator, lambda X: logit(estimator.predict_proba(X)[:, 1]), engine_name, response="link")


@pytest.mark.parametrize(
    ("estimator", "engine_name"),
    [(PoissonRegressor(), "linear"), (make_xgboost(xgboost.XGBRegressor, objective="reg:gamma"), "tree")],
)
def test_link_response_is_log_of_mean(estimator, engine_name):
    estimator.fit(X, Y_POSITIVE)
    assert_outputs_match(
        estimator, lambda X: np.log(estimator.predict(X)), engine_name, tolerance=1e-5, response="link"
    )
