"""The diagrams of the rows that each method passes to the model."""

import numpy as np

from effect_widgets import Explainer
from effect_widgets.plotting.views.method_diagrams import build_method_diagrams
from tests.app.helpers import ALL_METHODS
from tests.support.softmax_model import make_class_table
from tests.support.widgets import collect_html


def test_diagrams_show_rows_used_by_method(make_widget, forest, concrete):
    table = concrete[0]
    widget = make_widget(forest, table, feature="water", at=192, why=True, methods=ALL_METHODS)
    diagrams = build_method_diagrams(widget._controller.effect_panel.result_cache.view_data)
    pdp_layers, m_plot_layers, ale_layers = (
        {layer.key: layer for layer in diagram.scene.layers} for diagram in diagrams
    )
    assert set(pdp_layers["realistic"].x) == set(pdp_layers["unrealistic"].x) == {192}
    assert sorted([*pdp_layers["realistic"].y, *pdp_layers["unrealistic"].y]) == sorted(pdp_layers["data"].y)

    # A ninth of the rows have water = 192, so that bin is too narrow to draw without merging its neighbors.
    lower_edge, upper_edge = np.unique(ale_layers["tips"].x)
    assert {lower_edge, upper_edge} <= set(widget.explainer.ale("water", bins=50).grid)
    assert lower_edge < 192 <= upper_edge
    assert 1 / 12 <= (upper_edge - lower_edge) / np.ptp(table.water) < 1 / 6
    is_in_bin = table.water.between(lower_edge, upper_edge, "right")
    assert sorted(m_plot_layers["slice"].x) == sorted(table.water[is_in_bin])
    assert "bins are drawn as one" in collect_html(widget)


def test_diagrams_show_only_weighted_rows_of_segment(make_widget):
    table = make_class_table(300)[0].assign(b=np.linspace(0, 1, 300) % 0.1)
    weights = (np.arange(300) % 10 > 0).astype(float)
    explainer = Explainer(lambda X: X.a + 5 * (X.site == "north"), table, sample_weight=weights)
    widget = make_widget(explainer.split("site"), model="south", at=0, why=True, methods=ALL_METHODS)
    expected_rows = table[(table.site == "south") & (weights > 0)]
    diagrams = build_method_diagrams(widget._controller.effect_panel.result_cache.view_data)
    assert len(diagrams) == 3
    for diagram in diagrams:
        points = diagram.scene.layers[0]
        assert sorted(zip(points.x, points.y, strict=True)) == sorted(
            zip(expected_rows.a, expected_rows.b, strict=True)
        )
        assert "site" not in diagram.caption  # It is constant in the segment.
    assert "These are the rows of south." in collect_html(widget)
    assert "There is no bin" not in collect_html(widget)
    widget.at = 4.5
    assert collect_html(widget.wait()).count("There is no bin at 4.5, so this shows another.") == 2
