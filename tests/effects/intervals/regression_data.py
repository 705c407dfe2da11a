"""A linear regression problem with its least-squares fits, and helpers that measure bands."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

from tests.support.tables import make_normal_table

_rng = np.random.default_rng(7)
X = make_normal_table(500, correlation=0.5)
Y = 2 * X.a - X.b + _rng.normal(size=500)
WEIGHTS = _rng.uniform(0.2, 3, 500)
EXPOSURE = _rng.uniform(0.5, 20, 500)
CLAIM_COUNTS = pd.Series(_rng.poisson(EXPOSURE * np.exp(0.3 * X.a - 1)), name="claims")
GRID = np.array([-2.0, 0, 2])

LINEAR_MODEL = LinearRegression().fit(X, Y)
OLS_MODEL = sm.OLS(Y, sm.add_constant(X)).fit()


def compute_half_width(curve):
    return (curve.upper - curve.lower) / 2


def compute_analytic_half_width(statsmodels_fit, weights=None):
    """Return the half-width of the 95% interval of a linear fit's PDP of "a" on ``GRID``."""
    means = X.apply(np.average, weights=weights)
    design_matrix = np.array([[1, value, means.b, means.c] for value in GRID])
    return 1.96 * np.sqrt(np.einsum("ij,jk,ik->i", design_matrix, statsmodels_fit.cov_params(), design_matrix))


def is_within_band(curve, true_values):
    return (curve.lower <= true_values) & (true_values <= curve.upper)
