"""Slider steps reach the page as one message, and every view of the widget stays equal to the kernel's."""

import pytest
from playwright.sync_api import expect

from benchmarks.stopwatch import CURVE_SELECTOR, MEASURE_LATENCY_JS, STEP_SLIDER_JS
from tests.browser.notebook_driver import SLOW_IMPORT_MESSAGE, TIMEOUT_MS

pytestmark = [pytest.mark.browser, pytest.mark.slow]

WIDGET_CODE = """from sklearn.linear_model import LinearRegression
X, y = datasets.load_concrete()
w = ExplainerWidget(LinearRegression().fit(X, y), X, y, anchor=102)"""
IS_BATCHING_CODE = "w._batcher._is_page_ready"
LIST_VIEW_PATHS_JS = """() => [...document.querySelectorAll('.ew')].map(
    view => [...view.querySelectorAll('path.line')].map(path => path.getAttribute('d')).join())"""
LIST_FIGURE_ELEMENTS_JS = """figure => {
    const origin = figure.getBoundingClientRect();
    return [...figure.querySelectorAll('.tick, .tick line, .dot, image, path.line')].flatMap(element => {
        const {x, y, width, height} = element.getBoundingClientRect();
        if (!width && !height) return [];
        const bounds = [x - origin.x, y - origin.y, width, height].map(value => value.toFixed(1));
        const {opacity, fill, stroke} = getComputedStyle(element);
        return [[element.tagName, element.textContent, ...bounds, opacity, fill, stroke].join(' ')];
    }).sort();
}"""
# anywidget imports each script from a blob.
DELAY_SCRIPTS_JS = """() => {
    window.createOriginalUrl = URL.createObjectURL;
    const delay = 'await new Promise(resolve => setTimeout(resolve, 2100));';
    URL.createObjectURL = blob => createOriginalUrl(
        blob.type.includes('javascript') ? new Blob([delay, blob], {type: blob.type}) : blob);
}"""


def test_each_slider_step_is_painted_in_one_frame(display_widget):
    page = display_widget(WIDGET_CODE)
    page.wait_for_condition(IS_BATCHING_CODE)
    for label in ("Row", "Anchor", "Grid", "Feature"):
        sample = page.page.evaluate(MEASURE_LATENCY_JS, [STEP_SLIDER_JS % label, CURVE_SELECTOR, 400])
        assert sample["frameCount"] == 1, label
        page.wait_for_final_plot()
    assert page.run_python("print(w.row, w.grid_size, w.feature)") == "1 51 blast_furnace_slag"


def test_batched_steps_draw_same_figure_as_new_view(display_widget):
    page = display_widget(WIDGET_CODE)
    page.wait_for_condition(IS_BATCHING_CODE)
    figure = page.widget_locator.locator(".bqplot.figure")
    initial_elements = figure.evaluate(LIST_FIGURE_ELEMENTS_JS)
    page.run_python("w.feature = 'water'\nw.wait()\nw.anchor = 200\nw.row = 9")
    page.wait_for_final_plot()
    batched_elements = figure.evaluate(LIST_FIGURE_ELEMENTS_JS)
    display_widget("")
    assert figure.evaluate(LIST_FIGURE_ELEMENTS_JS) == batched_elements != initial_elements


def test_row_step_keeps_elements_of_card_and_updates_their_text(display_widget):
    page = display_widget(WIDGET_CODE)
    page.wait_for_condition(IS_BATCHING_CODE)
    values = page.widget_locator.locator(".ew-card .ew-list").last
    initial_element = values.element_handle()
    initial_text = values.text_content()
    page.run_python("w.row = 9")
    expect(values).not_to_have_text(initial_text, timeout=TIMEOUT_MS)
    assert initial_element.evaluate("element => element.isConnected")


def test_change_of_margins_is_painted_with_its_step(display_widget):
    page = display_widget(
        """X = pd.DataFrame({'a': np.arange(120.0), 'b': [f'a long category {i % 12}' for i in range(120)]})
w = ExplainerWidget(lambda table: table.a + table.b.str.len(), X)"""
    )
    page.wait_for_condition(IS_BATCHING_CODE)
    initial_margins = page.run_python("print(w.figure.fig_margin)")
    sample = page.page.evaluate(MEASURE_LATENCY_JS, [STEP_SLIDER_JS % "Feature", CURVE_SELECTOR, 700])
    assert page.run_python("print(w.figure.fig_margin)") != initial_margins
    assert sample["frameCount"] == 1


def test_page_applies_batches_after_import_timeout(shared_page, display_widget):
    shared_page.page.evaluate(DELAY_SCRIPTS_JS)
    try:
        with shared_page.page.expect_event("pageerror", lambda error: str(error) == SLOW_IMPORT_MESSAGE):
            page = display_widget(WIDGET_CODE)
    finally:
        shared_page.page.evaluate("() => { URL.createObjectURL = createOriginalUrl }")
    page.wait_for_condition(IS_BATCHING_CODE)
    initial_paths = page.get_svg_paths()
    page.run_python("w.row = 9")
    page.wait_for_final_plot()
    expect(page.widget_locator.locator(".ew-card")).to_contain_text("Row 9", timeout=TIMEOUT_MS)
    assert page.get_svg_paths() != initial_paths


def test_reloaded_page_and_second_view_follow_batches(lab_server, chromium):
    imports_code = "from effect_widgets import ExplainerWidget, datasets"
    with lab_server.open_notebook(chromium, f"{imports_code}\n{WIDGET_CODE}\nw", "w", height=2000) as page:
        page.wait_for_first_plot()
        page.wait_for_condition(IS_BATCHING_CODE)
        page.run_python("w.row = 7")
        expect(page.page.locator(".ew-card h4")).to_contain_text(["Row 7", "Row 7"], timeout=TIMEOUT_MS)
        page.page.evaluate("window.jupyterapp.commands.execute('docmanager:save')")
        urls = []
        page.page.on("request", lambda request: urls.append(request.url))
        page.page.reload()
        page.wait_for_kernel()
        expect(page.page.locator(".ew-card h4").first).to_contain_text("Row 7", timeout=TIMEOUT_MS)
        # On a busy machine, JupyterLab's widget manager can report "model not found" for the later cell.
        page.page.evaluate("window.jupyterapp.shell.currentWidget.content.activeCellIndex = 1")
        page.page.evaluate("window.jupyterapp.commands.execute('notebook:run-cell')")
        expect(page.page.locator(".ew-card h4")).to_contain_text(["Row 7", "Row 7"], timeout=TIMEOUT_MS)
        page.wait_for_condition(IS_BATCHING_CODE)
        initial_paths = page.get_svg_paths()
        page.run_python("w.feature = 'water'\nw.row = 9")
        page.wait_for_final_plot()
        expect(page.page.locator(".ew-card h4")).to_contain_text(["Row 9", "Row 9"], timeout=TIMEOUT_MS)
        first_paths, second_paths = page.page.evaluate(LIST_VIEW_PATHS_JS)
        assert first_paths == second_paths != initial_paths
        assert [url for url in urls if not url.startswith((lab_server.url, "blob:", "data:"))] == []
        assert page.console_errors == []
