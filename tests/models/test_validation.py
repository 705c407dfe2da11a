"""Models that are refused. Each test also follows the remedy in the message."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import DBSCAN
from sklearn.decomposition import PCA
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from effect_widgets import Explainer
from tests.models.outcomes.rare_events import AMOUNT, X


def evaluate_hint(error, start, model):
    """Evaluate the code from ``start`` to the end of the message of ``error``."""
    code = re.search(rf"({re.escape(start)}.*)\.$", str(error.value))[1]
    classes = {cls.__name__: cls for cls in (KNeighborsClassifier, LocalOutlierFactor)}
    return eval(code, {"model": model, "np": np, "X": X, "y": AMOUNT, **classes})


@pytest.mark.parametrize(
    ("model", "start", "predict_expected"),
    [
        (PCA(), "lambda", lambda model: model.transform(X)[:, 0]),
        (make_pipeline(StandardScaler(), PCA()), "lambda", lambda model: model.transform(X)[:, 0]),
        (DBSCAN(0.3), "KNeighbors", lambda model: model.labels_ == -1),
        (
            LocalOutlierFactor(),
            "LocalOutlierFactor(",
            lambda _: LocalOutlierFactor(novelty=True).fit(X.to_numpy()).decision_function(X.to_numpy()),
        ),
        (GridSearchCV(Ridge(), {}, refit=False), "model.estimator", lambda _: Ridge().fit(X, AMOUNT).predict(X)),
    ],
    ids=["transformer", "pipeline", "clustering", "outliers", "search"],
)
def test_known_class_is_refused_by_name(model, start, predict_expected):
    model.fit(X, AMOUNT)
    with pytest.raises(TypeError, match=f"model is a {type(model).__name__}") as error:
        Explainer(model, X)
    assert_allclose(Explainer(evaluate_hint(error, start, model), X).predictions(), predict_expected(model))


def test_precomputed_kernel_needs_transform():
    model = SVR(kernel="precomputed").fit(rbf_kernel(X), AMOUNT)
    with pytest.raises(TypeError, match=r"SVR with kernel='precomputed'.*transform=lambda"):
        Explainer(model, X)
    curve = Explainer(model, X, transform=lambda table: rbf_kernel(table, X)).pdp("a", grid=[1.0])
    assert_allclose(curve.values, model.predict(rbf_kernel(X.assign(a=1.0), X)).mean())


@pytest.mark.parametrize("container", [tuple, lambda results: dict(zip(["mean", "std"], results, strict=True))])
@pytest.mark.parametrize("row_count", [2, 50])
def test_several_results_are_refused(container, row_count):
    regressor = BayesianRidge().fit(X, AMOUNT)

    def predict(table):
        return container(regressor.predict(table, return_std=True))

    with pytest.raises(TypeError, match="of 2 results") as error:
        Explainer(predict, X[:row_count])
    assert_allclose(Explainer(evaluate_hint(error, "lambda", predict), X).predictions(), regressor.predict(X))


def test_tuple_with_entry_for_each_row_is_accepted():
    assert_allclose(Explainer(lambda X: tuple(X.a), X).predictions(), X.a)


@pytest.mark.parametrize(
    ("compute_first_column", "message"),
    [(lambda X: 1 - X.x, "range from -1 to 2"), (lambda X: (1 - X.x).clip(0), "range from 0 to 2")],
)
def test_inferred_probability_outside_unit_interval_raises(compute_first_column, message):
    def predict(table):
        return np.c_[compute_first_column(table), table.x]

    table = pd.DataFrame({"x": np.linspace(0, 1, 50)})
    with pytest.raises(ValueError, match=message) as error:
        Explainer(predict, table).pdp("x", grid=[2.0])
    assert Explainer(evaluate_hint(error, "lambda", predict), table).pdp("x", grid=[2.0]).values == [2]


def test_inferred_complement_that_stops_holding_raises():
    table = pd.DataFrame({"x": np.linspace(0.3, 0.7, 50)})
    explainer = Explainer(lambda X: np.c_[(1 - X.x).clip(0.25), X.x], table, output=0)
    with pytest.raises(ValueError, match="do not sum to 1"):
        explainer.pdp("x", grid=[0.9])
