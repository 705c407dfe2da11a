"""After any combination of actions the widget has no error, no lost edit, distinct labels and the model's values."""

import pytest

from effect_widgets.app import refinement
from tests.app.helpers import set_view_count
from tests.app.random_walk.assertions import assert_invariants
from tests.app.random_walk.scenarios import Scenario
from tests.app.random_walk.walk import RandomWalk


@pytest.mark.parametrize(
    ("layout", "seed", "step_count"),
    [
        ("segments", 0, 25),
        ("single", 1, 25),
        pytest.param("segments", 6, 60, marks=pytest.mark.slow),
        pytest.param("single", 4, 40, marks=[pytest.mark.slow, pytest.mark.extended]),
        pytest.param("models", 5, 40, marks=pytest.mark.slow),
    ],
)
def test_random_walk_preserves_invariants(make_widget, monkeypatch, layout, seed, step_count):
    monkeypatch.setattr(refinement, "MAX_INITIAL_SAMPLE_SIZE", 13)  # Every job then draws an interim sample.
    scenario = Scenario(layout)
    walk = RandomWalk(make_widget(scenario.explainers), scenario, seed)
    set_view_count(walk.widget, 1)
    for _ in range(step_count):
        walk.run_step()
        print(*walk.action_log, sep="; ")  # pytest shows this on a failure.
        walk.action_log.clear()
        assert_invariants(walk)
