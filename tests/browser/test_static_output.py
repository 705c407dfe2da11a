"""Output that is viewed without a kernel or a network: a converted notebook, and a printed report."""

import base64
import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from effect_widgets import Explainer, report
from tests.browser.notebook_driver import NotebookServer

pytestmark = [pytest.mark.browser, pytest.mark.slow]
SETUP_CODE = """import time
from effect_widgets import ExplainerWidget, datasets
X, y = datasets.load_concrete()
X.index = [f"batch-{row_index + 7000}" for row_index in range(len(X))]
X.loc["batch-7000", "fly_ash"] = 123.45
def model(table):
    time.sleep(len(table) / 60_000)
    return table.cement / table.water + table.age / 100 + table.fly_ash / 300"""
VIEW_CELLS = [
    "w = ExplainerWidget(model, X, plausibility=False)\nw",
    "ExplainerWidget(model, X[:100], view='overview')",
    "ExplainerWidget(model, X[:100], view='pairs', pair=('cement', 'water'))",
]
SNAPSHOTS_CONTAIN_JS = """([fragments]) => {
    const images = document.querySelectorAll('.ew-still img');
    const decodeSvg = image => atob(image.src.split(',')[1]);
    return images.length == 3 && fragments.every((fragment, index) => decodeSvg(images[index]).includes(fragment));
}"""


def convert_to_html(path, *options):
    subprocess.run([sys.executable, "-m", "nbconvert", "--to=html", *options, path], check=True, capture_output=True)
    return path.with_suffix(".html")


def read_snapshot_texts(chromium, html_path):
    """Open ``html_path`` offline, assert that no visible snapshot is blank, and return the text of each."""
    context = chromium.new_context(offline=True)
    page = context.new_page()
    page.goto(html_path.as_uri())
    snapshot_texts = []
    for image in page.locator(".jp-OutputArea img:visible").all():
        pixels = np.asarray(Image.open(io.BytesIO(image.screenshot())).convert("L"))
        assert (pixels < 230).mean() > 0.01
        svg = base64.b64decode(image.get_attribute("src").partition(",")[2])
        snapshot_texts.append(" ".join(ElementTree.fromstring(svg).itertext()))
    context.close()
    return snapshot_texts


def assert_snapshots_are_final(snapshot_texts):
    effect_text, overview_text, pairs_text = snapshot_texts
    assert re.search(r"(?<!of )1,030 rows ·", effect_text)
    assert "cement" in overview_text
    assert "superplasticizer" in overview_text
    assert "· 100 rows" in overview_text
    assert "Heat map of 100 rows" in pairs_text
    assert "prediction" in pairs_text


def test_nbconvert_saves_final_views_without_row_data(chromium, tmp_path):
    cells = map(nbformat.v4.new_code_cell, [SETUP_CODE, *VIEW_CELLS, "w.feature = 'fly_ash'"])
    path = tmp_path / "saved.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=list(cells)), path)
    html_path = convert_to_html(path, "--execute", "--no-input")
    snapshot_texts = read_snapshot_texts(chromium, html_path)
    assert_snapshots_are_final(snapshot_texts)
    assert " fly_ash " in snapshot_texts[0]
    source = html_path.read_text(encoding="utf-8")
    assert "widget-state" in source
    assert not re.search(r"batch-7000|123\.45", source + " ".join(snapshot_texts))


def test_saved_notebook_has_latest_snapshot(chromium):
    """Snapshots are saved with the notebook, but hidden while the widgets are interactive."""
    with NotebookServer() as server, server.open_notebook(chromium, SETUP_CODE, *VIEW_CELLS) as page:
        path = server.notebook_directory / "notebook1.ipynb"
        images = page.page.locator(".ew-still img")

        def save_and_read_snapshots(*expected_fragments):
            # No request is sent to the kernel here, so it must push the snapshots unprompted.
            page.page.wait_for_function(SNAPSHOTS_CONTAIN_JS, arg=[list(expected_fragments)])
            page.page.evaluate("window.jupyterapp.shell.currentWidget.context.save()")
            return read_snapshot_texts(chromium, convert_to_html(path, "--no-input"))

        snapshot_texts = save_and_read_snapshots(">1,030 rows ", " 100 rows", "Heat map of 100 rows")
        assert_snapshots_are_final(snapshot_texts)
        assert "batch-7000" not in snapshot_texts[0]
        expect(page.page.locator(".ew")).to_have_count(3)
        assert not any(image.is_visible() for image in images.all())

        row_input = page.page.locator(".ew-row-picker input").first
        row_input.fill("batch-7001")
        row_input.press("Enter")
        expected = float(page.run_python("print(model(X[1:2]).iloc[0])"))
        assert f"batch-7001: {expected:.4g}." in save_and_read_snapshots("batch-7001")[0]
        assert page.console_errors == []


def test_report_prints_every_feature_without_network_requests(chromium, forest, concrete, tmp_path):
    path = report(Explainer(forest, *concrete), tmp_path / "report.html")
    assert path.stat().st_size < 1_000_000
    context = chromium.new_context(offline=True, java_script_enabled=False)
    requested_urls = []
    page = context.new_page()
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(path.as_uri())
    page.emulate_media(media="print")
    assert sorted(heading.split()[1] for heading in page.locator("h3:visible").all_inner_texts()) == sorted(concrete[0])
    assert min(plot.bounding_box()["width"] for plot in page.locator("svg[role=img]").all()) > 400
    expect(page.locator("section", has_text=". superplasticizer")).to_contain_text("moves with water (−0.66)")
    assert 4 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 7
    assert [url for url in requested_urls if not url.startswith("data:")] == [path.as_uri()]
    context.close()
