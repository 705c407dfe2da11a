"""The linear and network engines against every link and loss that the installed libraries declare."""

import inspect

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import linear_model, svm
from sklearn.base import is_classifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils import all_estimators
from statsmodels.othermod.betareg import BetaModel

from effect_widgets import Explainer
from tests.prediction.engines.declared_functions import (
    GRID,
    Y_BINARY,
    Y_FRACTION,
    Y_LABELS,
    Y_MULTICLASS,
    Y_POSITIVE,
    X,
    Y,
    assert_outputs_match,
    get_predict_method,
)

pytestmark = pytest.mark.filterwarnings("ignore")  # Most fits are too short to converge, or deprecated.
LINKS = sm.families.links
DATA = X.assign(y=Y_FRACTION, yes=Y_BINARY, count=np.rint(Y_POSITIVE**3), group=X.index % 10)


class ClippedLog(LINKS.Log):
    """A link that equals its base class on all the rows."""

    def inverse(self, z):
        return np.exp(np.minimum(z, 2))


def list_link_cases():
    """Return an instance of each statsmodels link, with the engine that serves it."""
    classes = [value for value in vars(LINKS).values() if inspect.isclass(value) and issubclass(value, LINKS.Link)]
    cases = [
        (link_class(), "generic" if issubclass(link_class, LINKS.NegativeBinomial) else "linear")
        for link_class in classes
        if link_class is not LINKS.Link
    ]
    return [
        *cases,
        (LINKS.Power(0.5), "linear"),
        (LINKS.Power(1 / 3), "generic"),
        (LINKS.CDFLink(stats.logistic), "linear"),
        (LINKS.CDFLink(stats.t(3)), "generic"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("link", "engine_name"), list_link_cases(), ids=lambda value: type(value).__name__)
def test_statsmodels_link_matches_predict(link, engine_name):
    family = sm.families.Gaussian(link, check_link=False)
    data = DATA.assign(y=0.45 + DATA.y / 10)
    formula_fit = smf.glm("y ~ a + b * c", data, family=family).fit()
    array_fit = sm.GLM(data.y, sm.add_constant(X), family).fit()
    grid = [value for value in GRID if np.isfinite(formula_fit.predict(X.assign(a=value))).all()]
    assert_outputs_match(formula_fit, formula_fit.predict, engine_name, grid=grid)
    assert_outputs_match(
        array_fit, lambda X: array_fit.predict(sm.add_constant(X, has_constant="add")), engine_name, grid=grid
    )


def test_sqrt_link_squares_negative_scores():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.uniform(0, 3, 300)}).assign(b=lambda X: X.a + rng.uniform(-0.1, 0.1, 300))
    y = (1 + 2 * table.a - 2 * table.b) ** 2 + rng.normal(0, 0.01, 300)
    fit = smf.glm("y ~ a + b", table.assign(y=y), family=sm.families.Gaussian(LINKS.Sqrt(), check_link=False)).fit()
    scores = fit.params["Intercept"] + fit.params["b"] * table.b
    assert fit.predict(table, which="linear").min() > 0 > scores.mean()
    explainer = Explainer(fit, table)
    assert explainer.engine.name == "linear"
    assert_allclose(explainer.pdp("a", grid=[0]).values, np.mean(scores**2))


def test_custom_link_is_declined_although_rows_match():
    fit = smf.glm("y ~ a + b", DATA, family=sm.families.Gaussian(ClippedLog(), check_link=False)).fit()
    assert "ClippedLog" in assert_outputs_match(fit, fit.predict, "generic").reason


STATSMODELS_FITS = {
    "WLS": lambda: smf.wls("y ~ a + b", DATA, weights=Y_POSITIVE).fit(),
    "GLSAR": lambda: smf.glsar("y ~ a + b", DATA, rho=1).fit(),
    "RLM": lambda: smf.rlm("y ~ a + b", DATA).fit(),
    "QuantReg": lambda: smf.quantreg("y ~ a + b", DATA).fit(0.7),
    "MixedLM": lambda: smf.mixedlm("y ~ a + b", DATA, groups="group").fit(),
    "GEE": lambda: smf.gee("count ~ a + b", "group", DATA, family=sm.families.Poisson()).fit(),
    "Logit": lambda: smf.logit("yes ~ a + b", DATA).fit(disp=0),
    "Probit": lambda: smf.probit("yes ~ a + b", DATA).fit(disp=0),
    "Poisson": lambda: smf.poisson("count ~ a + b", DATA).fit(disp=0),
    "NegativeBinomialP": lambda: sm.NegativeBinomialP.from_formula("count ~ a + b", DATA).fit(disp=0),
    "GeneralizedPoisson": lambda: sm.GeneralizedPoisson.from_formula("count ~ a + b", DATA).fit(disp=0),
    "BetaModel": lambda: BetaModel.from_formula("y ~ a + b", DATA, link=LINKS.CLogLog()).fit(disp=0),
    "regularized GLM": lambda: smf.glm("count ~ a + b", DATA, family=sm.families.Poisson()).fit_regularized(alpha=0.1),
}


