"""Each adapter's declarations, checked against the behavior of its library."""

import subprocess
import sys
from importlib.util import find_spec

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from effect_widgets.models.adapters import ModelAdapter, create_adapter, load_adapter_classes
from effect_widgets.models.libraries import LIBRARY_NAMES
from tests.support.optional_dependencies import catboost

ROW_COUNT = 200
RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=ROW_COUNT), "code": RNG.integers(4, size=ROW_COUNT)})
COUNTS = RNG.poisson(np.exp(0.5 * X.x + (X.code == 2)))
LABELS = (COUNTS > 1).astype(int)
CATBOOST_OPTIONS = {"iterations": 5, "silent": True, "allow_writing_files": False, "thread_count": 1}
LIGHTGBM_OPTIONS = {"n_estimators": 5, "verbose": -1}

CLASSIFIER_FACTORIES = {
    "sklearn": lambda: LogisticRegression().fit(X, LABELS),
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=5).fit(X, LABELS),
    "lightgbm": lambda: lightgbm.LGBMClassifier(**LIGHTGBM_OPTIONS).fit(X, LABELS),
    "catboost": lambda: catboost.CatBoostClassifier(**CATBOOST_OPTIONS).fit(X, LABELS),
}
WRAPPER_FACTORIES = {
    "pipeline": lambda model: make_pipeline(StandardScaler(), model).fit(X, COUNTS),
    "search": lambda model: GridSearchCV(model, {}, cv=2).fit(X, COUNTS),
    "frozen": lambda model: FrozenEstimator(model.fit(X, COUNTS)),
}


def test_loading_adapters_imports_no_library():
    script = (
        "import sys; from effect_widgets.models.adapters import load_adapter_classes; "
        "print(*(set(load_adapter_classes()) & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.split() == []


def test_every_adapter_module_declares_a_library():
    adapter_classes = load_adapter_classes()
    assert set(adapter_classes) == set(LIBRARY_NAMES)
    assert all(adapter_class.is_library_model for adapter_class in adapter_classes.values())


def test_function_gets_default_adapter():
    adapter = create_adapter(np.sum)
    assert type(adapter) is ModelAdapter
    assert adapter.get_predict_function() is np.sum
    assert create_adapter(adapter) is adapter


def test_subclass_gets_adapter_with_highest_priority():
    class CustomRegressor(xgboost.XGBRegressor):
        pass

    assert type(create_adapter(CustomRegressor())) is load_adapter_classes()["xgboost"]


@pytest.mark.parametrize("library", CLASSIFIER_FACTORIES)
def test_classifier_declarations_match_library(library):
    model = CLASSIFIER_FACTORIES[library]()
    adapter = create_adapter(model)
    probabilities = model.predict_proba(X)
    assert type(adapter) is load_adapter_classes()[library]
    assert adapter.get_column_names() == ["x", "code"]
    assert_array_equal(adapter.get_class_labels(), model.classes_)
    assert_array_equal(adapter.get_probability_function()(X), probabilities)
    assert_allclose(expit(adapter.get_raw_score_function()(X)), probabilities[:, 1], rtol=1e-5)
    assert adapter.get_prediction_dtype() == probabilities.dtype


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_native_booster_matches_its_estimator(library):
    model = CLASSIFIER_FACTORIES[library]()
    adapter = create_adapter(model.get_booster() if library == "xgboost" else model.booster_)
    assert adapter.get_column_names() == ["x", "code"]
    assert_array_equal(adapter.get_class_labels(), model.classes_)
    assert_allclose(adapter.get_probability_function()(X), model.predict_proba(X)[:, 1])


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda: HistGradientBoostingRegressor(max_iter=2, categorical_features=["code"]).fit(X, COUNTS),
        lambda: xgboost.XGBRegressor(enable_categorical=True).fit(X.astype({"code": "category"}), COUNTS),
        lambda: lightgbm.LGBMRegressor(**LIGHTGBM_OPTIONS).fit(X, COUNTS, categorical_feature=["code"]),
        lambda: catboost.CatBoostRegressor(**CATBOOST_OPTIONS).fit(X, COUNTS, cat_features=["code"]),
    ],
    ids=["sklearn", "xgboost", "lightgbm", "catboost"],
)
def test_categorical_columns_match_fit_arguments(fit_model):
    assert list(create_adapter(fit_model()).find_categorical_columns(2)) == [1]


def test_xgboost_base_rate_is_the_factor_that_base_margin_replaces():
    model = xgboost.XGBRegressor(objective="count:poisson", n_estimators=5).fit(X, COUNTS)
    ratios = model.predict(X) / model.predict(X, base_margin=np.zeros(ROW_COUNT))
    assert_allclose(ratios, create_adapter(model).get_base_rate(), rtol=1e-5)


@pytest.mark.parametrize("wrapper", WRAPPER_FACTORIES)
def test_wrapper_forwards_declarations(wrapper):
    wrap_model = WRAPPER_FACTORIES[wrapper]
    assert create_adapter(wrap_model(PoissonRegressor())).get_link_function_name() == "log"
    assert_array_equal(create_adapter(wrap_model(KMeans(3, n_init=1))).get_class_labels(), [0, 1, 2])
    assert not create_adapter(wrap_model(Ridge())).is_outlier_detector()


def test_pipeline_adapter_reflects_replaced_last_step():
    pipeline = make_pipeline(StandardScaler(), Ridge()).fit(X, COUNTS)
    adapter = create_adapter(pipeline)
    assert not adapter.is_outlier_detector()
    pipeline.steps[-1] = ("detector", IsolationForest(n_estimators=2).fit(X))
    assert adapter.is_outlier_detector()


@pytest.mark.parametrize(
    "fit_model",
    [lambda: Ridge().fit(X, COUNTS), lambda: sm.OLS(COUNTS, sm.add_constant(X)).fit()],
    ids=["sklearn", "statsmodels"],
)
def test_linear_parameters_reproduce_predictions(fit_model):
    adapter = create_adapter(fit_model())
    coefficients, intercepts = adapter.get_linear_parameters(2)
    assert adapter.is_linear()
    assert_allclose((coefficients @ X.to_numpy().T + intercepts)[0], adapter.get_predict_function()(X))


def test_statsmodels_declarations_match_results():
    exposure = np.linspace(1, 2, ROW_COUNT)
    results = smf.glm("n ~ x", X.assign(n=COUNTS), family=sm.families.Poisson(), exposure=exposure).fit()
    adapter = create_adapter(results)
    assert adapter.get_formula() == "n ~ x"
    assert adapter.get_outcome_name() == "n"
    assert adapter.get_link_function_name() == "log"
    assert adapter.has_exposure()
    assert_allclose(adapter.get_predict_function()(X) * exposure, results.fittedvalues)


@pytest.mark.skipif(find_spec("torch") is None, reason="PyTorch is not installed")
def test_torch_inference_mode_disables_dropout_and_restores_it():
    import torch

    module = torch.nn.Sequential(torch.nn.Linear(2, 1), torch.nn.Dropout(0.5))
    adapter = create_adapter(module)
    predictions = adapter.wrap_in_inference_mode(adapter.get_predict_function())(X)
    assert module.training
    assert_allclose(predictions, module[0](torch.tensor(X.to_numpy(np.float32))).detach())
