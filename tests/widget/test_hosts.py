"""Hosts on which a background thread cannot update a widget."""

import sys
import threading

import pytest

from effect_widgets.app.scheduler import Scheduler
from tests.app.helpers import SlowModel, X, assert_final_results
from tests.support.widgets import find_mark, mock_colab


@pytest.mark.parametrize("host", ["colab", "pyodide"])
def test_host_without_background_updates_refines_inline(make_widget, monkeypatch, host):
    if host == "colab":
        mock_colab(monkeypatch)
    else:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", "emscripten")
            scheduler = Scheduler(lambda *_: None)
        assert scheduler.is_inline
        monkeypatch.setattr("effect_widgets.app.scheduler.supports_background_updates", lambda: False)
    model = SlowModel(40_000)
    widget = make_widget(model, X, wait=False)
    assert_final_results(widget)

    drawing_threads = []
    find_mark(widget, "pdp").observe(lambda _: drawing_threads.append(threading.current_thread()), "y")
    widget.feature = "b"
    assert_final_results(widget)
    assert len(drawing_threads) > 1
    assert model.calling_threads | set(drawing_threads) == {threading.current_thread()}


def test_widget_enables_colab_custom_widget_manager(make_widget, monkeypatch):
    """Colab cannot render bqplot without it."""
    enable_calls = mock_colab(monkeypatch)
    make_widget(lambda X: X.a, X)
    assert enable_calls
