"""Measures the widget's latency in JupyterLab, from input to painted frame, against an ipywidgets round trip.

Run from the repository root: python -m benchmarks.latency [case ...]
The case "quick" takes under two minutes, and measures the four sliders of the README's example.
"""

import sys
import tempfile

from benchmarks.stopwatch import BASELINE_WIDGET_CODE, CLICK_CONTROL_JS, Measurement, Stopwatch
from tests.browser.notebook_driver import NotebookServer, launch_browser

RUN_CELL_JS = "window.jupyterapp.commands.execute('notebook:run-cell-and-select-next')"
# %s is the text of one of the dropdown's options.
SELECT_NEXT_OPTION_JS = """{
    const dropdown = [...document.querySelectorAll('.ew select')].find(select => select.textContent.includes('%s'));
    dropdown.selectedIndex = (dropdown.selectedIndex + 1) %% dropdown.length;
    dropdown.dispatchEvent(new Event('change', {bubbles: true}));
}"""
SKIP_NEXT_FEATURE_JS = """{
    const dropdown = document.querySelector('.ew-sliders .ew-picker select');
    dropdown.selectedIndex += 2;
    dropdown.dispatchEvent(new Event('change', {bubbles: true}));
}"""
INCREMENT_ROW_VALUE_JS = """{
    const input = document.querySelector('.ew-editor input[placeholder=missing]');
    input.value = Number(input.value) + 1;
    input.dispatchEvent(new Event('change', {bubbles: true}));
}"""
REDRAW_IDLE_MS = 300
"""Long enough that a second drawing of a step, such as dashes after solid curves, counts towards its latency."""

IMPORT_CODE = "import time, numpy as np, pandas as pd\nfrom effect_widgets import ExplainerWidget, datasets\n"
FOREST_SETUP_CODE = """from sklearn.ensemble import RandomForestRegressor
X, y = datasets.load_concrete()
model = RandomForestRegressor(random_state=0).fit(X, y)"""
SLOW_MODEL_SETUP_CODE = """X, y = datasets.load_concrete()
def model(table):
    time.sleep(len(table) / 2000)
    return table.cement / table.water * np.log1p(table.age) + table.coarse_aggregate / 100"""
MILLION_ROWS_SETUP_TEMPLATE = """from sklearn.ensemble import HistGradientBoostingRegressor
from xgboost import XGBRegressor
X = pd.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, 20)), copy=False).add_prefix('x')
y = np.sin(2 * X.x0) + X.x0 * X.x1 + X.x2.abs() + X.x3 * X.x4
model = {estimator_code}.fit(X[:50_000], y[:50_000])
start_time = time.perf_counter()
model.predict(X)
predict_seconds = time.perf_counter() - start_time"""
BOOSTER_CODE_BY_NAME = {
    "HistGradientBoosting": "HistGradientBoostingRegressor(max_iter=100, early_stopping=False)",
    "XGBoost": "XGBRegressor()",
}
BIKES_SETUP_CODE = """from lightgbm import LGBMRegressor
X, y = datasets.load_bikes()
model = LGBMRegressor(verbose=-1).fit(X, y)"""
# The notebook driver expects the widget in the variable ``w``.
EXPLAINER_CELL_CODE = "start_time = time.perf_counter()\nw = ExplainerWidget(model, X, y)\nw"
SIMULATOR_CELL_CODE = "from effect_widgets import SimulatorWidget\nw = SimulatorWidget()\nw"
PRINT_FINAL_SECONDS_CODE = "w.wait()\nprint(time.perf_counter() - start_time)"
PRINT_PEAK_KILOBYTES_CODE = "import resource\nw.wait()\nprint(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"

