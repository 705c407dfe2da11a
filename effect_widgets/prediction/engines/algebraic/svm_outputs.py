"""Conversion of a support vector classifier's one-vs-one scores to its outputs, as libsvm computes them."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.special import expit

from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.prediction.engines.preprocessing.preprocessor import to_dense_array

# These values must equal libsvm's.
_MIN_PROBABILITY = 1e-7
_COUPLING_TOLERANCE = 0.005
_COUPLING_ITERATION_LIMIT = 100


def compute_pairwise_weights(model: Estimator) -> FloatArray:
    """Return the weights of the one-vs-one classifiers, of shape (class pairs, support vectors)."""
    coefficients = to_dense_array(model.dual_coef_)
    class_count = len(model.classes_)
    vector_classes = np.repeat(np.arange(class_count), model.n_support_)
    return np.array(
        [
            coefficients[j - 1] * (vector_classes == i) + coefficients[i] * (vector_classes == j)
            for i, j in combinations(range(class_count), 2)
        ]
    )


def build_score_function(model: Estimator) -> Callable[[FloatArray], FloatArray]:
    """Return the function from pairwise scores to decision values.

    With more than two classes, a class's value is its vote count plus its total margin, scaled to only break ties.
    """
    class_count = len(model.classes_)
    if class_count == 2:
        return np.asarray

    def compute_decision_values(pairwise_scores: FloatArray) -> FloatArray:
        votes = np.zeros((class_count, *pairwise_scores.shape[1:]))
        margins = np.zeros(votes.shape)
        for score, (i, j) in zip(pairwise_scores, combinations(range(class_count), 2), strict=True):
            votes[i] += score >= 0
            votes[j] += score < 0
            margins[i] += score
            margins[j] -= score
        return votes + margins / (3 * np.abs(margins) + 3)

    return compute_decision_values


def build_probability_function(model: Estimator) -> Callable[[FloatArray], FloatArray]:
    """Return the function from pairwise scores to class probabilities. With two classes, it gives only the second."""
    class_count = len(model.classes_)
    platt_slopes = np.reshape(model._probA, (-1, 1))
    platt_intercepts = np.reshape(model._probB, (-1, 1))
    sign = -1 if class_count == 2 else 1  # With two classes, scikit-learn negates libsvm's score.

    def compute_probabilities(pairwise_scores: FloatArray) -> FloatArray:
        flat_scores = pairwise_scores.reshape(len(pairwise_scores), -1)
        pairwise_probabilities = expit(-sign * platt_slopes * flat_scores - platt_intercepts)
        pairwise_probabilities = pairwise_probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        probabilities = _solve_pairwise_coupling(pairwise_probabilities, class_count)
        probabilities = probabilities.reshape(class_count, *pairwise_scores.shape[1:])
        if class_count == 2:
            return probabilities[1:]
        return probabilities

    return compute_probabilities


def _build_quadratic_form(pairwise_probabilities: FloatArray, class_count: int) -> FloatArray:
    """Return the matrix Q of the coupling objective pᵀQp, of shape (classes, classes, cells)."""
    quadratic_form = np.zeros((class_count, class_count, pairwise_probabilities.shape[1]))
    for probability, (i, j) in zip(pairwise_probabilities, combinations(range(class_count), 2), strict=True):
        quadratic_form[i, i] += (1 - probability) ** 2
        quadratic_form[j, j] += probability**2
        quadratic_form[i, j] = -probability * (1 - probability)
        quadratic_form[j, i] = quadratic_form[i, j]
    return quadratic_form


def _solve_pairwise_coupling(pairwise_probabilities: FloatArray, class_count: int) -> FloatArray:
    """Return class probabilities of shape (classes, cells), by the second method of Wu, Lin and Weng (2004).

    libsvm stops before full convergence, so each cell must stop at the same iteration as it does there.
    """
    quadratic_form = _build_quadratic_form(pairwise_probabilities, class_count)
    result = np.empty(quadratic_form.shape[1:])
    active_cells = np.arange(pairwise_probabilities.shape[1])
    probabilities = np.full(result.shape, 1 / class_count)
    for _ in range(max(_COUPLING_ITERATION_LIMIT, class_count)):
        gradient = np.einsum("ijc,jc->ic", quadratic_form, probabilities)
        objective = np.einsum("ic,ic->c", gradient, probabilities)
        is_active = np.abs(gradient - objective).max(axis=0) >= _COUPLING_TOLERANCE / class_count
        if not is_active.any():
            break
        if not is_active.all():
            converged_indices = np.flatnonzero(~is_active)
            for class_result, class_probabilities in zip(result, probabilities, strict=True):
                class_result[active_cells[converged_indices]] = class_probabilities[converged_indices]
            active_indices = np.flatnonzero(is_active)
            active_cells = active_cells[active_indices]
            quadratic_form = quadratic_form.take(active_indices, axis=2)
            probabilities = probabilities.take(active_indices, axis=1)
            gradient = gradient.take(active_indices, axis=1)
        for i in range(class_count):
            step = (np.einsum("ic,ic->c", gradient, probabilities) - gradient[i]) / quadratic_form[i, i]
            probabilities[i] += step
            scale = 1 / (1 + step)
            probabilities *= scale
            if i < class_count - 1:  # The next iteration computes the gradient again.
                gradient += step * quadratic_form[i]
                gradient *= scale
    result[:, active_cells] = probabilities
    return result
