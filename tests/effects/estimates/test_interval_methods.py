import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from effect_widgets import Explainer
from tests.effects.estimates.survey_data import DATA, NUMERIC_X, X

DESIGN = sm.add_constant(NUMERIC_X)
VALUE_COLUMNS = ["estimate", "std_error", "lower", "upper"]


def get_test_values(contrast_test, alpha=0.05):
    return np.column_stack([contrast_test.effect, contrast_test.sd, contrast_test.conf_int(alpha)])


@pytest.mark.parametrize(
    ("model_class", "outcome"),
    [(sm.Logit, "event"), (sm.Probit, "event"), (sm.Poisson, "visits"), (sm.NegativeBinomial, "visits")],
)
def test_slopes_match_get_margeff(model_class, outcome):
    fit = model_class(DATA[outcome], DESIGN).fit(disp=0, maxiter=200)
    expected = fit.get_margeff()
    actual = Explainer(fit, NUMERIC_X).estimate_effects(change="slope")
    assert set(actual["change"]) == {"slope"}
    assert_allclose(actual["estimate"], expected.margeff, rtol=1e-5)
    assert_allclose(actual["std_error"], expected.margeff_se, rtol=1e-5)
    assert_allclose(actual[["lower", "upper"]], expected.conf_int(), rtol=1e-4)


def test_dummy_contrast_matches_get_margeff():
    fit = sm.Logit(DATA.event, DESIGN).fit(disp=0, cov_type="HC1")
    expected = fit.get_margeff(dummy=True)
    actual = Explainer(fit, NUMERIC_X).estimate_effects("treated").iloc[0]
    assert actual["change"] == "0 → 1"
    assert actual["estimate"] == pytest.approx(expected.margeff[-1], rel=1e-9)
    assert actual["std_error"] == pytest.approx(expected.margeff_se[-1], rel=1e-7)


@pytest.mark.parametrize("output", [0, 2])
def test_multinomial_slopes_match_get_margeff(output):
    fit = sm.MNLogit(DATA.grade, DESIGN).fit(disp=0)
    expected = fit.get_margeff()
    actual = Explainer(fit, NUMERIC_X, output=output).estimate_effects(change="slope")
    assert_allclose(actual["estimate"], expected.margeff[:, output], rtol=1e-5)
    assert_allclose(actual["std_error"], expected.margeff_se[:, output], rtol=1e-3)


@pytest.mark.parametrize(
    "fit_options",
    [
        {},
        {"cov_type": "HC3"},
        {"cov_type": "cluster", "cov_kwds": {"groups": DATA.clinic}, "use_t": True},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 4}},
    ],
)
def test_group_slopes_match_t_test(fit_options):
    fit = smf.wls("y ~ x * region + treated", DATA, weights=DATA.age).fit(**fit_options)
    north = "x:region[T.north]"
    west = "x:region[T.west]"
    expected = get_test_values(fit.t_test(f"x, x + {north}, x + {west}, {north}, {west}"), alpha=0.1)
    actual = Explainer(fit, X).estimate_effects("x", change=1, by="region", confidence_level=0.9)
    assert actual["group"].tolist() == ["east", "north", "west", "north", "west"]
    assert actual["reference_group"].tolist() == [None, None, None, "east", "east"]
    assert set(actual["interval_method"]) == {f"delta method ({fit.cov_type})"}
    assert_allclose(actual[VALUE_COLUMNS], expected, rtol=1e-9)


def test_category_contrasts_match_coefficients():
    fit = smf.ols("y ~ region + x", DATA).fit()
    actual = Explainer(fit, X).estimate_effects("region")
    assert actual["change"].tolist() == ["east → north", "east → west"]
    assert_allclose(actual[VALUE_COLUMNS], get_test_values(fit.t_test(np.eye(4)[1:3])), rtol=1e-9)


def test_rate_ratio_matches_exponentiated_interval():
    fit = smf.glm("visits ~ treated + x", DATA, family=sm.families.Poisson(), exposure=DATA.age).fit()
    actual = Explainer(fit, X).estimate_effects("treated", ratio=True).iloc[0]
    expected = np.exp([fit.params["treated"], *fit.conf_int().loc["treated"]])
    assert_allclose(actual[["estimate", "lower", "upper"]].astype(float), expected, rtol=1e-9)


def test_risk_ratio_matches_closed_form():
    """Katz's standard error of the log of a ratio of two proportions."""
    fit = smf.logit("event ~ treated", DATA).fit(disp=0)
    risks, counts = DATA.groupby("treated").event.agg(["mean", "size"]).to_numpy().T
    actual = Explainer(fit, X).estimate_effects("treated", ratio=True).iloc[0]
    assert actual["estimate"] == pytest.approx(risks[1] / risks[0])
    assert actual["std_error"] / actual["estimate"] == pytest.approx(np.sqrt(np.sum((1 - risks) / risks / counts)))


def test_additive_model_has_no_difference_between_groups():
    fit = smf.ols("y ~ x + region", DATA).fit()
    differences = Explainer(fit, X).estimate_effects("x", change="slope", by="region").dropna(subset="reference_group")
    assert len(differences) == 2
    assert (differences[VALUE_COLUMNS] == 0).all(axis=None)


def test_refits_are_made_once_on_demand():
    fit_sizes = []

    class CountingRegression(LinearRegression):
        def fit(self, X, y):
            fit_sizes.append(len(X))
            return super().fit(X, y)

    explainer = Explainer(CountingRegression().fit(NUMERIC_X, DATA.y), NUMERIC_X, DATA.y)
    effects = explainer.estimate_effects(change=1)
    fit_count = len(fit_sizes)
    explainer.estimate_effects("x")
    assert len(fit_sizes) == fit_count
    assert fit_sizes.count(len(X) // 2) == 20
    assert set(effects["interval_method"]) == {"20 refits"}


def test_refit_errors_are_near_least_squares_errors():
    expected = sm.OLS(DATA.y, DESIGN).fit(cov_type="HC1").bse[["x", "age", "treated"]]
    explainer = Explainer(LinearRegression().fit(NUMERIC_X, DATA.y), NUMERIC_X, DATA.y).bootstrap(100)
    actual = explainer.estimate_effects(["x", "age", "treated"], change=1)
    assert_allclose(actual["std_error"], expected, rtol=0.2)


def fit_first_half():
    return LinearRegression().fit(NUMERIC_X[:200], DATA.y[:200])


@pytest.mark.parametrize(
    ("create_explainer", "expected_text"),
    [
        (lambda: Explainer(lambda X: 2 * X.x, X, DATA.y), "fit="),
        (lambda: Explainer(fit_first_half(), NUMERIC_X), "needs y"),
        (lambda: Explainer(fit_first_half(), NUMERIC_X[200:], DATA.y[200:]), "train="),
        (lambda: Explainer([fit_first_half(), fit_first_half()], NUMERIC_X, DATA.y), "list"),
    ],
)
def test_interval_is_nan_with_reason(create_explainer, expected_text):
    effect = create_explainer().estimate_effects("x").iloc[0]
    assert effect["estimate"] > 0
    assert pd.isna(effect[["std_error", "lower", "upper"]]).all()
    assert effect["interval_method"].startswith("none: ")
    assert expected_text in effect["interval_method"]
