"""Derivative curves."""

import numpy as np
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.support.tables import make_normal_table


def test_slopes_match_analytic_row_derivatives():
    X = make_normal_table(80, "ab")
    result = Explainer(lambda X: X.b * X.a**2, X).slopes("a")
    assert_allclose(result.values[:, 1:-1], 2 * np.outer(X.b, result.grid[1:-1]), atol=1e-9)
