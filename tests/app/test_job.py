"""A job waits while the user's code trains its model."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.app.helpers import wait_for_worker_exit
from tests.support.tables import make_normal_table
from tests.support.waiting import wait_until

X = make_normal_table(60)
OPTIONS = {"grid_size": 5, "plausibility": False}


class GatedModel:
    """Predicts ``slope * a``. Once ``is_gated`` is set, the worker's next call waits for ``gate``."""

    def __init__(self):
        self.slopes = [1.0]
        self.is_gated = False
        self.is_waiting = False
        self.gate = threading.Event()

    def predict(self, table):
        if self.is_gated:
            self.is_gated = False
            self.is_waiting = True
            assert self.gate.wait(60)
        return self.slopes[0] * table.a

    def train_until(self, condition, interim_slopes, final_slope):
        self.slopes = interim_slopes
        self.gate.set()
        wait_until(condition)
        self.slopes = [final_slope]

    def fit(self, *args):
        self.train_until(*args)


def start_gated_job(make_widget, model, wrap=lambda model: model):
    """Return a widget whose job is inside a call of ``model``, and a list of the slopes that it draws from then on."""
    widget = make_widget(wrap(model), X, **OPTIONS)
    drawn_slopes = []
    panel = widget._controller.effect_panel
    show_view_data = panel.show_view_data

    def record_slope(view_data):
        pdp = view_data.get_displayed_results(None)["pdp"]
        drawn_slopes.append(round(np.polyfit(pdp.grid, pdp.values, 1)[0], 6))
        show_view_data(view_data)

    panel.show_view_data = record_slope
    model.is_gated = True
    widget.grid_size = 6
    wait_until(lambda: model.is_waiting)
    return widget, drawn_slopes


def count_waits(widget, monkeypatch):
    """Return a list that grows each time that the job polls for the end of training."""
    waits = []
    job = widget._scheduler._latest_job
    wait_for_event = job.clock.wait_for_event

    def record_wait(event, timeout_seconds):
        if event is job._cancellation_event:
            waits.append(timeout_seconds)
        wait_for_event(event, timeout_seconds)

    monkeypatch.setattr(job.clock, "wait_for_event", record_wait)
    return waits


@pytest.mark.parametrize("interim_slopes", [[], [7.0]], ids=["raises", "wrong_numbers"])
@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda model: lambda X: model.predict(X)], ids=["own", "closure"]
)
@pytest.mark.parametrize("final_slope", [1.0, 2.0])
@pytest.mark.slow
def test_job_never_draws_half_fitted_model(make_widget, monkeypatch, interim_slopes, wrap, final_slope):
    model = GatedModel()
    widget, drawn_slopes = start_gated_job(make_widget, model, wrap)
    waits = count_waits(widget, monkeypatch)
    model.fit(lambda: waits, interim_slopes, final_slope)
    wait_for_worker_exit()
    assert widget.error is None
    assert set(drawn_slopes) == {final_slope}
    ice = widget.explainer.ice("a", grid=6)
    assert_allclose(ice.values, np.tile(final_slope * ice.grid, (len(X), 1)))


@pytest.mark.parametrize("interim_slopes", [[], [7.0]], ids=["raises", "wrong_numbers"])
def test_job_follows_model_trained_in_later_cell_without_fit(make_widget, monkeypatch, interim_slopes):
    model = GatedModel()
    widget, drawn_slopes = start_gated_job(make_widget, model)
    waits = count_waits(widget, monkeypatch)
    widget._publish()
    widget._on_pre_run_cell(None)
    model.train_until(lambda: waits or widget._scheduler.is_idle, interim_slopes, 2.0)
    widget._on_post_run_cell(None)
    wait_for_worker_exit()
    assert widget.error is None
    assert set(drawn_slopes) == {2.0}


@pytest.mark.slow
def test_job_continues_during_fit_of_another_model(make_widget):
    model = GatedModel()
    widget, drawn_slopes = start_gated_job(make_widget, model)
    model.gate.set()
    GatedModel().fit(lambda: widget._scheduler.is_idle, [], 2.0)
    assert set(drawn_slopes) == {1.0}


def test_wait_inside_fit_callback_returns(make_widget):
    model = GatedModel()
    widget = make_widget(model, X, **OPTIONS)
    model.fit(lambda: widget.wait().error is None, [3.0], 2.0)
    assert_allclose(widget.results["pdp"].values, 3 * widget.results["pdp"].grid)
