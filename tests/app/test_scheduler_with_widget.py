"""The scheduler behind a widget, on the real clock: cancellation, pauses, interrupts and failures."""

import _thread
import gc
import signal
import threading
import time
import tracemalloc

import numpy as np
import pytest

from effect_widgets import Explainer
from effect_widgets.explainer import AVERAGE_METHODS
from effect_widgets.prediction import cache
from effect_widgets.widget.controls.status_bar import StatusBar
from tests.app.helpers import (
    ALL_METHODS,
    SlowModel,
    X,
    assert_final_results,
    predict_product,
    run_in_thread,
    wait_for_worker_exit,
)
from tests.support.waiting import wait_until
from tests.support.widgets import collect_html, find_control, get_open_widget_ids

SMALL_X = X[:80]


class UnprintableError(Exception):
    def __str__(self):
        raise TypeError("no message")


def test_new_job_cancels_previous_job(make_widget):
    batch_varies_a = []

    def predict(table):
        time.sleep(len(table) / 20_000)
        batch_varies_a.append(not table.a.isin(X.a).all())
        return predict_product(table)

    widget = make_widget(predict, X, wait=False)
    widget.feature = "b"
    previous_batch_count = len(batch_varies_a)
    assert_final_results(widget.wait())
    assert sum(batch_varies_a[previous_batch_count:]) <= 1  # The batch in progress cannot be cancelled.


def test_job_cancelled_at_completion_draws_nothing(make_widget, monkeypatch):
    widget = make_widget(predict_product, X)
    drawn_labels = []

    def compute_pdp_then_cancel(explainer, feature, **options):
        result = Explainer.pdp(explainer, feature, **options)
        if feature == "b":
            widget.feature = "c"
        return result

    monkeypatch.setitem(AVERAGE_METHODS, "pdp", compute_pdp_then_cancel)
    widget.figure.axes[0].observe(lambda change: drawn_labels.append(change.new), "label")
    widget.feature = "b"
    wait_until(lambda: widget.feature == "c")
    assert_final_results(widget.wait())
    assert drawn_labels == ["c"]


def test_time_budget_pauses_job_until_continued(make_widget):
    model = SlowModel(10_000)
    widget = make_widget(model, X, time_budget=0.3, wait=False)
    wait_for_worker_exit()
    paused_call_count = model.call_count
    time.sleep(0.2)
    assert model.call_count == paused_call_count
    assert widget.results["pdp"].n_rows < 600

    find_control(widget, "Continue").click()
    wait_until(lambda: model.call_count > paused_call_count + 6)
    find_control(widget, "Stop").click()
    wait_for_worker_exit()
    assert find_control(widget, "Continue")
    assert_final_results(widget.wait())


def test_close_during_job_stops_model_calls(make_widget):
    model = SlowModel(2_000)
    widget = make_widget(model, X, wait=False)
    widget.close()
    wait_for_worker_exit()
    closed_call_count = model.call_count
    widget.row = 3
    widget.wait()
    assert model.call_count == closed_call_count < 100


def test_interrupt_pauses_job_until_next_wait(make_widget, request):
    # A background process inherits an ignored SIGINT, so install the default handler.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    widget = make_widget(SlowModel(10_000), X, wait=False)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        widget.wait()
    wait_for_worker_exit()
    assert widget.results["pdp"].n_rows < 600
    assert_final_results(widget.wait())


def test_widgets_sharing_explainer_serialize_model_calls(make_widget):
    model = SlowModel(40_000)
    first_widget = make_widget(model, X, wait=False)
    second_widget = make_widget(first_widget.explainer, feature="b", wait=False)
    first_widget.explainer.pdp("c")
    assert_final_results(first_widget.wait())
    assert_final_results(second_widget.wait())
    assert not model.has_concurrent_calls


@pytest.mark.parametrize("error_type", [SystemExit, KeyboardInterrupt, GeneratorExit, MemoryError, UnprintableError])
@pytest.mark.parametrize("status_bar_fails", [False, True])
def test_wait_returns_after_any_model_exception(make_widget, monkeypatch, caplog, error_type, status_bar_fails):
    def predict(table):
        if not table.b.isin(SMALL_X.b).all():
            raise error_type
        return table.a

    def raise_key_error(*_):
        raise KeyError("shell_parent")

    widget = make_widget(predict, SMALL_X)
    with monkeypatch.context() as patch:
        if status_bar_fails:
            patch.setattr(StatusBar, "show_status", raise_key_error)
        widget.feature = "b"
        run_in_thread(widget.wait)
    assert isinstance(widget.error, error_type)
    assert widget.results == {}
    if status_bar_fails:
        assert "shell_parent" in caplog.text
    else:
        assert error_type.__name__ in collect_html(widget)

    widget.feature = "a"
    assert widget.wait().error is None
    assert widget.results["pdp"].feature == "a"


def test_wait_returns_after_thread_start_failure(make_widget, monkeypatch):
    def raise_start_error(thread):
        raise RuntimeError("can't start new thread")

    widget = make_widget(lambda X: X.a, SMALL_X)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", raise_start_error)
        with pytest.raises(RuntimeError, match="can't start"):
            widget.feature = "b"
    run_in_thread(widget.wait)
    widget.feature = "c"
    assert widget.wait().results["pdp"].feature == "c"


@pytest.mark.slow
@pytest.mark.extended
def test_random_trait_changes_converge_without_leaks(make_widget, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 500_000)
    model = SlowModel(400_000, failure_interval=7)
    rng = np.random.default_rng(0)
    widget = make_widget(model, SMALL_X)
    values_by_trait = {
        "row": range(80),
        "feature": "abc",
        "grid_size": range(2, 60),
        "anchor": [None, -1.0, 0.0, 0.37],
        "methods": [["cp"], ["ice", "ale"], ALL_METHODS, []],
        "bands": [False, True],
        "color_by": [None, "a", "b"],
    }

    def apply_random_changes(change_count):
        for trait in rng.choice(list(values_by_trait), change_count):
            values = values_by_trait[trait]
            setattr(widget, trait, values[rng.integers(len(values))])
        widget.wait()
        gc.collect()

    apply_random_changes(1500)
    baseline_widget_count = len(get_open_widget_ids())
    baseline_thread_count = threading.active_count()
    tracemalloc.start()
    apply_random_changes(200)
    baseline_bytes = tracemalloc.get_traced_memory()[0]
    apply_random_changes(300)
    assert len(get_open_widget_ids()) == baseline_widget_count
    assert threading.active_count() == baseline_thread_count
    assert tracemalloc.get_traced_memory()[0] - baseline_bytes < 1_000_000
    tracemalloc.stop()

    model.failure_interval = 0
    widget.methods = ["cp", "ice", "pdp"]
    assert_final_results(widget.wait(), SMALL_X)
    assert not model.has_concurrent_calls
