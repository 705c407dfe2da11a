"""``compare_models`` refuses outputs that differ, and each remedy works."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from effect_widgets import Explainer
from tests.support.tables import make_normal_table

X = make_normal_table(60)
CLASSIFIER = LogisticRegression().fit(X, (X.a > 0).astype(int))
PROBABILITY = Explainer(CLASSIFIER, X)
Y = np.exp(X.a).rename("price")


@pytest.mark.parametrize(
    ("first", "other", "hint"),
    [
        (PROBABILITY, PROBABILITY.for_output(0), r"other\.for_output\(1\)"),
        (PROBABILITY, Explainer(CLASSIFIER, X, response="link"), "the same response="),
        (Explainer(lambda X: X.a, X, Y), Explainer(lambda X: X.a, X, Y.rename("cost")), "the same output_names="),
        (Explainer(lambda X: X.a, X), Explainer(lambda X: X.a, X, exposure=np.full(60, 2)), "Only one is a rate"),
    ],
    ids=["class", "scale", "target", "rate"],
)
def test_different_outputs_are_refused(first, other, hint):
    with pytest.raises(ValueError, match=hint):
        first.compare_models(other)


def test_function_is_comparable_with_classifier():
    other = Explainer(lambda X: CLASSIFIER.predict_proba(X)[:, 1], X)
    assert PROBABILITY.compare_models(other)["distance"].max() < 1e-9


def test_model_of_logarithm_is_comparable_only_with_response():
    smf = pytest.importorskip("statsmodels.formula.api")
    fit = smf.ols("np.log(price) ~ a", X.assign(price=Y)).fit()
    first = Explainer(lambda X: np.exp(X.a), X, Y)
    with pytest.raises(ValueError, match=r"response=np\.exp"):
        first.compare_models(Explainer(fit, X, Y))
    assert first.compare_models(Explainer(fit, X, Y, response=np.exp))["distance"].max() < 1e-9
