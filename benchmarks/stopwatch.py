"""Measures the latency from an input to the painted frame, against an ipywidgets round trip in a baseline page."""

import statistics
from typing import NamedTuple

# Evaluates `action`, then observes the elements that match `selector` until none has changed for `idleMs`.
# Each change appends a marker element, for which the Element Timing API reports when its frame was painted.
# The message count is that of the widget messages from the kernel, up to the last change.
MEASURE_LATENCY_JS = """async ([action, selector, idleMs]) => {
    const timeoutMs = 30000;
    const paintTimes = [];
    const markers = [];
    let lastChangeTime = null;
    let receivedCount = 0;
    let messageCount = 0;
    const kernel = window.jupyterapp.shell.currentWidget.sessionContext.session.kernel;
    const countMessage = (_, {direction, msg}) => {
        receivedCount += direction === 'recv' && msg.header.msg_type.startsWith('comm_');
    };
    kernel.anyMessage.connect(countMessage);
    const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));
    const containsMatch = node => node.matches?.(selector) || node.querySelector?.(selector);
    const isMatchingChange = record => record.target.matches?.(selector)
        ? record.type === 'childList' || record.oldValue !== record.target.getAttribute(record.attributeName)
        : [...record.addedNodes, ...record.removedNodes].some(containsMatch);
    const isIdle = () => lastChangeTime !== null && performance.now() - lastChangeTime >= idleMs;

    const paintObserver = new PerformanceObserver(
        list => paintTimes.push(...list.getEntries().map(entry => entry.renderTime)));
    paintObserver.observe({type: 'element'});
    const mutationObserver = new MutationObserver(records => {
        if (!records.some(isMatchingChange)) return;
        lastChangeTime = performance.now();
        messageCount = receivedCount;
        const marker = Object.assign(document.createElement('div'), {textContent: '.'});
        marker.setAttribute('elementtiming', 'frame');
        marker.style = 'position:fixed;top:0;left:0;z-index:9999';
        markers.push(document.body.appendChild(marker));
    });
    mutationObserver.observe(document.body,
        {subtree: true, childList: true, attributeOldValue: true, attributeFilter: ['d', 'href']});

    const startTime = performance.now();
    eval(action);
    while (!isIdle() && performance.now() - startTime < timeoutMs) await sleep(10);
    mutationObserver.disconnect();
    kernel.anyMessage.disconnect(countMessage);
    // Timing entries arrive asynchronously: wait 150 ms, or up to 2 s while there is none.
    for (let pollCount = 0; pollCount < 40 && (pollCount < 3 || !paintTimes.length); pollCount++) await sleep(50);
    paintObserver.disconnect();
    markers.forEach(marker => marker.remove());
    return {latencyMs: Math.max(...paintTimes) - startTime, frameCount: new Set(paintTimes).size, messageCount};
}"""
# In these two actions, %s is the label of the control.
STEP_SLIDER_JS = """[...document.querySelectorAll('.widget-hslider')]
    .find(slider => slider.querySelector('label').textContent === '%s')
    .querySelector('.noUi-handle').dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight', bubbles: true}))"""
CLICK_CONTROL_JS = """[...document.querySelectorAll('.ew button, .ew label')]
    .find(control => control.textContent.trim() === '%s').click()"""
CURVE_SELECTOR = "path.line, .bqplot image"
BASELINE_WIDGET_CODE = """import ipywidgets as ipw
slider = ipw.IntSlider(max=10_000, description='Baseline')
label = ipw.Label().add_class('echo')
slider.observe(lambda change: setattr(label, 'value', str(change.new)), 'value')
ipw.VBox([slider, label])"""
SINGLE_ACTION_IDLE_MS = 30
REPEATED_ACTION_IDLE_MS = 70


class Measurement(NamedTuple):
    """The latency of an action, the baseline round trip that was measured with it, and text to print after them."""

    latency_ms: float
    baseline_ms: float
    details: str = ""


class Stopwatch:
    """Measures a baseline round trip before each action, because the speed of a machine drifts.

    ``baseline_page`` displays ``BASELINE_WIDGET_CODE``. An action is JavaScript source.
    """

    def __init__(self, baseline_page):
        self._baseline_page = baseline_page.page
        self._baseline_page.wait_for_selector(".echo", state="attached")
        self._baseline_page.wait_for_timeout(2000)

    def _measure_round_trip(self):
        arguments = [STEP_SLIDER_JS % "Baseline", ".echo", REPEATED_ACTION_IDLE_MS]
        return self._baseline_page.evaluate(MEASURE_LATENCY_JS, arguments)["latencyMs"]

    def measure_once(self, page, action, selector):
        """Measure an ``action`` that cannot be repeated, after the median of nine round trips."""
        baseline_ms = statistics.median(self._measure_round_trip() for _ in range(9))
        sample = page.page.evaluate(MEASURE_LATENCY_JS, [action, selector, SINGLE_ACTION_IDLE_MS])
        return Measurement(sample["latencyMs"], baseline_ms)

    def measure_median(
        self, page, action, repeat_count=15, pause_ms=500, undo_action=None, idle_ms=REPEATED_ACTION_IDLE_MS
    ):
        """Measure the medians of ``repeat_count`` actions and round trips. The details count frames and messages."""
        samples = []
        round_trips_ms = []
        for _ in range(repeat_count):
            round_trips_ms.append(self._measure_round_trip())
            samples.append(page.page.evaluate(MEASURE_LATENCY_JS, [action, CURVE_SELECTOR, idle_ms]))
            if undo_action:
                page.page.evaluate(undo_action)
            page.page.wait_for_timeout(pause_ms)
        latency_ms = statistics.median(sample["latencyMs"] for sample in samples)
        return Measurement(latency_ms, statistics.median(round_trips_ms), _format_details(samples))

    def measure_slider(self, page, label, repeat_count=15, pause_ms=500, idle_ms=REPEATED_ACTION_IDLE_MS):
        """Measure the median of ``repeat_count`` steps to the right of the slider with this ``label``."""
        return self.measure_median(page, STEP_SLIDER_JS % label, repeat_count, pause_ms, idle_ms=idle_ms)


def _format_details(samples):
    slowest_ms = max(sample["latencyMs"] for sample in samples)
    single_frame_count = sum(sample["frameCount"] == 1 for sample in samples)
    message_count = statistics.median_high(sample["messageCount"] for sample in samples)
    return f"slowest {slowest_ms:.0f} ms; one frame in {single_frame_count} of {len(samples)}; {message_count} messages"
