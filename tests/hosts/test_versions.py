"""The README example on the package versions of Binder, Colab and Kaggle, in Chromium."""

import io
import re

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.notebook_driver import MOCK_COLAB_CODE, NotebookServer
from tests.hosts import environments
from tests.hosts.environments import REPOSITORY_ROOT
from tests.support.documentation import README_EXAMPLE_CODE

# The first test to use a host also builds its environment.
pytestmark = pytest.mark.timeout(1200)
expect.set_options(timeout=60_000)

# The part of Colab's dark theme that applies inside an output iframe.
COLAB_DARK_THEME_CSS = """:root { --colab-primary-text-color: #d5d5d5; --colab-secondary-text-color: #b5b5b5;
    --colab-border-color: #666; --colab-primary-surface-color: #383838; --colab-secondary-surface-color: #454545 }
    .ew { background: #383838 }"""


@pytest.fixture(scope="module")
def binder():
    with environments.create_binder_environment() as environment:
        yield environment


@pytest.fixture(scope="module")
def colab():
    with environments.create_pinned_environment("colab", "3.13") as environment:
        yield environment


@pytest.fixture(scope="module")
def kaggle():
    with environments.create_pinned_environment("kaggle", "3.12") as environment:
        yield environment


def start_server(environment, app):
    return NotebookServer(
        app,
        use_subshells=True,
        environment_variables=environment.environment_variables,
        python_executable=environment.python_executable,
    )


def assert_sliders_update_widget(page):
    page.wait_for_first_plot()
    for label in ("Row", "Feature", "Anchor", "Grid"):
        page.wait_for_final_plot()
        initial_paths = page.get_svg_paths()
        page.drag_slider(label, 0.45)
        page.wait_for_final_plot()
        assert page.get_svg_paths() != initial_paths, label
    row, feature, anchor, grid_size = eval(page.run_python("print((w.row, w.feature, w.anchor, w.grid_size))"))
    assert 430 < row < 500
    assert feature == "water"
    assert 80 < grid_size < 100
    expect(page.widget_locator.locator(".ew-card")).to_contain_text(f"Row {row}")
    expect(page.widget_locator).to_contain_text(f"change from water = {anchor:.4g}")
    expect(page.widget_locator.locator(".ew-quiet")).to_have_text(re.compile("^1,030 rows"))
    assert page.page.locator(".jp-RenderedText[data-mime-type$=stderr], .output_stderr, .output_error").count() == 0
    assert page.console_errors == []


def run_example(page):
    """Run all cells, and bind the widget that the last one displays to ``w``."""
    page.console_errors.clear()  # Ignore the errors that the host logs during page load.
    page.run_all_cells()
    page.wait_for_first_plot()
    page.run_python("w = _")


@pytest.mark.parametrize("host", ["binder", "colab", "kaggle"])
def test_installation_replaces_no_host_packages(request, host):
    assert request.getfixturevalue(host).replaced_packages == set()


def test_binder_environment_has_locked_versions(binder):
    assert {"ipykernel==7.4.0", "ipywidgets==8.1.9", "jupyterlab==4.5.11"} <= binder.list_packages()


def test_binder_runs_all_notebooks(binder):
    options = ["--nbval-lax", "--nbval-current-env", "-p", "no:cacheprovider", "--config-file", "/dev/null"]
    assert " passed" in binder.run_command("python", "-m", "pytest", *options, ".", cwd=REPOSITORY_ROOT / "notebooks")


def test_binder_quickstart_handles_sliders(binder, chromium):
    quickstart = nbformat.read(REPOSITORY_ROOT / "notebooks" / "1_quickstart.ipynb", 4)
    widget_cell_index = next(index for index, cell in enumerate(quickstart.cells) if "ExplainerWidget(" in cell.source)
    del quickstart.cells[widget_cell_index + 1 :]
    with (
        start_server(binder, "lab") as server,
        server.open_notebook(chromium, notebook=quickstart, run_cells=False) as page,
    ):
        run_example(page)
        assert_sliders_update_widget(page)


