"""Predictions in joblib's worker processes and on a local Dask cluster."""

import os
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.support.tables import make_normal_table

X = make_normal_table(400)


def make_traced_model(trace_directory, delay_seconds=0.2):
    """Return a model that creates a file in ``trace_directory`` for each worker that unpickles or calls it.

    If ``trace_directory`` contains a file named "kill", one worker renames it to "killed" and exits.
    """
    trace_directory = str(trace_directory)
    parent_pid = os.getpid()

    # A local class is pickled by value, so the workers need not import this module.
    class TracedModel:
        def __getstate__(self):
            return {"sent": True}

        def __setstate__(self, state):
            Path(trace_directory, f"loaded-{os.getpid()}-{time.time_ns()}").touch()

        def __call__(self, table):
            if os.getpid() != parent_pid:
                Path(trace_directory, f"called-{os.getpid()}").touch()
                time.sleep(delay_seconds)
                try:
                    Path(trace_directory, "kill").rename(Path(trace_directory, "killed"))
                    os._exit(1)
                except FileNotFoundError:
                    pass
            return table.a * table.b + table.c

    return TracedModel()


def assert_ice_is_correct(explainer, grid_size):
    ice = explainer.ice("a", grid=grid_size)
    assert_allclose(ice.values, np.outer(X.b, ice.grid) + X[["c"]].to_numpy())


def read_traced_pids(trace_directory, event_name):
    """Return the process id in each trace file of ``event_name``, which is "loaded" or "called"."""
    return [int(path.name.split("-")[1]) for path in trace_directory.glob(f"{event_name}-*")]


@pytest.fixture
def dask_client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def dask_backend(dask_client):
    with joblib.parallel_config(backend="dask"):
        yield


def test_workers_match_serial_results_and_load_model_once(tmp_path):
    explainer = Explainer(make_traced_model(tmp_path), X, n_jobs=2)
    for grid_size in (5, 6, 7):
        assert_ice_is_correct(explainer, grid_size)
    assert_allclose(explainer.ale("a").values, Explainer(lambda X: X.a * X.b + X.c, X).ale("a").values)
    load_pids = read_traced_pids(tmp_path, "loaded")
    assert 0 < len(load_pids) <= 2
    assert len(load_pids) == len(set(load_pids))


def test_workers_reload_changed_model():
    table = make_normal_table(150)
    grid = [-1.0, 0.0, 1.5]
    state = {"slope": 1}
    explainer = Explainer(lambda X: state["slope"] * X.a * X.b, table, n_jobs=2)
    explainer.ice("a", grid=grid)
    state["slope"] = 4
    assert_allclose(explainer.ice("b", grid=grid).values, 4 * np.outer(table.a, grid))


@pytest.mark.usefixtures("dask_backend")
def test_dask_cluster_recovers_from_killed_worker(tmp_path):
    explainer = Explainer(make_traced_model(tmp_path), X, n_jobs=-1)
    for grid_size in (5, 6):
        assert_ice_is_correct(explainer, grid_size)
    assert len(read_traced_pids(tmp_path, "loaded")) == 2
    assert len(read_traced_pids(tmp_path, "called")) == 2

    (tmp_path / "kill").touch()
    for grid_size in (7, 8):
        assert_ice_is_correct(explainer, grid_size)
    assert (tmp_path / "killed").exists()
    load_pids = read_traced_pids(tmp_path, "loaded")
    assert len(load_pids) == len(set(load_pids))


def test_widget_retains_dask_backend_after_context_exits(tmp_path, make_widget, dask_client):
    with joblib.parallel_config(backend="dask"):
        widget = make_widget(make_traced_model(tmp_path, delay_seconds=0), X, n_jobs=-1, grid_size=5)
    widget.feature = "b"
    ice = widget.wait().results["ice"]
    assert_allclose(ice.values, np.outer(X.a, ice.grid) + X[["c"]].to_numpy())
    call_pids = set(read_traced_pids(tmp_path, "called"))
    assert call_pids
    assert call_pids <= set(dask_client.run(os.getpid).values())
