"""The widget in real JupyterLab, operated with mouse and keyboard. Every test also fails on a console error."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.notebook_driver import MOCK_COLAB_CODE
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=30_000)

CONCRETE_WIDGET_CODE = """from sklearn.ensemble import RandomForestRegressor
X, y = datasets.load_concrete()
w = ExplainerWidget(RandomForestRegressor(random_state=0).fit(X, y), X, y)"""
ADDITIVE_MODEL_CODE = """X = pd.DataFrame({'x': np.linspace(0, 10, 50)})
X['level'] = np.random.default_rng(0).permutation(50)
X['ignored'] = np.arange(50) % 7
def model(X):
    return X.x + X.level
"""
SLOW_MODEL_CODE = (
    ADDITIVE_MODEL_CODE
    + """def predict_slowly(table):
    time.sleep(len(table) / 2000)
    return model(table)
"""
)


def wait_for_redraw(page, previous_paths):
    wait_until(lambda: page.get_svg_paths() != previous_paths, timeout_seconds=20)


def read_line_vertices(page, key):
    """Return the vertices, in pixels, of each rendered line of the mark labeled ``key``."""
    path_data = page.widget_locator.locator(".bqplot g.curve").evaluate_all(
        """(curves, key) => curves
            .filter(curve => curve.parentNode.querySelector('.curve_label').textContent === key)
            .map(curve => curve.querySelector('path.line').getAttribute('d') ?? '').join('')""",
        key,
    )
    lines = [np.array(re.findall(r"(-?[\d.e]+),(-?[\d.e]+)", subpath), dtype=float) for subpath in path_data.split("M")]
    return [vertices for vertices in lines if len(vertices) > 1]


def test_sliders_redraw_plot_during_drag(display_widget):
    page = display_widget(CONCRETE_WIDGET_CODE)
    for label, trait in (("Row", "row"), ("Feature", "feature"), ("Anchor", "anchor"), ("Grid", "grid_size")):
        previous_paths = page.get_svg_paths()
        previous_value = page.run_python(f"print(w.{trait})")
        page.drag_slider(label, 0.45, release=False)
        wait_for_redraw(page, previous_paths)
        page.page.mouse.up()
        page.wait_for_final_plot()
        assert page.run_python(f"print(w.{trait})") != previous_value
        if trait == "anchor":
            anchor = page.run_python("print(w.anchor)")
    assert page.run_python("print(w.anchor)") == anchor
    anchor_text = page.find_text_box("Anchor").input_value()
    assert float(anchor_text) == pytest.approx(float(anchor), abs=0.06)
    expect(page.widget_locator).to_contain_text(f"compressive_strength: change from water = {anchor_text}")
    assert len(read_line_vertices(page, "pdp")[0]) == int(page.run_python("print(len(w.results['pdp'].grid))"))
    assert page.widget_locator.bounding_box()["width"] <= 900
    assert page.widget_locator.evaluate("root => root.scrollWidth <= root.clientWidth")

    page.run_python("w.row = 3\nw.feature = 'age'")
    expect(page.find_text_box("Row")).to_have_value("3")
    expect(page.find_text_box("Anchor")).to_have_value("1")
    page.find_slider("Row").locator(".noUi-handle").press("ArrowRight")
    expect(page.widget_locator).to_contain_text("Row 4")
    page.widget_locator.get_by_role("button", name="ALE", exact=True).press("Space")
    expect(page.widget_locator.locator(".ew-legend")).to_contain_text("ALE")


def test_sliders_keep_values_when_grid_size_changes(display_widget):
    page = display_widget(ADDITIVE_MODEL_CODE + "w = ExplainerWidget(model, X, grid_size=6, anchor=8, at=9, why=True)")
    for grid_size in (41, 3, 50):
        page.run_python(f"w.grid_size = {grid_size}")
        page.wait_for_final_plot()
        assert page.run_python("print(w.anchor, w.at)") == "8 9"
        for label, value in (("Anchor", "8"), ("At", "9")):
            expect(page.find_text_box(label)).to_have_value(value)


def test_mouse_picks_row_drags_anchor_and_starts_playback(display_widget):
    page = display_widget(ADDITIVE_MODEL_CODE + "w = ExplainerWidget(model, X)")
    page.page.mouse.click(*page.convert_data_to_pixels(4, 4 + 40.2))
    page.wait_for_final_plot()
    assert page.run_python("print(X.level[w.row], round(w.at, 1))") == "40 4.0"
    page.page.mouse.move(*page.convert_data_to_pixels(0, 24.5), steps=3)
    expect(page.page.locator(".bqplot_mark_tooltip:visible")).to_contain_text("PDP: 24.5 at")
    page.widget_locator.get_by_label("Center").check()
    page.wait_for_final_plot()
    start_x, start_y = page.convert_fractions_to_pixels(0.015, 0.975)
    page.page.mouse.move(start_x, start_y)
    page.page.mouse.down()
    page.page.mouse.move(page.convert_data_to_pixels(6, 0)[0], start_y, steps=12)
    page.page.mouse.up()
    page.wait_for_final_plot()
    assert float(page.run_python("print(w.anchor)")) == pytest.approx(6, abs=0.25)
    # Each row is displayed for 0.5 s, which polling the page can miss, so record the rows in the kernel.
    page.run_python("w.row = 46\nvisited_rows = []\nw.observe(lambda change: visited_rows.append(change.new), 'row')")
    page.widget_locator.locator(".widget-play button").first.click()
    expect(page.widget_locator).to_contain_text("Row 49")
    assert page.run_python("print(visited_rows)") == "[47, 48, 49]"


def test_lines_follow_unused_feature_error_and_max_lines(display_widget):
    page = display_widget(
        ADDITIVE_MODEL_CODE + "def predict_known_values(table):\n"
        "    assert table.level.isin(X.level).all(), 'no such level'\n"
        "    return model(table)\n"
        "w = ExplainerWidget(predict_known_values, X, feature='ignored', anchor=0)"
    )
    assert np.ptp(read_line_vertices(page, "pdp")[0][:, 1]) == 0
    page.run_python("w.feature = 'level'\nw.grid = [0.5, 1.5]")
    expect(page.widget_locator.get_by_role("alert")).to_contain_text("AssertionError: no such level")
    page.wait_for_final_plot()
    assert read_line_vertices(page, "pdp") == []
    assert read_line_vertices(page, "ice") == []
    page.drag_slider("Feature", 0)
    page.wait_for_final_plot()
    expect(page.widget_locator.get_by_role("alert")).to_have_count(0)
    assert np.ptp(read_line_vertices(page, "pdp")[0][:, 1]) > 100
    for line_count in (50, 5, 1, 50):
        page.run_python(f"w.max_lines = {line_count}")
        page.wait_for_final_plot()
        assert len(read_line_vertices(page, "ice")) == line_count


def test_axis_positions_large_integers_and_dates(display_widget):
    page = display_widget(
        "X = pd.DataFrame({'big': 3_000_000_000 + 1000 * np.arange(41)})\n"
        "X['day'] = pd.date_range('2021-01-01', periods=41, freq='10D')\n"
        "w = ExplainerWidget(lambda X: X.big - 3e9 + X.day.dt.dayofyear, X)"
    )
    tick_box = page.widget_locator.locator(".tick", has_text="3,000,020,000").locator("text").bounding_box()
    plot_left = page.convert_fractions_to_pixels(0, 0)[0]
    vertex_x = plot_left + read_line_vertices(page, "pdp")[0][20, 0]
    assert vertex_x == pytest.approx(tick_box["x"] + tick_box["width"] / 2, abs=2)
    page.run_python("w.feature = 'day'")
    expect(page.widget_locator.locator(".tick", has_text="Jul 2021")).to_have_count(1)


def test_widget_in_hidden_tab_resizes_and_supports_brushing(display_widget):
    page = display_widget(
        ADDITIVE_MODEL_CODE + "import ipywidgets as ipw\nwidget = ExplainerWidget(model, X).wait()\n"
        "w = ipw.Tab([ipw.Label('first'), widget], titles=['one', 'two'])",
        wait=False,
    )
    page.wait_for_first_plot()
    page.page.get_by_role("tab", name="two").click()
    page.click_button("Select")
    page.run_python("w = widget")
    page.wait_for_final_plot()
    # bqplot itself logs these errors for any figure that starts hidden.
    page.console_errors[:] = [error for error in page.console_errors if "A negative value is not valid" not in error]
    assert page.convert_fractions_to_pixels(1, 0)[0] - page.convert_fractions_to_pixels(0, 0)[0] > 500
    page.page.mouse.move(*page.convert_data_to_pixels(1.0, 31.5))
    page.page.mouse.down()
    page.page.mouse.move(*page.convert_data_to_pixels(1.3, 41.5), steps=5)
    page.page.mouse.up()
    expect(page.widget_locator).to_contain_text("10 rows selected")
    assert page.run_python("print(sorted(X.level[list(w.selection)]))") == str(list(range(31, 41)))


def test_overview_and_pairs_reveal_workingday_interaction(display_widget):
    page = display_widget(
        "import lightgbm\nX, y = datasets.load_bikes()\n"
        "w = ExplainerWidget(lightgbm.LGBMRegressor(verbose=-1).fit(X, y), X, y)"
    )
    page.click_button("All features")
    expect(page.widget_locator.locator(".ew-tile").first).to_contain_text("differs by workingday")
    page.widget_locator.locator(".ew-tile").first.click()
    expect(page.widget_locator.locator(".ew-legend")).to_contain_text("workingday = no (2,734 rows)")
    page.click_button("Pairs")
    expect(page.widget_locator.locator(".ew-ranking button").first).to_contain_text("hr × workingday")
    page.wait_for_final_plot()
    page.page.mouse.click(*page.convert_fractions_to_pixels(8.5 / 24, 0.75))
    expect(page.widget_locator).to_contain_text("hr = 8, workingday = yes")


def test_special_feature_names_render_verbatim_and_export(display_widget):
    names = ["<b>x</b>", "cost $5 to $10", "größe", "0", "w" * 200]
    page = display_widget(
        f"X = pd.DataFrame(np.random.default_rng(0).random((40, 5)), columns={names!r})\n"
        "w = ExplainerWidget(lambda X: X.sum(axis=1), X)"
    )
    for name in names:
        page.run_python(f"w.feature = {name!r}")
        expect(page.widget_locator.locator(".ew-readings")).to_contain_text(f"At {name} =")
        expect(page.widget_locator.locator(".axislabel").first).to_contain_text(name[:40])
        expect(page.find_text_box("Feature")).to_have_value(name)
        assert page.widget_locator.evaluate("root => root.scrollWidth <= root.clientWidth")
    assert page.widget_locator.locator("mjx-container, b:text-is('x')").count() == 0
    page.click_button("Export")
    expect(page.widget_locator).to_contain_text("Show code")
    files = {}
    for file_format in ("PNG", "SVG", "CSV"):
        with page.page.expect_download() as download:
            page.widget_locator.get_by_text(f"Save {file_format}").click()
        files[file_format] = io.BytesIO(download.value.path().read_bytes())
    assert Image.open(files["PNG"]).width == 1500
    assert b"<svg" in files["SVG"].read()
    assert set(pd.read_csv(files["CSV"]).feature) == {names[-1]}


def test_final_plot_appears_when_host_drops_thread_updates(display_isolated_widget):
    page = display_isolated_widget(
        MOCK_COLAB_CODE + SLOW_MODEL_CODE + "w = ExplainerWidget(predict_slowly, X)", wait=False
    )
    page.find_slider("Feature").locator(".noUi-handle").press("ArrowRight")
    expect(page.widget_locator).to_contain_text("At level")
    expect(page.widget_locator.locator(".ew-quiet")).to_have_text("50 rows")
    page.page.wait_for_timeout(500)
    assert len(read_line_vertices(page, "ice")) == 50


def test_widget_survives_stop_continue_and_page_reload(display_isolated_widget):
    page = display_isolated_widget(
        SLOW_MODEL_CODE + "X = pd.concat([X] * 6, ignore_index=True).assign(ignored=range(300))\n"
        "w = ExplainerWidget(predict_slowly, X)",
        wait=False,
    )
    page.click_button("Stop")
    expect(page.widget_locator).to_contain_text("Paused")
    expect(page.widget_locator.locator(".ew-quiet")).to_contain_text("of 300 rows")
    page.click_button("Continue")
    expect(page.widget_locator.locator(".ew-quiet")).to_have_text("300 rows")
    page.execute_command("docmanager:save")
    page.page.wait_for_timeout(1000)
    page.page.reload()
    page.wait_for_first_plot()
    page.wait_for_kernel()
    previous_paths = page.get_svg_paths()
    page.drag_slider("Row", 0.5)
    wait_for_redraw(page, previous_paths)


def test_simulator_responds_beside_another_widget(display_widget):
    page = display_widget(
        ADDITIVE_MODEL_CODE + "import ipywidgets as ipw\n"
        "other_widget = ExplainerWidget(model, X)\n"
        "simulator = SimulatorWidget()\n"
        "w = ipw.VBox([other_widget, simulator])",
        wait=False,
    )
    page.wait_for_final_plot("simulator")
    previous_paths = page.get_svg_paths()
    page.drag_slider("Correlation", 0.99)
    wait_for_redraw(page, previous_paths)
    page.wait_for_final_plot("simulator")
    assert float(page.run_python("print(simulator.correlation)")) > 0.9
    assert float(page.run_python("print(simulator.errors['m_plot'])")) > 0.5
    assert page.run_python("print(other_widget.wait().error)") == "None"


def test_sliders_handle_single_cell_table(display_widget):
    page = display_widget("w = ExplainerWidget(lambda X: 2 * X.only, pd.DataFrame({'only': [7]}))")
    for label in ("Feature", "Row", "Grid"):
        page.drag_slider(label, 0.9)
    page.wait_for_final_plot()
    expect(page.widget_locator).to_contain_text("only is always 7")
    assert page.run_python("print(w.feature, w.row, w.results['pdp'].values)") == "only 0 [14.]"


def test_tick_labels_follow_feature(display_widget):
    page = display_widget(
        "X = pd.DataFrame({'count': [0, 1, 2], 'word': list('abc'), 'other': list('xyz'), 'two': list('pqp')})\n"
        "w = ExplainerWidget(lambda X: X['count'], X)"
    )
    for feature, labels in (("word", "abc"), ("other", "xyz"), ("two", "pq"), ("count", "012"), ("word", "abc")):
        page.run_python(f"w.feature = {feature!r}")
        page.wait_for_final_plot()
        assert page.widget_locator.locator(".bqplot g.axis").first.locator(".tick").all_text_contents() == list(labels)


def test_cell_rerun_suspends_widget_and_redisplay_resumes_it(lab_server, chromium):
    setup_code = (
        "import time, numpy as np, pandas as pd\nfrom effect_widgets import *\n" + SLOW_MODEL_CODE + "widgets = []"
    )
    cell_code = (
        "widgets.append(ExplainerWidget(predict_slowly, pd.concat([X] * 99).assign(ignored=range(4950))))\nwidgets[-1]"
    )
    with lab_server.open_notebook(chromium, cell_code, "", run_cells=False) as page:
        page.run_python(setup_code)
        for widget_count in (1, 2):
            page.run_all_cells()
            page.wait_for_condition(f"len(widgets) == {widget_count} and widgets[-1]._view_count == 1")
        page.wait_for_condition(
            "widgets[0]._scheduler.is_idle and widgets[0]._controller.effect_panel.result_cache.view_data is None"
        )
        assert page.run_python("print(widgets[1]._scheduler.is_idle)") == "False"
        page.page.evaluate("jupyterapp.shell.currentWidget.model.cells.get(0).sharedModel.setSource('widgets[0]')")
        page.run_all_cells()
        page.wait_for_condition(
            "widgets[1]._scheduler.is_idle and widgets[0]._controller.effect_panel.result_cache.view_data"
            " and not widgets[0]._scheduler.is_idle"
        )
        page.wait_for_first_plot()
        assert page.console_errors == []
