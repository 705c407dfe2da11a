"""Data, model factories and assertions for comparing an engine with a model's predictions."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from effect_widgets import Explainer
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

_RNG = np.random.default_rng(3)
X = make_normal_table(240, "abc").assign(b=lambda X: 500 + 20 * X.b, n=_RNG.integers(5, size=240))
Y = X.a * (X.b - 500) / 20 + np.sin(2 * X.a) + X.c + X.n / 2 + 0.3 * _RNG.normal(size=240)
Y_BINARY = (Y > 1).astype(int)
Y_MULTICLASS = pd.qcut(Y, 3, labels=False)
Y_MULTIOUTPUT = np.column_stack([Y, X.a * X.c])
FORMULA_DATA = X.assign(
    y=Y, yes=Y_BINARY, count=_RNG.poisson(np.exp(Y / 4) * _RNG.gamma(2, 1, 240)), kind=_RNG.choice(list("pqr"), 240)
)
# The grids of a and b extend far beyond the data.
GRIDS = {"a": [-6, -0.3, 0.1, 2.5], "b": [300.0, 490, 520], "n": [0, 3, 4]}

LIGHTGBM_REGRESSOR = LGBMRegressor(n_estimators=6, verbose=-1)
LIGHTGBM_CLASSIFIER = LGBMClassifier(n_estimators=6, verbose=-1)
FOREST_REGRESSOR = RandomForestRegressor(3, random_state=0)
FOREST_CLASSIFIER = RandomForestClassifier(3, random_state=0)
MEMBER_CLASSIFIERS = [("lgb", LIGHTGBM_CLASSIFIER), ("forest", FOREST_CLASSIFIER)]


def make_scaled_pipeline(*steps):
    return make_pipeline(StandardScaler(), *steps)


def make_one_hot_pipeline(final_step, **options):
    transformer = make_column_transformer((OneHotEncoder(), ["n"]), remainder=StandardScaler(), **options)
    return make_pipeline(transformer, final_step)


def add_mixed_columns(X):
    return X.assign(ratio=X.a / X.b, late=X.n.where(X.a > 2, 0))


def assert_engine_is_exact(model, predict, table, engine_name, tolerance=1e-8, **options):
    """Assert that ``model`` gets ``engine_name``, and check its last output on grids, per-row points and pairs.

    ``tolerance`` is relative to the range of the predictions. ``options`` are passed to ``Explainer``.
    """
    explainer = Explainer(model, table, **options)
    generic_explainer = Explainer(model, table, engine="generic", **options)
    assert explainer.engine.name == engine_name, explainer.engine
    explainer = explainer.for_output(explainer.outputs[-1])
    generic_explainer = generic_explainer.for_output(generic_explainer.outputs[-1])
    for feature, grid in GRIDS.items():
        actual = explainer.ice(feature, grid=grid).values
        expected = compute_ice_by_column(predict, table, feature, grid).reshape(*actual.shape, -1)[..., -1]
        assert_allclose(actual, expected, atol=tolerance * np.ptp(expected), rtol=1e-12)
    for compute_effect in (
        lambda explainer: explainer.ale("a"),
        lambda explainer: explainer.ale(("a", "n")),
        lambda explainer: explainer.pdp(("c", "a"), grid=9),
    ):
        actual = compute_effect(explainer).values
        expected = compute_effect(generic_explainer).values
        assert_allclose(actual, expected, atol=tolerance * np.ptp(generic_explainer.predictions()))


def assert_estimator_is_exact(estimator, y, engine_name):
    """Fit a clone of ``estimator`` to ``X`` and ``y``, and compare ``engine_name`` with its default response."""
    model = clone(estimator).fit(X, y)
    method_name = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(model, name))
    tolerance = 1e-4 if "XGB" in repr(model) else 1e-8  # XGBoost sums in float32.
    assert_engine_is_exact(model, getattr(model, method_name), X, engine_name, tolerance)
