"""Models of lifelines, imbalanced-learn and FLAML, and docs/recipes.md, whose examples need the optional libraries."""

import re

import numpy as np
import pytest
from flaml import AutoML
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from lifelines import CoxPHFitter, KaplanMeierFitter, WeibullAFTFitter
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from effect_widgets import Explainer
from tests.support.documentation import assert_page_examples_run
from tests.support.tables import make_normal_table

X = make_normal_table(200)


def test_survival_model_error_suggests_working_function():
    survival_times = np.random.default_rng(0).exponential(np.exp(-X.a))
    model = CoxPHFitter().fit(X.assign(time=survival_times), "time")
    with pytest.raises(TypeError, match=r"lambda X: model\.predict_partial_hazard") as error:
        Explainer(model, X)
    suggested_function = eval(re.search(r"(lambda .*)\.$", str(error.value))[1], {"model": model})
    ratios = Explainer(suggested_function, X).pdp("a", grid=[0, 1], anchor=0, ratio=True)
    assert_allclose(ratios.values, [1, model.hazard_ratios_["a"]])


def test_survival_model_without_covariates_is_refused():
    with pytest.raises(TypeError, match="KaplanMeierFitter, which uses no columns"):
        Explainer(KaplanMeierFitter().fit(np.exp(X.a)), X)


def test_accelerated_failure_time_error_suggests_median():
    model = WeibullAFTFitter().fit(X.assign(time=np.random.default_rng(0).exponential(np.exp(-X.a))), "time")
    with pytest.raises(TypeError, match=r"lambda X: model\.predict_median"):
        Explainer(model, X)
    assert_allclose(Explainer(lambda X: model.predict_median(X), X).predictions(), model.predict_median(X))


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        (make_pipeline(SMOTE(random_state=0), LogisticRegression()), "the resampler SMOTE"),
        (BalancedRandomForestClassifier(n_estimators=5, random_state=0), "sampling_strategy"),
    ],
)
def test_resampled_classifier_is_not_calibrated(model, setting):
    y = X.a + np.random.default_rng(1).normal(size=len(X)) > 1.5
    explainer = Explainer(model.fit(X, y), X, y)
    assert explainer.predictions().mean() > 1.3 * y.mean()
    assert any(setting in note for note in explainer.observed("a").notes)


def test_flaml_regressor_uses_predict():
    """An AutoML regressor has a ``predict_proba`` method, which raises."""
    model = AutoML()
    model.fit(X, X.a, task="regression", max_iter=2, estimator_list=["rf"], verbose=0)
    assert_allclose(Explainer(model, X).predictions(), model.predict(X))


def test_recipes_page_examples_run(tmp_path, monkeypatch):
    assert_page_examples_run("recipes.md", tmp_path, monkeypatch)
