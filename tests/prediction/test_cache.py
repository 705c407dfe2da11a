"""The lifetime of the prediction cache, and concurrent access to one entry."""

import threading
import weakref

import numpy as np
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor

from effect_widgets import Explainer, progress
from tests.prediction.model_changes import GRID, X, Y
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

THREAD_TIMEOUT_SECONDS = 60


def test_deleting_explainer_frees_cache_immediately(forest, concrete):
    explainer = Explainer(forest, concrete[0])
    assert explainer.engine.name == "tree"
    explainer.pdp("cement")
    cache_reference = weakref.ref(explainer.scope.handle.predictor._cache)
    del explainer
    assert cache_reference() is None


def test_concurrent_requests_never_expose_partial_writes(monkeypatch):
    table = make_normal_table(20_000)
    model = RandomForestRegressor(40, max_depth=3).fit(X, Y)
    explainer = Explainer(model, table)
    assert explainer.engine.name == "tree"
    engine = explainer.scope.handle.predictor.engine_selector.fast_engine
    original_predict_into = engine.predict_into
    snapshots = []
    pause_event = threading.Event()
    resume_event = threading.Event()

    def pause_between_batches(completed_count, _):
        # The background thread has already listed the pending rows, which the main thread now computes.
        if completed_count:
            pause_event.set()
            resume_event.wait(THREAD_TIMEOUT_SECONDS)

    def compute_in_background():
        with progress.use_monitor(progress.ProgressMonitor(pause_between_batches, target_batch_seconds=1e-3)):
            explainer.ice("a", grid=GRID)

    def predict_with_partial_write(query, row_indices, out):
        out[...] = np.nan  # The numba kernel also overwrites ``out`` first, with integer sums.
        snapshots.append(ice.values.copy())
        original_predict_into(query, row_indices, out)

    thread = threading.Thread(target=compute_in_background)
    thread.start()
    assert pause_event.wait(THREAD_TIMEOUT_SECONDS)
    ice = explainer.ice("a", grid=GRID)
    monkeypatch.setattr(engine, "predict_into", predict_with_partial_write)
    resume_event.set()
    thread.join(THREAD_TIMEOUT_SECONDS)
    assert not thread.is_alive()
    expected = compute_ice_by_column(model.predict, table, "a", GRID)
    for values in (*snapshots, ice.values):
        assert_allclose(values, expected)
