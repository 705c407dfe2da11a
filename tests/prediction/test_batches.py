"""Progress and interruption between batches."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer, progress
from tests.support.tables import make_normal_table


def test_interrupt_keeps_completed_batches(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PROGRESS_BAR_DELAY_SECONDS", 0.0)
    table = make_normal_table(6000, [f"x{index}" for index in range(100)])
    batch_sizes = []
    is_interrupt_enabled = False

    def predict(X):
        batch_sizes.append(len(X))
        time.sleep(0.002)
        if is_interrupt_enabled and len(batch_sizes) == 3:
            raise KeyboardInterrupt
        return X.x0 * X.x1

    explainer = Explainer(predict, table)
    is_interrupt_enabled = True
    del batch_sizes[1:]
    with pytest.raises(KeyboardInterrupt):
        explainer.ice("x0")
    assert "Predicting" in capsys.readouterr().err

    ice = explainer.ice("x0")
    assert_allclose(ice.values, np.outer(table.x1, ice.grid))
    interrupted_batch_size = batch_sizes[2]
    change_check_size = batch_sizes[3]
    # Each cell is predicted once, the validation rows twice, and one call checks the cached predictions.
    assert sum(batch_sizes) - interrupted_batch_size == 6000 * 50 + 2 * batch_sizes[0] + change_check_size
    assert change_check_size < 3 * 50 + 30
