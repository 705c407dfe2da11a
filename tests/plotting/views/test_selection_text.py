"""A selection's text and curve in a segment that has all, some or none of its rows."""

import numpy as np
import pytest

from effect_widgets import Explainer
from tests.support.softmax_model import make_class_table
from tests.support.widgets import collect_html, iter_descendants

X, _ = make_class_table()
OPTIONS = {"plausibility": False, "grid_size": 4}


@pytest.mark.parametrize(
    ("rows", "expected_text"),
    [
        (range(10), "10 rows selected, none in south, so the selection has no curve here.</p>"),
        (range(25, 40), "15 rows selected, 10 of them in south. "),
        (range(30, 90), "60 rows selected. There are no other rows in south to compare with.</p>"),
    ],
)
def test_selection_is_described_within_segment(make_widget, rows, expected_text):
    widget = make_widget(Explainer(lambda X: X.a, X).split("site"), selection=rows, **OPTIONS)
    widget.model = "south"
    assert expected_text in collect_html(widget.wait())
    groups = widget._controller.effect_panel.effect_plot.layout.groups
    assert [row for group in groups for row in group.curve.rows] == [row for row in rows if row >= 30]
    assert widget.selection == tuple(rows)


def test_selection_of_rows_without_weight_is_not_compared(make_widget):
    weights = np.arange(len(X)) >= 5
    widget = make_widget(lambda X: X.a, X, sample_weight=weights.astype(float), selection=[1, 2], **OPTIONS)
    assert "2 rows selected, none with a positive weight" in collect_html(widget)


def test_color_list_omits_coloring_that_selection_hides(make_widget):
    widget = make_widget(lambda X: X.a, X, color_by="site", **OPTIONS)
    dropdown = next(
        control for control in iter_descendants(widget) if getattr(control, "label", None) in ("site", "site (0%)")
    )
    widget.selection = [1, 2]
    widget.wait()
    assert dropdown.label == "choose…"
    widget.selection = ()
    widget.wait()
    assert dropdown.value == "site"
