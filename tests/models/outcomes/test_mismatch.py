"""The scale of the observed outcomes, and the note on predictions that do not match them."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, QuantileRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from effect_widgets import Explainer, datasets
from tests.models.claims_data import CLAIMS, DATA, GLM, SKLEARN_ON_RATES, XGBOOST_WITH_MARGIN, X, compute_observed_mean
from tests.support.widgets import collect_html

CONCRETE, STRENGTH = datasets.load_concrete()
SCALER = StandardScaler().fit(CONCRETE)


def test_sparse_counts_are_distinguished_from_log_counts():
    counts = pd.Series(np.random.default_rng(0).poisson(0.3 * np.exp(1.5 * X.a)), name="visits")
    model = lightgbm.LGBMRegressor(n_estimators=30, verbose=-1).fit(X, np.log1p(counts))
    for y in (counts, np.log1p(counts)):
        assert compute_observed_mean(Explainer(model, X, y, response=np.expm1)) == pytest.approx(counts.mean())


def test_fitted_exposure_applies_only_to_training_rows():
    subset = DATA[DATA.b > 0]
    expected_rate = subset.claims.sum() / subset.days.sum()
    assert compute_observed_mean(Explainer(GLM, subset[["a", "b"]], subset.claims)) == pytest.approx(expected_rate)

    reindexed = subset.reset_index(drop=True).assign(a=lambda frame: frame.a + 0.01)
    without_exposure = Explainer(GLM, reindexed[["a", "b"]], reindexed.claims)
    assert without_exposure.pdp("a").output_label == "claims per unit of exposure"
    with pytest.raises(ValueError, match="Pass exposure="):
        without_exposure.observed("a")
    with_exposure = Explainer(GLM, reindexed[["a", "b"]], reindexed.claims, exposure=reindexed.days)
    assert compute_observed_mean(with_exposure) == pytest.approx(expected_rate)


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (SVR(), STRENGTH),
        (LinearRegression(), STRENGTH),
        (RandomForestRegressor(9, random_state=0), STRENGTH),
        (KNeighborsRegressor(), STRENGTH),
        (GradientBoostingRegressor(subsample=0.8, random_state=2), STRENGTH),
        (LogisticRegression(), STRENGTH > 40),
        (RandomForestClassifier(9, random_state=0), STRENGTH > 40),
    ],
)
def test_mismatch_note_suggests_transform_for_unscaled_rows(model, y):
    model.fit(SCALER.transform(CONCRETE), y)
    (note,) = Explainer(model, CONCRETE, y).pdp("age").notes
    assert note.startswith("The predictions do not match y")
    assert "give transform=" in note

    explainer = Explainer(model, CONCRETE, y, transform=SCALER)
    assert explainer.pdp("age").notes == ()
    assert_array_equal(explainer.grid("age"), np.unique(CONCRETE.age))


def test_mismatch_note_detects_log_and_rate_predictions():
    skewed_y = np.exp(10 + 2 * X.a)
    for model, y in (
        (LinearRegression().fit(X, np.log(skewed_y)), skewed_y),
        (XGBOOST_WITH_MARGIN, CLAIMS),
        (SKLEARN_ON_RATES, CLAIMS),
    ):
        assert "do not match y" in Explainer(model, X, y).pdp("a").notes[0]


@pytest.mark.parametrize("view", ["effect", "overview", "pairs"])
def test_mismatch_note_appears_once_per_view(view, make_widget):
    html = collect_html(make_widget(SKLEARN_ON_RATES, X, CLAIMS, view=view))
    assert html.count('"ew-warning">The predictions do not match y') == 1


@pytest.mark.parametrize("seed", range(5))
def test_mismatch_note_skips_weak_and_biased_models(seed):
    rng = np.random.default_rng(seed)
    noisy_y = 0.2 * X.a + rng.normal(size=1500)
    rare_counts = rng.poisson(0.06 * np.exp(0.3 * X.a))
    for model, y in (
        (LinearRegression(), noisy_y),
        (PoissonRegressor(), rare_counts),
        (LogisticRegression(), rare_counts > 0),
        (LogisticRegression(class_weight="balanced"), rare_counts > 0),
        (QuantileRegressor(quantile=0.9, alpha=0), noisy_y),
        (LinearRegression(), np.exp(2 * noisy_y)),
        (KNeighborsRegressor(1), 1.0 * (rng.random(1500) < 0.02)),
    ):
        assert Explainer(model.fit(X[:500], y[:500]), X, y).pdp("a", grid=2).notes == (), model


def test_mismatch_note_detects_reversed_rare_class():
    y = np.random.default_rng(0).random(1500) < 0.003 * np.exp(1.5 * X.a)
    model = LogisticRegression().fit(X, y)
    assert Explainer(model, X, y).pdp("a", grid=2).notes == ()
    assert "do not match y" in Explainer(model, X, ~y).pdp("a", grid=2).notes[0]


def test_mismatch_note_skips_model_without_signal():
    y = np.random.default_rng(0).lognormal(0, 2, 1500)
    for strategy in ("mean", "median"):
        assert Explainer(DummyRegressor(strategy=strategy).fit(X, y), X, y).pdp("a", grid=2).notes == ()


def test_mismatch_note_skips_errors_that_response_magnifies():
    rng = np.random.default_rng(0)
    income = np.where(X.a > -0.5, rng.uniform(8_000, 25_000, len(X)), 0)
    for model in (LinearRegression(), DummyRegressor()):
        model.fit(X, np.log1p(income))
        assert Explainer(model, X, income, response=np.expm1).pdp("a", grid=2).notes == ()
    shifted_model = LinearRegression().fit(X, np.log1p(income) + 15)
    assert "do not match y" in Explainer(shifted_model, X, income, response=np.expm1).pdp("a", grid=2).notes[0]


def test_mismatch_note_skips_model_whose_offset_is_omitted():
    rng = np.random.default_rng(0)
    offset = rng.normal(-4, 0.5, len(X))
    y = 1.0 * (rng.logistic(size=len(X)) < 3 + X.a + offset)
    exog = sm.add_constant(X)
    fit = sm.GLM(y, exog, sm.families.Binomial(), offset=offset).fit()
    assert not any("do not match y" in note for note in Explainer(fit, X, y).pdp("a", grid=2).notes)
