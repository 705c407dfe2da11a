"""Clicks in the main plot."""

import numpy as np
import pandas as pd
import pytest

from tests.support.widgets import collect_html


def click_plot(widget, x, y):
    """Send bqplot's message for a click at the data coordinates ``x`` and ``y``, and wait for the job."""
    x_scale, y_scale = (axis.scale for axis in widget.figure.axes)
    axis_fractions = {
        "click_x": (x - x_scale.min) / (x_scale.max - x_scale.min),
        "click_y": (y - y_scale.min) / (y_scale.max - y_scale.min),
    }
    widget.figure.marks[-3]._handle_custom_msgs(None, {"event": "element_click", "data": axis_fractions})
    widget.wait()


def test_click_selects_nearest_row_and_updates_readings(make_widget):
    table = pd.DataFrame({"x": np.linspace(0, 1, 10), "offset": np.arange(10.0)})
    widget = make_widget(lambda X: X.x + X.offset, table)
    click_plot(widget, 0.5, 7.6)
    assert widget.row == 7
    assert widget.at == pytest.approx(0.5)
    assert "row 7:</b> 7.5<" in collect_html(widget)
    assert "PDP:</b> 5<" in collect_html(widget)
