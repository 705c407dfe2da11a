"""The names, labels and link scales of a model's outputs."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from effect_widgets import Explainer
from tests.models.interaction_data import (
    CATBOOST_OPTIONS,
    GRID,
    Y_BINARY,
    Y_COUNTS,
    Y_MULTICLASS,
    X,
    Y,
    compute_ice_values,
)
from tests.support.optional_dependencies import catboost
from tests.support.references import compute_ice_by_column

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("labels", [[30, 10, 20], ["stone", "paper", "scissors"]])
def test_multiclass_output_selects_class_probability_and_label(labels):
    y = pd.Series(np.array(labels)[Y_MULTICLASS], name="hand")
    model = LogisticRegression().fit(X, y)
    results = [Explainer(model, X, y, output=label).ice("a", grid=GRID) for label in labels]
    for label, result in zip(labels, results, strict=True):
        class_index = list(model.classes_).index(label)
        assert_allclose(result.values, compute_ice_by_column(model.predict_proba, X, "a", GRID)[..., class_index])
        assert result.output == label
        assert result.output_label == f"probability of hand = {label}"
    assert_allclose(sum(result.values for result in results), 1)
    assert Explainer(model, X).output == min(labels)


def test_binary_output_defaults_to_positive_class():
    """The grid has two points, so the class axis cannot be identified by its length."""
    table = X.assign(a=X.a > 0)
    model = LogisticRegression().fit(table, np.where(Y_BINARY, "yes", "no"))
    expected = compute_ice_by_column(model.predict_proba, table, "a", [False, True]).mean(axis=0)
    for model_or_method in (model, model.predict_proba):
        explainer = Explainer(model_or_method, table)
        assert explainer.output == "yes"
        assert_allclose(explainer.pdp("a").values, expected[:, 1])
        assert_allclose(explainer.for_output("no").pdp("a").values, expected[:, 0])
    assert_allclose(Explainer(lambda X: model.predict_proba(X), table).pdp("a").values, expected[:, 1])


@pytest.mark.parametrize(
    ("model", "y", "inverse_link", "label_prefix"),
    [(LogisticRegression(), Y_BINARY, expit, "log-odds"), (PoissonRegressor(), Y_COUNTS, np.exp, "log of")],
)
def test_inverse_link_is_applied_before_averaging(model, y, inverse_link, label_prefix):
    model.fit(X, y)
    scores = compute_ice_by_column(lambda X: X.to_numpy() @ model.coef_.ravel() + model.intercept_, X, "a", GRID)
    assert_allclose(Explainer(model, X).pdp("a", grid=GRID).values, inverse_link(scores).mean(axis=0))
    link_scale_ice = Explainer(model, X, response="link").ice("a", grid=GRID)
    assert_allclose(link_scale_ice.values, scores)
    assert link_scale_ice.output_label.startswith(label_prefix)


@pytest.mark.parametrize(
    ("model", "y", "link_function"),
    [
        (xgboost.XGBClassifier(n_estimators=5), Y_BINARY, logit),
        (xgboost.XGBRegressor(n_estimators=5, objective="count:poisson"), Y_COUNTS, np.log),
        (lightgbm.LGBMClassifier(n_estimators=5, verbose=-1), Y_BINARY, logit),
        (lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, objective="poisson"), Y_COUNTS, np.log),
        (catboost.CatBoostClassifier(**CATBOOST_OPTIONS), Y_BINARY, logit),
        (catboost.CatBoostRegressor(loss_function="Poisson", **CATBOOST_OPTIONS), Y_COUNTS, np.log),
        (HistGradientBoostingRegressor(loss="poisson", max_iter=5), Y_COUNTS, np.log),
        (
            make_pipeline(StandardScaler(), xgboost.XGBRegressor(n_estimators=5, objective="count:poisson")),
            Y_COUNTS,
            np.log,
        ),
        (CalibratedClassifierCV(LinearSVC()), Y_BINARY, logit),
        (LinearRegression(), Y, np.asarray),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("engine", ["auto", "generic"])
def test_link_scale_equals_link_of_response(model, y, link_function, engine):
    model.fit(X, y)
    actual = compute_ice_values(model, response="link", engine=engine)
    expected = link_function(compute_ice_values(model, engine="generic"))
    assert_allclose(actual, expected, atol=1e-5)


def test_link_scale_rejects_saturated_probabilities():
    with pytest.raises(ValueError, match="no finite log-odds"):
        compute_ice_values(KNeighborsClassifier(1).fit(X, Y_BINARY), response="link")


def test_multioutput_names_come_from_y_columns():
    targets = pd.DataFrame({"up": X.a + X.b, "down": -2 * X.a})
    explainer = Explainer(LinearRegression().fit(X, targets), X, targets)
    assert explainer.outputs == ["up", "down"]
    assert explainer.output == "up"
    assert_allclose(explainer.for_output("down").pdp("a", grid=GRID).values, -2 * np.array(GRID))
    assert_allclose(explainer.for_output("down").observed("a").values, -2 * explainer.m_plot("a").grid)


def test_multioutput_classifier_names_target_and_class():
    targets = pd.DataFrame({"yes": Y_BINARY, "third": Y_MULTICLASS})
    model = RandomForestClassifier(5, random_state=0).fit(X, targets)
    explainer = Explainer(model, X, targets, output="third = 1")
    assert explainer.engine.name == "generic"
    expected = compute_ice_by_column(lambda X: model.predict_proba(X)[1][:, 1], X, "a", GRID)
    assert_allclose(explainer.ice("a", grid=GRID).values, expected)


def test_multilabel_classifier_has_one_output_per_label():
    targets = pd.DataFrame({"first": Y_BINARY, "second": (X.c > 0).astype(int)})
    model = xgboost.XGBClassifier(n_estimators=5).fit(X, targets)
    explainer = Explainer(model, X, targets, output="first")
    expected = compute_ice_by_column(model.predict_proba, X, "a", GRID)[..., 0]
    assert_allclose(explainer.ice("a", grid=GRID).values, expected, atol=1e-6)


@pytest.mark.parametrize("model", [LinearSVC(), SVC()])
def test_classifier_without_probabilities_uses_decision_function(model):
    model.fit(X, Y_BINARY)
    binary_scores = compute_ice_by_column(model.decision_function, X, "a", GRID)
    assert_allclose(compute_ice_values(model), binary_scores)
    assert_allclose(compute_ice_values(model, output=0), -binary_scores)
    assert Explainer(model, X).pdp("a").output_label == "score of class 1"

    model.fit(X, Y_MULTICLASS)
    multiclass_scores = compute_ice_by_column(model.decision_function, X, "a", GRID)
    assert_allclose(compute_ice_values(model, output=2), multiclass_scores[..., 2])
