"""The engine for linear models and GLMs, alone and after affine or polynomial steps."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.svm import SVR

from effect_widgets import Explainer
from tests.prediction.engines import pipeline_data
from tests.prediction.engines.exactness import (
    FORMULA_DATA,
    Y_MULTICLASS,
    Y_MULTIOUTPUT,
    X,
    Y,
    assert_engine_is_exact,
    assert_estimator_is_exact,
    make_one_hot_pipeline,
    make_scaled_pipeline,
)
from tests.support.references import compute_ice_by_column

PIPELINE_CASES = {
    "PCA": (make_pipeline(PCA(3, whiten=True), linear_model.Ridge()), Y),
    "SVD and scaler": (
        make_scaled_pipeline(TruncatedSVD(3), MinMaxScaler(), linear_model.LogisticRegression()),
        Y_MULTICLASS,
    ),
    "cubic": (make_pipeline(PolynomialFeatures(3), StandardScaler(), linear_model.Ridge()), Y_MULTIOUTPUT),
    "interactions": (
        make_one_hot_pipeline(
            make_pipeline(PolynomialFeatures(interaction_only=True), linear_model.PoissonRegressor())
        ),
        np.exp(Y / 4),
    ),
    "linear SVR": (make_scaled_pipeline(SVR(kernel="linear")), Y),
}


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (linear_model.Lasso(0.01), np.column_stack([pipeline_data.Y, -pipeline_data.Y])),
        (linear_model.GammaRegressor(), np.exp(pipeline_data.Y / 4)),
        (linear_model.TweedieRegressor(power=0), pipeline_data.Y),
        (linear_model.LogisticRegression(), pipeline_data.Y > 0),
        (linear_model.LogisticRegression(), pd.qcut(pipeline_data.Y, 3, labels=False)),
        (linear_model.SGDClassifier("log_loss", alpha=0.1), pd.qcut(pipeline_data.Y, 3, labels=False)),
    ],
)
def test_linear_engine_matches_linear_models_and_glms(model, y):
    table = pipeline_data.X[["a", "c"]]
    grid = [-2, 0.5]
    explainer = Explainer(model.fit(table, y), table)
    assert explainer.engine.name == "linear"
    predict = getattr(model, "predict_proba", model.predict)
    expected = compute_ice_by_column(predict, table, "a", grid).reshape(len(table), len(grid), -1)
    assert_allclose(explainer.for_output(explainer.outputs[-1]).ice("a", grid=grid).values, expected[..., -1])


@pytest.mark.parametrize("case_name", PIPELINE_CASES)
def test_linear_engine_matches_pipeline(case_name):
    estimator, y = PIPELINE_CASES[case_name]
    assert_estimator_is_exact(estimator, y, "linear")


def test_linear_engine_matches_statsmodels_without_formula():
    fit = sm.GLM(FORMULA_DATA["count"], sm.add_constant(X), sm.families.Poisson()).fit()
    assert_engine_is_exact(fit, lambda X: fit.predict(sm.add_constant(X, has_constant="add")), X, "linear")
