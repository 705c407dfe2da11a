"""``SimulatorWidget``, without a browser."""

import gc
import weakref

import numpy as np
from numpy.testing import assert_allclose

from effect_widgets import SimulatorWidget
from tests.app.helpers import wait_for_worker_exit
from tests.support.widgets import collect_html, extract_line_segments, find_control, find_mark, get_open_widget_ids


def test_correlation_biases_m_plot_and_pdp_but_not_ale():
    simulator = SimulatorWidget().wait()
    initial_errors = simulator.errors
    find_control(simulator, "Correlation").value = 0.95
    correlated_errors = simulator.wait().errors
    assert max(initial_errors["pdp"], initial_errors["ale"], correlated_errors["ale"]) < 0.1
    assert min(correlated_errors["m_plot"], correlated_errors["pdp"]) > 0.5
    for model_name in ("forest", "linear", "true function"):
        simulator.model = model_name
        assert simulator.wait().errors["m_plot"] > 0.5
    assert simulator.errors["pdp"] < 1e-9
    simulator.close()


def test_resample_retains_previous_pdps_until_setting_changes():
    simulator = SimulatorWidget(noise=1).wait()
    previous_pdps = []
    (resample_button,) = (child for child in simulator.children[1].children if child.description == "Resample")
    for _ in range(3):
        previous_pdps.append(simulator.results["pdp"].values)
        resample_button.click()
        simulator.wait()
    assert simulator.random_state == 3
    assert_allclose(extract_line_segments(find_mark(simulator, "earlier")), previous_pdps, rtol=1e-6)
    assert not np.allclose(previous_pdps[0], previous_pdps[1], atol=0.01)
    assert "ICE" not in collect_html(simulator)
    simulator.noise = 0.5
    assert not find_mark(simulator.wait(), "earlier").y.size
    simulator.close()


def test_undisplayed_simulator_is_collected():
    initial_widget_ids = get_open_widget_ids()
    reference = weakref.ref(SimulatorWidget(model="linear", n_rows=100).wait())
    wait_for_worker_exit()
    gc.collect()
    assert reference() is None
    assert get_open_widget_ids() <= initial_widget_ids
