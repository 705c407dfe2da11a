"""The evidence that y is on one of two scales, as logarithms of odds.

The error of the predictions alone is no criterion: for a weak model it is smallest on whichever scale compresses y.
Every measure here is therefore free of units.
"""

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.models.outcomes.sampling import Comparison

STRONG_EVIDENCE = float(np.log(10_000))
MODERATE_EVIDENCE = float(np.log(500))
WEAK_EVIDENCE = float(np.log(20))
_MAX_FIT_EXPONENT = 2.5
_ROWS_PER_FIT_EXPONENT = 8
_RELATIVE_ERROR_BOUNDS = (1e-6, 2.0)
"""The upper bound keeps a few extreme predictions from favoring the scale on which y has the larger variance."""
_MIN_STD_RATIO = 0.1
_MAX_SIGNIFICANT_DIGITS = 5


def score_predictions(comparison: Comparison, rival_std: float, may_be_biased: bool) -> float:
    """Return the log-likelihood, up to a constant, that ``comparison.y`` is what the model was fitted to predict.

    ``rival_std`` is the standard deviation of the residuals on the other scale.
    """
    if not len(comparison.y):
        return -np.inf
    score = _score_fit(comparison) - STRONG_EVIDENCE * _has_disjoint_ranges(comparison)
    if not may_be_biased:
        score += _score_calibration(comparison, rival_std)
    return float(np.nan_to_num(score, nan=-np.inf))


def _score_fit(comparison: Comparison) -> float:
    """Score the fraction of the variance of y that is unexplained. A weak model scores 0 on any scale."""
    y_std = comparison.compute_std(comparison.y)
    if not y_std:
        return 0.0
    relative_error = comparison.compute_mean((comparison.residuals / y_std) ** 2)
    exponent = min(_MAX_FIT_EXPONENT, comparison.effective_row_count / _ROWS_PER_FIT_EXPONENT)
    return -exponent * np.log(np.clip(relative_error, *_RELATIVE_ERROR_BOUNDS))


def _score_calibration(comparison: Comparison, rival_std: float) -> float:
    """Score the mean residual, which is near zero on the fitted scale however weak the model is."""
    residuals = comparison.residuals
    std = max(comparison.compute_std(residuals), 1e-6 * np.abs(comparison.y).max(), 1e-100)
    bias = comparison.compute_mean(residuals) / std
    standard_error = max(comparison.compute_standard_error(residuals) / std, 1e-3)
    # Least squares on its own training rows has no bias, and other rows add a sampling error. A robust loss or a
    # shift in the data can add any bias, so the last component has heavy tails.
    density = 0.1 * _compute_normal_density(bias, 1e-4 * standard_error)
    density += 0.2 * _compute_normal_density(bias, 0.3 * standard_error)
    density += 0.5 * _compute_normal_density(bias, np.hypot(1.4 * standard_error, 0.02))
    # One huge raw y can inflate the standard error until any bias fits, which is no evidence of calibration.
    density *= np.clip(np.nan_to_num(rival_std / std, nan=1), _MIN_STD_RATIO, 1)
    width = np.hypot(standard_error, 0.3)
    density += 0.2 * width / (np.pi * (width**2 + np.square(bias)))
    return np.log(density)


def _compute_normal_density(value: float, std: float) -> float:
    return np.exp(-0.5 * np.square(value / std)) / (std * np.sqrt(2 * np.pi))


def _has_disjoint_ranges(comparison: Comparison) -> bool:
    """Return whether the typical prediction is beyond every y, or the typical y is far beyond every prediction."""
    predictions, y, _ = comparison
    residuals = comparison.residuals
    if abs(comparison.compute_mean(residuals)) < 3 * comparison.compute_standard_error(residuals):
        return False
    (median_prediction,) = comparison.compute_quantiles(predictions, [0.5])
    (median_y,) = comparison.compute_quantiles(y, [0.5])
    margin = 0.1 * comparison.compute_std(y)
    is_beyond_y = np.ptp(y) > 0 and not y.min() - margin <= median_prediction <= y.max() + margin
    return bool(is_beyond_y or abs(median_y) > 3 * np.abs(predictions).max())


def has_short_decimals(values: FloatArray) -> bool:
    """Return whether most distinct ``values`` have few digits, as recorded numbers do and their logarithms do not."""
    distinct_values = np.unique(np.abs(values[np.isfinite(values)]))
    distinct_values = distinct_values[distinct_values > 1e-100]
    if not len(distinct_values):
        return False
    scaled = distinct_values * 10 ** (_MAX_SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(distinct_values)))
    return bool(np.mean(np.abs(scaled - np.round(scaled)) < 1e-6) > 0.5)
