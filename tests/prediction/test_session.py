"""One computation uses one version of the model and one engine."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from effect_widgets import Explainer
from effect_widgets.models.callable_model import ModelChangedError
from effect_widgets.prediction import engine_selector
from effect_widgets.prediction.engines.trees import warmup
from effect_widgets.prediction.session import PredictionSession, run_in_session
from tests.prediction.model_changes import X
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table


def test_refit_during_session_never_mixes_model_versions():
    estimator = LinearRegression().fit(X, X.a)
    call_numbers = count(1)

    def predict(table):
        if next(call_numbers) == 3:
            estimator.fit(X, 2 * X.a)
        return estimator.predict(table)

    ice = Explainer(predict, make_normal_table(20_000)).ice("a", grid=200)
    assert_allclose(ice.values, np.tile(2 * ice.grid, (20_000, 1)), atol=1e-9)


def mock_delayed_kernel_load(monkeypatch, poll_count):
    """Make the numba kernel appear to finish loading after ``poll_count`` polls."""
    poll_numbers = count(1)
    monkeypatch.setattr(warmup, "is_kernel_loaded", lambda: next(poll_numbers) > poll_count)
    loader = SimpleNamespace(is_finished=False, start_loading=lambda: None, wait_until_loaded=lambda _: None)
    monkeypatch.setattr(warmup, "KERNEL_LOADER", loader)


def test_kernel_load_during_session_never_mixes_engines(monkeypatch):
    table = make_normal_table(300)
    model = xgboost.XGBRegressor(n_estimators=20).fit(table, table.a * table.b)
    tree_explainer = Explainer(model, table, engine="auto")
    generic_explainer = Explainer(model, table, engine="generic")
    assert tree_explainer.engine.name == "tree"
    # XGBoost sums in float32, so the last digits identify the engine.
    assert not tree_explainer.importance().equals(generic_explainer.importance())
    for min_restart_seconds, expected_explainer in ((0, tree_explainer), (np.inf, generic_explainer)):
        mock_delayed_kernel_load(monkeypatch, poll_count=6)
        monkeypatch.setattr(engine_selector, "_MIN_RESTART_SECONDS", min_restart_seconds)
        assert Explainer(model, table).importance().equals(expected_explainer.importance())


def test_session_rejects_second_model_version():
    estimator = LinearRegression().fit(X, X.a)
    explainer = Explainer(estimator, X)
    bound_explainer = explainer.replace_scope(session=PredictionSession())
    assert_allclose(bound_explainer.pdp("a", grid=[0, 1], anchor=0).values, [0, 1], atol=1e-9)
    estimator.fit(X, 2 * X.a)
    with pytest.raises(ModelChangedError):
        bound_explainer.pdp("a", grid=[0, 1], anchor=0)
    assert_allclose(explainer.pdp("a", grid=[0, 1], anchor=0).values, [0, 2], atol=1e-9)


def test_run_in_session_repeats_all_calls_after_refit():
    estimator = LinearRegression().fit(X, X.a)
    explainer = Explainer(estimator, X)
    sessions = []

    def compute_slopes(session):
        sessions.append(session)
        bound_explainer = explainer.replace_scope(session=session)
        first_slope = bound_explainer.pdp("a", grid=[0, 1], anchor=0).values[1]
        if len(sessions) == 1:
            estimator.fit(X, 2 * X.a)
        second_slope = bound_explainer.ice("a", grid=[0, 1], anchor=0).values[0, 1]
        return first_slope, second_slope

    assert_allclose(run_in_session(compute_slopes), [2, 2])
    assert len(sessions) == 2


def test_ale_detects_change_between_batches_without_validation_probe():
    table = make_normal_table(20_000)
    slopes = iter([])
    row_counts = []

    def predict(rows):
        row_counts.append(len(rows))
        predict.slope = next(slopes, predict.slope)
        return predict.slope * (rows.a + rows.b)

    predict.slope = 1
    explainer = Explainer(predict, table)
    explainer.ale("a")
    row_counts.clear()
    explainer.ale("b")
    assert sum(row_count < 1_000 for row_count in row_counts) == 1

    slopes = iter([1, 2])
    curve = explainer.ale("a", bins=10)
    assert_allclose(np.diff(curve.values), 2 * np.diff(curve.grid))


@pytest.mark.parametrize("has_text_column", [False, True])
def test_ale_verifies_cached_mean_prediction_in_same_call(has_text_column):
    table = make_normal_table(300)
    if has_text_column:
        table["text"] = "constant"
    state = {"offset": 0}
    model = CountingModel(lambda rows: rows.a * rows.b + state["offset"])
    explainer = Explainer(model, table)
    explainer.ale("a")
    model.batch_sizes.clear()
    curve = explainer.ale("b", bins=4)
    assert len(model.batch_sizes) == 1
    assert_allclose(curve.values, Explainer(model, table).ale("b", bins=4).values)

    state["offset"] = 5
    assert_allclose(explainer.ale("b", bins=3).mean_prediction, (table.a * table.b).mean() + 5)


def test_ale_keeps_probe_separate_if_bin_edges_change_dtype():
    table = make_normal_table(300).assign(count=np.arange(300))
    dtypes = []

    def predict(rows):
        dtypes.append(rows["count"].dtype.kind)
        return rows.a * rows["count"]

    explainer = Explainer(predict, table)
    explainer.ale("a")
    dtypes.clear()
    explainer.ale("count", bins=[-0.5, 150.5, 299.5])
    assert "".join(dtypes) == "f" * (len(dtypes) - 1) + "i"
