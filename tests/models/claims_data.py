"""A log-normal wage, claim counts with an exposure in days, and models of the claim rate."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from sklearn.linear_model import PoissonRegressor

from tests.support.tables import make_normal_table

_RNG = np.random.default_rng(0)
X = make_normal_table(1500, "ab", correlation=0.5)
GRID = [-1.0, 0.0, 2.0]
WAGE = pd.Series(np.exp(4 + 0.3 * X.a + 0.2 * X.b + _RNG.normal(0, 0.2, 1500)), name="wage")
DAYS = pd.Series(_RNG.uniform(10, 200, 1500), name="days")
CLAIMS = pd.Series(_RNG.poisson(0.05 * DAYS * np.exp(0.3 * X.a - 0.2 * X.b)), name="claims")
PURCHASES = np.where(X.a + _RNG.normal(size=1500) > 0, "yes", "no")
PROPORTIONS = 1 / (1 + np.exp(-X.a - _RNG.normal(size=1500)))
DATA = X.assign(wage=WAGE, days=DAYS, claims=CLAIMS)


def fit_poisson_glm(**options):
    return smf.glm("claims ~ a + b", DATA, family=sm.families.Poisson(), **options).fit()


def compute_observed_mean(explainer):
    return explainer.observed("a", bins=1).values[0]


GLM = fit_poisson_glm(exposure=DAYS)
XGBOOST_OPTIONS = {"n_estimators": 60, "max_depth": 2, "objective": "count:poisson"}
XGBOOST_WITH_MARGIN = xgboost.XGBRegressor(**XGBOOST_OPTIONS).fit(X, CLAIMS, base_margin=np.log(DAYS))
SKLEARN_ON_RATES = PoissonRegressor(alpha=0).fit(X, CLAIMS / DAYS, sample_weight=DAYS)
