"""The anchor and grid controls."""

import ipywidgets as ipw
import numpy as np
from numpy.testing import assert_array_equal

from tests.app.helpers import predict_product
from tests.support.widgets import find_control, find_mark, iter_descendants
from tests.widget.helpers import X


def test_anchor_enables_centering_and_persists_across_grids(make_widget):
    widget = make_widget(predict_product, X)
    find_control(widget, "Anchor").index = 17
    anchor = widget.explainer.grid("a")[17]
    assert widget.anchor == anchor
    assert find_control(widget, "Center").value is True
    widget.grid_size = 7
    assert widget.anchor == find_control(widget, "Anchor").value == widget.wait().results["pdp"].anchor == anchor
    widget.feature = "b"
    assert widget.anchor == X.b.min()
    find_control(widget, "Center").value = False
    assert widget.anchor is None
    find_control(widget, "Center").value = True
    assert widget.anchor == X.b.min()


def test_spacing_dropdown_tracks_quantile_and_explicit_grids(make_widget):
    widget = make_widget(predict_product, X, grid_size=5)
    spacing_dropdown = next(
        child for child in iter_descendants(widget) if isinstance(child, ipw.Dropdown) and "even" in child.options
    )
    spacing_dropdown.value = "quantile"
    assert_array_equal(widget.wait().results["pdp"].grid, np.sort(X.a)[[0, 29, 59, 89, 119]])

    widget.grid = [1, -1, 0]
    assert list(widget.wait().results["pdp"].grid) == [1, -1, 0]
    assert spacing_dropdown.value == "given"
    assert list(find_mark(widget, "pdp").x) == [-1, 0, 1]

    widget.feature = "b"
    assert widget.grid is None
    assert widget.wait().results["pdp"].feature == "b"