@pytest.mark.slow
@pytest.mark.parametrize("case_name", STATSMODELS_FITS)
def test_statsmodels_class_matches_predict(case_name):
    fit = STATSMODELS_FITS[case_name]()
    assert_outputs_match(fit, fit.predict, "linear")


def test_glm_of_two_categories_matches_predict():
    data = DATA.assign(answer=np.where(Y_BINARY, "yes", "no"))
    fit = smf.glm("answer ~ a + b", data, family=sm.families.Binomial(LINKS.CLogLog())).fit()
    assert_outputs_match(fit, lambda X: np.column_stack([fit.predict(X), 1 - fit.predict(X)]), "linear")


@pytest.mark.slow
def test_glum_links_match_predict():
    glum = pytest.importorskip("glum")
    names = [name for name in glum.__all__ if name.endswith("Link") and name not in ("Link", "TweedieLink")]
    cases = [(getattr(glum, name)(), "linear") for name in names]
    for link, engine_name in [*cases, (glum.TweedieLink(2), "linear"), (glum.TweedieLink(1.5), "generic")]:
        model = glum.GeneralizedLinearRegressor(family="normal", link=link, alpha=0.01).fit(X, 0.45 + Y_FRACTION / 10)
        assert_outputs_match(model, model.predict, engine_name, grid=GRID[1:-1])


def list_linear_estimators():
    """Return each of scikit-learn's linear estimators, once for each loss or link."""
    estimators = []
    for name, estimator_class in all_estimators(["classifier", "regressor"]):
        is_linear = estimator_class.__module__.startswith("sklearn.linear_model") or name.startswith("Linear")
        if is_linear and name != "RANSACRegressor":
            estimators.append(estimator_class())
    for estimator_class, name in [
        (linear_model.SGDClassifier, "loss"),
        (linear_model.SGDRegressor, "loss"),
        (linear_model.TweedieRegressor, "link"),
    ]:
        values = sorted(estimator_class._parameter_constraints[name][0].options)
        estimators += [estimator_class(**{name: value}) for value in values]
    return estimators


@pytest.mark.slow
@pytest.mark.parametrize("estimator", list_linear_estimators(), ids=repr)
def test_sklearn_linear_estimator_matches_predict(estimator):
    if is_classifier(estimator):
        targets = [Y_BINARY, Y_MULTICLASS]
    elif "MultiTask" in repr(estimator):
        targets = [np.column_stack([Y, X.b])]
    else:
        targets = [Y_POSITIVE]
    if "max_subpopulation" in estimator.get_params():
        estimator.set_params(max_subpopulation=50)
    for y in targets:
        assert_outputs_match(estimator.fit(X, y), get_predict_method(estimator), "linear")


@pytest.mark.parametrize(("loss", "class_count"), [("modified_huber", 2), ("modified_huber", 3), ("log_loss", 3)])
def test_declared_link_holds_between_saturated_rows(loss, class_count):
    table = pd.DataFrame({"a": np.repeat([-900.0, 900.0], 30)})
    model = linear_model.SGDClassifier(loss).fit(table, np.arange(60) % class_count)
    score_count = len(model.coef_)
    model.coef_[:, 0] = [1, -1, 0][:score_count]
    model.intercept_[:] = [-2, -2, -500][:score_count]
    assert_outputs_match(model, model.predict_proba, "linear", table, grid=[-2.5, -0.5, 0.5, 1.5], categorical=False)


@pytest.mark.parametrize(
    ("y", "reason"), [(Y_BINARY, "how a linear SVC computes probabilities"), (Y_MULTICLASS, "pairs of classes")]
)
def test_linear_svc_with_probabilities_is_declined(y, reason):
    model = svm.SVC(kernel="linear", probability=True).fit(X, y)
    assert reason in assert_outputs_match(model, model.predict_proba, "generic").reason


def list_network_cases():
    regressors = [MLPRegressor()]
    if "loss" in MLPRegressor._parameter_constraints:
        losses = sorted(MLPRegressor._parameter_constraints["loss"][0].options)
        regressors = [MLPRegressor(loss=loss) for loss in losses]
    classifier_cases = [(MLPClassifier(), y) for y in (Y_BINARY, Y_MULTICLASS, Y_LABELS)]
    return [*((regressor, Y_POSITIVE) for regressor in regressors), *classifier_cases]


@pytest.mark.parametrize(("estimator", "y"), list_network_cases())
def test_network_output_activation_matches_predict(estimator, y):
    estimator.set_params(hidden_layer_sizes=[5], max_iter=5, random_state=0).fit(X, y)
    assert_outputs_match(estimator, get_predict_method(estimator), "network")
