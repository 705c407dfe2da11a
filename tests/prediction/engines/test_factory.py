"""The selection of the tree engine or the generic engine for ensembles and pipelines."""

import pytest
from sklearn import ensemble
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBRegressor

from tests.prediction.engines.exactness import (
    FOREST_REGRESSOR,
    LIGHTGBM_REGRESSOR,
    MEMBER_CLASSIFIERS,
    Y_BINARY,
    Y_MULTICLASS,
    X,
    Y,
    add_mixed_columns,
    assert_engine_is_exact,
    assert_estimator_is_exact,
    make_scaled_pipeline,
)

TREE_CASES = {
    "bagging regressor": (ensemble.BaggingRegressor(max_features=3, bootstrap_features=True, random_state=0), Y),
    "bagging classifier": (ensemble.BaggingClassifier(max_samples=5, random_state=0), Y_MULTICLASS),
    "AdaBoost regressor": (ensemble.AdaBoostRegressor(n_estimators=12, random_state=0), Y),
    "AdaBoost binary": (ensemble.AdaBoostClassifier(n_estimators=12, random_state=0), Y_BINARY),
    "AdaBoost multiclass": (
        ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=9, random_state=0),
        Y_MULTICLASS,
    ),
    "mixed columns": (make_pipeline(FunctionTransformer(add_mixed_columns), LIGHTGBM_REGRESSOR), Y),
    "PCA": (make_scaled_pipeline(PCA(3), FOREST_REGRESSOR), Y),
}
GENERIC_CASES = {
    "bagged neighbors": ensemble.BaggingRegressor(KNeighborsRegressor(), 2),
    "Matern": GaussianProcessRegressor(kernels.Matern(), optimizer=None, alpha=0.1),
    "clipped after PCA": make_pipeline(PCA(2), MinMaxScaler(clip=True), Ridge()),
    "trees stacked on XGBoost": ensemble.StackingRegressor(
        [("a", XGBRegressor(n_estimators=6))], FOREST_REGRESSOR, cv=2
    ),
}


@pytest.mark.parametrize("case_name", TREE_CASES)
def test_tree_based_estimator_gets_tree_engine(case_name):
    estimator, y = TREE_CASES[case_name]
    assert_estimator_is_exact(estimator, y, "tree")


@pytest.mark.parametrize("case_name", GENERIC_CASES)
def test_unsupported_estimator_gets_generic_engine(case_name):
    assert_estimator_is_exact(GENERIC_CASES[case_name], Y, "generic")


def test_hard_voting_gets_generic_engine():
    model = ensemble.VotingClassifier(MEMBER_CLASSIFIERS).fit(X, Y_BINARY)
    assert_engine_is_exact(model, lambda X: model.predict(X) == 1, X, "generic")
