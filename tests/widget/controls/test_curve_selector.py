"""Selection of curves by mask, by rank and with the brush."""

import numpy as np
from numpy.testing import assert_allclose

from tests.app.helpers import predict_product
from tests.support.widgets import collect_html, find_control, find_mark
from tests.widget.helpers import X


def test_selection_is_described_and_persists_across_features(make_widget):
    is_selected = X.c > 0.5
    widget = make_widget(predict_product, X, selection=is_selected)
    assert widget.selection == tuple(np.flatnonzero(is_selected))
    assert "Compared with the rest: <b>c &gt; 0." in collect_html(widget)
    widget.feature = "b"
    assert_allclose(find_mark(widget.wait(), "group-0").y, widget.results["ice"].values[is_selected].mean(axis=0))


def test_rank_slider_selects_curves(make_widget):
    widget = make_widget(lambda X: X.a * X.b, X, at=X.a.max())
    find_control(widget, "Select").value = True
    find_control(widget, "Rank %").value = (90, 100)
    assert set(widget.wait().selection) == set(X.b.nlargest(12).index)
    find_control(widget, "At").index = 0
    assert set(widget.wait().selection) == set(X.b.nsmallest(12).index)

    widget.selection = [3]
    assert find_control(widget, "Rank %").value == (0, 100)
    find_control(widget, "At").index = 5
    assert widget.wait().selection == (3,)


def test_rank_selection_uses_exact_predictions_and_includes_ties(make_widget):
    """Between grid points, the ranks must come from the model and not from interpolated curves."""
    widget = make_widget(lambda X: np.where(X.a == 0.25, X.c, X.b.round()), X, at=0.25)
    find_control(widget, "Select").value = True
    find_control(widget, "Rank %").value = (90, 100)
    assert set(widget.wait().selection) == set(X.c.nlargest(12).index)
    assert find_control(widget, "Rank %").value == (90, 100)
    find_control(widget, "At").index = 0
    assert set(widget.wait().selection) == set(X.index[X.b.round() >= 2])


def test_brush_selects_rows_beyond_cache_limit(make_widget, monkeypatch):
    monkeypatch.setattr("effect_widgets.app.plan.effect.MAX_CACHE_BYTES", 10_000)
    monkeypatch.setattr("effect_widgets.app.selection._MAX_VALUES_PER_BLOCK", 1_000)
    widget = make_widget(lambda X: X.b, X)
    find_control(widget, "Select").value = True
    brush = widget.figure.interaction
    brush.brushing = True
    brush.selected_x = [0, 1]
    brush.selected_y = [0.5, 9]
    brush.brushing = False
    assert widget.wait().results["ice"].n_rows < 30
    assert widget.selection == tuple(X.index[X.b >= 0.5])
