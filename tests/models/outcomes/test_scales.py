"""Response functions, rates and ratios: the values, and the labels that name their scale."""

import lightgbm
import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

from effect_widgets import Explainer
from tests.models.claims_data import (
    CLAIMS,
    DATA,
    DAYS,
    GLM,
    GRID,
    SKLEARN_ON_RATES,
    WAGE,
    XGBOOST_OPTIONS,
    XGBOOST_WITH_MARGIN,
    X,
    compute_observed_mean,
    fit_poisson_glm,
)
from tests.support.references import compute_ice_by_column
from tests.support.widgets import collect_html, find_mark

XGBOOST_ON_RATES = xgboost.XGBRegressor(**XGBOOST_OPTIONS).fit(X, CLAIMS / DAYS, sample_weight=DAYS)
LIGHTGBM_WITH_INIT_SCORE = lightgbm.LGBMRegressor(objective="poisson", learning_rate=0.5, max_depth=2, verbose=-1).fit(
    X, CLAIMS, init_score=np.log(DAYS)
)


def test_response_function_applies_to_predictions_and_outcomes():
    model = lightgbm.LGBMRegressor(n_estimators=20, verbose=-1).fit(X, np.log(WAGE))
    expected = np.exp(compute_ice_by_column(model.predict, X, "a", GRID)).mean(axis=0)
    for y, expected_label in ((WAGE, "wage"), (np.log(WAGE).rename("logwage"), "exp(logwage)")):
        explainer = Explainer(model, X, y, response=np.exp)
        pdp = explainer.pdp("a", grid=GRID)
        assert_allclose(pdp.values, expected)
        assert pdp.output_label == expected_label
        assert pdp.notes == ()
        assert explainer.engine.name == "tree"
        assert compute_observed_mean(explainer) == pytest.approx(WAGE.mean())
        assert explainer.ceteris_paribus("a", 3).observed == pytest.approx(WAGE[3])
    assert Explainer(model, X, response=lambda score: 10**score).pdp("a").output_label == "transformed prediction"
    for response, message in ((np.mean, "each prediction into one number"), (float, "must take an array")):
        with pytest.raises(ValueError, match=message):
            Explainer(model, X, response=response)


@pytest.mark.parametrize(
    ("y", "response", "expected_label"),
    [
        (np.log(WAGE.round(2)), np.exp, "wage"),
        (np.log10(WAGE.round(2)), lambda values: 10**values, "wage"),
        (np.sqrt(WAGE.round(2)), np.square, "wage"),
        (np.log(WAGE), np.exp, "wage (unlogged)"),
        (np.log(WAGE.round(2)).rename("lwage"), np.exp, "lwage (unlogged)"),
        (np.log(WAGE.round(2)).rename("wage_log"), np.exp, "exp(wage_log)"),
        (np.log(WAGE).round(1).rename("magnitude"), np.exp, "exp(magnitude)"),
        (np.log(WAGE).to_numpy(), np.exp, "exp(prediction)"),
    ],
)
def test_label_of_transformed_y_does_not_repeat_its_stale_name(y, response, expected_label):
    explainer = Explainer(LinearRegression().fit(X, y), X, y, response=response)
    assert explainer.pdp("a").output_label == expected_label
    assert compute_observed_mean(explainer) == pytest.approx(response(y).mean())


def test_formula_identifies_column_of_logged_y():
    fit = smf.ols("np.log(wage) ~ a + b", DATA).fit()
    assert Explainer(fit, X, np.log(WAGE), response=np.exp).pdp("a").output_label == "wage"


def test_log_target_scale_matches_output_label():
    regressor = TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp).fit(X, WAGE)
    fit = smf.ols("np.log(wage) ~ a + b", DATA).fit()
    log_predictions = compute_ice_by_column(fit.predict, X, "a", GRID)
    for explainer, expected_label, expected_values in (
        (Explainer(regressor, X, WAGE, response="link"), "log of wage", log_predictions),
        (Explainer(fit, X, WAGE), "log(wage)", log_predictions),
        (Explainer(fit, X, WAGE, response=np.exp), "wage", np.exp(log_predictions)),
    ):
        ice = explainer.ice("a", grid=GRID)
        assert_allclose(ice.values, expected_values)
        assert ice.output_label == expected_label
        assert ice.notes == ()
    assert compute_observed_mean(Explainer(fit, X, WAGE)) == pytest.approx(np.log(WAGE).mean())


def test_response_is_in_label_if_raw_y_has_no_name():
    fit = smf.ols("np.log(wage) ~ a", DATA).fit()
    explainer = Explainer(fit, X, WAGE.to_numpy(), response=np.exp)
    assert explainer.pdp("a").output_label == "exp(log(wage))"
    assert compute_observed_mean(explainer) == pytest.approx(WAGE.mean())


def test_quantile_of_transformed_outcome_keeps_both_in_labels():
    fit = smf.quantreg("np.log(wage) ~ a", DATA).fit(q=0.9)
    for y in (None, WAGE, np.log(WAGE)):
        pdp = Explainer(fit, X, y).pdp("a")
        assert (pdp.output_label, pdp.quantity_label) == ("0.9 quantile of log(wage)", "log(wage)")
    pdp = Explainer(fit, X, response=np.exp).pdp("a")
    assert (pdp.output_label, pdp.quantity_label) == ("exp(0.9 quantile of log(wage))", "exp(log(wage))")


