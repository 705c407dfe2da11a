"""The estimate of a column's precision."""

import numpy as np
import pytest

from effect_widgets.data.dependencies.rounding import estimate_rounding

EXACT_VALUES = np.random.default_rng(0).lognormal(3, 1.5, 300)


@pytest.mark.parametrize(
    "stored_values",
    [
        EXACT_VALUES.round(2),
        EXACT_VALUES.round(),
        EXACT_VALUES.round(1).astype("float32"),
        [float(f"{value:.3g}") for value in EXACT_VALUES],
    ],
)
def test_tolerance_bounds_rounding_error_tightly(stored_values):
    values = np.array([stored_values], dtype=float)
    ratios = np.abs(values - EXACT_VALUES) / estimate_rounding(values).compute_tolerances(values)
    assert 0.8 < ratios.max() <= 1.01


def test_tolerance_ignores_extreme_code_and_coarse_scale():
    values = np.array([np.r_[np.arange(1, 6).repeat(10), np.full(60, 99_999_999)]], dtype=float)
    assert estimate_rounding(values).compute_tolerances(values)[0, :50].max() < 1e-3
