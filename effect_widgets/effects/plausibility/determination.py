"""Whether many other features nearly determine a feature, by a function that the search for ties does not cover."""

from itertools import accumulate, combinations

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.dependencies.lookups import get_max_exception_count
from effect_widgets.data.dependencies.ties.boundaries import are_classes_separable
from effect_widgets.effects.plausibility.conditional_distribution import ConditionalDistribution

_MAX_ROWS = 1_500
_MIN_R_SQUARED = 0.99
"""Above this, the residual's standard deviation is under a tenth of the feature's: less than a typical bin of ALE."""
_MIN_SCREEN_R_SQUARED = 0.97
_MIN_SCREENED_ROWS = 1_000
"""With fewer rows, the terms fit the test rows almost exactly, so the screen would reject nothing."""
_MIN_BRIER_SKILL = 0.9
_MIN_SEPARABLE_BRIER_SKILL = 0.4
_MAX_CLASS_COUNT = 6
_ROWS_PER_SOURCE = 20
_MAX_INTERACTING_SOURCES = 8
_RIDGE_PENALTY = 1.5e-7
_TEST_ROW_STRIDE = 3


def is_nearly_determined(conditional: ConditionalDistribution, brier_skill: float) -> bool:
    """Return whether other features predict the feature of ``conditional`` almost exactly.

    ``brier_skill`` is the forest's, which resolves a few classes but is too coarse for a function of many columns.
    """
    row_count = len(conditional.row_indices)
    sample_indices = np.arange(0, row_count, -(-row_count // _MAX_ROWS))
    if brier_skill >= _MIN_BRIER_SKILL:
        return True
    sources, target = _read_complete_rows(conditional, conditional.row_indices[sample_indices])
    classes, codes = np.unique(target, return_inverse=True)
    if len(classes) <= _MAX_CLASS_COUNT and brier_skill >= _MIN_SEPARABLE_BRIER_SKILL:
        scores = _standardize_in_place(sources.copy())
        if are_classes_separable(np.vstack([np.ones(len(target)), scores, scores**2]).T, codes):
            return True
    if conditional.feature.encoding.is_categorical or len(classes) <= 2:
        return False
    return _is_selection(sources, target) or _is_regression_exact(sources, target)


def _read_complete_rows(conditional: ConditionalDistribution, row_indices: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the most associated features, of shape (sources, rows), and the target. Missing values may become 0."""
    features = conditional.conditioning_features[: len(row_indices) // _ROWS_PER_SOURCE]
    sources = np.array([feature.encoded_values.take(row_indices) for feature in features])
    target = conditional.feature.encoded_values[row_indices]
    is_complete = np.isfinite(sources).all(axis=0)
    if is_complete.sum() >= _ROWS_PER_SOURCE * len(features):
        return sources.compress(is_complete, axis=1), target[is_complete]
    return np.where(np.isfinite(sources), sources, 0), target


def _is_selection(sources: FloatArray, target: FloatArray) -> bool:
    """Return whether ``target`` equals some source in each row, as a median does, and mostly not in unrelated rows."""
    is_match = np.any(sources == target, axis=0)
    is_permuted_match = np.any(sources == np.random.default_rng(0).permutation(target), axis=0)
    return bool(np.sum(~is_match) <= get_max_exception_count(len(target)) and is_permuted_match.mean() < 0.5)


def _is_regression_exact(sources: FloatArray, target: FloatArray) -> bool:
    targets = [target, target**2]  # The square makes a norm additive, and the logarithm a product.
    if target.min() > 0:
        targets.append(np.log(target))
    standardized = _standardize_in_place(np.array(targets))
    is_test = np.arange(len(target)) % _TEST_ROW_STRIDE == 0
    if len(target) >= _MIN_SCREENED_ROWS:
        # No fit predicts the test rows better than a fit to those rows themselves, which is cheaper.
        terms = _build_terms(sources.compress(is_test, axis=1))
        errors = _compute_test_errors(terms, standardized[:, is_test], terms, standardized[:, is_test])
        if _compute_max_r_squared(errors, standardized) < _MIN_SCREEN_R_SQUARED:
            return False
    terms = _build_terms(sources)
    training_terms = terms.compress(~is_test, axis=1)
    errors = _compute_test_errors(
        training_terms, standardized[:, ~is_test], terms[:, is_test], standardized[:, is_test]
    )
    return _compute_max_r_squared(errors, standardized) >= _MIN_R_SQUARED


def _standardize_in_place(values: FloatArray) -> FloatArray:
    """Standardize and return ``values``, of shape (variables, rows)."""
    values -= values.mean(axis=1, keepdims=True)
    scales = np.sqrt(np.vecdot(values, values) / values.shape[1])
    values *= 1 / np.where(scales > 0, scales, 1)[:, None]
    return values


def _compute_midranks(values: FloatArray) -> FloatArray:
    """Return the rank of each of ``values``, from 1. Equal values share the mean of their ranks."""
    value_indices, counts = np.unique(values, return_inverse=True, return_counts=True)[1:]
    return (counts.cumsum() - (counts - 1) / 2).take(value_indices)


def _build_terms(sources: FloatArray) -> FloatArray:
    """Return the regression terms of ``sources``, of shape (sources, rows), which has the most associated first."""
    row_count = sources.shape[1]
    scores = _standardize_in_place(sources.copy())
    ranks = np.array([_compute_midranks(values) for values in sources]) / row_count - 0.5
    products = [first * second for first, second in combinations(scores[:_MAX_INTERACTING_SOURCES], 2)]
    logarithms = np.log(sources[sources.min(axis=1) > 0])
    extremes = [values for function in (np.maximum, np.minimum) for values in list(accumulate(sources, function))[1:]]
    terms = np.vstack([np.ones(row_count), scores, scores**2, ranks, ranks**2, logarithms, *products, *extremes])
    _standardize_in_place(terms[1:])
    return terms


def _compute_test_errors(
    training_terms: FloatArray, training_targets: FloatArray, test_terms: FloatArray, test_targets: FloatArray
) -> FloatArray:
    """Return the mean squared error of each target's regression. Each argument has the shape (variables, rows)."""
    gram = training_terms @ training_terms.T
    gram[np.diag_indices_from(gram)] += _RIDGE_PENALTY * training_terms.shape[1]
    coefficients = np.linalg.solve(gram, training_terms @ training_targets.T)
    return np.mean((coefficients.T @ test_terms - test_targets) ** 2, axis=1)


def _compute_max_r_squared(errors: FloatArray, targets: FloatArray) -> float:
    """Return the best R² among ``targets``, of shape (targets, rows), which have the mean squared ``errors``."""
    # Extreme values that two columns share would otherwise be all the variance.
    variances = np.clip(targets, *np.quantile(targets, [0.02, 0.98], axis=1, keepdims=True)).var(axis=1)
    return float(np.max(1 - errors / np.maximum(variances, errors).clip(1e-300)))