def test_unknown_target_transform_requires_response_function():
    model = TransformedTargetRegressor(LinearRegression(), func=np.sqrt, inverse_func=np.square).fit(X, WAGE)
    with pytest.raises(ValueError, match="give response a function"):
        Explainer(model, X, response="link")
    assert_allclose(Explainer(model, X, response=np.sqrt).predictions(), model.regressor_.predict(X))


@pytest.mark.parametrize(
    ("model", "exposure", "predict_rate"),
    [
        (GLM, None, GLM.predict),
        (fit_poisson_glm(offset=np.log(DAYS)), None, GLM.predict),
        (sm.Poisson(CLAIMS, sm.add_constant(X), exposure=DAYS).fit(disp=0), None, GLM.predict),
        (lambda X: GLM.predict(X) * X.days, "days", GLM.predict),
        (XGBOOST_WITH_MARGIN, DAYS, lambda X: XGBOOST_WITH_MARGIN.predict(X, base_margin=np.zeros(len(X)))),
        (XGBOOST_ON_RATES, DAYS, XGBOOST_ON_RATES.predict),
        (LIGHTGBM_WITH_INIT_SCORE, "days", LIGHTGBM_WITH_INIT_SCORE.predict),
        (SKLEARN_ON_RATES, DAYS.to_numpy(), SKLEARN_ON_RATES.predict),
    ],
)
def test_exposure_converts_predictions_and_outcomes_to_rates(model, exposure, predict_rate):
    table = X.join(DAYS) if isinstance(exposure, str) else X
    explainer = Explainer(model, table, CLAIMS, exposure=exposure)
    rates = compute_ice_by_column(predict_rate, X, "a", GRID)
    pdp = explainer.pdp("a", grid=GRID)
    assert_allclose(pdp.values, np.average(rates, axis=0, weights=DAYS), rtol=1e-5)
    assert pdp.output_label in ("claims per unit of days", "claims per unit of exposure")
    assert pdp.notes == ()
    assert explainer.features == ["a", "b"]
    assert compute_observed_mean(explainer) == pytest.approx(CLAIMS.sum() / DAYS.sum())
    assert explainer.m_plot("a", bins=1).values[0] == pytest.approx(compute_observed_mean(explainer), rel=0.03)
    assert_allclose(explainer.ceteris_paribus("a", table[:1], grid=GRID).values, rates[0], rtol=1e-5)
    if not callable(model):
        link_scale_ice = Explainer(model, table, CLAIMS, exposure=exposure, response="link").ice("a", grid=GRID)
        assert_allclose(link_scale_ice.values, np.log(rates), atol=1e-5)
        assert link_scale_ice.output_label.startswith("log of claims per unit")
        assert link_scale_ice.notes == ()


def test_invalid_exposure_is_rejected():
    for model, exposure, message in (
        (XGBOOST_WITH_MARGIN, DAYS, "needs y too"),
        (GLM, -DAYS, "exposure must be finite and not negative"),
        (GLM, "years", "Unknown column for exposure"),
        (LogisticRegression().fit(X, CLAIMS > 3), DAYS, "use sample_weight"),
    ):
        with pytest.raises(ValueError, match=message):
            Explainer(model, X, exposure=exposure)


def test_glm_ratios_equal_exponentiated_coefficients():
    explainer = Explainer(GLM, X, CLAIMS)
    options = {"anchor": 0, "ratio": True}
    expected = np.exp(GLM.params["a"] * np.array(GRID))
    curves = {
        "pdp": explainer.pdp("a", grid=GRID, **options),
        "ice": explainer.ice("a", grid=GRID, **options),
        "ale": explainer.ale("a", bins=GRID, **options),
        "ceteris_paribus": explainer.ceteris_paribus("a", 4, grid=GRID, **options),
        "groups": explainer.groups("a", "b", grid=GRID, **options)[0].curve,
    }
    for curve in curves.values():
        assert_allclose(curve.values, np.broadcast_to(expected, curve.values.shape))
    assert curves["ceteris_paribus"].predicted == pytest.approx(GLM.predict(X)[4])

    bin_totals = DATA.groupby(X.a > 0)[["claims", "days"]].sum()
    bin_rates = bin_totals.claims / bin_totals.days
    observed = explainer.observed("a", bins=[-9, 0, 9], anchor=-5, ratio=True)
    assert_allclose(observed.values, bin_rates / bin_rates[False])


def test_ratio_requires_anchor_and_positive_response():
    with pytest.raises(ValueError, match="needs an anchor"):
        Explainer(GLM, X, CLAIMS).pdp("a", ratio=True)
    with pytest.raises(ValueError, match="need positive values"):
        Explainer(lambda X: X.a, X).pdp("a", anchor=0, ratio=True)
    with pytest.raises(ValueError, match="use response='auto'"):
        Explainer(GLM, X, response="link").pdp("a", anchor=0, ratio=True)


def test_widget_displays_observed_rates_and_ratios(make_widget):
    widget = make_widget({"glm": GLM, "booster": XGBOOST_WITH_MARGIN}, X, CLAIMS)
    assert {"m_plot", "observed"} <= set(widget.results)
    assert widget.figure.axes[1].label == "claims per unit of exposure"
    widget.anchor = 0
    widget.ratio = True
    widget.at = 1
    assert widget.wait().figure.axes[1].label == "claims per unit of exposure: ratio to a = 0"
    pdp_mark = find_mark(widget, "pdp-0")
    assert_allclose(pdp_mark.y, np.exp(GLM.params["a"] * pdp_mark.x))
    assert f"PDP, glm:</b> {np.exp(GLM.params['a']):.4g}" in collect_html(widget)
