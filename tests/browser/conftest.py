import os
from functools import partial

import pytest

from tests.browser import notebook_driver

IMPORTS_CODE = "import time, numpy as np, pandas as pd\nfrom effect_widgets import *"


@pytest.fixture(scope="package")
def chromium():
    if notebook_driver.find_chromium() is None:
        reason = "No Chromium or Chrome is on PATH. Install one, or set CHROMIUM to its path."
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    with notebook_driver.launch_browser() as browser:
        yield browser


@pytest.fixture(scope="package")
def lab_server(chromium):
    with notebook_driver.NotebookServer() as server:
        yield server


@pytest.fixture(scope="module")
def shared_page(lab_server, chromium):
    """Open a JupyterLab notebook whose only cell displays ``w``. Opening is slow, so a module's tests share it."""
    with lab_server.open_notebook(chromium, "w", run_cells=False, height=1400) as page:
        page.run_python(IMPORTS_CODE)
        yield page


def _display_widget(page, code, wait=True):
    page.run_python(code)
    page.run_all_cells()
    page.page.wait_for_selector(".ew", state="attached")
    if wait:
        page.wait_for_final_plot()
    return page


@pytest.fixture
def display_widget(shared_page):
    """Return a function that runs ``code``, displays the widget that it assigns to ``w``, and returns the page.

    The function waits for the final plot unless ``wait=False``. Any console error fails the test at teardown.
    """
    shared_page.console_errors.clear()
    yield partial(_display_widget, shared_page)
    console_errors = list(shared_page.console_errors)
    shared_page.page.mouse.up()
    shared_page.execute_command("notebook:clear-all-cell-outputs")
    shared_page.page.wait_for_selector(".ew", state="detached")
    assert console_errors == []


@pytest.fixture
def display_isolated_widget(lab_server, chromium):
    """Return ``display_widget`` for a new page and kernel, for a test that modifies their global state."""
    with lab_server.open_notebook(chromium, "w", run_cells=False, height=1200) as page:
        page.run_python(IMPORTS_CODE)
        yield partial(_display_widget, page)
        assert page.console_errors == []
