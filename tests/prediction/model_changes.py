"""The data and the assertion for tests that modify a model after it has been explained."""

import numpy as np
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

X = make_normal_table(150)
Y = X.a * X.b + X.c + X.a
GRID = [-1.0, 0.0, 1.5]
CATBOOST_OPTIONS = {"iterations": 5, "verbose": 0, "allow_writing_files": False}


def assert_change_is_detected(model, change_model, predict=None):
    """Assert that cached ICE curves are recomputed after ``change_model()``.

    ``predict`` computes the expected values. It defaults to ``model.predict``, or to ``model`` if that is a function.
    """
    explainer = Explainer(model, X)
    _ = explainer.engine  # Forces the selection of a fast engine.
    previous_values = explainer.ice("a", grid=GRID).values
    change_model()
    expected = compute_ice_by_column(predict or getattr(model, "predict", model), X, "a", GRID)
    assert np.abs(expected - previous_values).max() > 1e-3, "change_model did not change the predictions."
    assert_allclose(explainer.ice("a", grid=GRID).values, expected, atol=1e-5)
