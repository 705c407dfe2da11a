"""What a displayed widget computes while it is idle, and what the next step then has left to do."""

import threading

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from effect_widgets.app.plan import PlannedCall
from effect_widgets.app.prefetch import PrefetchedView
from effect_widgets.plotting.scene.effect_layout import ice
from effect_widgets.plotting.views import roles
from effect_widgets.prediction.engines.generic import GenericEngine
from tests.support.tables import make_normal_table
from tests.support.widgets import find_mark

X = make_normal_table(120, correlation=0.9)
TARGET = X.a + 2 * X.b


def wait_for_prefetch(widget):
    """Let the latest job end and prefetch. ``widget.wait`` would submit another job, which cancels the prefetch."""
    widget._scheduler.wait_until_idle()
    prefetcher = widget._controller.effect_panel.prefetcher
    prefetcher.wait_until_idle()
    return prefetcher


@pytest.fixture
def show_widget(make_widget):
    """Return a factory of widgets that a page displays, and that have finished prefetching."""

    def create_widget(*args, **options):
        widget = make_widget(*args, **options)
        widget._view_count = 1
        wait_for_prefetch(widget.wait())
        return widget

    return create_widget


def record_calls(monkeypatch, owner, name):
    """Return a list to which each call of ``owner.name`` appends its arguments."""
    calls = []
    function = getattr(owner, name)

    def record_call(*args):
        calls.append(args)
        return function(*args)

    monkeypatch.setattr(owner, name, record_call)
    return calls


def get_drawn_values(widget):
    return [find_mark(widget, key).y for key in ("pdp", "cp", "cp-unrealistic", "ice", "ice-plausible", "strip")]


@pytest.mark.parametrize("options", [{}, {"anchor": 0.5, "at": 0.3, "row": 7, "color_by": "b"}])
def test_prefetched_feature_needs_no_call_or_layout(show_widget, make_widget, monkeypatch, options):
    model = LinearRegression().fit(X, TARGET)
    widget = show_widget(model, X, **options)
    expected_widget = make_widget(model, X, **options)
    expected_widget.feature = "b"
    expected_widget.wait()
    monkeypatch.setattr(widget._controller.effect_panel.prefetcher, "submit_job", lambda *_: None)
    calls = record_calls(monkeypatch, PlannedCall, "run_method")
    layouts = record_calls(monkeypatch, ice, "build_line_layers")
    widget.feature = "b"
    widget.wait()
    assert calls == []
    assert layouts == []
    np.testing.assert_equal(get_drawn_values(widget), get_drawn_values(expected_widget))


def test_prefetched_results_are_not_used_after_refit(show_widget):
    model = LinearRegression().fit(X, TARGET)
    widget = show_widget(model, X)
    assert wait_for_prefetch(widget).get_view("b")
    model.fit(X, -5 * X.b)
    widget.feature = "b"
    pdp = widget.wait().results["pdp"]
    np.testing.assert_allclose(pdp.values, -5 * pdp.positions, atol=1e-9)


@pytest.mark.parametrize("case", ["function", "generic engine", "transform", "response"])
def test_prefetch_calls_no_user_code(show_widget, monkeypatch, case):
    model = LinearRegression().fit(X, TARGET)
    options = {
        "function": {"model": lambda table: table.a * table.b},
        "generic engine": {"model": model, "engine": "generic"},
        "transform": {"model": model, "transform": lambda table: 2 * table},
        "response": {"model": model, "response": np.tanh},
    }[case]
    calls = record_calls(monkeypatch, PlannedCall, "run_method")
    widget = show_widget(X=X, **options)
    assert not [call for call, _ in calls if "b" in call.method_call.args]
    assert widget.explainer.scope.has_plausibility_model(widget.explainer.scope.table.get_feature("b"))


def test_prefetch_of_trees_does_not_call_model(show_widget, monkeypatch):
    widget = show_widget(RandomForestRegressor(3, max_depth=3, random_state=0).fit(X, TARGET), X)
    calls = record_calls(monkeypatch, GenericEngine, "predict_into")
    widget.grid_size = 9
    view = wait_for_prefetch(widget).get_view("b")
    assert len(view.effect_plot.profile.positions) == 9
    assert calls == []


def test_widget_without_page_does_not_prefetch(make_widget):
    widget = make_widget(LinearRegression().fit(X, TARGET), X)
    assert wait_for_prefetch(widget).get_view("b") is None


def test_step_cancels_prefetch_without_waiting_for_it(show_widget, monkeypatch):
    widget = show_widget(LinearRegression().fit(X, TARGET), X)
    prefetcher = wait_for_prefetch(widget)
    previous_view = prefetcher.get_view("b")
    prefetch_started = threading.Event()
    step_finished = threading.Event()

    def block_prefetch(*_):
        prefetch_started.set()
        step_finished.wait()

    monkeypatch.setattr(PrefetchedView, "show_view_data", block_prefetch)
    widget.row = 1
    try:
        assert prefetch_started.wait(60)
        monkeypatch.setattr(prefetcher, "submit_job", lambda *_: None)
        widget.row = 2
        assert widget.wait().results["cp"].rows[0] == 2
    finally:
        step_finished.set()
    assert wait_for_prefetch(widget).get_view("b") is previous_view


def test_new_feature_is_first_drawn_with_plausibility(make_widget, monkeypatch):
    widget = make_widget(lambda table: table.a * table.b, X)
    draws = record_calls(monkeypatch, widget._controller.effect_panel, "show_view_data")
    widget.feature = "b"
    widget.wait()
    assert draws[0][0].get_result(roles.PLAUSIBILITY).feature == "b"
