"""``Explainer.bootstrap``: resampling, seeding, argument validation and coverage."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.coverage import Scenario, simulate_scenario
from effect_widgets import Explainer
from effect_widgets.models.refitting import RefitError
from tests.effects.intervals.regression_data import (
    GRID,
    LINEAR_MODEL,
    OLS_MODEL,
    X,
    Y,
    compute_analytic_half_width,
    compute_half_width,
)
from tests.support.tables import make_normal_table

CALIBRATED_MODEL = CalibratedClassifierCV(FrozenEstimator(LogisticRegression().fit(X, Y > 0))).fit(X, Y > 0)


def test_bootstrap_resamples_count_weights_as_repeated_rows():
    explainer = Explainer(LINEAR_MODEL, X, Y, sample_weight=np.full(500, 16), weights_are_counts=True)
    pdp = explainer.bootstrap(100).pdp("a", grid=GRID)
    assert_allclose(compute_half_width(pdp), compute_analytic_half_width(OLS_MODEL) / 4, rtol=0.2)


def test_bootstrap_resamples_grouped_rows_together():
    table = pd.concat([X] * 9).assign(person=np.tile(np.arange(500), 9))
    explainer = Explainer(LINEAR_MODEL, table, np.tile(Y, 9))
    grouped_pdp = explainer.bootstrap(100, groups="person").pdp("a", grid=GRID)
    ungrouped_pdp = explainer.bootstrap(100, groups=None).pdp("a", grid=GRID)
    assert_allclose(compute_half_width(grouped_pdp), compute_analytic_half_width(OLS_MODEL), rtol=0.2)
    assert_allclose(compute_half_width(ungrouped_pdp), compute_analytic_half_width(OLS_MODEL) / 3, rtol=0.2)
    assert "500 groups of 4,500 rows" in grouped_pdp.band


def test_explainer_groups_apply_to_refits_unless_overridden():
    table = pd.concat([X[:100]] * 4).assign(person=[f"person {index}" for index in range(100)] * 4)
    y = np.tile(Y[:100], 4)
    model = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), LinearRegression()).fit(table, y)
    grouped = Explainer(model, table, y, groups="person")
    ungrouped = Explainer(model, table, y)
    assert "100 groups of 400 rows" in grouped.bootstrap(2).pdp("a", grid=[1]).band
    assert "of 400 rows" in grouped.bootstrap(2, groups=False).pdp("a", grid=[1]).band
    assert "groups" not in grouped.bootstrap(2, groups=False).pdp("a", grid=[1]).band
    assert_allclose(ungrouped.bootstrap(2, groups="person").residuals("a").upper, grouped.residuals("a").upper)
    assert_allclose(grouped.bootstrap(2, groups=False).residuals("a").upper, ungrouped.residuals("a").upper)


@pytest.mark.slow
@pytest.mark.parametrize("groups", ["person", None])
def test_text_column_does_not_narrow_band(groups):
    table = X.assign(person=[f"person {index}" for index in np.random.default_rng(0).integers(200, size=500)])

    def fit(table, y):
        model = LinearRegression().fit(table[X.columns], y)
        return lambda table: model.predict(table[X.columns])

    effects = Explainer(fit(table, Y), table, Y).bootstrap(100, groups=groups, fit=fit).estimate_effects("a", change=1)
    assert_allclose(effects["std_error"], OLS_MODEL.bse["a"], rtol=0.2)


def test_few_groups_widen_t_quantile():
    effect = Explainer(LINEAR_MODEL, X, Y, groups=np.arange(500) % 5).estimate_effects("a", change=1).iloc[0]
    expected_quantile = stats.t.ppf(0.975, 1 / (1 / 19 + 1 / 4))
    assert_allclose((effect.upper - effect.estimate) / effect.std_error, expected_quantile)


@pytest.mark.slow
def test_small_table_has_least_squares_standard_errors():
    table = make_normal_table(40, "abcdefghij")
    y = Y[:40].to_numpy()
    effects = Explainer(LinearRegression().fit(table, y), table, y).bootstrap(100).estimate_effects(change=1)
    assert_allclose(effects["std_error"].mean(), sm.OLS(y, sm.add_constant(table)).fit().bse[1:].mean(), rtol=0.2)


def test_rank_deficient_halves_are_refused():
    table = make_normal_table(30, "abcdefghijklmnopqrst")
    with pytest.raises(RefitError, match="determine only 14 of 20 coefficients"):
        Explainer(LinearRegression().fit(table, Y[:30]), table, Y[:30]).bootstrap()


def test_halves_may_confound_rare_categories():
    table = make_normal_table(200, "abcdefghijkl")
    # A half that has only the row in which both indicators are 1 cannot separate their coefficients.
    table["first"] = (np.arange(200) < 1).astype(float)
    table["second"] = (np.arange(200) < 2).astype(float)
    y = Y[:200].to_numpy()
    refitted = Explainer(LinearRegression().fit(table, y), table, y).bootstrap(40)
    effects = refitted.estimate_effects(list("abcdef"), change=1)
    assert_allclose(effects["std_error"].mean(), sm.OLS(y, sm.add_constant(table)).fit().bse[1:7].mean(), rtol=0.15)


def test_one_failed_half_is_replaced_and_reported():
    row_counts = []

    def fit(X, y):
        row_counts.append(len(X))
        if len(row_counts) == 3:
            raise ValueError("no optimum")
        return LinearRegression().fit(X, y)

    pdp = Explainer(LINEAR_MODEL, X, Y).bootstrap(3, fit=fit).pdp("a", grid=[1])
    assert row_counts == [500, 250, 250, 250, 250]
    assert "1 of the halves could not be fitted" in pdp.notes[0]


def test_resamples_retain_rare_classes_and_categories():
    table = X.assign(kind=["lone", *["p", "q"] * 249, "single"])
    labels = np.array(["rare", *np.where(Y[1:] > 0, "high", "low")])
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(table, labels)
    pdp = Explainer(model, table, labels).bootstrap().for_output("rare").pdp("kind")
    assert np.all(pdp.lower >= 0)
    assert np.all(pdp.upper > pdp.values)
    assert "Each of 2 categories of kind occurs in only one training row" in " ".join(pdp.notes)


def test_bootstrap_is_deterministic_and_tracks_model_changes():
    forest = RandomForestRegressor(5, max_depth=3).fit(X, Y)
    explainer = Explainer(forest, X, Y).bootstrap(4)
    expected_upper = explainer.pdp("a").upper
    with joblib.parallel_config("threading"):
        assert_allclose(Explainer(forest, X, Y).bootstrap(4, n_jobs=2).pdp("a").upper, expected_upper)
    assert_allclose(pickle.loads(pickle.dumps(explainer)).pdp("a").upper, expected_upper)
    assert not np.allclose(Explainer(forest, X, Y, random_state=1).bootstrap(4).pdp("a").upper, expected_upper)
    forest.set_params(max_depth=1).fit(X, Y)
    assert_allclose(explainer.pdp("a").upper, Explainer(forest, X, Y).bootstrap(4).pdp("a").upper)


def test_train_option_corrects_band_on_test_set():
    model = make_pipeline(StandardScaler(), LinearRegression()).fit(X, Y)
    explainer = Explainer(model, X[:60], Y[:60])
    with pytest.raises(RefitError, match=r"does not reproduce it.*train="):
        explainer.bootstrap()
    pdp = explainer.bootstrap(100, train=Explainer(model, X, Y)).pdp("a", grid=[1], anchor=0)
    assert_allclose(compute_half_width(pdp), 1.96 * OLS_MODEL.bse["a"], rtol=0.2)
    assert pdp.notes == ()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((lambda X: X.a, X, Y), {}, "does not say how it was fitted.*fit=lambda X, y"),
        ((LINEAR_MODEL, X), {}, "needs y"),
        ((LINEAR_MODEL, X, -Y), {}, "does not reproduce it.*fit="),
        ((CALIBRATED_MODEL, X, Y > 0), {}, "frozen"),
        (([OLS_MODEL, OLS_MODEL], X), {}, "has a band already"),
        ((OLS_MODEL, X), {"n": 1}, "from 2 to 1,000"),
        ((OLS_MODEL, X), {"groups": X.a > 0}, "too few to resample"),
        ((OLS_MODEL, X), {"train": (X, Y)}, "Explainer of the same model"),
        ((OLS_MODEL, X), {"fit": lambda X, y: OLS_MODEL}, "a new model each time"),
        ((OLS_MODEL, X), {"fit": lambda X, y: 1 / 0}, "failed with ZeroDivisionError"),
    ],
)
def test_invalid_bootstrap_raises_specific_error(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        Explainer(*arguments).bootstrap(**options)


@pytest.mark.slow
@pytest.mark.extended
def test_refit_intervals_cover_expected_effect():
    scenarios = [
        Scenario("linear", "clustered", is_weighted=True),
        Scenario("logistic", "time-ordered", is_weighted=False),
        Scenario("lasso", "independent", is_weighted=True),
        Scenario("forest", "clustered", is_weighted=False),
        Scenario("boosted", "time-ordered", is_weighted=True),
        Scenario("stacked", "independent", is_weighted=False),
    ]
    results = pd.DataFrame([simulate_scenario(scenario, replicate_count=12) for scenario in scenarios])
    assert 0.90 <= results.coverage.mean() <= 0.99
    assert results.width.between(0.75, 1.35).all(), results
