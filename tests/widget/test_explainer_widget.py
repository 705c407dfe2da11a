"""The public interface of ``ExplainerWidget``, without a browser."""

import gc

import ipywidgets as ipw
import pytest
from numpy.testing import assert_array_equal

from effect_widgets import Explainer, ExplainerWidget, SimulatorWidget
from tests.app.helpers import ALL_METHODS, predict_product
from tests.support.widgets import (
    collect_html,
    find_control,
    find_mark,
    get_open_widget_ids,
    get_tooltip,
    iter_descendants,
)
from tests.widget.helpers import X


def test_final_plot_matches_explainer_results(make_widget, forest, concrete):
    widget = make_widget(forest, *concrete, feature="water", row=7, grid_size=30, anchor=170, methods=ALL_METHODS)
    explainer = Explainer(forest, *concrete)
    assert widget.explainer.engine.name == explainer.engine.name == "tree"
    expected = {
        "ice": explainer.ice("water", grid=30, anchor=170),
        "pdp": explainer.pdp("water", grid=30, anchor=170),
        "m_plot": explainer.m_plot("water", bins=30, anchor=170),
        "ale": explainer.ale("water", bins=30, anchor=170),
        "cp": explainer.ceteris_paribus("water", 7, grid=30, anchor=170),
    }
    assert list(widget.results) == ALL_METHODS
    for method, result in expected.items():
        assert_array_equal(widget.results[method].values, result.values)
    for method in ("pdp", "m_plot", "ale"):
        assert_array_equal(find_mark(widget, method).x, expected[method].grid)
        assert_array_equal(find_mark(widget, method).y, expected[method].values)
    assert [axis.label for axis in widget.figure.axes] == ["water", "compressive_strength: change from water = 170"]
    for label in ("CP, row 7", "ICE", "PDP", "M-plot", "ALE"):
        assert f" {label}</span>" in collect_html(widget)


def test_controls_and_traits_synchronize_bidirectionally(make_widget):
    widget = make_widget(predict_product, X)
    for label, trait, control_value, trait_value in (
        ("Row", "row", 4, 9),
        ("Feature", "feature", "b", "c"),
        ("Grid", "grid_size", 12, 500),
    ):
        find_control(widget, label).value = control_value
        assert getattr(widget, trait) == control_value
        setattr(widget, trait, trait_value)
        assert find_control(widget, label).value == trait_value
    find_control(widget, "ALE").value = True
    assert widget.methods == ("cp", "ice", "pdp", "ale")
    widget.methods = ["m_plot"]
    assert [find_control(widget, label).value for label in ("CP", "M-plot", "ALE")] == [False, True, False]
    assert len(widget.wait().results["m_plot"].values) == 120 // 20


def test_constructor_rejects_unknown_keyword_and_redundant_data():
    with pytest.raises(TypeError, match=r"Did you mean 'grid_size'.*anchor.*sample_weight"):
        ExplainerWidget(predict_product, X, gridsize=3)
    with pytest.raises(TypeError, match="already has its data"):
        ExplainerWidget(Explainer(predict_product, X), X)


def test_close_releases_all_child_widgets(penguins):
    gc.collect()  # This closes the undisplayed widgets of earlier tests.
    initial_widget_ids = get_open_widget_ids()
    widget = ExplainerWidget(*penguins, feature="body_mass_g", why=True, color_by="sex", max_lines=10)
    for label in ("Options", "Edit", "Select", "Export"):
        find_control(widget, label).value = True
    for view in ("overview", "pairs", "effect"):
        widget.view = view
        assert widget.wait().error is None
    widget.close()
    SimulatorWidget().close()
    assert get_open_widget_ids() == initial_widget_ids


def test_all_controls_have_tooltips(make_widget, penguins):
    widget = make_widget(*penguins, why=True)
    for label in ("Options", "Edit", "Colour by", "Select"):
        find_control(widget, label).value = True
    for view in ("effect", "overview", "pairs"):
        widget.view = view
        controls = [
            child
            for child in iter_descendants(widget.wait())
            if isinstance(child, ipw.ValueWidget | ipw.Button) and not isinstance(child, ipw.HTML)
        ]
        assert len(controls) > 5
        for control in controls:
            assert get_tooltip(control) or getattr(control, "tooltips", None)
