"""Estimates from group means: differences or log ratios, for each group and then between groups."""

import numpy as np

from effect_widgets._typing import FloatArray


def compute_statistics(mean_changes: FloatArray, ratio: bool) -> FloatArray:
    """Convert the result of ``compute_mean_changes`` to the estimates, of shape (contrasts, 2 * groups - 1)."""
    if not ratio:
        return _append_group_differences(mean_changes[1:])
    is_positive = (mean_changes[0] > 0) & (mean_changes[0] + mean_changes[1:] > 0)
    with np.errstate(all="ignore"):
        log_ratios = np.log1p(mean_changes[1:] / mean_changes[0])
    return _append_group_differences(np.where(is_positive, log_ratios, np.nan))


def compute_statistic_gradients(mean_changes: FloatArray, gradients: FloatArray, ratio: bool) -> FloatArray:
    """Return the gradients of ``compute_statistics``. The first axis of ``gradients`` and the result is parameters."""
    change_gradients = gradients[:, 1:]
    if not ratio:
        return _append_group_differences(change_gradients)
    start_gradients = gradients[:, :1]
    stop_means = mean_changes[0] + mean_changes[1:]
    log_gradients = (start_gradients + change_gradients) / stop_means - start_gradients / mean_changes[0]
    return _append_group_differences(log_gradients)


def _append_group_differences(values: FloatArray) -> FloatArray:
    """Append each later group's difference from the first. The last axis of ``values`` is the groups."""
    return np.concatenate([values, values[..., 1:] - values[..., :1]], axis=-1)
