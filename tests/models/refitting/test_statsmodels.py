"""Refits of statsmodels fits: their constructor and fit arguments, count weights, trials and groups."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.discrete.truncated_model import HurdleCountModel
from statsmodels.miscmodels.ordinal_model import OrderedModel

from effect_widgets import Explainer
from effect_widgets.models.refitting import RefitError, StatsmodelsRefitter
from tests.models.refitting.training_data import COUNTS, EXPOSURE, LABELS, ROW_COUNT, X, Y

DESIGN = sm.add_constant(X)
ALL_ROWS = np.arange(ROW_COUNT)
HALF_ROWS = ALL_ROWS[::2]
GRADES = np.digitize(Y, [0, 1])
_rng = np.random.default_rng(0)
TRIALS = _rng.integers(10, 60, ROW_COUNT)
SUCCESSES = _rng.binomial(TRIALS, 1 / (1 + np.exp(-X.a)))
PROPORTIONS = np.round(SUCCESSES / TRIALS, 4)
TRIAL_TABLE = X.assign(successes=SUCCESSES, failures=TRIALS - SUCCESSES)

# Each function fits some rows. A penalty on the sum of the losses is proportional to their number.
FIT_FUNCTIONS = {
    "l1 logit": lambda rows: sm.Logit(LABELS[rows], DESIGN.loc[rows]).fit_regularized(alpha=len(rows) / 25, disp=0),
    "elastic net": lambda rows: sm.OLS(Y[rows], DESIGN.loc[rows]).fit_regularized(alpha=0.03, L1_wt=0.5),
    "constrained": lambda rows: sm.GLM(
        COUNTS[rows], DESIGN.loc[rows], sm.families.Poisson(), exposure=EXPOSURE[rows]
    ).fit_constrained("a = b"),
    "ordered logit": lambda rows: OrderedModel(GRADES[rows], X.loc[rows], distr="logit").fit(method="bfgs", disp=0),
    "hurdle": lambda rows: HurdleCountModel(COUNTS[rows], DESIGN.loc[rows], dist="negbin").fit(maxiter=200, disp=0),
    "robust": lambda rows: sm.RLM(Y[rows], DESIGN.loc[rows], M=sm.robust.norms.TukeyBiweight()).fit(),
    "quantile": lambda rows: sm.QuantReg(Y[rows], DESIGN.loc[rows]).fit(q=0.3),
    "trials": lambda rows: smf.glm(
        "successes + failures ~ a", TRIAL_TABLE.loc[rows], family=sm.families.Binomial()
    ).fit(),
}


@pytest.mark.parametrize("name", FIT_FUNCTIONS)
def test_refit_equals_same_fit_on_those_rows(name):
    results = FIT_FUNCTIONS[name](ALL_ROWS)
    original_parameters = np.array(results.params)
    refit = StatsmodelsRefitter(results).fit_rows(HALF_ROWS)
    assert_allclose(refit.params, FIT_FUNCTIONS[name](HALF_ROWS).params, atol=1e-3)
    assert np.array_equal(results.params, original_parameters)
    assert "cover refitting" in Explainer(results, TRIAL_TABLE[["a", "b", "code"]]).bootstrap(2).pdp("a", grid=[0]).band


def compute_slope_error(explainer, **options):
    return explainer.bootstrap(50, **options).estimate_effects("a", change=1)["std_error"][0]


def fit_frequency_table():
    rows = np.tile(ALL_ROWS, 2)
    outcomes = np.repeat([1, 0], ROW_COUNT)
    counts = np.concatenate([SUCCESSES, TRIALS - SUCCESSES])
    return sm.GLM(outcomes, DESIGN.iloc[rows].reset_index(drop=True), sm.families.Binomial(), freq_weights=counts).fit()


COUNT_FITS = {
    "freq_weights": fit_frequency_table,
    "successes + failures": lambda: FIT_FUNCTIONS["trials"](ALL_ROWS),
    "var_weights": lambda: sm.GLM(PROPORTIONS, DESIGN, sm.families.Binomial(), var_weights=TRIALS).fit(),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", COUNT_FITS)
def test_counts_are_halved_as_observations(name):
    results = COUNT_FITS[name]()
    explainer = Explainer(results, TRIAL_TABLE if "+" in name else X, response="link", engine="generic")
    assert_allclose(compute_slope_error(explainer), results.bse["a"], rtol=0.25)


@pytest.mark.slow
def test_fit_function_receives_halved_trials():
    def fit(X, y, sample_weight):
        return sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=sample_weight).fit()

    results = COUNT_FITS["var_weights"]()
    explainer = Explainer(results, X, PROPORTIONS, response="link", engine="generic")
    assert_allclose(compute_slope_error(explainer, fit=fit), results.bse["a"], rtol=0.25)
    with pytest.raises(RefitError, match=r"count weights.*sample_weight"):
        explainer.bootstrap(fit=lambda X, y: results)


@pytest.mark.slow
@pytest.mark.parametrize("table_name", ["shuffled training rows", "other rows"])
def test_refits_follow_declared_clusters(table_name):
    rows = np.tile(ALL_ROWS, 6)
    table = X.iloc[rows].reset_index(drop=True).assign(y=Y.to_numpy()[rows])
    results = smf.ols("y ~ a + b", table).fit(cov_type="cluster", cov_kwds={"groups": rows})
    explained = table.sample(frac=1, random_state=0) if "training" in table_name else X[:30] + 0.1
    assert_allclose(compute_slope_error(Explainer(results, explained, engine="generic")), results.bse["a"], rtol=0.25)


def test_groups_of_other_rows_need_training_explainer():
    results = sm.OLS(Y, DESIGN).fit()
    with pytest.raises(RefitError, match=r"does not hold the 200 rows.*train="):
        Explainer(results, X + 0.1).bootstrap(2, groups=ALL_ROWS // 10)
    refitted = Explainer(results, X + 0.1).bootstrap(2, train=Explainer(results, X, groups=ALL_ROWS // 10))
    assert "20 groups of 200 rows" in refitted.pdp("a", grid=[0]).band


def test_fit_with_unrecorded_selection_is_refused():
    results = sm.OLS(Y, DESIGN).fit_regularized(alpha=0.4, refit=True)
    with pytest.raises(RefitError, match=r"does not reproduce it.*fit="):
        Explainer(results, X).bootstrap(2)


@pytest.mark.filterwarnings("ignore")
def test_separated_halves_are_refused():
    table = pd.DataFrame({"x": np.linspace(-1, 1, 30)})
    labels = (table.x > 0).astype(int)
    labels[[14, 15]] = [1, 0]
    results = sm.GLM(labels, sm.add_constant(table), sm.families.Binomial()).fit()
    with pytest.raises(RefitError, match="perfectly separated"):
        Explainer(results, table, labels).bootstrap()
