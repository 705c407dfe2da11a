"""The test of whether two or three variables determine a class, by boundaries that separate its values exactly."""

from itertools import combinations, combinations_with_replacement

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.dependencies.ties.local_fits import find_neighbors, is_serial, standardize_values
from effect_widgets.data.dependencies.ties.tie import VariableSample, is_within_cluster

_MAX_TREE_LEAVES = 8
_MIN_LEAF_ROWS = 8
_MIN_BOUNDARY_ROWS_PER_PARAMETER = 3
_BOUNDARY_NEIGHBOR_COUNT = 3
_MAX_HULL_DISTANCE = 1e-9
"""Convex hulls that are this close overlap, to within rounding error."""
_MIN_CLEAR_MARGIN = 1e-6
_SCREEN_POINTS_PER_TERM = 6
_MAX_LEAST_SQUARES_FITS = 6
_RIDGE_PENALTY = 1e-6


def is_determined_by_boundaries(sample: VariableSample, sources: list[int], target: int, rows: IntArray) -> bool:
    """Return whether thresholds or quadrics in all of ``sources`` give the few values of ``target`` in ``rows``.

    Many rows must lie next to a boundary for each of its parameters, or it could fit by coincidence.
    """
    neighbors = find_neighbors(sample, sources, rows, _BOUNDARY_NEIGHBOR_COUNT + 1, len(rows))
    if is_serial(sample, neighbors, rows):
        return False
    boundary_row_count = np.count_nonzero(np.ptp(sample.ranks[target][neighbors], axis=1))
    max_parameter_count = int(boundary_row_count) // _MIN_BOUNDARY_ROWS_PER_PARAMETER
    codes = np.unique(sample.ranks[target, rows], return_inverse=True)[1]
    values = sample.values[sources][:, rows]
    if not _is_clear_rule(values, codes, max_parameter_count):
        return False
    return not any(_is_separable(np.array(subset), codes) for subset in combinations(values, len(sources) - 1))


def _is_clear_rule(values: FloatArray, codes: IntArray, max_parameter_count: int) -> bool:
    """Return whether boundaries of at most ``max_parameter_count`` parameters cut through dense data."""
    if _count_min_leaf_rows(values, codes, min(_MAX_TREE_LEAVES, max_parameter_count)) >= _MIN_LEAF_ROWS:
        return True
    for design in _build_designs(values):
        if design.shape[1] * codes.max() <= max_parameter_count and (scores := separate_classes(design, codes)):
            dense_count = sum(is_within_cluster(score, np.searchsorted(score, [0]) - 1)[0] for score in scores)
            return bool(2 * dense_count >= codes.max())
    return False


def _is_separable(values: FloatArray, codes: IntArray) -> bool:
    if _count_min_leaf_rows(values, codes, 2 * _MAX_TREE_LEAVES):
        return True
    return are_classes_separable(_build_designs(values)[-1], codes)


def _count_min_leaf_rows(values: FloatArray, codes: IntArray, leaf_count: int) -> int:
    """Return the size of the smallest leaf of a tree that gives ``codes`` exactly, or 0 if none is found."""
    from sklearn.tree import DecisionTreeClassifier

    if leaf_count < 2:
        return 0
    # The tree converts its input to float32, in which ranks remain distinct.
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in values]).T
    tree = DecisionTreeClassifier(max_leaf_nodes=leaf_count, random_state=0).fit(ranks, codes)
    if not np.array_equal(tree.predict(ranks), codes):
        return 0
    return int(tree.tree_.n_node_samples.min())


def _build_designs(values: FloatArray) -> list[FloatArray]:
    """Return the linear and the quadratic terms of ``values``, each of shape (rows, terms)."""
    linear_terms = [np.ones(values.shape[1]), *standardize_values(values)]
    quadratic_terms = [first * second for first, second in combinations_with_replacement(linear_terms, 2)]
    return [np.transpose(linear_terms), np.transpose(quadratic_terms)]


def are_classes_separable(design: FloatArray, codes: IntArray) -> bool:
    """Return whether, for each two classes, the sign of some weighted sum of the terms separates them."""
    # Large classes overlap most often.
    classes = sorted((design[codes == code] for code in range(codes.max() + 1)), key=len, reverse=True)
    undecided_pairs = []
    for first, second in combinations(classes, 2):
        points = np.vstack([-first, second])
        is_separable = _decide_by_least_squares(points)
        if is_separable is None:
            is_separable = _decide_by_hull(points)
        if is_separable is None:
            undecided_pairs.append(points)
        elif not is_separable:
            return False
    return all(_solve_weights(points) is not None for points in undecided_pairs)


def separate_classes(design: FloatArray, codes: IntArray) -> list[FloatArray]:
    """Return, for each two classes, their sorted scores under weights whose sign separates them.

    The list is empty unless every two classes can be separated.
    """
    if not are_classes_separable(design, codes):
        return []
    scores = []
    for first_code, second_code in combinations(range(codes.max() + 1), 2):
        first = design[codes == first_code]
        second = design[codes == second_code]
        weights = _solve_weights(np.vstack([-first, second]))
        if weights is None:
            return []
        scores.append(np.sort(np.vstack([first, second]) @ weights))
    return scores


def _solve_weights(points: FloatArray) -> FloatArray | None:
    """Return weights whose product with each row of ``points`` is at most -1, or None if there are none."""
    from scipy.optimize import linprog

    solution = linprog(np.zeros(points.shape[1]), A_ub=points, b_ub=-np.ones(len(points)), bounds=(None, None))
    return solution.x if solution.success else None


def _decide_by_least_squares(points: FloatArray) -> bool | None:
    """Return whether the convex hull of many ``points`` excludes 0, or None unless a few linear fits prove either."""
    screen_count = _SCREEN_POINTS_PER_TERM * points.shape[1]
    if len(points) < 2 * screen_count:
        return None
    margins = _fit_margins(points, points)
    # If the classes overlap at all, those of the points with the lowest margins usually do.
    if _decide_by_hull(points[np.argsort(margins)[:screen_count]]) is False:
        return False
    for _ in range(_MAX_LEAST_SQUARES_FITS):
        if margins.min() > _MIN_CLEAR_MARGIN:
            return True
        margins = _fit_margins(points[margins < 1], points)
    return None


def _fit_margins(training_points: FloatArray, points: FloatArray) -> FloatArray:
    """Return the products of ``points`` with the weights that bring those of ``training_points`` closest to 1."""
    gram = training_points.T @ training_points + _RIDGE_PENALTY * np.eye(points.shape[1])
    return points @ np.linalg.solve(gram, training_points.sum(axis=0))


def _decide_by_hull(points: FloatArray) -> bool | None:
    """Return whether the convex hull of ``points`` excludes 0, or None if only ``_solve_weights`` can tell."""
    from scipy.optimize import nnls

    matrix = np.vstack([points.T, np.ones(len(points))])
    target = np.zeros(len(matrix))
    target[-1] = 1
    try:
        residuals = matrix @ nnls(matrix, target)[0] - target
    except (RuntimeError, np.linalg.LinAlgError):  # It did not converge.
        return None
    if np.linalg.norm(residuals) < _MAX_HULL_DISTANCE:
        return False
    # The direction of the hull's nearest point has a positive product with every point.
    if np.min(points @ residuals[:-1]) > _MIN_CLEAR_MARGIN:
        return True
    return None
