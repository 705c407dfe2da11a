"""The layers and axis ranges of the effect view, read from a widget."""

import numpy as np
from numpy.testing import assert_allclose

from tests.app.helpers import ALL_METHODS, predict_product
from tests.support.tables import make_normal_table
from tests.support.widgets import collect_html, extract_line_segments, find_mark

X = make_normal_table(120, correlation=0.8)


def find_density_layer(widget):
    return next(layer for layer in widget._controller.effect_panel.displayed_plot.layers if layer.key == "density")


def test_cp_curve_contains_row_marker(make_widget):
    widget = make_widget(predict_product, X, row=5, plausibility=False)
    marker = find_mark(widget, "cp-dot")
    line = find_mark(widget, "cp")
    assert marker.x[0] == X.a[5]
    assert marker.y[0] == predict_product(X)[5]
    assert (marker.x[0], marker.y[0]) in zip(line.x, line.y, strict=True)


def test_ale_adds_mean_prediction_beside_uncentered_curves(make_widget):
    widget = make_widget(predict_product, X, methods=["pdp", "ale"])
    assert_allclose(find_mark(widget, "ale").y, widget.results["ale"].values + predict_product(X).mean())
    assert "ALE + mean prediction" in collect_html(widget)
    widget.methods = ["ale"]
    assert_allclose(find_mark(widget.wait(), "ale").y, widget.results["ale"].values)


def test_zoom_excludes_outlier_curves_unless_selected(make_widget):
    table = make_normal_table(1000).assign(far=np.arange(1000) > 979)
    widget = make_widget(lambda X: X.a + 1000 * X.far, table, plausibility=False)
    y_scale = widget.figure.axes[1].scale
    assert y_scale.max > 1000
    assert "Options has Zoom in" in collect_html(widget)

    widget.zoom = True
    assert widget.wait().results["pdp"].values.max() < y_scale.max < 30
    assert not find_density_layer(widget).pixels[:5].any()
    widget.row = 999
    assert widget.wait().results["cp"].values.max() < y_scale.max


def test_outliers_and_missing_values_do_not_compress_plots(make_widget):
    table = make_normal_table(1000)
    table = table.assign(a=table.a.mask(table.index == 0, 500), b=table.b.mask(table.index >= 400))
    widget = make_widget(lambda X: X.a + X.c, table, feature="b")
    bar_tops = find_mark(widget, "histogram").y[1::5]
    assert bar_tops[:-1].max() == bar_tops[-1]
    assert "b is missing in 60% of the data" in collect_html(widget)

    widget.view = "overview"
    overview = widget.wait()._controller.get_panel("overview").displayed_plot
    assert overview.tiles[0].scene.y_axis.high < 6
    assert "curves may leave their plot" in collect_html(widget)


def test_max_lines_limits_drawn_ice_curves(make_widget):
    widget = make_widget(predict_product, X)
    for max_lines, expected_count in ((50, 20), (5, 5), (1, 1), (50, 20), (120, 120)):
        widget.max_lines = max_lines
        drawn_curves = extract_line_segments(find_mark(widget.wait(), "ice"))
        assert len(drawn_curves) == expected_count
        assert all((widget.results["ice"].values == curve).all(axis=1).any() for curve in drawn_curves)


def test_density_shows_single_outlier_curve(make_widget):
    table = make_normal_table(30_000).assign(odd=np.arange(30_000) == 12_345)
    widget = make_widget(lambda X: X.a + 0.1 * X.b + 30 * X.odd, table, plausibility=False)
    pixels = find_density_layer(widget).pixels
    assert pixels[: len(pixels) // 3, 10:-10].any(axis=0).all()


def test_implausible_intervals_are_styled_and_explained(make_widget):
    widget = make_widget(predict_product, X, row=3)
    plausibility = widget.explainer.plausible("a")
    solid_line = find_mark(widget, "cp")
    solid_x_values = set(solid_line.x[:51][~np.isnan(solid_line.y[:51])])
    assert solid_x_values - {X.a[3]} == set(plausibility.grid[plausibility.values[3]])
    assert find_mark(widget, "cp-unrealistic").line_style == "dashed"
    assert find_mark(widget, "ice").opacities[0] < find_mark(widget, "ice-plausible").opacities[0]
    assert plausibility.warning in collect_html(widget)
    widget.feature = "c"
    assert "moves with" not in collect_html(widget.wait())


def test_slopes_apply_to_all_supported_methods(make_widget):
    widget = make_widget(predict_product, X, slopes=True, methods=ALL_METHODS, row=4)
    assert_allclose(widget.results["ice"].values, np.tile(X[["b"]], 50))
    assert_allclose(widget.results["pdp"].values, [X.b.mean()] * 50)
    assert_allclose(widget.results["cp"].values, [X.b[4]] * 50)
    assert widget.results["ale"].spread is not None
    assert widget.figure.axes[1].label == "prediction: change per unit of a"
