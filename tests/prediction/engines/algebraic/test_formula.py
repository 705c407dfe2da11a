"""The engine for statsmodels formulas, against each fit's predictions."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.prediction.engines.exactness import FORMULA_DATA, X, assert_engine_is_exact
from tests.support.references import compute_ice_by_column

FIT_FUNCTIONS = {
    "splines and products": lambda: smf.ols(
        "y ~ cr(a, 4, constraints='center') + center(b) * C(n) + I(a * c**2) + kind:c", FORMULA_DATA
    ).fit(),
    "no intercept": lambda: smf.ols("y ~ 0 + kind + a:b + np.log(b) + n", FORMULA_DATA).fit(),
    "products of categories and splines": lambda: smf.ols(
        "y ~ C(kind, Sum) * C(n > 2) + kind:cr(a, 3) + Q('b'):standardize(c)", FORMULA_DATA
    ).fit(),
    "probit": lambda: smf.probit("yes ~ a * kind + b + n", FORMULA_DATA).fit(disp=0),
    "negative binomial": lambda: smf.negativebinomial("count ~ a + I(a**2) + b + n", FORMULA_DATA).fit(
        disp=0, method="newton"
    ),
}


@pytest.mark.parametrize("case_name", FIT_FUNCTIONS)
def test_formula_engine_matches_fit(case_name):
    fit = FIT_FUNCTIONS[case_name]()
    assert_engine_is_exact(fit, fit.predict, FORMULA_DATA[[*X, "kind"]], "linear", categorical=False)


@pytest.mark.parametrize("engine", ["auto", "generic"])
def test_rows_with_missing_inputs_keep_their_indices(engine):
    table = FORMULA_DATA[["a", "b", "kind"]].copy()
    table.loc[table.index[::7], "a"] = np.nan
    table.loc[table.index[::5], "kind"] = None
    fit = smf.ols("y ~ a * kind + np.log(b)", FORMULA_DATA).fit()
    explainer = Explainer(fit, table, engine=engine)
    with pytest.raises(ValueError, match="non-finite prediction"):
        explainer.pdp("b")
    complete_rows = np.flatnonzero(table.notna().all(axis=1))
    assert_allclose(explainer.predictions(), fit.predict(table))
    assert np.isnan(explainer.ice("a", rows=complete_rows).missing).all()


def test_change_in_formula_function_is_detected():
    state = {"factor": 1.0}

    def scale_values(values):
        return values * state["factor"]

    fit = smf.ols("y ~ a + scale_values(c)", FORMULA_DATA).fit()
    explainer = Explainer(fit, X)
    assert explainer.engine.name == "linear"
    # The sequence covers both cache misses and cache hits.
    for factor, feature in [(1.0, "a"), (0.5, "b"), (0.5, "a"), (2.0, "a")]:
        state["factor"] = factor
        expected = compute_ice_by_column(fit.predict, X, feature, [0.0, 1.0])
        assert_allclose(explainer.ice(feature, grid=[0, 1]).values, expected)
