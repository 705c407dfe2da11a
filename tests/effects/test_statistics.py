"""The running mean of blocks of curves, against two-pass formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from effect_widgets.effects.statistics import RowWeights, RunningMean


@pytest.mark.parametrize("offset", [0, 30, 1e8])
def test_running_mean_keeps_variance_precise_at_any_offset(offset):
    curves = np.random.default_rng(0).normal(size=(3, 500)) + offset
    original_curves = curves.copy()
    running_mean = RunningMean()
    for block in np.split(curves, 5, axis=1):
        unit_weights = np.ones(100)
        running_mean.add_block(block, RowWeights(unit_weights, unit_weights))
    assert_allclose(running_mean.mean, curves.mean(axis=1), rtol=1e-12)
    assert_allclose(running_mean.row_variance, (curves - offset).var(axis=1), rtol=1e-11)
    assert np.array_equal(curves, original_curves)


def test_running_mean_of_equal_curves_is_exact():
    unit_weights = np.ones(100)
    running_mean = RunningMean()
    running_mean.add_block(np.full((2, 100), 0.1), RowWeights(unit_weights, unit_weights))
    assert running_mean.mean.tolist() == [0.1, 0.1]
    assert running_mean.half_width.tolist() == [0, 0]
