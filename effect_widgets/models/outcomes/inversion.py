"""Numerical inversion of a user's ``response`` function."""

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.models.callable_model import ElementwiseFunction

_SEARCH_GRID = 1e-6 * np.sinh(np.linspace(-45, 45, 2_001))
"""Zero, and values of both signs from 1e-7 to 1e13 that are 5% apart."""
_BISECTION_STEPS = 48


def invert_response(response: ElementwiseFunction, values: FloatArray, predictions: FloatArray) -> FloatArray:
    """Solve ``response(x) == values`` on the interval around ``predictions`` where ``response`` is strictly monotonic.

    The result is NaN for a value that ``response`` does not take there.
    """
    inverse = np.full(np.shape(values), np.nan)
    with np.errstate(all="ignore"):
        grid, grid_values = _find_monotonic_branch(response, predictions)
        if len(grid) < 2:
            return inverse
        is_in_range = (values >= grid_values[0]) & (values <= grid_values[-1])
        targets, target_indices = np.unique(values[is_in_range], return_inverse=True)
        upper_indices = np.searchsorted(grid_values, targets)
        upper = grid[upper_indices]
        lower = np.where(grid_values[upper_indices] == targets, upper, grid[upper_indices - 1])
        for _ in range(_BISECTION_STEPS):
            midpoint = (lower + upper) / 2
            is_below = _evaluate_response(response, midpoint) < targets
            lower = np.where(is_below, midpoint, lower)
            upper = np.where(is_below, upper, midpoint)
        # Bisection also converges to a jump, where no solution exists.
        is_solved = np.isclose(_evaluate_response(response, upper), targets, rtol=1e-6, atol=1e-12)
    inverse[is_in_range] = np.where(is_solved, upper, np.nan)[target_indices]
    return inverse


def _evaluate_response(response: ElementwiseFunction, x: FloatArray) -> FloatArray:
    """Call ``response`` on a copy of ``x``, which it may modify. Return NaN if it rejects values outside its domain."""
    try:
        return np.asarray(response(x.copy()), dtype=float)
    except Exception:
        return np.full(len(x), np.nan)


def _find_monotonic_branch(response: ElementwiseFunction, predictions: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return grid points around the mean of ``predictions``, and their values of ``response`` in increasing order."""
    finite_predictions = predictions[np.isfinite(predictions)]
    if not finite_predictions.size:
        return np.empty(0), np.empty(0)
    grid_values = _evaluate_response(response, _SEARCH_GRID)
    directions = np.sign(np.diff(np.where(np.isfinite(grid_values), grid_values, np.nan)))
    center = np.clip(np.searchsorted(_SEARCH_GRID, finite_predictions.mean(), "right") - 1, 0, len(directions) - 1)
    if abs(directions[center]) != 1:
        return np.empty(0), np.empty(0)
    breaks = np.flatnonzero(directions != directions[center])
    start = breaks[breaks < center].max(initial=-1) + 1
    stop = breaks[breaks > center].min(initial=len(directions)) + 1
    # Where the function saturates, as expit does at 0 and 1, the last value has no single inverse.
    start += start > 0 and directions[start - 1] == 0
    stop -= stop <= len(directions) and directions[stop - 1] == 0
    step = int(directions[center])
    return _SEARCH_GRID[start:stop][::step], grid_values[start:stop][::step]