TOGGLE_LABELS = [
    "ICE",
    "M-plot",
    "ALE",
    "Center",
    "95% bands",
    "Observed outcome",
    "Slopes",
    "Zoom in",
    "Pin",
    "Mark unrealistic rows",
]
# The label of the button that opens a panel, a selector of the panel's content, and the label that closes it.
PANELS = [
    ("Why do the curves differ?", ".ew-lessons", "Why do the curves differ?"),
    ("Export", ".ew-download", "Export"),
    ("All features", ".ew-tile svg", "Effect"),
    ("Pairs", ".ew-middle:has(.ew-ranking) image", "Effect"),
]
INPUT_ACTIONS = {
    "edit a value": INCREMENT_ROW_VALUE_JS,
    "colour by": SELECT_NEXT_OPTION_JS % "regions",
    "spacing": SELECT_NEXT_OPTION_JS % "even",
}


def measure_first_plot(stopwatch, page, setup_code):
    """Run ``setup_code`` untimed, and then measure the notebook's cell until its first curve is painted."""
    page.run_python(IMPORT_CODE + setup_code)
    return stopwatch.measure_once(page, RUN_CELL_JS, ".bqplot path.line[d]")


# Each case below yields pairs of a label and a Measurement.


def measure_readme_sliders(stopwatch, open_notebook):
    with open_notebook() as page:
        yield "concrete forest: first picture", measure_first_plot(stopwatch, page, FOREST_SETUP_CODE)
        for label, anchor in (("Row", None), ("Anchor", 102), ("Grid", None)):
            page.run_python(f"w.anchor = {anchor}")
            page.wait_for_final_plot()
            measurement = stopwatch.measure_slider(page, label, idle_ms=REDRAW_IDLE_MS)
            yield f"concrete forest: {label.lower()}", measurement
        yield "concrete forest: the next feature", stopwatch.measure_slider(page, "Feature", 7, idle_ms=REDRAW_IDLE_MS)
        # A new widget has no results, and it prefetches only the features beside the selected one.
        page.run_all_cells()
        page.wait_for_final_plot()
        page.page.wait_for_timeout(1000)
        measurement = stopwatch.measure_median(page, SKIP_NEXT_FEATURE_JS, 3, idle_ms=REDRAW_IDLE_MS)
        yield "concrete forest: a feature that is not prefetched", measurement


def measure_refit_bands(stopwatch, open_notebook):
    with open_notebook() as page:
        measure_first_plot(stopwatch, page, FOREST_SETUP_CODE)
        page.run_python("w.refit_bands = True\nw.wait();")
        yield "concrete forest, 20 refits: feature", stopwatch.measure_slider(page, "Feature", 7, pause_ms=1500)
        yield "concrete forest, 20 refits: row", stopwatch.measure_slider(page, "Row", 9)


def measure_cold_cache(stopwatch, open_notebook):
    with tempfile.TemporaryDirectory() as cache_directory, open_notebook() as page:
        page.run_python(f"import os\nos.environ['NUMBA_CACHE_DIR'] = {cache_directory!r}")
        first_plot = measure_first_plot(stopwatch, page, FOREST_SETUP_CODE)
        yield "concrete forest: first picture, numba's cache empty", first_plot
        page.page.wait_for_timeout(1000)
        yield "concrete forest: row, while numba compiles", stopwatch.measure_slider(page, "Row", 5, pause_ms=200)


def measure_million_rows(stopwatch, open_notebook):
    for model_name, estimator_code in BOOSTER_CODE_BY_NAME.items():
        with open_notebook() as page:
            prefix = f"1,000,000 rows, {model_name}"
            setup_code = MILLION_ROWS_SETUP_TEMPLATE.format(estimator_code=estimator_code)
            first_plot = measure_first_plot(stopwatch, page, setup_code)
            yield f"{prefix}: first picture", first_plot
            final_ms = 1e3 * float(page.run_python(PRINT_FINAL_SECONDS_CODE))
            predict_ms = 1e3 * float(page.run_python("print(predict_seconds)"))
            details = f"{final_ms / predict_ms:.1f} times one predict of X"
            yield f"{prefix}: final picture", Measurement(final_ms, first_plot.baseline_ms, details)
            yield f"{prefix}: row", stopwatch.measure_slider(page, "Row", 7)
            yield f"{prefix}: anchor", stopwatch.measure_slider(page, "Anchor", 5, pause_ms=2500)
            yield f"{prefix}: feature", stopwatch.measure_slider(page, "Feature", 3, pause_ms=6000)
            peak_gigabytes = int(page.run_python(PRINT_PEAK_KILOBYTES_CODE)) / 2**20
            print(f"{prefix}: the kernel's peak memory was {peak_gigabytes:.2f} GB")


