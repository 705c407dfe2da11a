"""Small tables, and a comparison of all of a model's outputs with its predictions at and beyond the data's extremes."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

_RNG = np.random.default_rng(5)
X = make_normal_table(120, "abc")
X_MISSING = X.assign(a=X.a.mask(X.index % 9 == 4))
Y = X.a + X.b * X.c / 2 + _RNG.normal(size=120)
Y_POSITIVE = np.exp(Y / 3)
Y_FRACTION = 1 / (1 + np.exp(-Y / 2))
Y_BINARY = (Y > 0).astype(int)
Y_MULTICLASS = pd.qcut(Y, 3, labels=False)
Y_LABELS = np.column_stack([Y_BINARY, X.b > 0, X.c > 0.5])
GRID = [-40, -6, X.a.min(), -0.3, 0.1, 0.8, X.a.max(), 6, 40]


def assert_outputs_match(model, predict, engine_name, table=X, tolerance=1e-9, grid=GRID, **options):
    """Assert that ``model`` gets ``engine_name``, and that each output equals ``predict`` along ``grid``.

    Return the engine choice. ``options`` are passed to ``Explainer``.
    """
    explainer = Explainer(model, table, **options)
    assert explainer.engine.name == engine_name, explainer.engine
    has_missing = bool(table.a.isna().any())
    points = [*grid, np.nan] if has_missing else grid
    expected = compute_ice_by_column(predict, table, "a", points).reshape(len(table), len(points), -1)
    # A binary classifier's raw score is the second of two outputs.
    for offset in range(1, expected.shape[2] + 1):
        ice = explainer.for_output(explainer.outputs[-offset]).ice("a", grid=grid)
        actual = np.column_stack([ice.values, ice.missing]) if has_missing else ice.values
        assert_allclose(actual, expected[..., -offset], rtol=tolerance, atol=tolerance)
    return explainer.engine


def get_predict_method(model):
    """Return the method that an explainer calls by default."""
    names = ("predict_proba", "decision_function", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))
