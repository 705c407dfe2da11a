"""The engine for meta-estimators, against each model's predictions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from effect_widgets import Explainer
from tests.prediction.engines.exactness import (
    FOREST_CLASSIFIER,
    FOREST_REGRESSOR,
    LIGHTGBM_CLASSIFIER,
    LIGHTGBM_REGRESSOR,
    MEMBER_CLASSIFIERS,
    Y_BINARY,
    Y_MULTICLASS,
    Y_MULTIOUTPUT,
    X,
    Y,
    add_mixed_columns,
    assert_engine_is_exact,
    assert_estimator_is_exact,
    make_one_hot_pipeline,
    make_scaled_pipeline,
)
from tests.support.references import compute_ice_by_column

MEMBER_REGRESSORS = [
    ("lgb", LIGHTGBM_REGRESSOR),
    ("dropped", "drop"),
    ("ridge", Ridge()),
    ("knn", KNeighborsRegressor()),
]
LOG_TARGET_REGRESSOR = TransformedTargetRegressor(LIGHTGBM_REGRESSOR, func=np.log, inverse_func=np.exp)
VOTING_REGRESSOR = ensemble.VotingRegressor(MEMBER_REGRESSORS, weights=[3, 9, 1, 0.5])
CALIBRATED_SVC = CalibratedClassifierCV(make_scaled_pipeline(svm.SVC()), cv=2, ensemble=False)
CASES = {
    "log target": (LOG_TARGET_REGRESSOR, np.exp(Y)),
    "scaled targets": (
        TransformedTargetRegressor(make_scaled_pipeline(Ridge()), transformer=PowerTransformer()),
        Y_MULTIOUTPUT,
    ),
    "XGBoost log target": (
        TransformedTargetRegressor(XGBRegressor(n_estimators=6), func=np.log, inverse_func=np.exp),
        np.exp(Y),
    ),
    "voting": (VOTING_REGRESSOR, Y),
    "soft voting": (
        ensemble.VotingClassifier(MEMBER_CLASSIFIERS, voting="soft"),
        Y_MULTICLASS.map(dict(enumerate("zab"))),
    ),
    "stacking": (ensemble.StackingRegressor(MEMBER_REGRESSORS, cv=2, passthrough=True), Y),
    "linear stacking": (ensemble.StackingRegressor(MEMBER_REGRESSORS, cv=2), Y),
    "stacked trees": (ensemble.StackingClassifier(MEMBER_CLASSIFIERS, FOREST_CLASSIFIER, cv=2), Y_BINARY),
    "stacked scores": (
        ensemble.StackingClassifier([*MEMBER_CLASSIFIERS, ("svc", make_scaled_pipeline(svm.SVC()))], cv=2),
        Y_MULTICLASS,
    ),
    "bagged SVR": (ensemble.BaggingRegressor(svm.SVR(), 4, max_features=2, bootstrap_features=True, random_state=0), Y),
    "bagged forests": (ensemble.BaggingClassifier(FOREST_CLASSIFIER, 3, max_features=3, random_state=0), Y_MULTICLASS),
    "calibrated XGBoost": (CalibratedClassifierCV(XGBClassifier(n_estimators=6), cv=2), Y_BINARY),
    "calibrated SVC": (CALIBRATED_SVC, Y_MULTICLASS),
    "isotonic": (CalibratedClassifierCV(LIGHTGBM_CLASSIFIER, cv=2, method="isotonic"), Y_BINARY),
    "one-vs-rest probabilities": (OneVsRestClassifier(LIGHTGBM_CLASSIFIER), Y_MULTICLASS),
    "one-vs-rest scores": (OneVsRestClassifier(make_scaled_pipeline(svm.LinearSVC())), Y_MULTICLASS),
    "multioutput": (MultiOutputRegressor(LIGHTGBM_REGRESSOR), Y_MULTIOUTPUT),
    "nested": (
        make_scaled_pipeline(
            TransformedTargetRegressor(
                ensemble.VotingRegressor([("a", FOREST_REGRESSOR), ("b", make_pipeline(PCA(2), Ridge()))]),
                transformer=StandardScaler(),
            )
        ),
        Y,
    ),
    "sparse": (
        make_one_hot_pipeline(
            ensemble.VotingRegressor([("a", XGBRegressor(n_estimators=6)), ("b", Ridge())]), sparse_threshold=1
        ),
        Y,
    ),
    "mixed columns": (
        make_pipeline(FunctionTransformer(add_mixed_columns), CalibratedClassifierCV(LIGHTGBM_CLASSIFIER, cv=2)),
        Y_BINARY,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case_name", CASES)
def test_composed_engine_matches_meta_estimator(case_name):
    estimator, y = CASES[case_name]
    assert_estimator_is_exact(estimator, y, "composed")


def test_composed_engine_matches_multioutput_classifier():
    model = MultiOutputClassifier(LIGHTGBM_CLASSIFIER).fit(X, np.column_stack([Y_BINARY, Y_MULTICLASS]))
    assert_engine_is_exact(model, lambda X: model.predict_proba(X)[-1], X, "composed")


def test_response_applies_after_members_are_combined():
    classifier = clone(CALIBRATED_SVC).fit(X, Y_BINARY)

    def predict_log_odds(X):
        return np.log(1 / classifier.predict_proba(X)[:, 0] - 1)

    assert_engine_is_exact(classifier, predict_log_odds, X, "composed", tolerance=1e-7, response="link")

    regressor = clone(LOG_TARGET_REGRESSOR).fit(X, np.exp(Y))
    assert_engine_is_exact(regressor, lambda X: np.log(regressor.predict(X)), X, "composed", response="link")
    assert_engine_is_exact(regressor, lambda X: np.sqrt(regressor.predict(X)), X, "composed", response=np.sqrt)


def test_change_in_step_or_member_is_detected():
    state = {"factor": 1.0}
    model = make_pipeline(FunctionTransformer(lambda X: X * state["factor"]), clone(VOTING_REGRESSOR)).fit(X, Y)
    explainer = Explainer(model, X)
    assert explainer.engine.name == "composed"

    def assert_ice_matches_model():
        assert_allclose(explainer.ice("a", grid=[0, 1]).values, compute_ice_by_column(model.predict, X, "a", [0, 1]))

    assert_ice_matches_model()
    state["factor"] = 0.9
    assert_ice_matches_model()
    model[-1].estimators_[0].fit(X, -Y)
    assert_ice_matches_model()
