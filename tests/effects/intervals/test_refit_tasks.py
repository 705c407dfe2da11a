"""Refits of each kind of model, with the weights, exposure and target that it was fitted on."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from effect_widgets import Explainer
from tests.effects.intervals.regression_data import (
    CLAIM_COUNTS,
    EXPOSURE,
    GRID,
    LINEAR_MODEL,
    OLS_MODEL,
    WEIGHTS,
    X,
    Y,
    compute_analytic_half_width,
    compute_half_width,
)

SCALER = StandardScaler().fit(X)
# Each value is a model and its options for ``Explainer``.
LINEAR_CASES = {
    "estimator": (LINEAR_MODEL, {}),
    "pipeline in a search": (
        GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [0.1, 1e4]}).fit(X, Y),
        {},
    ),
    "frozen": (FrozenEstimator(LinearRegression().fit(X, Y)), {}),
    "transform": (LinearRegression().fit(SCALER.transform(X), Y), {"transform": SCALER}),
    "statsmodels": (OLS_MODEL, {}),
    "formula": (smf.ols("y ~ a + b + c", X.assign(y=Y)).fit(), {}),
}
POISSON_GLM = sm.GLM(CLAIM_COUNTS, sm.add_constant(X), sm.families.Poisson(), exposure=EXPOSURE).fit()


def serialize_model_state(model):
    return pickle.dumps(model.params if hasattr(model, "params") else model)


@pytest.mark.slow
@pytest.mark.parametrize("case_name", LINEAR_CASES)
def test_linear_refits_match_analytic_interval_without_mutation(case_name):
    model, options = LINEAR_CASES[case_name]
    explainer = Explainer(model, X, Y, **options)
    original_pdp = explainer.pdp("a", grid=GRID)
    original_state = serialize_model_state(model)
    pdp = explainer.bootstrap(100).pdp("a", grid=GRID)
    assert_array_equal(pdp.values, original_pdp.values)
    assert_allclose(compute_half_width(pdp), compute_analytic_half_width(OLS_MODEL), rtol=0.2)
    assert pdp.band == "95% bands cover refitting the model, from 100 halves of 500 rows"
    assert serialize_model_state(model) == original_state
    assert_array_equal(explainer.pdp("a", grid=GRID).upper, original_pdp.upper)


def test_refits_receive_sample_weight():
    weights = WEIGHTS**3
    model = make_pipeline(StandardScaler(), LinearRegression()).fit(X, Y, linearregression__sample_weight=weights)
    pdp = Explainer(model, X, Y, sample_weight=weights).bootstrap(100).pdp("a", grid=GRID)
    sandwich_fit = sm.WLS(Y, sm.add_constant(X), weights).fit(cov_type="HC1")
    assert_allclose(compute_half_width(pdp), compute_analytic_half_width(sandwich_fit, weights), rtol=0.2)
    # In the middle of the grid, the sandwich interval is 1.4 times the unweighted one.
    assert compute_half_width(pdp)[1] > 1.25 * compute_analytic_half_width(OLS_MODEL)[1]


@pytest.mark.parametrize(
    "model",
    [POISSON_GLM, PoissonRegressor(alpha=0).fit(X, CLAIM_COUNTS / EXPOSURE, sample_weight=EXPOSURE)],
    ids=["glm", "sklearn"],
)
def test_rate_model_refits_match_analytic_ratio_interval(model):
    explainer = Explainer(model, X, CLAIM_COUNTS, exposure=EXPOSURE).bootstrap(100)
    pdp = explainer.pdp("a", grid=[1], anchor=0, ratio=True)
    assert_allclose(np.log(pdp.upper / pdp.values), 1.96 * POISSON_GLM.bse["a"], rtol=0.2)


def test_log_target_model_refits_on_log_scale():
    explainer = Explainer(LINEAR_MODEL, X, np.exp(Y), response=np.exp).bootstrap(100)
    pdp = explainer.pdp("a", grid=[1], anchor=0, ratio=True)
    assert_allclose(np.log(pdp.upper / pdp.values), 1.96 * OLS_MODEL.bse["a"], rtol=0.2)


def test_refits_support_multinomial_formula_model():
    model = smf.mnlogit("kind ~ a + b", X.assign(kind=pd.qcut(Y, 3, labels=False))).fit(disp=0)
    pdp = Explainer(model, X, output=1).bootstrap(5).pdp("a", grid=[-1, 0, 1])
    assert np.all(compute_half_width(pdp) > 0.005)