def measure_slow_model(stopwatch, open_notebook):
    with open_notebook() as page:
        yield "2,000 rows a second: first picture", measure_first_plot(stopwatch, page, SLOW_MODEL_SETUP_CODE)
        for label in ("Row", "Anchor", "Grid", "Feature"):
            yield f"2,000 rows a second: {label.lower()}", stopwatch.measure_slider(page, label, 5, pause_ms=1500)


def measure_controls(stopwatch, open_notebook):
    """Measure the controls other than sliders, until their first plot. The slowest sample is usually the first."""
    for prefix, setup_code, feature in (
        ("concrete", FOREST_SETUP_CODE, "cement"),
        ("bikes", BIKES_SETUP_CODE, "temp"),
        ("slow", SLOW_MODEL_SETUP_CODE, "cement"),
    ):
        with open_notebook() as page:
            measure_first_plot(stopwatch, page, setup_code)
            page.run_python(f"w.feature = {feature!r}")
            for label in ("Options", "Edit", "Colour by"):
                page.click_button(label)
            page.wait_for_final_plot()
            for label in TOGGLE_LABELS:
                action = CLICK_CONTROL_JS % label
                yield f"{prefix}: {label}", stopwatch.measure_median(page, action, 3, undo_action=action)
            for label, selector, close_label in PANELS:
                yield f"{prefix}: {label}", stopwatch.measure_once(page, CLICK_CONTROL_JS % label, selector)
                page.click_button(close_label)
                page.wait_for_final_plot()
            for label, action in INPUT_ACTIONS.items():
                yield f"{prefix}: {label}", stopwatch.measure_median(page, action, 3)


def measure_threshold(stopwatch, open_notebook):
    with open_notebook() as page:
        measure_first_plot(stopwatch, page, FOREST_SETUP_CODE)
        page.run_python("w.threshold = 40")
        page.wait_for_final_plot()
        yield "concrete forest, with a threshold: row", stopwatch.measure_slider(page, "Row", 9, pause_ms=1000)


def measure_simulator(stopwatch, open_notebook):
    with open_notebook(SIMULATOR_CELL_CODE, run_cells=True) as page:
        page.wait_for_first_plot()
        page.wait_for_final_plot()
        yield "simulator: correlation", stopwatch.measure_slider(page, "Correlation")
        yield "simulator: resample", stopwatch.measure_median(page, CLICK_CONTROL_JS % "Resample", 7)


# The keys are the names on the command line.
CASES = {
    "quick": measure_readme_sliders,
    "refits": measure_refit_bands,
    "cold": measure_cold_cache,
    "million": measure_million_rows,
    "slow": measure_slow_model,
    "controls": measure_controls,
    "decision": measure_threshold,
    "simulator": measure_simulator,
}


def print_measurement(label, measurement):
    latency_ms, baseline_ms, details = measurement
    ratio = latency_ms / baseline_ms
    print(f"{label:55} {latency_ms:6.0f} ms {ratio:6.1f}x of {baseline_ms:.0f} ms  {details}", flush=True)


def main(case_names):
    cases = [case for name, case in CASES.items() if not case_names or name in case_names]
    with (
        NotebookServer() as server,
        launch_browser() as chromium,
        server.open_notebook(chromium, BASELINE_WIDGET_CODE) as baseline_page,
    ):
        stopwatch = Stopwatch(baseline_page)

        def open_notebook(cell_code=EXPLAINER_CELL_CODE, run_cells=False):
            return server.open_notebook(chromium, cell_code, run_cells=run_cells)

        for measure_case in cases:
            for label, measurement in measure_case(stopwatch, open_notebook):
                print_measurement(label, measurement)


if __name__ == "__main__":
    main(sys.argv[1:])
