"""linearmodels' panel, instrumental-variable and system results, against their fitted values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer
from effect_widgets.data.tables.adapters import create_table_adapter
from effect_widgets.models.adapters import create_adapter
from tests.models.survey_data import DATA, EXOG, X, compute_mean_outcome, follow_refusal

pytestmark = pytest.mark.slow
linearmodels = pytest.importorskip("linearmodels")

PANEL = DATA.set_index(["person", "year"])
TABLE = PANEL[["kind", "b", "a", "grade"]]
FIT_FUNCTIONS = {
    "panel formula": lambda: linearmodels.PanelOLS.from_formula(
        "y ~ 1 + a * kind + np.log(b) + I(a ** 2) + C(grade) + EntityEffects", PANEL
    ).fit(),
    "text column": lambda: linearmodels.RandomEffects(PANEL.y, PANEL[["a", "kind"]].assign(const=1)).fit(),
    "Fama-MacBeth": lambda: linearmodels.FamaMacBeth(PANEL.y, PANEL[["a", "b"]]).fit(),
    "IV formula": lambda: linearmodels.IV2SLS.from_formula("y ~ 1 + kind + [a ~ successes]", DATA).fit(),
    "GMM": lambda: linearmodels.IVGMM(DATA.y, EXOG[["const", "b"]], DATA.a, DATA.successes).fit(),
}


@pytest.mark.parametrize("case_name", FIT_FUNCTIONS)
def test_predictions_equal_fitted_values(case_name):
    fit = FIT_FUNCTIONS[case_name]()
    assert_allclose(Explainer(fit, TABLE).predictions(), fit.fitted_values.to_numpy().ravel())


def test_category_curve_has_fitted_contrasts():
    fit = linearmodels.PanelOLS.from_formula("y ~ 1 + a + kind + EntityEffects + TimeEffects", PANEL).fit()
    pdp = Explainer(fit, TABLE).pdp("kind", anchor="p")
    assert_allclose(pdp.values, [0, fit.params["kind[T.q]"], fit.params["kind[T.r]"]])
    assert "entity and time effects" in pdp.notes[0]


def test_array_fit_takes_columns_in_order():
    exog = EXOG.to_numpy()
    fit = linearmodels.IV2SLS(DATA.y.to_numpy(), exog[:, :2], exog[:, 2], DATA.trials.to_numpy()).fit()
    for table in (exog, exog[:, 1:]):
        assert_allclose(Explainer(fit, table).predictions(), exog @ fit.params)


@pytest.mark.parametrize(
    ("expression", "expected"), [("np.log(y + 9)", np.log(PANEL.y + 9)), ("I(y / b)", PANEL.y / PANEL.b)]
)
def test_outcome_is_left_side_of_formula(expression, expected):
    fit = linearmodels.PooledOLS.from_formula(f"{expression} ~ 1 + a", PANEL).fit()
    for y in (PANEL.y, expected.rename("y")):
        assert compute_mean_outcome(Explainer(fit, TABLE, y)) == pytest.approx(expected.mean())


def test_groups_are_clusters_or_entities():
    rows = PANEL.sample(frac=1, random_state=0)
    for fit, table in (
        (linearmodels.PooledOLS(PANEL.y, PANEL[["a"]]).fit(cov_type="clustered", cluster_entity=True), rows[["a"]]),
        (linearmodels.PanelOLS(PANEL.y, PANEL[["a"]], entity_effects=True).fit(), rows[["a"]] + 1),
        (linearmodels.OLS(DATA.y, EXOG).fit(cov_type="clustered", clusters=DATA.person), rows[["a", "b"]]),
    ):
        codes = create_adapter(fit).find_row_declarations(create_table_adapter(table)).group_codes
        assert_array_equal(pd.factorize(codes)[0], pd.factorize(rows.index.get_level_values(0))[0])


def test_stateful_term_is_refused_with_working_function():
    for fit in (
        linearmodels.PooledOLS.from_formula("y ~ 1 + center(a)", PANEL).fit(),
        linearmodels.IV2SLS.from_formula("y ~ 1 + center(b) + [a ~ successes]", DATA).fit(),
    ):
        message, explainer = follow_refusal(fit, TABLE)
        assert "center(" in message
        assert_allclose(explainer.predictions(), fit.fitted_values.to_numpy().ravel())


def test_system_is_refused_with_working_function():
    fit = linearmodels.SUR.from_formula({"first": "y ~ 1 + a", "second": "visits ~ 1 + b"}, DATA).fit()
    message, explainer = follow_refusal(fit, X)
    assert "SUR" in message
    assert_allclose(explainer.predictions(), fit.fitted_values["first"])
