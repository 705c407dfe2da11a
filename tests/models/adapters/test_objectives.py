"""The names and labels that each library's objectives give to outputs."""

import numpy as np
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, QuantileRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from effect_widgets import Explainer
from tests.models.outcomes.rare_events import AMOUNT, CATBOOST_OPTIONS, LIGHTGBM_OPTIONS, RARE, X
from tests.support.optional_dependencies import catboost

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated", "ignore:Found .loss. in params")


def create_catboost(loss_function):
    return catboost.CatBoostRegressor(loss_function=loss_function, **CATBOOST_OPTIONS)


def create_xgboost(objective, **options):
    return xgboost.XGBRegressor(objective=objective, n_estimators=3, **options)


def get_label(explainer):
    return explainer.m_plot("a").output_label


@pytest.mark.parametrize(
    ("model", "levels", "default_index"),
    [
        (create_catboost("MultiQuantile:alpha=0.1,0.5,0.9"), [0.1, 0.5, 0.9], 1),
        (create_xgboost("reg:quantileerror", quantile_alpha=np.array([0.05, 0.25, 0.6])), [0.05, 0.25, 0.6], 2),
    ],
    ids=["catboost", "xgboost"],
)
def test_quantile_outputs_are_named_by_level(model, levels, default_index):
    pipeline = make_pipeline(StandardScaler(), model).fit(X, AMOUNT)
    explainer = Explainer(pipeline, X, AMOUNT, engine="generic")
    assert list(explainer.outputs) == levels
    assert get_label(explainer) == f"{levels[default_index]} quantile of amount"
    assert_allclose(explainer.predictions(), pipeline.predict(X)[:, default_index])
    assert Explainer(pipeline.predict, X).output == levels[default_index]
    for index, level in enumerate(levels):
        assert (explainer.for_output(level).predictions() >= AMOUNT).mean() == pytest.approx(level, abs=0.07)
        assert explainer.for_output(index).output == level


@pytest.mark.parametrize(
    ("model", "expected_label"),
    [
        (GradientBoostingRegressor(loss="quantile", alpha=0.8, n_estimators=2), "0.8 quantile of amount"),
        (LGBMRegressor(loss="quantile", alpha=0.2, **LIGHTGBM_OPTIONS), "0.2 quantile of amount"),
        (create_catboost("Quantile"), "0.5 quantile of amount"),
        (create_catboost("Expectile:alpha=0.2"), "0.2 expectile of amount"),
        (create_catboost("LogLinQuantile:alpha=0.2"), "log of amount"),
        (create_catboost("Cox"), "log of hazard ratio"),
        (create_xgboost("survival:cox"), "hazard ratio"),
        (TransformedTargetRegressor(QuantileRegressor(), func=np.log, inverse_func=np.exp), "0.5 quantile of amount"),
        (
            TransformedTargetRegressor(QuantileRegressor(quantile=0.9), func=np.negative, inverse_func=np.negative),
            "amount",
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_label_names_declared_statistic(model, expected_label):
    explainer = Explainer(model.fit(X, AMOUNT), X, AMOUNT, engine="generic")
    assert get_label(explainer) == expected_label
    assert_allclose(explainer.predictions(), model.predict(X))


def test_variance_output_is_not_compared_with_y():
    model = create_catboost("RMSEWithUncertainty").fit(X, AMOUNT)
    explainer = Explainer(model, X, AMOUNT, engine="generic")
    assert explainer.observed("a", bins=1).values[0] == pytest.approx(AMOUNT.mean())
    assert get_label(explainer.for_output("variance")) == "variance of amount"
    with pytest.raises(ValueError, match="variance of amount"):
        explainer.for_output("variance").observed("a")


def test_booster_with_deprecated_objective():
    booster = xgboost.train({"objective": "reg:linear"}, xgboost.DMatrix(X, AMOUNT), 2)
    assert_allclose(Explainer(booster, X, engine="generic").predictions(), booster.predict(xgboost.DMatrix(X)))


def test_ranking_score_is_not_compared_with_y():
    model = LGBMRanker(**LIGHTGBM_OPTIONS).fit(X, RARE, group=[30] * 10)
    with pytest.raises(ValueError, match="ranking score"):
        Explainer(model, X, RARE, engine="generic").observed("a")


def test_raw_margin_gets_name_of_y_from_inverse_link():
    booster = xgboost.train({"objective": "binary:logitraw"}, xgboost.DMatrix(X, RARE), 5)
    assert get_label(Explainer(booster, X, RARE)) == "log-odds of event"
    observed = Explainer(booster, X, RARE, response=lambda scores: 1 / (1 + np.exp(-scores))).observed("a", bins=1)
    assert observed.output_label == "event"
    assert observed.values[0] == pytest.approx(RARE.mean())


@pytest.mark.parametrize(
    ("model", "expected_label"),
    [
        (xgboost.XGBClassifier(objective="binary:hinge", n_estimators=5), "share predicted as event = 1"),
        (LGBMClassifier(objective="cross_entropy_lambda", **LIGHTGBM_OPTIONS), "score of event = 1"),
    ],
    ids=["hinge", "cross_entropy_lambda"],
)
def test_predict_proba_is_not_always_a_probability(model, expected_label):
    pipeline = make_pipeline(StandardScaler(), model).fit(X, RARE)
    explainer = Explainer(pipeline, X, RARE)
    assert get_label(explainer) == expected_label
    assert_allclose(explainer.pdp("a", grid=[2.0]).values, pipeline.predict_proba(X.assign(a=2.0))[:, 1].mean())


def test_tiny_rates_are_not_taken_for_log_odds():
    model = LGBMRegressor(objective="gamma", **LIGHTGBM_OPTIONS).fit(X, AMOUNT * 1e-7)
    assert get_label(Explainer(model, X, response="link", engine="generic")) == "log of prediction"


def test_link_is_read_through_multi_output_regressor():
    model = MultiOutputRegressor(PoissonRegressor()).fit(X, np.c_[AMOUNT, RARE])
    assert_allclose(Explainer(model, X, response="link").predictions(), np.log(model.predict(X)[:, 0]))


def test_list_of_different_quantiles_is_labeled_as_their_mean():
    models = [QuantileRegressor(quantile=level).fit(X, AMOUNT) for level in (0.1, 0.9)]
    assert get_label(Explainer(models, X, AMOUNT)) == "mean of 0.1 quantile of amount and 0.9 quantile of amount"


def test_list_of_probabilities_and_scores_is_refused():
    with pytest.raises(ValueError, match="same scale"):
        Explainer([LogisticRegression().fit(X, RARE), LinearSVC().fit(X, RARE)], X)
