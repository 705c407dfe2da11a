"""Progressive refinement from a sample to all rows, with slow and high-latency models."""

import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor

from effect_widgets import Explainer
from effect_widgets.app.refinement import refine_view
from effect_widgets.app.result_cache import ViewResultCache
from effect_widgets.app.scheduler import Scheduler
from effect_widgets.app.state import AppState
from effect_widgets.plotting.views import roles
from effect_widgets.prediction.background_loader import BackgroundLoader
from effect_widgets.prediction.engines.trees import warmup
from effect_widgets.widget.panels.effect import EffectPanel
from tests.app.helpers import (
    ALL_METHODS,
    SlowModel,
    X,
    assert_final_results,
    list_worker_threads,
    predict_product,
    wait_for_worker_exit,
)
from tests.support.tables import make_normal_table
from tests.support.waiting import wait_until
from tests.support.widgets import collect_html


class HighLatencyModel:
    """A model whose calls take the same time for any batch size, like a remote service."""

    def __init__(self):
        self.call_count = 0

    def __call__(self, table):
        self.call_count += 1
        time.sleep(0.5)
        return predict_product(table)


class RecordingDisplay:
    """Records the view data that a panel would draw."""

    def __init__(self):
        self.history = []

    def show_view_data(self, view_data):
        self.history.append(view_data)

    def on_idle(self):
        pass


def test_first_draw_uses_sample_and_reports_its_size(make_widget):
    widget = make_widget(SlowModel(10_000), X, wait=False)
    wait_until(lambda: widget.results)
    assert widget.results["pdp"].n_rows < 600
    assert " of 600 rows" in collect_html(widget)
    assert_final_results(widget.wait())
    assert " of 600 rows" not in collect_html(widget)
    assert not list_worker_threads()


def test_refinement_repeats_only_selected_row_predictions(make_widget):
    batches = []
    slow_model = SlowModel(20_000)

    def predict(table):
        batches.append(table)
        return slow_model(table)

    make_widget(predict, X)
    edited_rows = pd.concat(batches).query("a not in @X.a")
    assert len(edited_rows.drop_duplicates()) == 600 * 48
    assert set(edited_rows[edited_rows.duplicated()].b) <= {X.b[0]}


def test_first_draw_precedes_numba_kernel_loading(make_widget, monkeypatch):
    kernel_loaded = threading.Event()
    monkeypatch.setattr(warmup, "is_kernel_loaded", kernel_loaded.is_set)
    monkeypatch.setattr(warmup, "KERNEL_LOADER", BackgroundLoader(kernel_loaded.wait))
    widget = make_widget(RandomForestRegressor(3).fit(X, predict_product(X)), X, wait=False)
    try:
        widget.feature = "c"
        wait_until(lambda: widget.results and widget.results["pdp"].feature == "c")
        assert not widget.explainer.scope.handle.predictor.engine_selector.engine_choice
    finally:
        kernel_loaded.set()
    assert widget.wait().explainer.scope.handle.predictor.engine_selector.engine_choice


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"methods": ALL_METHODS, "anchor": 0.1, "pinned": [5]}])
def test_refinement_minimizes_calls_to_high_latency_model(make_widget, monkeypatch, options):
    table = make_normal_table(1030)
    model = HighLatencyModel()
    drawn_view_data = []
    call_counts_at_draw = []
    show_view_data = EffectPanel.show_view_data

    def record_draw(panel, view_data):
        drawn_view_data.append(view_data)
        call_counts_at_draw.append(model.call_count)
        show_view_data(panel, view_data)

    monkeypatch.setattr(EffectPanel, "show_view_data", record_draw)
    widget = make_widget(model, table, wait=False, **options)
    wait_for_worker_exit()
    # The validation rows, two calls that check row independence, and one for the whole first view.
    assert call_counts_at_draw[0] == 4
    assert drawn_view_data[-1].sample_size == 1030
    assert model.call_count <= 11

    reading = drawn_view_data[-1].get_result(roles.READING, (roles.AVERAGES["pdp"], None))
    if options:
        assert_allclose(reading.values, (table.a[0] - widget.anchor) * table.b.mean())
        expected_ale = Explainer(predict_product, table).ale("a", bins=50, anchor=0.1)
        assert_allclose(widget.results["ale"].values, expected_ale.values)
    else:
        assert_allclose(reading.values, table.a[0] * table.b.mean() + table.c.mean())

    for trait, value, max_call_count in (("row", 9, 0), ("feature", "b", 2)):
        previous_call_count = model.call_count
        call_counts_at_draw.clear()
        setattr(widget, trait, value)
        wait_for_worker_exit()
        assert call_counts_at_draw[0] - previous_call_count <= max_call_count
    assert_final_results(widget.wait(), table)


def test_refinement_detects_model_change_between_calls(make_widget):
    table = make_normal_table(300)
    model = HighLatencyModel()
    widget = make_widget(lambda X: model(X) + 5 * (model.call_count < 4), table, wait=False, grid_size=5)
    wait_for_worker_exit()
    assert_allclose(widget.results["ice"].values, Explainer(predict_product, table).ice("a", grid=5).values)


@pytest.mark.parametrize(("options", "transform"), [({"ratio": True}, np.exp), ({"response": np.log}, np.asarray)])
def test_high_latency_model_supports_strictly_positive_scales(make_widget, options, transform):
    def predict(X):
        time.sleep(0.05)
        return np.exp(X.a + X.b)

    widget = make_widget(predict, X[:30], anchor=0, grid=[-1, 2], **options)
    assert widget.error is None
    assert_allclose(widget.results["pdp"].values, transform([-1, 2]))


def test_refine_view_runs_headless_on_frozen_settings():
    table = make_normal_table(30_000)
    state = AppState({None: Explainer(lambda X: X.a * X.b, table)}).initialize_options(
        feature="b", grid=[0, 2], plausibility=False
    )
    settings = state.freeze_if_consistent()
    display = RecordingDisplay()
    scheduler = Scheduler(lambda *_: None)
    scheduler.submit_job(
        lambda job: refine_view(job, settings, state.explainers, ViewResultCache(), display), None, first_draw_timeout=0
    )
    state.feature = "c"
    scheduler.wait_until_done()
    assert scheduler.error is None
    assert display.history[0].sample_size < 30_000
    assert display.history[-1].sample_size == 30_000
    assert_allclose(display.history[-1].get_result(roles.AVERAGES["pdp"]).values, [0, 2 * table.a.mean()])
    with pytest.raises(AttributeError):
        settings.feature = "c"


def test_draw_before_display_does_not_wait_for_plausibility_model():
    state = AppState({None: Explainer(lambda X: X.a * X.b, make_normal_table(200))}).initialize_options(feature="a")
    cache = ViewResultCache()
    scheduler = Scheduler(lambda *_: None)

    def has_plausibility_in_first_draw(feature, validate_cache_first):
        state.feature = feature
        settings = state.freeze_if_consistent()
        display = RecordingDisplay()
        scheduler.submit_job(
            lambda job: refine_view(job, settings, state.explainers, cache, display, validate_cache_first), None
        )
        scheduler.wait_until_done()
        assert display.history[-1].get_result(roles.PLAUSIBILITY) is not None
        return display.history[0].get_result(roles.PLAUSIBILITY) is not None

    assert not has_plausibility_in_first_draw("a", validate_cache_first=False)
    assert not has_plausibility_in_first_draw("b", validate_cache_first=True)


def test_refinement_imports_no_widget_library():
    script = "import sys, effect_widgets.app.refinement, effect_widgets.app.state; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"ipywidgets", "bqplot"} & set(module_names)
