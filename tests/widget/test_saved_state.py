"""The state that the front end holds, and a host may save, has no text or curve that is off screen."""

import json
import re
from base64 import b64decode

import ipywidgets as ipw
import numpy as np
import pytest

from tests.app.helpers import predict_product, set_view_count
from tests.support.tables import make_normal_table
from tests.support.widgets import collect_html, find_control, find_mark

X = make_normal_table(60).set_axis([f"patient-{index + 700}" for index in range(60)])
X.loc["patient-700", "b"] = 0.987
Y = np.r_[543.2, np.linspace(0, 1000, 59)]
ROW_TEXTS = ["patient-700", "0.987", "543.2"]


@pytest.fixture
def page_state(monkeypatch):
    """Return a dict with the state of each widget, as a front end assembles it from the messages."""
    states = {}
    open_comm = ipw.Widget.open

    def record_open(widget):
        states[widget] = widget.get_state()
        open_comm(widget)

    def record_message(widget, message, buffers=None):
        if message["method"] == "update" and widget in states:
            states[widget].update(message["state"])

    def send_change(widget, change):  # Without a kernel, some versions of ipywidgets send nothing.
        if change["name"] in widget.keys and widget.comm is not None:
            widget.send_state(change["name"])
        super(ipw.Widget, widget).notify_change(change)

    monkeypatch.setattr(ipw.Widget, "open", record_open)
    monkeypatch.setattr(ipw.Widget, "_send", record_message)
    monkeypatch.setattr(ipw.Widget, "notify_change", send_change)
    return states


def find_row_texts(page_state):
    text = json.dumps([state for widget, state in page_state.items() if widget.comm is not None], default=str)
    return [row_text for row_text in ROW_TEXTS if row_text in text]


@pytest.fixture
def widget(make_widget, page_state):
    return make_widget(predict_product, X, Y, grid_size=5, plausibility=False)


def test_other_view_has_no_row_in_state(widget, page_state):
    set_view_count(widget, 1)
    find_control(widget, "Edit").value = True
    row_curve = find_mark(widget, "cp")
    assert find_row_texts(page_state) == ROW_TEXTS

    widget.view = "overview"
    widget.wait()
    assert find_row_texts(page_state) == []
    assert page_state[row_curve]["y"]["shape"] == (0,)

    widget.view = "effect"
    widget.wait()
    assert find_row_texts(page_state) == ROW_TEXTS
    assert page_state[row_curve]["y"]["shape"] == row_curve.y.shape != (0,)


@pytest.mark.slow
def test_closed_panels_keep_no_earlier_row(widget, page_state):
    set_view_count(widget, 1)
    find_control(widget, "Edit").value = True
    widget.threshold = 3.0
    widget.why = True
    widget.feature = "b"
    widget.wait()
    find_control(widget, "Edit").value = False
    widget.threshold = None
    widget.why = False
    widget.feature = "a"
    widget.row = 5
    widget.wait()
    assert find_row_texts(page_state) == []


@pytest.mark.slow
def test_widget_removed_from_page_has_no_row_in_state(widget, page_state):
    set_view_count(widget, 1)
    set_view_count(widget, 0)
    assert find_row_texts(page_state) == []
    set_view_count(widget, 1)
    assert find_row_texts(page_state) == ROW_TEXTS


@pytest.mark.slow
def test_undisplayed_widget_has_no_row_in_state_until_nested(widget, page_state):
    widget._on_post_run_cell(None)
    widget.feature = "b"
    widget.wait()
    assert find_row_texts(page_state) == []
    parent = ipw.VBox([widget])
    assert find_row_texts(page_state) == ROW_TEXTS
    parent.close()


def test_batch_execution_saves_no_row_in_error_or_panel(make_widget, page_state, monkeypatch):
    def predict(table):
        if not table.b.isin(X.b).all():
            raise ValueError("Cannot score patient-700.")
        return predict_product(table)

    monkeypatch.setattr("effect_widgets.widget.explainer_widget.is_batch_execution", lambda: True)
    widget = make_widget(predict, X, Y, feature="b", methods=["cp", "pdp", "m_plot"], why=True)
    assert isinstance(widget.error, ValueError)
    assert "Left out: PDP, CP." in json.dumps(list(page_state.values()), default=str)
    assert find_row_texts(page_state) == []


@pytest.fixture
def unfiltered_host(make_widget, monkeypatch):
    """Simulate a host such as Colab, whose page saves all the widget state."""
    monkeypatch.setattr("effect_widgets.widget.explainer_widget.may_save_displayed_state", lambda: True)
    monkeypatch.setattr("effect_widgets.widget.hosts.may_save_displayed_state", lambda: True)


def test_unfiltered_host_draws_curve_without_row_details_until_requested(unfiltered_host, widget, page_state):
    set_view_count(widget, 1)
    assert find_row_texts(page_state) == []
    assert page_state[find_mark(widget, "cp")]["y"]["shape"] != (0,)
    assert widget.results["cp"].observed == 543.2

    widget.row = 1
    widget.row = 0
    widget.wait()
    assert find_row_texts(page_state) == ROW_TEXTS


@pytest.mark.slow
def test_unfiltered_host_has_no_row_label_in_options_or_export(unfiltered_host, make_widget, page_state):
    models = {"product": predict_product, "first": lambda table: table.a}
    widget = make_widget(models, X, Y, methods=["cp", "ice", "pdp", "ale"], why=True)
    set_view_count(widget, 1)
    for label in ("Options", "Export"):
        find_control(widget, label).value = True
    widget.wait()
    assert find_row_texts(page_state) == []
    linked_files = [b64decode(data) for data in re.findall(r"base64,([\w+/=]+)", collect_html(widget))]
    assert any(b"CP, row 0" in content for content in linked_files)
    assert not any(b"patient-" in content for content in linked_files)
