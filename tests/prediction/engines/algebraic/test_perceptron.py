"""The engine for multi-layer perceptrons, against each model's predictions."""

import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor

from tests.prediction.engines.exactness import (
    Y_BINARY,
    Y_MULTICLASS,
    Y_MULTIOUTPUT,
    assert_estimator_is_exact,
    make_one_hot_pipeline,
    make_scaled_pipeline,
)

pytestmark = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")

CASES = {
    "two layers": (
        make_one_hot_pipeline(MLPRegressor(hidden_layer_sizes=(9, 5), max_iter=30, random_state=0)),
        Y_MULTIOUTPUT,
    ),
    "tanh": (make_scaled_pipeline(MLPClassifier((7,), "tanh", max_iter=30, random_state=0)), Y_BINARY),
    "logistic": (make_scaled_pipeline(MLPClassifier((7,), "logistic", max_iter=30, random_state=0)), Y_MULTICLASS),
}


@pytest.mark.parametrize("case_name", CASES)
def test_perceptron_engine_matches_model(case_name):
    estimator, y = CASES[case_name]
    assert_estimator_is_exact(estimator, y, "network")
