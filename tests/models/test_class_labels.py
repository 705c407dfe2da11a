"""Models that return class labels, and the matching of a model's classes with those of y."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression

from effect_widgets import Explainer
from tests.models.linear_data import Y_MULTICLASS, X
from tests.support.references import compute_ice_by_column


class OpaqueClassifier:
    """Returns integer class labels, and has no ``classes_`` attribute."""

    def predict(self, X):
        return 5 * np.digitize(X.a + X.b, [-0.6, 0.6])


@pytest.mark.parametrize("labels", [[1, 2, 3], [1, 2], ["b", "c", "a"], [False, True]])
def test_function_probabilities_match_classes_of_y(labels):
    y = pd.Series(np.array(labels)[Y_MULTICLASS % len(labels)], name="kind")
    model = LogisticRegression().fit(X, y)
    explainer = Explainer(lambda X: model.predict_proba(X), X, y)
    assert explainer.outputs == sorted(labels)
    for class_index, label in enumerate(model.classes_):
        class_explainer = explainer.for_output(label)
        assert class_explainer.predictions() == pytest.approx(model.predict_proba(X)[:, class_index])
        observed = class_explainer.observed("a", bins=1)
        assert observed.output_label == f"probability of kind = {label}"
        assert list(observed.values) == [pytest.approx((y == label).mean())]


def test_unmatched_y_requires_output_names():
    model = xgboost.XGBClassifier(n_estimators=3).fit(X, Y_MULTICLASS)
    string_labels = ["low", "middle", "high"]
    for y, output_names in (
        (Y_MULTICLASS + 1, [1, 2, 3]),
        (Y_MULTICLASS.map(dict(enumerate(string_labels))), string_labels),
    ):
        with pytest.raises(ValueError, match=r"y cannot be matched to the model's classes.*output_names"):
            Explainer(model, X, y).observed("a")
        explainer = Explainer(model, X, y, output_names=output_names, output=output_names[2])
        expected = Explainer(model, X, Y_MULTICLASS, output=2).observed("a")
        assert_array_equal(explainer.observed("a").values, expected.values)
        assert_allclose(explainer.predictions(), model.predict_proba(X)[:, 2], atol=1e-6)
    with pytest.raises(ValueError, match="a different name for each"):
        Explainer(model, X, output_names=["one", "two"])


def test_y_coded_one_and_two_raises_with_working_hint():
    def predict_probability(X):
        return 1 / (1 + np.exp(-X.a))

    y = 1 + (X.a > 0)
    with pytest.raises(ValueError, match=r"coded 1 and 2.*y == 2"):
        Explainer(predict_probability, X, y).observed("a")
    assert list(Explainer(predict_probability, X, y == 2).observed("a", bins=[-9, 0, 9]).values) == [0, 1]


def test_class_and_cluster_labels_become_fractions():
    classifier = LogisticRegression().fit(X, 5 * Y_MULTICLASS)
    clusterer = KMeans(3, random_state=0).fit(X)
    opaque_classifier = OpaqueClassifier()
    for model, y, predict, label, expected_output_label in (
        (classifier.predict, None, classifier.predict, 5, "share predicted as class 5"),
        (lambda X: classifier.predict(X), None, classifier.predict, 10, "share predicted as class 10"),
        (opaque_classifier, 5 * Y_MULTICLASS, opaque_classifier.predict, 5, "share predicted as class 5"),
        (clusterer, None, clusterer.predict, 2, "share predicted as cluster 2"),
    ):
        pdp = Explainer(model, X, y, output=label).pdp("a", grid=5)
        expected = (compute_ice_by_column(predict, X, "a", pdp.grid) == label).mean(axis=0)
        assert_allclose(pdp.values, expected, atol=1e-12)
        assert pdp.output_label == expected_output_label


def test_ambiguous_integer_predictions_raise_with_working_hint():
    model = OpaqueClassifier()
    with pytest.raises(ValueError, match=r"may be class labels.*pass y too.*\* 1\.0"):
        Explainer(model, X)
    assert_allclose(Explainer(lambda X: model.predict(X) * 1.0, X).predictions(), model.predict(X))


def test_outlier_detector_uses_decision_function():
    model = IsolationForest(n_estimators=5, random_state=0).fit(X)
    ice = Explainer(model, X).ice("a", grid=3)
    assert_allclose(ice.values, compute_ice_by_column(model.decision_function, X, "a", ice.grid))
    assert ice.output_label.startswith("score of normality")
