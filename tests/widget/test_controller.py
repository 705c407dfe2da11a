"""Which work the controller starts, and on which thread."""

import threading

import ipywidgets as ipw
import pandas as pd
from numpy.testing import assert_array_equal

from tests.app.helpers import ALL_METHODS, predict_product
from tests.support.tables import make_normal_table
from tests.widget.helpers import X


def test_worker_thread_constructs_no_widgets(make_widget, request):
    constructing_threads = set()
    ipw.Widget.on_widget_constructed(lambda _: constructing_threads.add(threading.current_thread()))
    request.addfinalizer(lambda: ipw.Widget.on_widget_constructed(None))
    table = make_normal_table(600)
    table["kind"] = pd.Series(list("pqrstuvwxy") * 60).mask(table.a > 1)
    widget = make_widget({"one": predict_product, "two": lambda X: -predict_product(X)}, table, predict_product(table))
    changes = [
        ("methods", ALL_METHODS),
        ("bands", True),
        ("observed", True),
        ("pinned", range(4)),
        ("edits", {"b": 0}),
        ("regions", True),
        ("color_by", "kind"),
        ("selection", [1, 2]),
        ("why", True),
        ("selection", ()),
        ("regions", False),
        ("view", "pairs"),
    ]
    for trait, value in changes:
        setattr(widget, trait, value)
        assert widget.wait().error is None
    assert "kind is missing" in widget._controller.effect_panel.canvas.legend.value
    assert constructing_threads == {threading.current_thread()}


def test_views_are_computed_only_when_opened(make_widget):
    batches = []

    def predict(table):
        batches.append(table)
        return predict_product(table)

    widget = make_widget(predict, X)
    predicted_rows = pd.concat(batches)
    # The other views would vary b and c, and use other grids for a.
    assert set(zip(predicted_rows.b, predicted_rows.c, strict=True)) == set(zip(X.b, X.c, strict=True))
    edited_rows = predicted_rows[~predicted_rows.a.isin(X.a)]
    assert set(edited_rows.a) == set(widget.results["pdp"].grid[1:-1])
    # Beyond the ICE curves, the selected row is predicted first, and wait() may validate cached predictions.
    assert len(edited_rows) <= 120 * 48 + 48 + 3 * 50 + 24

    widget.view = "pairs"
    assert set(widget.wait().results["pdp"].feature) == {"a", "b"}
    widget.pair = ("c", "a")
    widget.pair_method = "ale"
    assert_array_equal(widget.wait().results["ale"].values, widget.explainer.ale(("c", "a"), bins=12).values)
