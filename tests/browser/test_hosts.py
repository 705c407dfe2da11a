"""The widget in JupyterLab with subshells, in Notebook 7 and in Voilà."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.notebook_driver import TIMEOUT_MS, NotebookServer
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.slow]

REPOSITORY_ROOT = Path(__file__).parents[2]
SLOW_WIDGET_CODE = """import time
from effect_widgets import ExplainerWidget, datasets
X, y = datasets.load_concrete()
def model(table):
    time.sleep(len(table) / 40_000)
    return table.cement / table.water
ExplainerWidget(model, X, y)"""
# Forces a race: the final plot is drawn after the kernel serializes the widget states, and before it sends them.
LOADING_RACE_CODE = """import threading
from ipywidgets import Widget
from effect_widgets import ExplainerWidget, datasets
state_requested = threading.Event()
original_handler = Widget._handle_control_comm_msg
def model(table):
    if threading.current_thread().name == "effect_widgets":
        state_requested.wait()
    return table.cement / table.water
def handle_with_delayed_reply(message):
    original_send = Widget._control_comm.send
    def send_after_final_plot(*args, **options):
        state_requested.set()
        w.wait()
        original_send(*args, **options)
    Widget._control_comm.send = send_after_final_plot
    original_handler(message)
Widget._handle_control_comm_msg = handle_with_delayed_reply
w = ExplainerWidget(model, *datasets.load_concrete(), plausibility=False)
w"""
# These hosts log these errors when offline, even on a page without a widget.
IGNORED_ERRORS = ("reading 'schema'", "ERR_NAME_NOT_RESOLVED", "@jupyterlab/docregistry", "404 (Not Found)")


def list_unexpected_errors(page):
    return [error for error in page.console_errors if not any(fragment in error for fragment in IGNORED_ERRORS)]


@pytest.mark.parametrize(("app", "use_subshells"), [("lab", True), ("notebook", False), ("voila", False)])
def test_widget_responds_and_refines_in_background(chromium, app, use_subshells):
    with NotebookServer(app, use_subshells) as server, server.open_notebook(chromium, SLOW_WIDGET_CODE) as page:
        page.wait_for_first_plot()
        page.drag_slider("Feature", 3 / 7)
        page.drag_slider("Anchor", 0.5)
        expect(page.widget_locator).to_contain_text("change from water =", timeout=30_000)
        expect(page.widget_locator.locator(".ew-quiet")).to_contain_text("1,030 rows ·", timeout=30_000)
        expect(page.widget_locator.locator(".ew-quiet")).not_to_contain_text(" of 1,030", timeout=30_000)
        assert list_unexpected_errors(page) == []


def test_voila_receives_plot_drawn_during_page_load(chromium):
    with NotebookServer("voila") as server, server.open_notebook(chromium, LOADING_RACE_CODE) as page:
        page.wait_for_first_plot()
        expect(page.widget_locator.locator(".ew-quiet")).to_have_text(re.compile("^1,030 rows"), timeout=30_000)
        expect(page.widget_locator.locator(".axislabel").first).to_have_text("cement", timeout=30_000)
        assert list_unexpected_errors(page) == []


def test_documented_voila_command_serves_links_and_culls_kernels(chromium):
    documentation = (REPOSITORY_ROOT / "docs/teaching.md").read_text(encoding="utf-8")
    documented_options = re.search(r"^voila notebooks (.*)$", documentation, re.MULTILINE)[1]
    # A kernel counts as idle until its page has loaded and connected, so the timeout must exceed a slow page load.
    options = re.sub(r"(?<=cull_idle_timeout=)\d+", "20", documented_options)
    options = re.sub(r"(?<=cull_interval=)\d+", "1", options).split()
    with NotebookServer("voila", extra_arguments=options) as server:
        shutil.copytree(REPOSITORY_ROOT / "notebooks", server.notebook_directory, dirs_exist_ok=True)
        context = chromium.new_context()
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.goto(f"{server.url}/voila/render/1_quickstart.ipynb?token={server.token}")
        page.get_by_role("link", name="2. Ceteris Paribus").click(timeout=TIMEOUT_MS)
        expect(context.pages[-1].locator(".ew-card")).to_contain_text("Row 10", timeout=TIMEOUT_MS)
        expect(context.pages[-1].locator("h1")).to_contain_text("2. Ceteris Paribus")
        assert server.list_kernel_processes()
        # Simulate a lost connection, so that the page cannot send its shutdown request.
        context.set_offline(True)
        context.close()
        wait_until(lambda: not server.list_kernel_processes(), timeout_seconds=TIMEOUT_MS / 1000)
