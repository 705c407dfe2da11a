"""After random setting changes, the page matches the kernel's state, and has not modified that state."""

import json
import time
from pathlib import Path

import numpy as np
import pytest

pytestmark = [pytest.mark.browser, pytest.mark.slow]

SYNC_TIMEOUT_SECONDS = 30
SETUP_CODE = """import random
X, y = datasets.load_penguins()
w = ExplainerWidget(lambda X: X.body_mass_g.fillna(4000) / 100 * (1 + (X.sex == 'male')), X, why=True)
rng = random.Random(0)

def apply_random_changes():
    for _ in range(rng.choice([1, 2, 4])):
        values = [None, *w.explainer.grid(w.feature, 13)]
        choices = {
            'feature': w.explainer.features, 'row': range(300), 'grid_size': [2, 5, 30, 120, 300],
            'anchor': values, 'at': values, 'color_by': [None, 'sex', 'island'], 'max_lines': [20, 400],
            'methods': [rng.sample(['cp', 'ice', 'pdp', 'm_plot', 'ale'], 3)], 'bands': [False, True],
        }
        name = rng.choice(list(choices))
        setattr(w, name, rng.choice(choices[name]))
    return w._state.freeze_if_consistent()
"""
COMBINED_WALK_CODE = f"""import sys
sys.path.append({str(Path(__file__).parents[2])!r})
from tests.app.random_walk.assertions import assert_invariants
from tests.app.random_walk.scenarios import Scenario
from tests.app.random_walk.walk import RandomWalk
scenario = Scenario('segments')
w = ExplainerWidget(scenario.explainers)
walk = RandomWalk(w, scenario, seed=3)
"""
KERNEL_STATE_CODE = r"""import html, json, re, bqplot as bq, ipywidgets as ipw
from effect_widgets.widget.updates import iter_widgets

def get_text(html_widget):
    return html.unescape(re.sub('<.*?>', '', html_widget.value))

def normalize_coordinate(value, scale):
    return (value - scale.min) / (scale.max - scale.min)

def get_first_vertex(mark):
    y = np.atleast_2d(mark.y)[0]
    index = np.isfinite(y).argmax()
    return [normalize_coordinate(mark.x[index], mark.scales['x']), normalize_coordinate(y[index], mark.scales['y'])]

def get_kernel_state():
    sliders = [widget for widget in iter_widgets(w) if isinstance(widget, ipw.SelectionSlider)]
    lines = [mark for mark in w.figure.marks if isinstance(mark, bq.Lines) and mark.x.size]
    panel = w._controller.effect_panel
    return {
        'sliders': {slider.description: [slider.index, len(slider.options) - 1] for slider in sliders},
        'texts': [get_text(item) for item in (panel.canvas.legend, panel._row_panel.card, panel._readings_html)],
        'ticks': [list(axis.tick_labels.values()) for axis in w.figure.axes],
        'lines': {mark.labels[0]: get_first_vertex(mark) for mark in lines if 'plausible' not in mark.labels[0]},
    }
"""
GET_PAGE_STATE_JS = r"""root => {
    const queryAll = (selector, parent = root) => [...parent.querySelectorAll(selector)];
    const {width, height} = root.querySelector('.plotarea_background').getBBox();
    const lines = {};
    for (const curve of queryAll('g.curve').reverse()) {
        const key = curve.parentNode.querySelector('.curve_label').textContent;
        const firstVertex = /M([\d.e-]+),([\d.e-]+)/.exec(curve.querySelector('path.line').getAttribute('d') ?? '');
        if (firstVertex && !key.includes('plausible')) {
            lines[key] = [firstVertex[1] / width, 1 - firstVertex[2] / height];
        }
    }
    const sliders = {};
    for (const container of queryAll('.widget-hslider')) {
        const label = container.querySelector('label').textContent;
        const slider = container.querySelector('.slider').noUiSlider;
        if (!['Row', 'Grid', 'Rank %'].includes(label)) {
            sliders[label] = [slider.get(), slider.options.range.max];
        }
    }
    const ticks = queryAll('.bqplot g.axis').map(axis => queryAll('.tick', axis).map(tick => tick.textContent));
    const texts = ['.ew-legend-box', '.ew-card', '.ew-readings'].map(name => root.querySelector(name)?.textContent);
    return {sliders, lines, ticks, texts};
}"""


def is_synchronized(page_state, kernel_state):
    page_lines = page_state["lines"]
    kernel_lines = kernel_state["lines"]
    return (
        page_state["sliders"] == kernel_state["sliders"]
        and page_state["texts"] == kernel_state["texts"]
        and page_state["ticks"] == kernel_state["ticks"]
        and set(page_lines) == set(kernel_lines)
        and all(np.allclose(page_lines[key], vertex, atol=0.004) for key, vertex in kernel_lines.items())
    )


def wait_for_synchronization(page, kernel_state):
    """Poll the page until it matches ``kernel_state``. Unlike ``wait_until``, report both states on a timeout."""
    deadline = time.monotonic() + SYNC_TIMEOUT_SECONDS
    while not is_synchronized(page_state := page.widget_locator.evaluate(GET_PAGE_STATE_JS), kernel_state):
        assert time.monotonic() < deadline, f"{page_state=} does not match {kernel_state=}."
        page.page.wait_for_timeout(100)


@pytest.mark.extended
def test_page_matches_kernel_after_random_changes(display_widget):
    page = display_widget(KERNEL_STATE_CODE + SETUP_CODE)
    for _ in range(25):
        output = page.run_python(
            "requested_settings = apply_random_changes()\nw.wait()\nprint(json.dumps(get_kernel_state()))"
        )
        wait_for_synchronization(page, json.loads(output))
        assert page.run_python("print(w._state.freeze_if_consistent() == requested_settings)") == "True"
        assert page.run_python("print(w.error)") == "None"


def test_page_matches_model_during_combined_walk(display_widget):
    page = display_widget(KERNEL_STATE_CODE + COMBINED_WALK_CODE)
    for _ in range(14):
        if page.run_python("walk.run_step()\nassert_invariants(walk)\nprint(w.view)") == "effect":
            wait_for_synchronization(page, json.loads(page.run_python("print(json.dumps(get_kernel_state()))")))
        page.run_python("assert_invariants(walk)")  # The page may have sent changes back meanwhile.
