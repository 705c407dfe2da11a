"""The note that a model's settings keep its predictions from matching y."""

import re

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingRegressor, StackingClassifier, VotingClassifier
from sklearn.linear_model import HuberRegressor, LinearRegression, LogisticRegression, QuantileRegressor
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBClassifier

from effect_widgets import Explainer, ExplainerWidget, report
from tests.models.outcomes.rare_events import AMOUNT, BALANCED, CATBOOST_OPTIONS, LABELS, LIGHTGBM_OPTIONS, RARE, X
from tests.support.optional_dependencies import catboost
from tests.support.widgets import collect_html

WEIGHTED = LogisticRegression(class_weight="balanced")
BALANCED_SETTING = "class_weight='balanced'"


def list_calibration_notes(result):
    return [note for note in result.notes if "not calibrated" in note]


def compute_relative_bias(explainer, y):
    return abs(explainer.predictions().mean() / y.mean() - 1)


@pytest.mark.parametrize(
    ("model", "y", "setting"),
    [
        (WEIGHTED, RARE, BALANCED_SETTING),
        (LogisticRegression(class_weight={1: 5}), BALANCED, "class_weight={1: 5}"),
        (GridSearchCV(make_pipeline(StandardScaler(), WEIGHTED), {}, cv=2), RARE, BALANCED_SETTING),
        (FixedThresholdClassifier(WEIGHTED), RARE, BALANCED_SETTING),
        (BaggingClassifier(WEIGHTED, 2, random_state=0), RARE, BALANCED_SETTING),
        (VotingClassifier([("a", GaussianNB()), ("b", WEIGHTED)], voting="soft"), RARE, BALANCED_SETTING),
        (StackingClassifier([("a", GaussianNB())], WEIGHTED, cv=2), RARE, BALANCED_SETTING),
        (GaussianNB(priors=[0.5, 0.5]), RARE, "priors=[0.5, 0.5]"),
        (LinearDiscriminantAnalysis(priors=[0.2, 0.8]), BALANCED, "priors=[0.2, 0.8]"),
        (BernoulliNB(fit_prior=False), RARE, "fit_prior=False"),
        (XGBClassifier(n_estimators=5, scale_pos_weight=6), RARE, "scale_pos_weight=6"),
        (LGBMClassifier(unbalance=True, **LIGHTGBM_OPTIONS), RARE, "is_unbalance=True"),
        (LGBMClassifier(class_weight="balanced", **LIGHTGBM_OPTIONS), RARE, BALANCED_SETTING),
        (LGBMClassifier(neg_subsample=0.2, subsample_freq=1, **LIGHTGBM_OPTIONS), RARE, "neg_bagging_fraction=0.2"),
        (catboost.CatBoostClassifier(auto_class_weights="Balanced", **CATBOOST_OPTIONS), RARE, "auto_class_weights"),
        (QuantileRegressor(quantile=0.9, alpha=0), AMOUNT, "quantile=0.9"),
        (HistGradientBoostingRegressor(loss="absolute_error", max_iter=3), AMOUNT, "loss='absolute_error'"),
        (HuberRegressor(), AMOUNT, "a Huber loss"),
        (SVR(), AMOUNT, "an epsilon-insensitive loss"),
        (LGBMRegressor(reg_sqrt=True, **LIGHTGBM_OPTIONS), AMOUNT, "reg_sqrt=True"),
        (TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp), AMOUNT, "func=log"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_note_names_setting_that_biases_predictions(model, y, setting):
    explainer = Explainer(model.fit(X, y), X, y, engine="generic")
    assert compute_relative_bias(explainer, y) > 0.03
    (note,) = list_calibration_notes(explainer.observed("a"))
    assert setting in note
    assert list_calibration_notes(explainer.residuals("a")) == [note]
    assert not list_calibration_notes(explainer.m_plot("a"))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (WEIGHTED, BALANCED),
        (LogisticRegression(class_weight={0: 2, 1: 2}), RARE),
        (CalibratedClassifierCV(WEIGHTED, cv=3), RARE),
        (StackingClassifier([("a", WEIGHTED)], cv=3), RARE),
        (LinearDiscriminantAnalysis(priors=[1 - RARE.mean(), RARE.mean()]), RARE),
        (XGBClassifier(n_estimators=1, learning_rate=0.05, scale_pos_weight=1), RARE),
        (LGBMClassifier(is_unbalance=False, **LIGHTGBM_OPTIONS), RARE),
        (TransformedTargetRegressor(LinearRegression(), transformer=StandardScaler()), AMOUNT),
    ],
    ids=lambda value: type(value).__name__,
)
def test_note_is_absent_for_setting_without_effect(model, y):
    explainer = Explainer(model.fit(X, y), X, y, engine="generic")
    assert compute_relative_bias(explainer, y) < 0.03
    assert not list_calibration_notes(explainer.observed("a"))


def test_note_is_decided_for_each_target():
    explainer = Explainer(MultiOutputClassifier(WEIGHTED).fit(X, LABELS), X, LABELS)
    assert list_calibration_notes(explainer.observed("a"))
    assert not list_calibration_notes(explainer.for_output("v = 1").observed("a"))


def test_note_covers_every_model_of_list():
    models = [LogisticRegression().fit(X, RARE), WEIGHTED.fit(X, RARE)]
    assert list_calibration_notes(Explainer(models, X, RARE).observed("a"))


@pytest.mark.slow
def test_note_appears_in_widget_and_report(tmp_path):
    widget = ExplainerWidget(WEIGHTED.fit(X, RARE), X, RARE).wait()
    assert "not calibrated" not in collect_html(widget)
    widget.observed = True
    assert "not calibrated" in collect_html(widget.wait())
    report_text = report(widget.explainer, tmp_path / "report.html", features=["a"]).read_text("utf-8")
    assert re.search(r"actual mean is [\d.]+ The predictions are not calibrated", report_text)
    widget.close()
