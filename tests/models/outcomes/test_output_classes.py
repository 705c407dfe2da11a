"""Classifiers with several targets, soft labels or a border on y."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from effect_widgets import Explainer
from tests.models.outcomes.rare_events import AMOUNT, CATBOOST_OPTIONS, LABELS, X
from tests.support.optional_dependencies import catboost


def compute_observed_mean(explainer):
    return explainer.observed("a", bins=1).values[0]


def predict_positive_classes(model, table):
    probabilities = model.predict_proba(table)
    if isinstance(probabilities, list):
        return np.column_stack([block[:, 1] for block in probabilities])
    return probabilities


@pytest.mark.parametrize(
    "model",
    [
        MultiOutputClassifier(LogisticRegression()),
        KNeighborsClassifier(),
        ClassifierChain(LogisticRegression(), order=[1, 0]),
        make_pipeline(StandardScaler(), ClassifierChain(LogisticRegression())),
        OneVsRestClassifier(LogisticRegression()),
        xgboost.XGBClassifier(n_estimators=3),
        catboost.CatBoostClassifier(loss_function="MultiLogloss", **CATBOOST_OPTIONS),
    ],
    ids=lambda model: type(model).__name__,
)
def test_default_output_is_probability_that_first_label_is_one(model):
    model.fit(X, LABELS)
    explainer = Explainer(model, X, LABELS, engine="generic")
    curve = explainer.pdp("a", grid=[1.0])
    assert curve.output_label == "probability of u = 1"
    assert_allclose(curve.values, predict_positive_classes(model, X.assign(a=1.0))[:, 0].mean(), rtol=1e-6)
    assert compute_observed_mean(explainer) == pytest.approx(LABELS.u.mean())
    assert compute_observed_mean(explainer.for_output(explainer.outputs[-1])) == pytest.approx(LABELS.v.mean())
    assert_allclose(Explainer(model, X, engine="generic").predictions(), explainer.predictions())


def test_function_with_block_for_each_target():
    labels = LABELS.replace({0: "no", 1: "yes"})
    model = MultiOutputClassifier(LogisticRegression()).fit(X, labels)
    explainer = Explainer(lambda X: model.predict_proba(X), X, labels)
    assert explainer.output == "u = yes"
    assert_allclose(explainer.predictions(), predict_positive_classes(model, X)[:, 0])
    assert compute_observed_mean(explainer.for_output("u = no")) == pytest.approx(1 - LABELS.u.mean())


def test_multi_output_labels_without_probabilities():
    model = MultiOutputClassifier(LinearSVC()).fit(X, LABELS)
    explainer = Explainer(model, X, LABELS, output="v = 1")
    assert_allclose(explainer.predictions(), model.predict(X)[:, 1])


def test_complementary_labels_are_not_two_classes():
    labels = pd.DataFrame({"u": LABELS.u, "v": 1 - LABELS.u})
    model = OneVsRestClassifier(LogisticRegression()).fit(X, labels)
    assert Explainer(model, X, labels).output == "u"


def test_one_column_of_y_is_refused_for_several_targets():
    model = OneVsRestClassifier(LogisticRegression()).fit(X, LABELS)
    with pytest.raises(ValueError, match="model has 2 targets"):
        Explainer(model, X, LABELS.u).observed("a")


def test_soft_labels_are_averaged():
    fractions = (AMOUNT - 0.8).clip(0, 1)
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(X, fractions), 3)
    explainer = Explainer(booster, X, fractions)
    assert compute_observed_mean(explainer) == pytest.approx(fractions.mean())
    assert compute_observed_mean(explainer.for_output(0)) == pytest.approx(1 - fractions.mean())


def test_catboost_target_border_binarizes_y():
    counts = AMOUNT.round()
    model = catboost.CatBoostClassifier(target_border=1.5, **CATBOOST_OPTIONS).fit(X, counts)
    observed = Explainer(model, X, counts).observed("a", bins=1)
    assert observed.output_label == "probability of amount > 1.5"
    assert observed.values[0] == pytest.approx((counts > 1.5).mean())
