"""Tiles with a curve for each class or model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer, plot
from effect_widgets.export.csv_export import build_export_table
from tests.support.exported_code import extract_plotted_data, run_exported_code
from tests.support.softmax_model import CLASS_NAMES, SoftmaxModel, compute_class_pdps, make_class_table
from tests.support.widgets import collect_html

X, y = make_class_table()


def test_overview_ranks_by_largest_class_importance(make_widget):
    widget = make_widget(SoftmaxModel(), X, y, view="overview", output="high", show_all_outputs=True)
    overview, view_data = widget._controller.wait_for_final_plot()
    importances = {name: widget.explainer.for_output(name).importance()["importance"] for name in CLASS_NAMES}
    expected = {feature: max(scores[feature] for scores in importances.values()) for feature in X}
    assert overview.scores_by_feature == pytest.approx(expected)
    assert [tile.feature_name for tile in overview.tiles] == sorted(expected, key=expected.get, reverse=True)
    assert overview.output_label == "probability"
    assert "most for mid" in collect_html(widget)
    assert [layer.label for layer in overview.legend_layers][:3] == [f"PDP, {name}" for name in CLASS_NAMES]

    tile = next(tile for tile in overview.tiles if tile.feature_name == "a")
    lines = {layer.label: layer for layer in tile.scene.legend_layers}
    table = build_export_table(view_data)
    for name, pdp in compute_class_pdps(X, "a", lines["PDP, low"].x).items():
        assert_allclose(lines[f"PDP, {name}"].y, pdp)
        assert_allclose(table[(table.curve == f"PDP, {name}") & (table.feature == "a")].value, pdp)


@pytest.mark.slow
def test_overview_by_row_ranks_across_classes_and_is_reproduced_by_code(make_widget):
    widget = make_widget(SoftmaxModel(), X, y, view="overview", rank_by="row", row=40, show_all_outputs=True)
    overview, _ = widget._controller.wait_for_final_plot()
    widths = [widget.explainer.for_output(name).sensitivity(40)["width"] for name in CLASS_NAMES]
    assert overview.scores_by_feature == pytest.approx({name: max(width[name] for width in widths) for name in X})
    for tile in overview.tiles:
        dots = [layer.y[0] for layer in reversed(tile.scene.layers) if layer.part == "dot" and layer.y.size]
        assert_allclose(dots, SoftmaxModel().predict_proba(X.iloc[[40]])[0])

    namespace = run_exported_code(widget.code(), model=SoftmaxModel(), X=X, y=y)
    namespace["widget"].close()
    exported_figure = plot(*namespace["results"], rank_by="row").figure
    assert extract_plotted_data(exported_figure) == extract_plotted_data(widget.plot().figure)


def test_plot_draws_named_summaries_in_one_tile():
    explainers = {"single": Explainer(lambda X: X.a, X), "double": Explainer(lambda X: 2 * X.a, X)}
    figure = plot({name: [explainer.summary("a")] for name, explainer in explainers.items()}).figure
    (ax,) = figure.axes
    lines = {line.get_label(): line for line in ax.lines}
    assert_allclose(lines["PDP, double"].get_ydata(), 2 * np.asarray(lines["PDP, single"].get_ydata()))
    assert [text.get_text() for text in figure.legends[0].get_texts()][:2] == ["PDP, single", "PDP, double"]

    by_feature = plot({name: explainers["single"].summary(name) for name in ("a", "b")}).figure
    assert len(by_feature.axes) == 2
    assert not by_feature.legends
