"""``show_all_outputs`` draws a series for each class, and every series can be told from the others."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer, ExplainerWidget, plot
from effect_widgets.effects import context
from effect_widgets.export.csv_export import build_export_table
from effect_widgets.plotting.scene import palette
from effect_widgets.settings import MAX_SERIES_COUNT
from tests.support.exported_code import run_exported_code
from tests.support.softmax_model import CLASS_NAMES, SoftmaxModel, compute_class_pdps, make_class_table
from tests.support.widgets import collect_html, find_control

X, y = make_class_table()
ALL_CLASSES = {"show_all_outputs": True, "plausibility": False, "grid_size": 5}


def get_scene(widget):
    return widget._controller.effect_panel.effect_plot.scene


def list_curve_labels(widget):
    return [layer.label for layer in get_scene(widget).legend_layers if layer.curve_key]


@pytest.mark.parametrize("feature_name", ["b", "site"])
def test_all_outputs_draws_each_class_pdp(make_widget, feature_name):
    widget = make_widget(SoftmaxModel(), X, y, feature=feature_name, **ALL_CLASSES)
    assert list_curve_labels(widget) == [f"PDP, {name}" for name in CLASS_NAMES]
    assert get_scene(widget).y_axis.label == "probability"
    assert list(widget.results_by_output) == CLASS_NAMES
    assert widget.results["pdp"].output == widget.output
    for name, expected in compute_class_pdps(X, feature_name, widget.results["pdp"].grid).items():
        assert_allclose(widget.results_by_output[name]["pdp"].values, expected)


@pytest.mark.parametrize("view", ["effect", "overview"])
def test_all_outputs_shares_predictions_of_streamed_table(monkeypatch, view):
    monkeypatch.setattr(context, "MAX_CACHED_VALUES", 1)
    monkeypatch.setattr(context, "_BLOCK_VALUES", 1_000)
    row_counts = []
    for show_all_outputs in (False, True):
        model = SoftmaxModel()
        options = {"view": view, "methods": ["pdp"], "plausibility": False, "show_all_outputs": show_all_outputs}
        widget = ExplainerWidget(model, X, **options)
        widget.wait().close()
        row_counts.append(sum(model.row_counts))
    assert row_counts[1] < 1.5 * row_counts[0]  # Separate passes would triple it.


def test_all_outputs_suspends_row_methods(make_widget):
    widget = make_widget(SoftmaxModel(), X, y, output="mid", plausibility=False, grid_size=5)
    dropdown = find_control(widget, "Class")
    dropdown.label = "all classes"
    assert (widget.show_all_outputs, widget.output, widget.methods) == (True, "mid", ("pdp",))
    widget.view = "pairs"
    assert dropdown.label == "mid"
    assert widget.wait().results["pdp"].output == "mid"
    widget.view = "effect"
    assert dropdown.label == "all classes"
    dropdown.label = "low"
    assert (widget.show_all_outputs, widget.output, widget.methods) == (False, "low", ("cp", "ice", "pdp"))


@pytest.mark.slow
def test_all_outputs_names_class_of_single_row_curves(make_widget):
    options = {"methods": ["cp", "ice", "pdp"], "pinned": [3], "edits": {"b": 1}, "selection": [1, 2]}
    widget = make_widget(SoftmaxModel(), X, y, output="mid", **options, **ALL_CLASSES)
    expected = {f"{method}, {name}" for method in ("CP, row 0", "PDP") for name in CLASS_NAMES}
    expected |= {"ICE, mid", "row 3, mid", "what if, mid", "selected, mid (2 rows)"}
    assert set(list_curve_labels(widget)) == expected
    namespace = run_exported_code(widget.code(), model=SoftmaxModel(), X=X, y=y)
    assert namespace["widget"].methods == widget.methods
    namespace["widget"].close()


def test_all_outputs_exports_ratios_and_outcomes_of_selected_segment(make_widget):
    model = SoftmaxModel()
    segments = Explainer(model, X, y).split("site")
    widget = make_widget(segments, model="south", anchor=0.0, ratio=True, bands=True, **ALL_CLASSES)
    south = X[X.site == "south"]
    table = build_export_table(widget._controller.get_view_data("effect"))
    namespace = run_exported_code(widget.code(), model=model, X=X, y=y)
    namespace["widget"].close()
    exported_curves = {result.output: result for result in namespace["results"]}
    for name, pdp in compute_class_pdps(south, "a", [0.0, *widget.results["pdp"].grid]).items():
        assert_allclose(table[table.curve == f"PDP, {name}"].value, pdp[1:] / pdp[0])
        assert_allclose(exported_curves[name].values, pdp[1:] / pdp[0])
    assert "south: 60 rows" in collect_html(widget)
    assert "north: " not in collect_html(widget)

    widget.anchor = None
    widget.observed = True
    for name, results in widget.wait().results_by_output.items():
        observed = results["observed"]
        assert np.average(observed.values, weights=observed.counts) == pytest.approx((y[south.index] == name).mean())
        assert f"Observed, {name}" in list_curve_labels(widget)


def test_all_outputs_of_one_target_share_observed_curve(make_widget):
    widget = make_widget(
        lambda X: np.column_stack([X.a - 1, X.a + 1]), X, X.a, output_names=["lower", "upper"], **ALL_CLASSES
    )
    widget.observed = True
    assert list_curve_labels(widget.wait()) == ["PDP, lower", "PDP, upper", "Observed"]


def test_all_outputs_keeps_others_when_one_has_no_ratio(make_widget):
    def predict(X):
        return np.column_stack([X.a**2, 1 + X.a**2, 2 + X.a**2])

    widget = make_widget(predict, X, output=1, anchor=0, ratio=True, **ALL_CLASSES)
    lines = [layer for layer in get_scene(widget).legend_layers if layer.curve_key]
    assert {line.label: line.color for line in lines} == {f"PDP, {i}": palette.SERIES_COLORS[i] for i in (1, 2)}
    namespace = run_exported_code(widget.code(), model=predict, X=X)
    namespace["widget"].close()
    assert [result.output for result in namespace["results"]] == [1, 2]


def test_dict_of_outputs_is_labeled_by_class(make_widget):
    explainer = Explainer(SoftmaxModel(), X, y)
    widget = make_widget({name: explainer.for_output(name) for name in CLASS_NAMES}, plausibility=False, grid_size=5)
    find_control(widget, "Class").label = "high"
    assert "ICE, high" in list_curve_labels(widget.wait())
    with pytest.raises(LookupError):
        find_control(widget, "Model")
    with pytest.raises(ValueError, match="Pass one of them"):
        widget.show_all_outputs = True


@pytest.mark.parametrize("methods", [["pdp"], ["pdp", "m_plot"]])
def test_many_series_are_distinct_and_stay_in_their_category(make_widget, methods):
    slopes = np.arange(12)
    widget = make_widget(lambda X: np.outer(X.a, slopes), X, feature="site", methods=methods, **ALL_CLASSES)
    markers = [layer for layer in get_scene(widget).layers if layer.part == "points"]
    assert len({(layer.color, layer.marker) for layer in markers}) == len(markers) == 12 * len(methods)
    assert max(np.abs(layer.x - [0, 1]).max() for layer in markers) < 0.5


def test_series_above_limit_are_refused():
    assert len(set(palette.SERIES_COLORS)) == MAX_SERIES_COUNT
    segments = Explainer(lambda X: X.a, X).split(np.arange(len(X)) % 31)
    with pytest.raises(ValueError, match="at most 30 models or segments, but the dict has 31"):
        ExplainerWidget(segments)
    with pytest.raises(ValueError, match="at most 30 models, segments or outputs; got 31"):
        plot({name: segment.pdp("a", grid=2) for name, segment in segments.items()})
    with pytest.raises(ValueError, match="at most 30 outputs"):
        ExplainerWidget(lambda X: np.outer(X.a, np.arange(31)), X, show_all_outputs=True)


@pytest.mark.parametrize("remedy", ["subset", "coarser labels"])
def test_refusal_of_many_segments_names_working_remedy(make_widget, remedy):
    explainer = Explainer(lambda X: X.a, X)
    labels = np.arange(len(X)) % 31
    segments = explainer.split(labels)
    with pytest.raises(ValueError, match="coarser labels") as error_info:
        ExplainerWidget(segments)
    if remedy == "subset":
        segments = eval(re.search(r"as in (.*), or", str(error_info.value))[1], {"segments": segments})
    else:
        segments = explainer.split(labels // 4)
    widget = make_widget(segments, methods=["pdp"], plausibility=False, grid_size=2)
    assert [list(results) for results in widget.results_by_model.values()] == [["pdp"]] * 8


def test_series_colors_differ_from_pins_and_what_if():
    assert set(palette.SERIES_COLORS).isdisjoint([*palette.PINNED_COLORS, palette.WHAT_IF_COLOR])


def test_selection_color_differs_from_pins(make_widget):
    widget = make_widget(lambda X: X.a, X, selection=[7, 8], pinned=[1, 2, 3, 4], plausibility=False, grid_size=2)
    colors = [layer.color for layer in get_scene(widget).legend_layers if layer.label.startswith(("row", "selected"))]
    assert len(set(colors)) == len(colors) == 5


def test_series_colors_have_contrast_in_both_themes():
    channels = np.array([palette.parse_hex_color(color) for color in palette.SERIES_COLORS]) / 255
    luminances = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    luminances = luminances @ [0.2126, 0.7152, 0.0722] + 0.05
    assert (1.05 / luminances).min() >= 3
    assert (luminances / 0.0556).min() >= 3  # JupyterLab's dark background is #111111.


def test_index_level_colors_curves_and_names_row(make_widget):
    index = pd.MultiIndex.from_arrays([np.arange(len(X)), np.arange(len(X)) % 2], names=["id", "wave"])
    widget = make_widget(lambda X: X.a, X.set_axis(index), color_by="wave", plausibility=False, grid_size=5)
    assert {"wave = 0 (45 rows)", "wave = 1 (45 rows)"} <= set(list_curve_labels(widget))

    explainer = Explainer(lambda X: X.a, X.set_axis(pd.Index(100 + np.arange(len(X)), name="a")))
    legend = plot(explainer.ceteris_paribus("a", 3)).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["CP, a 103"]
