"""The outcome that a formula's left side defines, with y in each form that a user may pass."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from effect_widgets import Explainer
from tests.models.survey_data import DATA, OTHER_X, X, compute_mean_outcome, compute_mean_residual

VISITS = DATA.visits


def compute_cube_root(values):
    return np.cbrt(values)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("np.log(visits + 1)", np.log(VISITS + 1)),
        ("I(visits / 100)", VISITS / 100),
        ("standardize(visits)", (VISITS - VISITS.mean()) / VISITS.std(ddof=0)),
        ("I(visits / visits.max())", VISITS / VISITS.max()),
        ("visits.rank()", VISITS.rank()),
        ("compute_cube_root(visits)", np.cbrt(VISITS)),
        ("I(visits / b)", VISITS / DATA.b),
    ],
)
def test_outcome_is_left_side_of_formula(expression, expected):
    fit = smf.ols(f"{expression} ~ a", DATA).fit()
    for y in (VISITS, expected.rename("visits")):
        explainer = Explainer(fit, OTHER_X, y)
        observed = explainer.observed("a", bins=1)
        assert observed.values[0] == pytest.approx(expected.mean(), abs=1e-5)
        assert observed.left_out == 0
        assert observed.output_label == expression.replace("np.", "")


@pytest.mark.parametrize("reference", ["DATA.visits", "DATA['visits']"])
def test_outcome_may_reference_its_table(reference):
    fit = smf.ols(f"np.log({reference} + 1) ~ a", DATA).fit()
    explainer = Explainer(fit, OTHER_X, VISITS + 0.01)
    assert compute_mean_outcome(explainer) == pytest.approx(np.log(VISITS + 1.01).mean())


def test_outcome_transform_uses_training_statistics_on_subset():
    fit = smf.ols("I(visits / visits.max()) ~ a", DATA).fit()
    subset = DATA[VISITS < 3]
    expected = subset.visits.mean() / VISITS.max()
    assert compute_mean_outcome(Explainer(fit, subset[["a"]], subset.visits)) == pytest.approx(expected)


def test_outcome_scale_is_read_when_model_explains_nothing():
    data = DATA.assign(noise=100 * np.random.default_rng(1).normal(size=len(DATA)))
    fit = smf.ols("I(noise / 100) ~ a", data).fit()
    explainer = Explainer(fit, X, data.noise / 100)
    assert compute_mean_outcome(explainer) == pytest.approx(data.noise.mean() / 100)


@pytest.mark.filterwarnings("ignore")
def test_rows_outside_domain_are_left_out():
    fit = smf.ols("np.log(y) ~ a", DATA).fit()
    residuals = Explainer(fit, X, DATA.y).residuals("a", bins=1)
    assert residuals.values[0] == pytest.approx(0, abs=1e-12)
    assert residuals.left_out == (DATA.y < 0).sum() > 0


def test_quoted_column_is_not_confused_with_its_words():
    data = DATA.assign(**{"a b": VISITS + 1.0})
    explainer = Explainer(smf.ols("np.log(Q('a b')) ~ a", data).fit(), X, data["a b"])
    assert explainer.pdp("a").output_label == "log(a b)"
    assert compute_mean_residual(explainer) == pytest.approx(0, abs=1e-12)


@pytest.mark.filterwarnings("ignore")
def test_outcome_survives_pickling_and_remove_data():
    fit = smf.ols("np.log(visits + 1) ~ a", DATA).fit()
    unpickled_fit = pickle.loads(pickle.dumps(fit))
    fit.remove_data()
    for stored_fit in (unpickled_fit, fit):
        assert compute_mean_residual(Explainer(stored_fit, X, VISITS)) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("y", [VISITS, VISITS > 1], ids=["raw", "boolean"])
def test_comparison_on_left_side_defines_classes(y):
    fit = smf.glm("I(visits > 1) ~ a", DATA, family=sm.families.Binomial()).fit()
    for table in (X, OTHER_X):
        explainer = Explainer(fit, table, y)
        assert compute_mean_outcome(explainer) == pytest.approx((VISITS > 1).mean())
    assert explainer.pdp("a").output_label == "probability of I(visits > 1) = True"


def test_outcome_with_absent_column_raises_with_working_hint():
    fit = smf.ols("I(visits / trials) ~ a", DATA).fit()
    rates = VISITS / DATA.trials
    assert compute_mean_outcome(Explainer(fit, X, VISITS)) == pytest.approx(rates.mean())
    with pytest.raises(ValueError, match="Pass the values of that expression as y"):
        Explainer(fit, OTHER_X, VISITS).observed("a")
    for y in (rates, DATA[["trials", "visits"]]):
        assert compute_mean_outcome(Explainer(fit, OTHER_X, y)) == pytest.approx(rates.mean())
