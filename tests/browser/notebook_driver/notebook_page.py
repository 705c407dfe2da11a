"""Page objects for a notebook that is open in Chromium. They expect the widget in the kernel variable ``w``."""

import io
import time

import numpy as np
from PIL import Image

TIMEOUT_MS = 60_000
SLOW_IMPORT_MESSAGE = "[anywidget] Failed to initialize model."
"""anywidget raises this if a busy page takes over 2 s to import a script, which then runs all the same."""
_KERNEL_JS = "window.jupyterapp?.shell?.currentWidget?.sessionContext?.session?.kernel"
KERNEL_IS_READY_JS = f"{_KERNEL_JS}?.status === 'idle' && {_KERNEL_JS}.connectionStatus === 'connected'"
RUN_CODE_JS = """async code => {
    const future = window.jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({code});
    let printed = '';
    future.onIOPub = message => { printed += message.content.text ?? '' };
    const {content} = await future.done;
    const error = content.status === 'ok' ? null : (content.traceback ?? ['aborted']).join('\\n');
    return {printed, error};
}"""


class NotebookPage:
    """A notebook in JupyterLab, Notebook 7 or Voilà. Errors on the browser console accumulate in ``console_errors``."""

    run_code_js = RUN_CODE_JS
    slider_track_selector = ".noUi-base"
    slider_handle_selector = ".noUi-handle"

    def __init__(self, page, app, url):
        self.page = page
        self.app = app
        self.console_errors = []
        page.set_default_timeout(TIMEOUT_MS)
        page.on("console", self._record_console_error)
        page.on("pageerror", self._record_page_error)
        page.goto(url)
        self.wait_for_kernel()
        if app == "lab" and page.locator("#filebrowser").is_visible():
            self.execute_command("application:toggle-left-area")

    def _record_console_error(self, message):
        if message.type == "error":
            self.console_errors.append(message.text)

    def _record_page_error(self, error):
        if str(error) != SLOW_IMPORT_MESSAGE:
            self.console_errors.append(str(error))

    def wait_for_kernel(self):
        if self.app != "voila":
            self.page.wait_for_function(KERNEL_IS_READY_JS)

    def run_all_cells(self):
        self.execute_command("notebook:run-all-cells")

    def execute_command(self, name, **arguments):
        self.page.evaluate("([name, args]) => { window.jupyterapp.commands.execute(name, args) }", [name, arguments])

    def run_python(self, code):
        """Run ``code`` in the notebook's kernel, and return its printed output."""
        reply = self.page.evaluate(self.run_code_js, code)
        if reply["error"]:
            raise RuntimeError(reply["error"])
        return reply["printed"].strip()

    @property
    def widget_locator(self):
        return self.page.locator(".ew").last

    def wait_for_first_plot(self):
        self.page.wait_for_selector(".ew .bqplot path.line[d]", state="attached")

    def wait_for_final_plot(self, variable_name="w"):
        """Wait until the widget in ``variable_name`` has finished computing, and the page has rendered the result."""
        self.page.wait_for_timeout(150)
        self.run_python(f"{variable_name}.wait();")
        self.page.wait_for_timeout(400)
        # Under load the renderer may not have been scheduled yet, and bqplot draws one animation frame late.
        for _ in range(3):
            self.page.evaluate("new Promise(requestAnimationFrame)")

    def wait_for_condition(self, condition):
        """Poll the kernel until the Python expression ``condition`` is true."""
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while self.run_python(f"print(bool({condition}))") != "True":
            assert time.monotonic() < deadline, f"{condition!r} was still false after {TIMEOUT_MS} ms."
            self.page.wait_for_timeout(50)

    def wait_for_condition_and_plot(self, condition):
        """Wait until ``condition`` is true in the kernel, and then for the final plot."""
        self.wait_for_condition(condition)
        self.wait_for_final_plot()

    def get_svg_paths(self):
        return self.widget_locator.locator(".bqplot path.line").evaluate_all(
            "paths => paths.map(path => path.getAttribute('d')).join()"
        )

    def find_slider(self, label):
        return self.widget_locator.locator(".widget-hslider", has=self.page.get_by_text(label, exact=True))

    def drag_slider(self, label, fraction, steps=8, release=True):
        """Drag the handle of the slider with ``label`` to ``fraction`` of its track's width."""
        slider = self.find_slider(label)
        slider.scroll_into_view_if_needed()
        track = slider.locator(self.slider_track_selector).bounding_box()
        slider.locator(self.slider_handle_selector).first.hover()
        self.page.mouse.down()
        self.page.mouse.move(track["x"] + fraction * track["width"], track["y"] + track["height"] / 2, steps=steps)
        if release:
            self.page.mouse.up()

    def click_button(self, label):
        self.widget_locator.get_by_role("button", name=label, exact=True).click()

    def convert_fractions_to_pixels(self, x_fraction, y_fraction):
        """Convert fractions of the plot area, measured from its bottom left corner, to page coordinates."""
        plot_area = self.widget_locator.locator(".bqplot .plotarea_background").first.bounding_box()
        x = plot_area["x"] + x_fraction * plot_area["width"]
        y = plot_area["y"] + (1 - y_fraction) * plot_area["height"]
        return x, y

    def convert_data_to_pixels(self, x, y):
        """Convert data coordinates to page coordinates."""
        limits = eval(self.run_python("print([(axis.scale.min, axis.scale.max) for axis in w.figure.axes])"))
        fractions = [(value - low) / (high - low) for value, (low, high) in zip((x, y), limits, strict=True)]
        return self.convert_fractions_to_pixels(*fractions)

    def find_text_box(self, label):
        """Locate the text box that has ``label``, or is beside the slider that has it."""
        controls = self.widget_locator.locator(".ew-picker, .ew-row:has(> .widget-hslider)")
        return controls.filter(has=self.page.get_by_text(label, exact=True)).locator("input[type=text]:visible").first

    def enter_text(self, label, text):
        self.find_text_box(label).fill(text)
        self.find_text_box(label).press("Enter")

    def drag_selection_box(self, start, end):
        """Drag from ``start`` to ``end``, which are in data coordinates."""
        start_pixels = self.convert_data_to_pixels(*start)
        end_pixels = self.convert_data_to_pixels(*end)
        self.page.mouse.move(*start_pixels)
        self.page.mouse.down()
        self.page.mouse.move(*end_pixels, steps=4)
        self.page.mouse.up()

    def capture_screenshot(self):
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"), dtype=int)

    def set_theme(self, name):
        self.execute_command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {name}']", state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")


class ClassicNotebookPage(NotebookPage):
    """A notebook in the classic Notebook, with ipywidgets 7."""

    slider_track_selector = ".ui-slider"
    slider_handle_selector = ".ui-slider-handle"
    run_code_js = """code => new Promise(resolve => {
        const kernel = Jupyter.notebook.kernel;
        const reply = {printed: '', error: null};
        const handleOutput = ({content}) => {
            reply.printed += content.text ?? '';
            reply.error ??= content.evalue;
        };
        const messageId = kernel.execute(code, {iopub: {output: handleOutput}}, {silent: false});
        const pollReply = () => kernel._msg_callbacks[messageId] ? setTimeout(pollReply, 20) : resolve(reply);
        pollReply();
    })"""

    def wait_for_kernel(self):
        is_ready_js = "window.Jupyter?.notebook?.kernel?.info_reply?.status === 'ok' && Jupyter.WidgetManager"
        self.page.wait_for_function(f"Boolean({is_ready_js})")

    def run_all_cells(self):
        self.page.evaluate("Jupyter.notebook.execute_all_cells()")
