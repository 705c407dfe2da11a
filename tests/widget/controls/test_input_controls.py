"""The feature selector."""

import ipywidgets as ipw

from tests.support.tables import make_normal_table
from tests.support.widgets import find_control, get_open_widget_ids, iter_descendants


def test_wide_table_limits_widgets_and_offers_search(make_widget):
    initial_widget_count = len(get_open_widget_ids())
    widget = make_widget(lambda X: X.x0 * X.x499, make_normal_table(60, [f"x{index}" for index in range(500)]))
    find_control(widget, "Edit").value = True
    assert len(get_open_widget_ids()) - initial_widget_count < 300
    search_box = next(child for child in iter_descendants(widget) if isinstance(child, ipw.Combobox))
    search_box.value = "x499"
    assert widget.wait().results["pdp"].feature == "x499"
