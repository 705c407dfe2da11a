"""The progress bar."""

import pytest

from effect_widgets import progress


@pytest.mark.parametrize(("step_seconds", "has_bar"), [(0.1, False), (1.0, True)])
def test_progress_bar_appears_for_long_work_without_predictions(monkeypatch, capsys, step_seconds, has_bar):
    durations = []
    monkeypatch.setattr(progress, "perf_counter", lambda: sum(durations))
    progress.map_with_progress(durations.append, [step_seconds] * 10)
    assert ("Predicting" in capsys.readouterr().err) == has_bar
