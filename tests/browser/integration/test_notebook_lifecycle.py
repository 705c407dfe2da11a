"""Run All with a refit in a later cell, and the widget state that JupyterLab then saves."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.notebook_driver import NotebookServer
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.slow]

SETUP_CODE = """import weakref
import ipywidgets
from sklearn.ensemble import RandomForestRegressor
from effect_widgets import ExplainerWidget, datasets
X, y = datasets.load_concrete()
X = X[["cement", "fly_ash", "age"]][:150].copy()
y = y[:150].copy()
X.index = y.index = [f"batch-{row_index + 7000}" for row_index in range(len(X))]
X.loc["batch-7000", "fly_ash"] = 123.45
y["batch-7000"] = 98.76
forest = RandomForestRegressor(20, max_depth=5, random_state=0).fit(X, y)"""
CELLS = [
    SETUP_CODE,
    "w = ExplainerWidget(forest, X, y, engine='generic')\nw",
    "forest.set_params(n_estimators=60).fit(X, y + 1000);",
]
OFFSCREEN_CODE = """
undisplayed = ExplainerWidget(forest, X[:50], y[:50], plausibility=False).wait()
unreferenced = weakref.ref(ExplainerWidget(forest, X[:50], y[:50], plausibility=False).wait())
neighbor = ipywidgets.HTML("another widget")
"""


@pytest.fixture(scope="module")
def notebook(chromium):
    with NotebookServer() as server, server.open_notebook(chromium, *CELLS, height=1400) as page:
        yield page, server.notebook_directory / "notebook1.ipynb"
        assert page.console_errors == []


def test_run_all_ends_with_refitted_model(notebook):
    page, _ = notebook
    # The widget must get there by itself, so nothing calls wait().
    expect(page.widget_locator.locator(".ew-card")).to_contain_text(re.compile(r"predicted1,?0\d\d"), timeout=60_000)
    expect(page.widget_locator.locator(".ew-error")).to_have_count(0)
    page.wait_for_condition("w._scheduler.is_idle")
    page.run_python(
        "pdp = w.results['pdp']\n"
        "assert w.error is None\n"
        "assert abs(pdp.values[3] - forest.predict(X.assign(cement=pdp.grid[3])).mean()) < 1e-9"
    )


def test_saved_widget_state_has_no_row(notebook):
    page, path = notebook
    card = page.widget_locator.locator(".ew-card")
    page.wait_for_first_plot()
    page.run_python(OFFSCREEN_CODE)
    page.click_button("Edit")
    for view in ("All features", "Effect"):
        page.click_button(view)
        page.wait_for_final_plot()
    page.click_button("Export")
    expect(page.widget_locator).to_contain_text("Save CSV", timeout=60_000)
    expect(card).to_contain_text("batch-7000")
    expect(card).to_contain_text("98.76")
    assert page.get_svg_paths().strip(",")

    def save_and_find_state():
        page.page.evaluate("window.jupyterapp.shell.currentWidget.context.save()")
        return "widgets" in json.loads(path.read_text(encoding="utf-8"))["metadata"]

    page.execute_command("@jupyter-widgets/jupyterlab-manager:saveWidgetState")
    wait_until(save_and_find_state)
    saved_notebook = json.loads(path.read_text(encoding="utf-8"))
    saved_text = json.dumps([saved_notebook["metadata"], [cell["outputs"] for cell in saved_notebook["cells"]]])
    assert "another widget" in saved_text
    assert "ew-still" in saved_text
    assert not re.search(r"batch-7\d\d\d|123\.45|123\.5\b|>98\.76|text/csv", saved_text)
    expect(card).to_contain_text("batch-7000")
    assert page.run_python("print(unreferenced())") == "None"
