"""The list of the effect view's colorings."""

from tests.support.tables import make_normal_table
from tests.support.widgets import get_tooltip, iter_descendants


def test_color_list_states_that_no_regions_were_found(make_widget):
    table = make_normal_table(200)
    widget = make_widget(lambda X: X.a + X.b * (X.c > 0), table, regions=True, plausibility=False, grid_size=5)
    dropdown = next(control for control in iter_descendants(widget) if "Ranked by" in (get_tooltip(control) or ""))
    assert dropdown.label == "regions (none found)"
    widget.feature = "b"
    widget.wait()
    assert dropdown.label == "regions (automatic)"
    assert widget.regions
