"""How statsmodels results receive their columns, with and without a formula."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.preprocessing import StandardScaler

from effect_widgets import Explainer
from effect_widgets.models.adapters import create_adapter
from tests.models.interaction_data import GRID, Y_COUNTS, Y_MULTICLASS, X, Y, compute_ice_values
from tests.models.survey_data import DATA
from tests.support.references import compute_ice_by_column

pytestmark = pytest.mark.filterwarnings("error")


def test_formula_fit_accepts_raw_table():
    data = X.assign(kind=np.array(list("pqr"))[Y_MULTICLASS], y=Y, yes=(X.c + X.a * X.b > 0).astype(int), n=Y_COUNTS)
    table = data[["a", "b", "kind"]].set_axis(np.arange(150) // 2)
    cases = [
        (smf.ols("y ~ a * b + I(a ** 2) + C(kind)", data).fit(), np.asarray, "y"),
        (smf.logit("yes ~ a + kind", data).fit(disp=0), logit, "yes"),
        (smf.glm("n ~ a + b", data, family=sm.families.Poisson()).fit(), np.log, "n"),
    ]
    for fit, link_function, output_name in cases:
        expected = compute_ice_by_column(fit.predict, table.reset_index(drop=True), "a", GRID)
        assert_allclose(compute_ice_values(fit, table), expected)
        assert_allclose(compute_ice_values(fit, table, response="link"), link_function(expected))
        assert Explainer(fit, table).output == output_name


def test_fit_without_formula_matches_columns_by_name():
    fit = sm.OLS(Y, X).fit()
    assert_allclose(compute_ice_values(fit, X[["c", "b", "a"]]), compute_ice_by_column(fit.predict, X, "a", GRID))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("np.exp(a) * C(b > 0, Treatment(reference=True)) + I(Q('a') ** 2) + bs(b, df=4) + center(c)", True),
        ("np.where(a > 0, a, 0)", True),
        ("I(a > np.median(a))", False),
        ("I(a - a.mean())", False),
        ("I(a @ b * c)", False),
        ("np.cumsum(a)", False),
        ("logit(1 / (1 + np.exp(a)))", False),
    ],
)
def test_row_independence_is_declared_only_for_elementwise_terms(term, expected):
    fit = smf.ols(f"y ~ {term}", X.assign(y=Y)).fit()
    assert create_adapter(fit).predicts_rows_independently() is expected


@pytest.mark.parametrize("term", ["I(a > np.median(a))", "I(a - a.mean())", "np.minimum(a, a.quantile(0.9))"])
def test_formula_term_that_depends_on_batch_is_refused(term):
    fit = smf.ols(f"y ~ {term} + b", X.assign(y=Y)).fit()
    with pytest.raises(ValueError, match="independently"):
        Explainer(fit, X).pdp("a")


def test_bound_predict_keeps_weights_and_outcome():
    fit = smf.ols("np.log(visits + 1) ~ a", DATA).fit()
    observed = Explainer(fit.predict, DATA[["a"]], DATA.visits).observed("a", bins=1)
    assert observed.values[0] == pytest.approx(np.log1p(DATA.visits).mean())
    fit = smf.glm("yes ~ a", DATA, family=sm.families.Binomial(), freq_weights=DATA.trials).fit()
    observed = Explainer(fit.predict, DATA[["a"]], DATA.yes).observed("a", bins=1)
    assert observed.values[0] == pytest.approx(np.average(DATA.yes, weights=DATA.trials))


def test_robust_fit_reports_its_loss_beside_residuals():
    residuals = Explainer(smf.rlm("visits ~ b", DATA).fit(), DATA[["b"]], DATA.visits).residuals("b", bins=1)
    assert residuals.values[0] > 0.05
    assert any("not calibrated" in note and "HuberT" in note for note in residuals.notes)


@pytest.mark.parametrize("names", [["a"], ["b", "a"]])
def test_formula_fit_accepts_scaler_of_named_columns(names):
    scaler = StandardScaler().fit(DATA[names])
    scaled_data = DATA.copy()
    scaled_data[names] = scaler.transform(DATA[names])
    fit = smf.ols("y ~ a + b + kind", scaled_data).fit()
    explainer = Explainer(fit, DATA, transform=scaler)
    assert_allclose(explainer.predictions(), fit.fittedvalues)
    assert_allclose(np.diff(explainer.pdp("a", grid=[0, 1]).values), fit.params["a"] / DATA.a.std(ddof=0))


def test_weights_are_read_through_transform():
    scaler = StandardScaler().fit(DATA[["a"]])
    design = sm.add_constant(scaler.transform(DATA[["a"]]))
    fit = sm.GLM(DATA.yes, design, family=sm.families.Binomial(), freq_weights=DATA.trials).fit()
    observed = Explainer(fit, DATA[["a"]], DATA.yes, transform=scaler).observed("a", bins=1)
    assert observed.values[0] == pytest.approx(np.average(DATA.yes, weights=DATA.trials))
