"""The simulated dataset."""

import numpy as np
import pytest

from effect_widgets import datasets


def test_make_correlated_has_requested_correlation_and_noise():
    data = datasets.make_correlated(50_000, correlation=0.6, interaction=2, noise=0.5)
    assert data.X.x1.corr(data.X.x2) == pytest.approx(0.6, abs=0.01)
    assert (data.y - data.function(data.X)).std() == pytest.approx(0.5, abs=0.01)
    assert data.function(data.X.assign(x1=0.5)).mean() == pytest.approx(np.sin(np.pi / 2), abs=0.02)
