"""Which features are reported as leaks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from effect_widgets import Explainer
from effect_widgets.effects.diagnostics.detector import CheckSkippedError
from effect_widgets.effects.diagnostics.leakage import detect_leakage
from tests.effects.diagnostics.column_checks import run_detector

RNG = np.random.default_rng(0)
Y, NOISE = RNG.normal(size=(2, 1000))
IS_RARE = np.arange(1000) % 100 == 7
CLASSES = RNG.integers(3, size=1000)
PAIRS = np.arange(1000) // 2


def detect(values, y, **options):
    """Run the detector for a model that depends on x, whatever its dtype."""
    X = pd.DataFrame({"x": values})

    def predict(X):
        return pd.util.hash_pandas_object(X.x, index=False).to_numpy() / 2**64

    return run_detector(detect_leakage, Explainer(predict, X, y, **options))


def detect_for_classifier(values, y):
    X = pd.DataFrame({"x": values})
    return run_detector(detect_leakage, Explainer(DecisionTreeClassifier(max_depth=3).fit(X, y), X, y))


@pytest.mark.parametrize(
    ("values", "y"),
    [
        pytest.param(Y, np.exp(5 * Y), id="logarithm of a long tail"),
        pytest.param(Y, np.abs(Y), id="not monotone"),
        pytest.param(pd.qcut(Y, 20).astype(str), Y, id="bands"),
        pytest.param(np.where(NOISE > 0, Y, np.nan), Y, id="half missing"),
        pytest.param(np.where(IS_RARE, NOISE, np.nan), IS_RARE, id="missingness"),
        pytest.param(IS_RARE + 0.1 * NOISE, IS_RARE, id="score of a rare class"),
        pytest.param(np.where(IS_RARE, np.exp(NOISE), 0), IS_RARE, id="amount of a rare class"),
    ],
)
def test_leakage_includes_functions_of_y(values, y):
    assert [finding.kind for finding in detect(values, y)] == ["leakage"]


@pytest.mark.parametrize(
    ("values", "y"),
    [
        pytest.param(Y + 0.35 * NOISE, Y, id="strong predictor"),
        pytest.param(NOISE, np.sort(Y), id="sorted rows"),
        pytest.param(pd.Categorical(np.arange(1000) % 990), np.sort(Y), id="many categories"),
        pytest.param(NOISE[PAIRS], Y[PAIRS], id="duplicate rows"),
        pytest.param(NOISE, IS_RARE, id="rare class"),
    ],
)
def test_leakage_excludes_overfitting_and_honest_predictors(values, y):
    assert detect(values, y) == []


def test_leakage_states_explained_variance_and_importance():
    X = pd.DataFrame({"x": Y + 0.16 * NOISE})
    (finding,) = Explainer(lambda X: 2 * X.x, X, Y).diagnose_model().head(1).itertuples()
    assert finding.kind == "leakage"
    assert f"explains {int(100 / (1 + 0.16**2))}% of the variance of y" in finding.message
    assert finding.size == pytest.approx(2 * X.x.std(ddof=0))


def test_leakage_needs_use_by_model():
    X = pd.DataFrame({"x": Y, "z": NOISE})
    assert run_detector(detect_leakage, Explainer(lambda X: X.z, X, Y)) == []


def test_leakage_uses_weights():
    is_copy = np.arange(1000) < 500
    values = np.where(is_copy, Y > 0, NOISE > 0)
    assert detect(values, Y > 0, sample_weight=np.where(is_copy, 1, 0.001))
    assert not detect(values, Y > 0, sample_weight=np.where(is_copy, 0.001, 1))


def test_leakage_is_judged_across_groups():
    patients = np.arange(1000) // 50
    assert detect(NOISE[patients], Y[patients])
    assert not detect(NOISE[patients], Y[patients], groups=patients)


def test_leakage_of_class_other_than_output():
    (finding,) = detect_for_classifier(np.where(CLASSES == 1, np.nan, NOISE), CLASSES)
    assert np.isnan(finding.x)
    assert "whether it is missing explains 100% of the variance of being in class 1" in finding.message


def test_leakage_excludes_measurement_that_separates_one_class():
    X, y = load_iris(return_X_y=True)
    assert detect_for_classifier(X[:, 2], y) == []


def test_leakage_is_not_checked_with_few_positive_rows():
    with pytest.raises(CheckSkippedError, match="5 differ from the most frequent"):
        detect(IS_RARE[:400], IS_RARE[:400])
