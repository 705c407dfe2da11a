"""The default threshold, checked against each model's own ``predict``."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from xgboost import XGBClassifier

from effect_widgets import Explainer, ExplainerWidget
from effect_widgets.models.outcomes.thresholds import format_threshold
from tests.models.outcomes.rare_events import AMOUNT, CATBOOST_OPTIONS, LABELS, LIGHTGBM_OPTIONS, RARE, X
from tests.support.optional_dependencies import catboost
from tests.support.widgets import find_control

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


def fix_threshold(threshold, estimator=None, **options):
    if estimator is None:
        estimator = LogisticRegression()
    return FixedThresholdClassifier(estimator, threshold=threshold, **options)


def fix_score_threshold(estimator=None, **options):
    return fix_threshold(-1.0, estimator, response_method="decision_function", **options)


def assert_threshold_separates_decisions(explainer, is_selected):
    threshold = explainer.crossings(0, features=["a"]).attrs["threshold"]
    assert 0 < is_selected.sum() < len(is_selected)
    np.testing.assert_array_equal(explainer.predictions() > threshold, is_selected)


CLASSIFIERS = {
    "plain": LogisticRegression(),
    "scores": LinearSVC(),
    "tuned": TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=10),
    "tuned_first_class": TunedThresholdClassifierCV(
        LogisticRegression(), cv=2, thresholds=10, scoring=make_scorer(f1_score, pos_label=0)
    ),
    "fixed_first_class": fix_threshold(0.8, pos_label=0),
    "fixed_auto": fix_threshold("auto"),
    "score": fix_score_threshold(),
    "score_first_class": fix_score_threshold(pos_label=0),
    "score_only": fix_threshold(-0.5, LinearSVC()),
    "half_logit_score": fix_score_threshold(GradientBoostingClassifier(loss="exponential", n_estimators=10)),
    "wrapped": GridSearchCV(make_pipeline(StandardScaler(), fix_threshold(0.2)), {}, cv=2),
    "calibrated": CalibratedClassifierCV(fix_threshold(0.2), cv=2),
    "logitraw": XGBClassifier(objective="binary:logitraw", n_estimators=10),
    "squared_error": LGBMClassifier(objective="l2", learning_rate=0.5, **LIGHTGBM_OPTIONS),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_default_threshold_matches_predict(name):
    model = CLASSIFIERS[name].fit(X, RARE)
    for response in ("auto", "link"):
        explainer = Explainer(model, X, response=response, engine="generic")
        for label in (0, 1):
            assert_threshold_separates_decisions(explainer.for_output(label), model.predict(X) == label)


@pytest.mark.skipif("probability" not in SVC().get_params(), reason="SVC no longer has probabilities")
def test_default_threshold_matches_support_vector_decision():
    model = make_pipeline(StandardScaler(), SVC(probability=True, class_weight="balanced", random_state=0)).fit(X, RARE)
    for label in (0, 1):
        assert_threshold_separates_decisions(Explainer(model, X, output=label), model.predict(X) == label)


def test_crossings_change_tuned_decision():
    model = CLASSIFIERS["tuned"].fit(X, RARE)
    row_index = int(np.argmax(model.predict(X)))
    crossings = Explainer(model, X).crossings(row_index)
    edited_row = X.iloc[[row_index]].assign(**{crossings.feature[0]: crossings.new_value[0]})
    assert crossings.attrs["threshold"] == model.best_threshold_ < 0.3
    assert model.predict(edited_row)[0] == 0


@pytest.mark.parametrize("model", [KNeighborsClassifier(2), fix_threshold(0.5, KNeighborsClassifier(2))])
@pytest.mark.parametrize("label", [0, 1])
def test_crossings_change_decision_of_row_at_threshold(model, label):
    model.fit(X, RARE)
    row = X.iloc[[np.argmax(model.predict_proba(X)[:, 1] == 0.5)]]
    crossings = Explainer(model, X, output=label).crossings(row.index[0], features=["a"])
    assert model.predict(row.assign(a=crossings.new_value[0])) != model.predict(row)


def test_default_threshold_follows_catboost_setting():
    model = catboost.CatBoostClassifier(**CATBOOST_OPTIONS, learning_rate=0.5).fit(X, RARE)
    explainer = Explainer(model, X, engine="generic")
    model.set_probability_threshold(0.15)
    assert_threshold_separates_decisions(explainer, model.predict(X) == 1)


def test_default_threshold_of_outlier_detector_is_zero():
    model = IsolationForest(n_estimators=3, random_state=0).fit(X)
    assert_threshold_separates_decisions(Explainer(model, X), model.predict(X) == 1)


@pytest.mark.parametrize("method_name", ["predict_proba", "decision_function"])
def test_default_threshold_of_bound_method(method_name):
    model = FrozenEstimator(fix_threshold(0.2).fit(X, RARE))
    assert_threshold_separates_decisions(Explainer(getattr(model, method_name), X), model.predict(X) == 1)


def test_fixed_threshold_around_fitted_classifier_needs_no_fit():
    classifier = LogisticRegression().fit(X, RARE)
    explainer = Explainer(fix_threshold(0.2, classifier), X)
    assert_threshold_separates_decisions(explainer, classifier.predict_proba(X)[:, 1] >= 0.2)


def test_default_threshold_passes_through_response_function():
    model = fix_threshold(0.2).fit(X, RARE)
    assert_threshold_separates_decisions(Explainer(model, X, response=np.sqrt), model.predict(X) == 1)


@pytest.mark.parametrize(
    ("model", "output"),
    [(MultiOutputClassifier(fix_threshold(0.2)), "v = 1"), (ClassifierChain(fix_threshold(0.2), order=[1, 0]), "v")],
)
def test_default_threshold_of_second_target(model, output):
    model.fit(X, LABELS)
    assert_threshold_separates_decisions(Explainer(model, X, LABELS, output=output), model.predict(X)[:, 1] == 1)


def test_default_threshold_of_list_is_mean():
    models = [fix_threshold(threshold).fit(X, RARE) for threshold in (0.1, 0.3)]
    assert Explainer(models, X).crossings(0).attrs["threshold"] == pytest.approx(0.2)


def test_default_threshold_of_regressor_is_half():
    assert Explainer(LinearRegression().fit(X, AMOUNT), X).crossings(0).attrs["threshold"] == 0.5


def test_score_threshold_without_logistic_probability_is_refused():
    model = fix_threshold(-0.5, SGDClassifier("modified_huber", alpha=0.1), response_method="decision_function")
    model.fit(X, RARE)
    with pytest.raises(ValueError, match=r"Explainer\(model.decision_function, X\)"):
        Explainer(model, X).crossings(0)
    assert_threshold_separates_decisions(Explainer(model.decision_function, X), model.predict(X) == 1)


@pytest.mark.slow
def test_widget_threshold_follows_model_and_class():
    models = {"low": fix_threshold(0.125).fit(X, RARE), "high": fix_threshold(0.25).fit(X, RARE)}
    widget = ExplainerWidget(models, X).wait()
    find_control(widget, "What would change it?").value = True
    assert widget.wait().threshold == 0.125
    widget.output = 0
    assert widget.threshold == 0.875
    widget.model = "high"
    assert widget.threshold == 0.75
    widget.threshold = 0.4
    widget.output = 1
    assert widget.wait().threshold == 0.4
    widget.close()


@pytest.mark.slow
def test_widget_threshold_on_link_scale():
    explainer = Explainer(fix_threshold(0.2).fit(X, RARE), X, response="link")
    widget = ExplainerWidget(explainer, threshold=True).wait()
    assert widget.threshold == pytest.approx(logit(0.2))
    widget.close()


def test_crossings_skip_missing_code():
    table = pd.DataFrame({"x": np.tile(np.arange(-5, 6), 20)})
    explainer = Explainer(lambda X: X.x * 1.0, table, missing_values={"x": 0})
    assert explainer.crossings(0, threshold=-0.5).new_value.tolist() == [1]


@pytest.mark.parametrize(("threshold", "expected"), [(0.12345678, "0.12345678"), (1 / 3, "0.333333"), (1 - 0.9, "0.1")])
def test_format_threshold_rounds_only_computed_values(threshold, expected):
    assert format_threshold(threshold) == expected
