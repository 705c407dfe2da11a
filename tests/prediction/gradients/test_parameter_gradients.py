import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.sandbox.regression.gmm import IV2SLS

from effect_widgets import Explainer
from tests.effects.estimates.survey_data import DATA, X

PAIR = X[["x", "treated"]]
DESIGN = sm.add_constant(PAIR)


def compute_reference_error(fit, compute_estimate):
    """Apply the delta method to a function of the parameters, by central differences."""
    parameters = np.asarray(fit.params)
    steps = 1e-6 * np.eye(len(parameters))
    gradient = np.array([compute_estimate(parameters + step) - compute_estimate(parameters - step) for step in steps])
    return np.sqrt(gradient @ np.asarray(fit.cov_params()) @ gradient) / 2e-6


def get_engine_name(explainer):
    return type(explainer.scope.handle.predictor.parameter_gradients.engine).__name__


def test_ordered_model_uses_finite_differences():
    fit = OrderedModel.from_formula("grade ~ x + treated", DATA).fit(method="bfgs", disp=0)
    explainer = Explainer(fit, X, output=1)

    def compute_estimate(parameters):
        start, stop = (fit.model.predict(parameters, PAIR.assign(x=x).to_numpy())[:, 1].mean() for x in (0, 2))
        return stop - start

    actual = explainer.estimate_effects("x", change=(0, 2))["std_error"][0]
    assert actual == pytest.approx(compute_reference_error(fit, compute_estimate), rel=1e-5)
    assert get_engine_name(explainer) == "FiniteDifferenceGradients"


def test_zero_inflated_error_includes_both_parts():
    fit = sm.ZeroInflatedPoisson(DATA.visits, DESIGN, exog_infl=DESIGN).fit(disp=0, maxiter=300)

    def compute_estimate(parameters):
        start, stop = (DESIGN.assign(treated=value).to_numpy() for value in (0, 1))
        return np.mean(fit.model.predict(parameters, stop, stop) - fit.model.predict(parameters, start, start))

    actual = Explainer(fit, PAIR).estimate_effects("treated")["std_error"][0]
    assert actual == pytest.approx(compute_reference_error(fit, compute_estimate), rel=1e-5)


def test_response_function_enters_gradient():
    fit = sm.OLS(DATA.y, DESIGN).fit()
    explainer = Explainer(fit, PAIR, response=np.exp)

    def compute_estimate(parameters):
        return np.mean(np.exp(DESIGN.assign(x=X.x + 1) @ parameters) - np.exp(DESIGN @ parameters))

    actual = explainer.estimate_effects("x", change=1)["std_error"][0]
    assert actual == pytest.approx(compute_reference_error(fit, compute_estimate), rel=1e-6)
    assert get_engine_name(explainer) == "SingleIndexGradients"


def test_derived_and_dummy_columns_enter_gradient():
    table = X[["x"]].assign(x_squared=X.x**2, **{f"region_{name}": 1.0 * (X.region == name) for name in set(X.region)})
    fit = sm.OLS(DATA.y, table).fit()
    effects = Explainer(fit, table).estimate_effects(change={"x": (1, 3), "region": ("east", "west")})
    expected = fit.t_test("2 * x + 8 * x_squared, region_west - region_east")
    assert effects["std_error"].tolist() == pytest.approx(expected.sd)


def test_link_scale_gives_coefficient():
    fit = smf.logit("event ~ x + treated", DATA).fit(disp=0)
    effect = Explainer(fit, X, response="link").estimate_effects("treated").iloc[0]
    assert [effect["estimate"], effect["std_error"]] == pytest.approx([fit.params["treated"], fit.bse["treated"]])


def test_constrained_coefficient_has_no_error():
    fit = smf.glm("y ~ x + treated", DATA).fit_constrained("treated = 1")
    effects = Explainer(fit, X).estimate_effects(["x", "treated"], change=1)
    assert effects["std_error"].tolist() == pytest.approx([fit.bse["x"], 0], abs=1e-9)


def test_penalized_fit_has_no_delta_method():
    fit = sm.Logit(DATA.event, DESIGN).fit_regularized(alpha=5, disp=0)
    assert "delta" not in Explainer(fit, PAIR).estimate_effects("x")["interval_method"][0]


@pytest.mark.parametrize(
    ("create_model", "formula"), [(smf.ols, "y ~ x + treated"), (smf.logit, "event ~ x + treated")]
)
def test_explainer_groups_cluster_the_covariance(create_model, formula):
    expected = create_model(formula, DATA).fit(disp=0, cov_type="cluster", cov_kwds={"groups": DATA.clinic})
    fit = create_model(formula, DATA).fit(disp=0)
    shuffled = DATA.sample(frac=1, random_state=0)
    explainer = Explainer(fit, shuffled[["x", "treated", "clinic"]], groups="clinic", response="link")
    effect = explainer.estimate_effects("treated").iloc[0]
    assert effect["interval_method"] == "delta method (cluster)"
    assert effect["std_error"] == pytest.approx(expected.bse["treated"])


def test_groups_of_other_rows_give_no_independent_interval():
    fit = smf.ols("y ~ x", DATA[:200]).fit()
    effect = Explainer(fit, X[200:], groups=DATA.clinic[200:]).estimate_effects("x").iloc[0]
    assert effect["interval_method"].startswith("none: ")


def test_band_says_that_covariance_ignores_time_order():
    data = DATA.set_axis(pd.date_range("2020-01-01", periods=len(DATA)))
    model = smf.ols("y ~ x", data)
    hac_fit = model.fit(cov_type="HAC", cov_kwds={"maxlags": 5})
    assert "treats rows as independent" in Explainer(model.fit(), data[["x"]]).pdp("x").band
    assert Explainer(hac_fit, data[["x"]]).pdp("x").band.endswith("its HAC covariance matrix")


def test_cached_gradients_distinguish_rows_and_outputs():
    fit = smf.mnlogit("grade ~ x + treated", DATA).fit(disp=0)
    explainer = Explainer(fit, X)
    explainer.pdp("x", grid=[0, 1])
    for derive in (lambda explainer: explainer.for_output(2), lambda explainer: explainer.split("treated")[1]):
        actual = derive(explainer).pdp("x", grid=[0, 1])
        expected = derive(Explainer(fit, X)).pdp("x", grid=[0, 1])
        assert actual.upper.tolist() == expected.upper.tolist()


def test_instrumental_variables_fit_gives_its_own_error():
    instruments = DESIGN.assign(x=X.x + np.sin(X.age))
    fit = IV2SLS(DATA.y, DESIGN, instruments).fit()
    explainer = Explainer(fit, PAIR)
    effect = explainer.estimate_effects("x", change=1).iloc[0]
    assert [effect["estimate"], effect["std_error"]] == pytest.approx([fit.params["x"], fit.bse["x"]])
    assert explainer.engine.name == "linear"


def test_instrumental_variables_fit_is_not_clustered_with_wrong_scores():
    fit = IV2SLS(DATA.y, DESIGN, DESIGN.assign(x=X.x + np.sin(X.age))).fit()
    assert "groups of rows" in Explainer(fit, PAIR, groups=DATA.clinic).pdp("x").band


def test_gee_with_coarser_groups_is_not_clustered_as_glm():
    fit = smf.gee("y ~ x", "clinic", DATA).fit()
    assert "groups of rows" in Explainer(fit, PAIR, groups=DATA.clinic // 2).pdp("x").band


def test_fit_without_data_or_scale_has_sampling_band():
    fit = smf.ols("y ~ x", DATA).fit()
    fit.remove_data()
    assert "sampling of rows" in Explainer(fit, PAIR).pdp("x").band
