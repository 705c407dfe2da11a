"""Navigation from the overview to the effect view."""

import ipywidgets as ipw

from tests.support.widgets import collect_html, iter_descendants


def test_tile_click_opens_feature_colored_by_interaction(make_widget, bikes):
    widget = make_widget(*bikes, view="overview")
    buttons = [child for child in iter_descendants(widget) if isinstance(child, ipw.Button)]
    tiles = [button for button in buttons if button.description.startswith("Open")]
    assert [tile.description.removeprefix("Open ") for tile in tiles] == list(widget.explainer.importance().index)
    tiles[0].click()
    assert widget.wait().view == "effect"
    assert widget.feature == "hr"
    assert widget.color_by == "workingday"
    assert "workingday = no (2,734 rows)" in collect_html(widget)
