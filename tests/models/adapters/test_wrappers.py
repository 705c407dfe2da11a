"""Estimators that wrap another estimator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from effect_widgets.models.adapters import create_adapter
from effect_widgets.models.libraries import get_final_estimator
from tests.models.interaction_data import GRID, X, Y, compute_ice_values
from tests.support.references import compute_ice_by_column

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(
            make_pipeline(StandardScaler(), KNeighborsRegressor()), {"kneighborsregressor__n_neighbors": [3, 9]}
        ),
        TransformedTargetRegressor(LinearRegression(), func=np.arcsinh, inverse_func=np.sinh),
    ],
)
def test_wrapper_ice_matches_wrapper_predictions(model):
    model.fit(X, Y)
    assert_allclose(compute_ice_values(model), compute_ice_by_column(model.predict, X, "a", GRID))


def test_steps_attribute_does_not_make_a_pipeline():
    class Forecaster:
        steps = 3

        def predict(self, X):
            return X.a * self.steps

    adapter = create_adapter(Forecaster())
    assert adapter.final_adapter is adapter
    assert get_final_estimator(adapter.estimator) is adapter.estimator