@pytest.mark.parametrize(
    ("host", "app", "first_cell"),
    [("binder", "lab", ""), ("kaggle", "lab", ""), ("colab", "nbclassic", ""), ("colab", "nbclassic", MOCK_COLAB_CODE)],
    ids=["binder", "kaggle", "colab", "colab inline"],
)
def test_readme_example_handles_sliders_click_and_views(request, chromium, host, app, first_cell):
    with (
        start_server(request.getfixturevalue(host), app) as server,
        server.open_notebook(chromium, first_cell, README_EXAMPLE_CODE, run_cells=False, height=1300) as page,
    ):
        run_example(page)
        page.wait_for_condition(f"w._batcher._is_page_ready is {host != 'colab'}")  # Colab has ipywidgets 7.
        assert_sliders_update_widget(page)
        page.page.mouse.click(*page.convert_fractions_to_pixels(0.5, 0.5))
        page.wait_for_condition_and_plot("w.at is not None")
        page.click_button("All features")
        expect(page.widget_locator.locator(".ew-tile").first).to_contain_text("age")
        page.click_button("Pairs")
        expect(page.widget_locator.locator(".ew-ranking button").first).to_contain_text("×")
        assert page.console_errors == []


def test_colab_widget_state_has_no_row_details_until_requested(colab, chromium):
    code = """import pandas as pd
from effect_widgets import ExplainerWidget
X = pd.DataFrame({"a": range(20), "b": [0.98765, *range(19)]}, index=[f"patient-{index}" for index in range(20)])
ExplainerWidget(lambda X: X.a * 2.0, X, [543.2, *range(19)])"""
    get_state_js = "Jupyter.WidgetManager._managers[0].get_state().then(JSON.stringify)"
    with (
        start_server(colab, "nbclassic") as server,
        server.open_notebook(chromium, code, run_cells=False, height=1300) as page,
    ):
        run_example(page)
        page.wait_for_final_plot()
        expect(page.widget_locator).to_contain_text("CP, row 0")
        assert re.findall(r"patient-|543\.2|>0\.987", page.page.evaluate(get_state_js)) == []
        page.run_python("w.row = 1")
        expect(page.widget_locator.locator(".ew-card")).to_contain_text("patient-1")
        assert "patient-1" in page.page.evaluate(get_state_js)


def test_colab_widget_has_tooltips_snapshot_and_dark_theme(colab, chromium, tmp_path):
    with (
        start_server(colab, "nbclassic") as server,
        server.open_notebook(chromium, README_EXAMPLE_CODE, run_cells=False, height=1300) as page,
    ):
        run_example(page)
        for label in ("Options", "Colour by", "Edit"):
            page.click_button(label)
        page.wait_for_final_plot()
        control_selector = ".widget-hslider, .widget-dropdown, .widget-checkbox, button:not(.widget-play *)"
        controls_without_tooltip = page.widget_locator.locator(
            f":is({control_selector}):visible:not([title]:not([title='']), :has(span[title]))"
        )
        assert controls_without_tooltip.all_inner_texts() == []
        outputs = page.page.evaluate("Jupyter.notebook.toJSON().cells[0].outputs")
        assert "A still picture" in "".join(outputs[-1]["data"]["image/svg+xml"])

        page.page.add_style_tag(content=COLAB_DARK_THEME_CSS)
        text_elements = page.widget_locator.locator(
            "label, .widget-readout, select, input[type=number], button, h4, .tick text"
        )
        colors = text_elements.evaluate_all(
            "nodes => nodes.map(node => getComputedStyle(node)[node.tagName === 'text' ? 'fill' : 'color'])"
        )
        assert set(colors) == {"rgb(213, 213, 213)"}
        screenshot = page.widget_locator.screenshot(path=tmp_path / "dark.png")
        luminance = np.asarray(Image.open(io.BytesIO(screenshot)).convert("L"))
        assert (luminance > 240).mean() < 0.01
        assert page.console_errors == []
