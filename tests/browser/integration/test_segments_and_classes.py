"""Segments and classes, combined with selections, colours, the method diagrams and the other views."""

import pytest
from playwright.sync_api import expect

from tests.browser.readouts import read_readings
from tests.support.softmax_model import CLASS_NAMES, compute_class_pdps, make_class_table

pytestmark = [pytest.mark.browser, pytest.mark.slow]

SEASONS_CODE = (
    "rng = np.random.default_rng(0)\n"
    "X = pd.DataFrame({'a': rng.random(120), 'b': np.arange(120) % 2, 'month': np.arange(120) // 10})\n"
    "X['season'] = np.where(X.month < 4, 'winter', 'summer')\n"
    "explainer = Explainer(lambda X: X.a + 10 * X.b + 0.1 * X.month, X)\n"
)


def list_legend_labels(page):
    return [text.strip() for text in page.widget_locator.locator(".ew-legend > span").all_inner_texts()]


def test_selection_and_diagrams_follow_segment(display_widget):
    page = display_widget(
        SEASONS_CODE + "w = ExplainerWidget(explainer.split('season'), model='winter', why=True, grid_size=5)"
    )
    page.click_button("Select")
    expect(page.widget_locator.get_by_text("Drag a box")).to_be_visible()
    page.drag_selection_box((0.2, 8), (0.8, 11.2))
    page.wait_for_condition_and_plot("len(w.selection) == 20")
    selection_text = page.widget_locator.locator(".ew-selected")
    expect(selection_text).to_contain_text(
        "20 rows selected. Compared with the rest of winter: b = 1 (100% against 0%)"
    )
    assert "selected, winter (20 rows)" in list_legend_labels(page)
    row_markers = page.widget_locator.locator(".ew-lessons svg svg > g").first.locator("path")
    assert row_markers.get_attribute("d").count("M") == 40

    page.widget_locator.get_by_label("Segment").select_option(label="summer")
    page.wait_for_condition_and_plot("w.model == 'summer'")
    expect(selection_text).to_have_text("20 rows selected, none in summer, so the selection has no curve here.")
    assert not any(label.startswith("selected") for label in list_legend_labels(page))
    assert row_markers.get_attribute("d").count("M") == 80


def test_twelve_segments_are_distinct_and_hidden_coloring_is_not_named(display_widget):
    page = display_widget(SEASONS_CODE + "w = ExplainerWidget(explainer.split('month'), color_by='b', grid_size=5)")
    symbols = page.widget_locator.locator(".ew-legend > span", has_text="PDP").locator("svg")
    assert len(set(symbols.evaluate_all("symbols => symbols.map(symbol => symbol.innerHTML)"))) == 12

    choice = page.widget_locator.locator("select", has_text="regions").locator("option:checked")
    expect(choice).to_contain_text("b")
    page.run_python("w.selection = [0, 1]")
    page.wait_for_final_plot()
    expect(choice).to_have_text("choose…")
    assert not any(label.startswith("b = ") for label in list_legend_labels(page))


def test_all_classes_are_drawn_in_effect_view_and_tiles(display_widget, pytestconfig):
    page = display_widget(
        f"import sys\nsys.path.append({str(pytestconfig.rootpath)!r})\n"
        "from tests.support.softmax_model import *\n"
        "w = ExplainerWidget(SoftmaxModel(), *make_class_table(), at=0.3, grid_size=8)"
    )
    class_list = page.widget_locator.get_by_label("Class")
    class_list.select_option(label="all classes")
    page.wait_for_condition_and_plot("w.show_all_outputs")
    _, readings = read_readings(page)
    expected = {f"PDP, {name}": pdp[0] for name, pdp in compute_class_pdps(make_class_table()[0], "a", [0.3]).items()}
    assert {label: float(text) for label, text in readings.items()} == pytest.approx(expected, abs=1e-3)

    page.click_button("All features")
    page.wait_for_condition_and_plot("w.view == 'overview'")
    expect(page.widget_locator.locator(".ew-tile", has_text="most for mid")).to_have_count(1)
    assert list_legend_labels(page)[:3] == [f"PDP, {name}" for name in CLASS_NAMES]

    page.click_button("Pairs")
    page.wait_for_condition_and_plot("w.view == 'pairs'")
    expect(class_list.locator("option:checked")).to_have_text("low")
    expect(page.widget_locator.locator(".ew-legend")).to_contain_text("probability of level = low")
