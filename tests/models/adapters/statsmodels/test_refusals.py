"""Each refused class is named, and the function that its message suggests gives the stated quantity."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.discrete.truncated_model import TruncatedLFPoisson
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.gam.generalized_additive_model import LogitGam
from statsmodels.genmod.qif import QIF
from statsmodels.miscmodels.count import PoissonGMLE
from statsmodels.regression.process_regression import ProcessMLE
from statsmodels.regression.rolling import RollingOLS
from statsmodels.sandbox.regression.gmm import NonlinearIVGMM

from effect_widgets import Explainer
from tests.models.survey_data import DATA, EXOG, X, follow_refusal

pytestmark = pytest.mark.filterwarnings("ignore")


def compute_regression_term(fit):
    return X @ fit.params[["a", "b"]]


CASES = {
    "SARIMAX": (lambda: sm.tsa.SARIMAX(DATA.y, X, trend="c").fit(disp=0), X, compute_regression_term),
    "ARIMA": (lambda: sm.tsa.ARIMA(DATA.y, X, trend="ct").fit(), X, compute_regression_term),
    "RecursiveLS": (lambda: sm.RecursiveLS(DATA.y, EXOG).fit(), EXOG, lambda _: sm.OLS(DATA.y, EXOG).fit().predict()),
    "RollingOLS": (
        lambda: RollingOLS.from_formula("y ~ a", window=50, data=DATA).fit(),
        X,
        lambda _: smf.ols("y ~ a", DATA[-50:]).fit().predict(X),
    ),
    "ConditionalLogit": (
        lambda: ConditionalLogit(DATA.yes, X, groups=DATA.person).fit(disp=0),
        X,
        lambda fit: np.exp(compute_regression_term(fit)),
    ),
    # These two expand each row to one for each class but the last.
    "OrdinalGEE": (lambda: smf.ordinal_gee("grade ~ 0 + a", "person", DATA).fit(), X, lambda fit: fit.predict()[::2]),
    "NominalGEE": (
        lambda: smf.nominal_gee("grade ~ a", "person", DATA).fit(),
        X,
        lambda fit: np.asarray(fit.fittedvalues)[::2],
    ),
    "QIF": (lambda: QIF(DATA.y, EXOG, DATA.person).fit(), EXOG, lambda fit: fit.fittedvalues),
    "PoissonGMLE": (lambda: PoissonGMLE(DATA.visits, EXOG).fit(disp=0), EXOG, lambda fit: EXOG @ fit.params),
    "LogitGam": (
        lambda: LogitGam(DATA.yes, BSplines(X[["a"]], df=[4], degree=[3]), alpha=1).fit(disp=0),
        X,
        lambda fit: fit.predict(),
    ),
    "TruncatedLFPoisson": (
        lambda: TruncatedLFPoisson(DATA.visits + 1, EXOG, exposure=DATA.b).fit(disp=0),
        EXOG,
        lambda fit: np.exp(EXOG @ fit.params) / -np.expm1(-np.exp(EXOG @ fit.params)),
    ),
    "KernelReg": (lambda: sm.nonparametric.KernelReg(DATA.y, X, "cc", bw=[1, 1]), X, lambda model: model.fit()[0]),
}


@pytest.mark.slow
@pytest.mark.parametrize("class_name", CASES)
def test_refusal_names_class_and_working_function(class_name):
    create_fit, table, compute_expected = CASES[class_name]
    fit = create_fit()
    message, explainer = follow_refusal(fit, table)
    assert class_name in message
    assert_allclose(explainer.predictions(), compute_expected(fit), atol=1e-7)


def test_time_series_model_without_regressors_is_refused():
    with pytest.raises(TypeError, match=r"AutoReg, which predicts from earlier values.*lagged values in columns"):
        Explainer(sm.tsa.AutoReg(DATA.y, 1).fit(), X)


def test_smoother_of_transformed_column_is_refused():
    smoother = BSplines(np.log(X[["b"]]), df=[4], degree=[3])
    fit = GLMGam.from_formula("y ~ a", DATA, smoother=smoother).fit()
    with pytest.raises(TypeError, match="exog_smooth="):
        Explainer(fit, X)
    explainer = Explainer(lambda X: fit.predict(X[["a"]], exog_smooth=np.log(X[["b"]])), X)
    assert_allclose(explainer.predictions(), fit.fittedvalues)


def test_nonlinear_gmm_fit_is_accepted():
    design = EXOG.to_numpy()
    model = NonlinearIVGMM(DATA.visits.to_numpy(), design, design, lambda params, exog: np.exp(exog @ params))
    fit = model.fit(np.zeros(3), optim_args={"disp": 0})
    assert_allclose(Explainer(fit, X).predictions(), np.exp(design @ fit.params))


@pytest.mark.slow
def test_process_fit_is_accepted():
    ones = np.ones((len(X), 1))
    model = ProcessMLE(DATA.y.to_numpy(), EXOG.to_numpy(), ones, ones, ones, DATA.year.to_numpy(), DATA.person)
    fit = model.fit(maxiter=1)
    assert_allclose(Explainer(fit, X, DATA.y).predictions(), EXOG @ np.asarray(fit.params)[:3])


def test_user_predict_overrides_refusal_of_base_class():
    class RelativeOdds(ConditionalLogit):
        """A user's subclass that predicts."""

        def predict(self, params, exog):
            return np.exp(exog @ params)

    fit = RelativeOdds(DATA.yes, X, groups=DATA.person).fit(disp=0)
    assert_allclose(Explainer(fit, X).predictions(), np.exp(X @ fit.params))
