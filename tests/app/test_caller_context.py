"""A background job runs with the calling thread's configuration, and leaves that configuration unchanged."""

import contextvars
import sys
import threading
import types
import warnings
from contextlib import contextmanager

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from effect_widgets import Explainer
from tests.app.helpers import run_in_thread
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

X = make_normal_table(80)


def test_sklearn_config_applies_after_context_exit(make_widget):
    with sklearn.config_context(transform_output="pandas"):
        # Selecting columns by name works only if the scaler returns a DataFrame.
        column_selector = make_column_transformer(("passthrough", ["a", "b"]))
        model = make_pipeline(StandardScaler(), column_selector, KNeighborsRegressor()).fit(X, X.a * X.b)
        expected = {name: compute_ice_by_column(model.predict, X, name, [-1, 1]) for name in "ab"}
        widget = make_widget(model, X, grid=[-1, 1])
    assert_allclose(widget.results["ice"].values, expected["a"])
    run_in_thread(lambda: setattr(widget, "feature", "b"))
    widget.grid = [-1, 1]
    assert_allclose(widget.wait().results["ice"].values, expected["b"])
    assert sklearn.get_config()["transform_output"] == "default"


def test_job_inherits_context_variables_and_numpy_errstate(make_widget):
    slope = contextvars.ContextVar("slope")
    slope.set(3)
    widget = make_widget(lambda X: slope.get() * X.a + 1 / np.sign(X.b.to_numpy()), X)
    assert_allclose(np.diff(widget.results["pdp"].values), 3 * np.diff(widget.results["pdp"].grid))
    widget.feature = "b"
    with np.errstate(divide="raise"):
        widget.grid = [0, 1]
        assert isinstance(widget.wait().error, FloatingPointError)


def test_job_inherits_joblib_config_with_separate_backend(make_widget):
    active_backends = []

    def predict(table):
        if threading.current_thread() is not threading.main_thread():
            active_backends.append(joblib.parallel.get_active_backend())
        return table.a

    widget = make_widget(predict, X)
    active_backends.clear()
    with joblib.parallel_config(backend="threading", n_jobs=3) as config:
        widget.feature = "b"
        widget.wait()
    assert {(type(backend), n_jobs) for backend, n_jobs in active_backends} == {(type(config["backend"]), 3)}
    assert all(backend is not config["backend"] for backend, _ in active_backends)


def test_job_inherits_torch_grad_mode(make_widget, monkeypatch):
    thread_state = threading.local()

    def is_grad_enabled():
        return getattr(thread_state, "is_grad_enabled", True)

    @contextmanager
    def disable_grad():
        was_enabled = is_grad_enabled()
        thread_state.is_grad_enabled = False
        yield
        thread_state.is_grad_enabled = was_enabled

    torch = types.ModuleType("torch")
    torch.no_grad = disable_grad
    torch.is_grad_enabled = is_grad_enabled
    torch.Tensor = type(torch)
    monkeypatch.setitem(sys.modules, "torch", torch)

    def predict(table):
        assert not torch.is_grad_enabled(), "Can't call numpy() on Tensor that requires grad"
        return table.a

    with torch.no_grad():
        widget = make_widget(predict, X, plausibility=False)
    widget.feature = "b"
    assert_allclose(widget.wait().results["pdp"].values, X.a.mean())


def test_job_preserves_caller_warnings_and_filters(make_widget):
    estimator = KNeighborsRegressor().fit(X, X.a)
    call_started = threading.Event()
    call_released = threading.Event()

    def predict(table):
        if threading.current_thread() is not threading.main_thread():
            call_started.set()
            call_released.wait(60)
        return estimator.predict(table)  # Warns that an array has no feature names.

    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        widget = make_widget(predict, X.to_numpy(), wait=False)
        call_started.wait(60)
        estimator.predict(X.to_numpy())
        warnings.filterwarnings("error", "user-defined filter")
        expected_filters = [entry for entry in warnings.filters if "feature names" not in str(entry)]
        call_released.set()
        assert widget.wait().error is None
        assert warnings.filters == expected_filters
    assert len([warning for warning in caught_warnings if "feature names" in str(warning.message)]) == 1


def test_explainer_propagates_model_warning():
    def predict(table):
        warnings.warn("outside the calibrated range", stacklevel=1)
        return table.a

    with pytest.warns(UserWarning, match="calibrated range"):
        Explainer(predict, X)
