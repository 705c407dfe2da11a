"""The README example in the latest JupyterLab, in Firefox and in WebKit, which is Safari's engine."""

import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.notebook_driver import KERNEL_IS_READY_JS, RUN_CODE_JS, SLOW_IMPORT_MESSAGE, NotebookServer
from tests.support.documentation import README_EXAMPLE_CODE

pytestmark = pytest.mark.timeout(1200)

WAIT_TIMEOUT_SECONDS = 90
# Neither driver exposes the console log, so the page collects its errors.
COLLECT_ERRORS_JS = """window.collectedErrors = [];
const logError = console.error;
console.error = (...args) => {
    collectedErrors.push(args.join(' '));
    logError(...args);
};
addEventListener('error', event => collectedErrors.push(event.message));
addEventListener('unhandledrejection', event => collectedErrors.push(String(event.reason)));"""
OFFLINE_FIREFOX_PREFERENCES = {
    "network.dns.forceResolve": "127.0.0.1",
    "network.proxy.type": 0,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "app.update.enabled": False,
}


def launch_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    for name, value in OFFLINE_FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


def launch_webkit():
    """Launch WebKitGTK, which needs an X display, such as that of xvfb-run."""
    options = webdriver.WebKitGTKOptions()
    return webdriver.WebKitGTK(options, webdriver.WebKitGTKService(shutil.which("WebKitWebDriver")))


class SeleniumNotebookPage:
    """A notebook that is open in a Selenium driver."""

    def __init__(self, driver):
        self.driver = driver

    def wait_until(self, condition, message=""):
        """Poll ``condition`` until its result is truthy, and return that result."""
        return WebDriverWait(self.driver, WAIT_TIMEOUT_SECONDS).until(lambda _: condition(), message)

    def run_python(self, code):
        """Run ``code`` in the Jupyter kernel, and return what it prints."""
        reply = self.driver.execute_async_script(f"({RUN_CODE_JS})(arguments[0]).then(arguments[1])", code)
        assert reply["error"] is None
        return reply["printed"].strip()

    def wait_for_element(self, xpath):
        """Return the first element that matches ``xpath``, which is relative to the widget."""
        return self.wait_until(lambda: self.driver.find_element(By.XPATH, f"//*[contains(@class, ' ew')]{xpath}"))

    def wait_for_text(self, text):
        script = "return document.querySelector('.ew').textContent"
        self.wait_until(lambda: text in self.driver.execute_script(script), text)

    def get_svg_paths(self):
        script = "return [...document.querySelectorAll('.ew path.line')].map(path => path.getAttribute('d')).join()"
        return self.driver.execute_script(script)

    def drag_slider(self, label, pixels):
        handle = self.wait_for_element(f"//label[text()='{label}']/..//*[contains(@class, 'noUi-handle')]")
        actions = ActionChains(self.driver, duration=50).click_and_hold(handle)
        for _ in range(4):
            actions.move_by_offset(pixels // 4, 0)
        actions.release().perform()

    def click_center(self, element):
        """Click by coordinates, because WebKit's driver cannot target an SVG shape without a fill."""
        box = self.driver.execute_script("return arguments[0].getBoundingClientRect().toJSON()", element)
        actions = ActionBuilder(self.driver)
        actions.pointer_action.move_to_location(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2).click()
        actions.perform()

    def click_button(self, label):
        self.wait_for_element(f"//button[normalize-space()='{label}']").click()


@contextmanager
def open_readme_example(launch_driver):
    """Run the README example in a new notebook, bind its widget to ``w``, and yield the page."""
    with NotebookServer() as server, launch_driver() as driver:
        driver.set_window_size(1400, 1300)
        driver.set_script_timeout(120)
        _, url = server.add_notebook([README_EXAMPLE_CODE])
        driver.get(url)
        page = SeleniumNotebookPage(driver)
        page.wait_until(lambda: driver.execute_script(f"return {KERNEL_IS_READY_JS}"))
        driver.execute_script(COLLECT_ERRORS_JS + "jupyterapp.commands.execute('notebook:run-all-cells')")
        page.wait_until(lambda: "L" in page.get_svg_paths())
        page.run_python("w = _")
        page.wait_until(lambda: page.run_python("print(w._batcher._is_page_ready)") == "True", "batching")
        yield page


def assert_slider_updates_trait_and_plot(page, label, trait_name):
    print_trait_code = f"print(w.wait().{trait_name})"
    initial_value = page.run_python(print_trait_code)
    initial_paths = page.get_svg_paths()
    page.drag_slider(label, 60)
    page.wait_until(lambda: page.run_python(print_trait_code) != initial_value, label)
    page.wait_until(lambda: page.get_svg_paths() != initial_paths, label)


@pytest.mark.parametrize("launch_driver", [launch_firefox, launch_webkit], ids=["firefox", "webkit"])
def test_readme_example_handles_sliders_click_and_views(launch_driver):
    with open_readme_example(launch_driver) as page:
        for label, trait_name in (("Row", "row"), ("Feature", "feature"), ("Anchor", "anchor"), ("Grid", "grid_size")):
            assert_slider_updates_trait_and_plot(page, label, trait_name)
        page.wait_for_text("change from " + page.run_python("print(w.feature)"))

        page.click_center(page.wait_for_element("//*[@class='plotarea_background']"))
        page.wait_until(lambda: page.run_python("print(w.at)") != "None")
        midpoint_code = "(X[w.feature].max() + X[w.feature].min()) / 2"
        assert page.run_python(f"print(abs(w.at - {midpoint_code}) < 0.1 * X[w.feature].std())") == "True"

        page.click_button("Why do the curves differ?")
        page.wait_for_element("//*[@class='ew-lessons']")
        page.click_button("All features")
        page.wait_for_text("standard deviation over the data")
        assert page.wait_for_element("//*[contains(@class, 'ew-tile')]//*[local-name()='svg']").size["width"] > 100
        page.click_button("Pairs")
        page.wait_for_text("Heat map of 1,030 rows")
        page.click_button("Export")
        page.wait_for_text("Show code")
        assert set(page.driver.execute_script("return collectedErrors")) <= {f"Error: {SLOW_IMPORT_MESSAGE}"}
