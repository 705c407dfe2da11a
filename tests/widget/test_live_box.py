"""A widget that the front end no longer displays suspends its job and releases its memory, or is collected."""

import gc
import threading
import time
import tracemalloc
import weakref
from operator import attrgetter

import ipywidgets as ipw
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer, ExplainerWidget
from effect_widgets.widget.updates import close_widgets
from tests.app.helpers import (
    SlowModel,
    X,
    assert_final_results,
    list_worker_threads,
    set_view_count,
    wait_for_worker_exit,
)
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table
from tests.support.widgets import find_control, find_mark, get_open_widget_ids


def test_job_suspends_while_view_count_is_zero(make_widget):
    model = SlowModel(10_000)
    widget = make_widget(model, X, wait=False)
    set_view_count(widget, 2)
    set_view_count(widget, 1)
    assert list_worker_threads()

    set_view_count(widget, 0)
    wait_for_worker_exit()
    suspended_call_count = model.call_count
    time.sleep(0.3)
    assert model.call_count == suspended_call_count
    assert widget._controller.effect_panel.result_cache.view_data is None

    set_view_count(widget, 1)
    wait_for_worker_exit()
    assert_final_results(widget)


def test_suspended_widget_releases_predictions(make_widget):
    table = make_normal_table(100_000)
    tracemalloc.start()
    widget = make_widget(lambda X: X.a * X.b, table, plausibility=False)
    set_view_count(widget, 1)
    displayed_bytes = tracemalloc.get_traced_memory()[0]
    set_view_count(widget, 0)
    wait_for_worker_exit()
    gc.collect()
    assert displayed_bytes - tracemalloc.get_traced_memory()[0] > 100_000 * 50 * 8
    tracemalloc.stop()
    assert "image/svg+xml" in widget._repr_mimebundle_()

    set_view_count(widget, 1)
    set_view_count(widget, 0)
    assert widget.results["pdp"].n_rows == 100_000


def test_suspended_widget_preserves_user_explainer_cache(make_widget):
    model = CountingModel(lambda X: X.a * X.b)
    explainer = Explainer(model, X)
    widget = make_widget(explainer)
    set_view_count(widget, 1)
    set_view_count(widget, 0)
    wait_for_worker_exit()
    model.batch_sizes.clear()
    explainer.ice("a")
    assert sum(model.batch_sizes) < 200


def test_page_reload_resets_view_count_without_recomputing(make_widget):
    widget = make_widget(lambda X: X.a, X)
    set_view_count(widget, 1)
    ice = widget.results["ice"]
    assert widget.get_state()["_view_count"] == 0
    set_view_count(widget, 1)
    assert widget.wait().results["ice"] is ice


def test_first_view_creates_deferred_marks(make_widget):
    call_released = threading.Event()

    def predict(table):
        if threading.current_thread() is not threading.main_thread():
            assert call_released.wait(60)
        return table.a

    widget = make_widget(predict, X, wait=False)
    call_released.set()
    wait_for_worker_exit()
    assert not any(mark.labels == ["pdp"] for mark in widget.figure.marks)
    set_view_count(widget, 1)
    assert_allclose(find_mark(widget, "pdp").y, find_mark(widget, "pdp").x)


@pytest.mark.parametrize("has_error", [False, True])
@pytest.mark.slow
def test_undisplayed_widget_is_collected(has_error):
    def predict(table):
        if has_error and not table.a.isin(X.a).all():
            raise LookupError
        return table.a

    initial_widget_ids = get_open_widget_ids()
    widget = ExplainerWidget(predict, X[:60], methods=["cp", "m_plot"], why=True, threshold=0.0)
    for label in ("Options", "Edit", "Select", "Export"):
        find_control(widget, label).value = True
    for view in ("overview", "effect"):
        widget.view = view
        assert (widget.wait().error is not None) == has_error
    references = [weakref.ref(widget), weakref.ref(widget.explainer.scope.table)]
    del widget
    wait_for_worker_exit()
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert get_open_widget_ids() <= initial_widget_ids


def test_collection_cancels_job():
    model = SlowModel(2_000)
    ExplainerWidget(model, X)
    wait_for_worker_exit()
    assert model.call_count < 100


@pytest.mark.parametrize(
    "publish", [ExplainerWidget._repr_mimebundle_, lambda widget: ipw.VBox([widget]).close(), attrgetter("figure")]
)
@pytest.mark.slow
def test_published_widget_outlives_its_variable(publish):
    widget = ExplainerWidget(lambda X: X.a, X[:60], plausibility=False).wait()
    publish(widget)
    reference = weakref.ref(widget)
    del widget
    gc.collect()
    assert reference().model_id in get_open_widget_ids()
    reference().close()


def test_undisplayed_widget_supports_observe_and_link(make_widget):
    widget = make_widget(lambda X: X.a, X[:60], plausibility=False)
    changes = []
    widget.observe(changes.append, "row")
    slider = ipw.IntSlider()
    ipw.link((widget, "row"), (slider, "value"))
    slider.value = 3
    assert widget.wait().results["cp"].rows == [3]
    widget.row = 5
    assert slider.value == 5
    assert [change.new for change in changes] == [3, 5]
    assert widget.comm is None
    close_widgets(slider)


def test_batcher_sends_through_box_that_it_holds_weakly(make_widget):
    widget = make_widget(lambda X: X.a, X[:60], plausibility=False)
    set_view_count(widget, 1)
    widget._handle_custom_msg({"event": "receiver_ready"}, [])
    widget.row = 1
    assert widget.wait().error is None
    assert widget.results["cp"].rows == [1]
