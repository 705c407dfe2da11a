"""The outputs of statsmodels' model families, and the hints for unsupported ones."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import logit
from statsmodels.discrete.truncated_model import HurdleCountModel, TruncatedLFPoisson
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

from effect_widgets import Explainer
from tests.models import survey_data
from tests.models.claims_data import CLAIMS, DATA, DAYS, GLM, GRID, PROPORTIONS, PURCHASES, X, compute_observed_mean
from tests.support.references import compute_ice_by_column

EXOG = sm.add_constant(X)
SURVEY = survey_data.DATA


def test_binomial_fit_on_strings_names_class():
    data = X.assign(buy=PURCHASES)
    fit = smf.glm("buy ~ a", data, family=sm.families.Binomial()).fit()
    # statsmodels predicts the first class, which is "no".
    negative_probabilities = compute_ice_by_column(fit.predict, X, "a", GRID)
    explainer = Explainer(fit, X, data.buy)
    assert explainer.pdp("a").output_label == "probability of buy = yes"
    assert_allclose(explainer.for_output("no").ice("a", grid=GRID).values, negative_probabilities)
    assert_allclose(explainer.for_output("yes").ice("a", grid=GRID).values, 1 - negative_probabilities)
    assert_allclose(Explainer(fit, X, response="link").ice("a", grid=GRID).values, logit(1 - negative_probabilities))
    assert compute_observed_mean(explainer) == pytest.approx((data.buy == "yes").mean())

    integer_label_fit = smf.logit("buy ~ a", data.assign(buy=1 * (data.buy == "yes"))).fit(disp=0)
    assert Explainer(integer_label_fit, X).pdp("a").output_label == "probability of buy"


@pytest.mark.filterwarnings("ignore")
def test_count_and_beta_families_match_predict():
    for model, link_function in (
        (sm.NegativeBinomial(CLAIMS, EXOG), np.log),
        (sm.ZeroInflatedPoisson(CLAIMS, EXOG), np.log),
        (BetaModel(PROPORTIONS, EXOG), logit),
    ):
        fit = model.fit(disp=0)
        expected = compute_ice_by_column(fit.predict, EXOG, "a", GRID)
        for table in (EXOG, X, X[["b", "a"]]):
            assert_allclose(Explainer(fit, table).ice("a", grid=GRID).values, expected)
        assert_allclose(Explainer(fit, X, response="link").ice("a", grid=GRID).values, link_function(expected))


@pytest.mark.filterwarnings("ignore")
def test_zero_inflated_fit_receives_inflation_columns():
    fit = sm.ZeroInflatedPoisson(CLAIMS * (X.b < 1), EXOG, exog_infl=EXOG[["const", "b"]]).fit(disp=0)
    expected = compute_ice_by_column(lambda X: fit.predict(X, exog_infl=X[["const", "b"]]), EXOG, "b", GRID)
    assert_allclose(Explainer(fit, X).ice("b", grid=GRID).values, expected)


@pytest.mark.filterwarnings("ignore")
def test_disjoint_inflation_columns_raise_with_working_hint():
    fit = sm.ZeroInflatedPoisson(CLAIMS, EXOG[["const", "a"]], exog_infl=EXOG[["b"]]).fit(disp=0)
    with pytest.raises(ValueError, match=r"lambda X: fit\.predict\(X\[count_columns\], exog_infl"):
        Explainer(fit, EXOG)
    explainer = Explainer(lambda X: fit.predict(X[["const", "a"]], exog_infl=X[["b"]]), EXOG)
    assert explainer.summary("b").importance > 0


@pytest.mark.filterwarnings("ignore")
def test_multinomial_and_ordinal_fits_name_classes():
    grade = pd.qcut(PROPORTIONS, 3, labels=["low", "mid", "high"]).rename("grade")
    for fit, table in ((sm.MNLogit(grade, EXOG).fit(disp=0), EXOG), (OrderedModel(grade, X).fit(disp=0), X)):
        explainer = Explainer(fit, X, grade, output="high")
        assert_allclose(explainer.predictions(), fit.predict(table)[2])
        assert explainer.pdp("a").output_label == "probability of grade = high"
        assert compute_observed_mean(explainer) == pytest.approx(1 / 3)


@pytest.mark.filterwarnings("ignore")
def test_proportional_hazards_fit_raises_with_working_hint():
    fit = smf.phreg("wage ~ a", DATA).fit()
    with pytest.raises(TypeError, match=r"lambda X: fit\.predict\(exog=X, pred_type='hr'\)\.predicted_values"):
        Explainer(fit, X)
    hazard_ratios = Explainer(lambda X: fit.predict(exog=X, pred_type="hr").predicted_values, X).predictions()
    assert_allclose(hazard_ratios, np.exp(fit.params[0] * X.a))


@pytest.mark.filterwarnings("ignore")
def test_glm_predicts_after_remove_data():
    fit = sm.GLM(CLAIMS, EXOG, family=sm.families.Poisson(), exposure=DAYS).fit()
    fit.remove_data()
    assert_allclose(Explainer(fit, EXOG).predictions(), GLM.predict(X))


@pytest.mark.filterwarnings("ignore")
def test_mixed_model_notes_fixed_effects_only():
    groups = np.arange(1500) % 9
    fit = smf.mixedlm("wage ~ a", DATA.assign(g=groups), groups="g").fit()
    assert "fixed effects only" in Explainer(fit, X.assign(g=groups)).pdp("g").notes[0]


def create_smoother():
    return BSplines(SURVEY[["b"]], df=[5], degree=[3])


def test_additive_model_takes_linear_and_smoothed_columns():
    table = SURVEY[["b", "kind", "a"]]
    grid = [1.2, 1.8]
    formula_fit = GLMGam.from_formula("y ~ a + kind", SURVEY, smoother=create_smoother(), alpha=[1]).fit()
    frame_fit = GLMGam(SURVEY.y, survey_data.EXOG[["const", "a"]], smoother=create_smoother()).fit()
    for fit, predict in (
        (formula_fit, lambda X: formula_fit.predict(X, exog_smooth=X[["b"]])),
        (frame_fit, lambda X: frame_fit.predict(sm.add_constant(X[["a"]]), exog_smooth=X[["b"]])),
    ):
        expected = compute_ice_by_column(predict, table, "b", grid)
        assert_allclose(Explainer(fit, table).ice("b", grid=grid).values, expected)


SURVEY_FITS = {
    "Bayesian mixed GLM": lambda: sm.BinomialBayesMixedGLM.from_formula(
        "yes ~ a + kind", {"year": "0 + C(year)"}, SURVEY
    ).fit_vb(),
    "zero-inflated formula": lambda: sm.ZeroInflatedPoisson.from_formula(
        "visits ~ a + kind", SURVEY, exog_infl=survey_data.EXOG[["const", "a"]]
    ).fit(disp=0),
    "hurdle": lambda: HurdleCountModel(SURVEY.visits, survey_data.EXOG).fit(disp=0),
    "robust": lambda: smf.rlm("y ~ a + kind", SURVEY).fit(),
    "regularized": lambda: smf.ols("y ~ a + kind", SURVEY).fit_regularized(alpha=0.1),
    "one Series": lambda: sm.OLS(SURVEY.y, SURVEY.a).fit(),
    "array GAM": lambda: GLMGam(SURVEY.y, smoother=create_smoother()).fit(),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case_name", SURVEY_FITS)
def test_predictions_equal_those_for_training_design(case_name):
    fit = SURVEY_FITS[case_name]()
    assert_allclose(Explainer(fit, SURVEY[["kind", "b", "a"]]).predictions(), fit.predict())


@pytest.mark.filterwarnings("ignore")
def test_generalized_poisson_predicts_one_unit_of_exposure():
    fit = sm.GeneralizedPoisson(SURVEY.successes, survey_data.EXOG, exposure=SURVEY.trials).fit(disp=0)
    assert_allclose(Explainer(fit, survey_data.X).predictions(), np.exp(survey_data.EXOG @ fit.params[:3]))


@pytest.mark.filterwarnings("ignore")
def test_truncated_model_is_compared_with_rows_above_truncation():
    fit = TruncatedLFPoisson(SURVEY.visits, survey_data.EXOG).fit(disp=0)
    observed = Explainer(fit, survey_data.X, SURVEY.visits).observed("a", bins=1)
    assert observed.output_label == "visits, given that it exceeds 0"
    assert observed.values[0] == pytest.approx(SURVEY.visits[SURVEY.visits > 0].mean())
    assert observed.left_out == (SURVEY.visits == 0).sum()


def test_multinomial_fit_keeps_negative_labels():
    grade = SURVEY.grade - 1
    explainer = Explainer(sm.MNLogit(grade, survey_data.EXOG).fit(disp=0), survey_data.X, grade, output=-1)
    assert compute_observed_mean(explainer) == pytest.approx((grade == -1).mean())


def test_quantile_fit_names_its_quantile():
    fit = sm.QuantReg(SURVEY.y, survey_data.EXOG).fit(q=0.9)
    assert Explainer(fit, survey_data.X).pdp("a").output_label == "0.9 quantile of y"
