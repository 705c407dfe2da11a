"""Formulas of two columns: their product, ratio, absolute difference, minimum or maximum."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.dependencies.column_values import ColumnSample
from effect_widgets.data.dependencies.formulas.formula import Formula

_MAX_BLOCK_COLUMNS = 250
"""The number of adjacent columns whose pairs are compared, since the cost is quadratic in it."""
_CHECKSUM_SLACK = 3.0
_MAX_MATCHES_PER_TARGET = 2_000
_MAX_FORMULAS_PER_TARGET = 6
_FILTER_ROW_STOPS = (3, 24, None)
_MIN_DECISIVE_ROWS = 8
"""The number of distinct rows in which each simpler explanation of the target must fail."""
_MIN_SCREEN_DECISIVE_ROWS = 2
_MAX_ROUNDING_RATIO = 5.0


def _compute_absolute_difference(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.abs(first - second)


class _Operation(NamedTuple):
    """A function of two columns, and its expression."""

    function: Callable[[FloatArray, FloatArray], FloatArray]
    template: str


_PRODUCT = _Operation(np.multiply, "{0} * {1}")
_RATIO = _Operation(np.divide, "{0} / {1}")
_OPERATIONS = (
    _PRODUCT,
    _RATIO,
    _Operation(np.minimum, "np.minimum({0}, {1})"),
    _Operation(np.maximum, "np.maximum({0}, {1})"),
    _Operation(_compute_absolute_difference, "np.abs({0} - {1})"),
)


def find_operation_formulas(sample: ColumnSample, is_target: BoolArray) -> Iterator[Formula]:
    """Yield the formulas that fit ``sample``, for the columns in the mask ``is_target``."""
    varying_columns = np.flatnonzero(sample.rounding.distinct_counts > 1)
    for start in range(0, len(varying_columns), _MAX_BLOCK_COLUMNS):
        subset = varying_columns[start : start + _MAX_BLOCK_COLUMNS]
        if len(subset) > 2:
            with np.errstate(all="ignore"):
                formulas = _search_block(sample.select_columns(subset), np.flatnonzero(is_target[subset]))
            yield from formulas


def _search_block(sample: ColumnSample, targets: IntArray) -> list[Formula]:
    """Match a weighted sum of each target with that of each operation on each pair, and test the matches by row."""
    weights = 1 + np.random.default_rng(0).random(len(sample.values[0]))
    is_finite = np.isfinite(sample.values)
    filled_values = np.where(is_finite, sample.values, 0)
    is_nonmodal = filled_values != np.median(filled_values[:, :15], axis=1, keepdims=True)
    targets = targets[is_nonmodal[targets].sum(axis=1) >= _MIN_SCREEN_DECISIVE_ROWS]
    target_sums = filled_values[targets] @ weights
    margins = _CHECKSUM_SLACK * np.linalg.norm(sample.tolerances[targets] * weights, axis=1)
    formulas = []
    for operation, sums in zip(_OPERATIONS, _sum_operations(filled_values, is_finite, weights), strict=True):
        is_pair = np.tri(len(sums), k=-1, dtype=bool).T
        if operation.function is np.divide:
            is_pair = is_pair | is_pair.T
        pair_indices = np.flatnonzero(is_pair)
        target_subset, pair_subset = _match_sums(sums.ravel()[pair_indices], target_sums, margins)
        triples = np.array([*np.divmod(pair_indices[pair_subset], len(sums)), targets[target_subset]])
        for triple in sample.column_indices[_filter_triples(operation, triples, sample)].T.tolist():
            formulas.append(Formula(triple[2], (triple[0], triple[1]), operation.function, operation.template))
    return formulas


def _sum_operations(filled_values: FloatArray, is_finite: BoolArray, weights: FloatArray) -> list[FloatArray]:
    """Return, for each of ``_OPERATIONS``, the weighted sum of its finite results for each pair of columns."""
    weighted = filled_values * weights
    reciprocals = np.where(filled_values == 0, 0, 1 / filled_values)
    distances = cdist(weighted, weighted, "cityblock")
    first_sums = np.broadcast_to(weighted.sum(axis=1, keepdims=True), distances.shape)
    if not is_finite.all():
        first_sums = weighted @ is_finite.T
        unpaired_sums = np.abs(weighted) @ ~is_finite.T
        distances -= unpaired_sums + unpaired_sums.T
    totals = first_sums + first_sums.T
    products = weighted @ filled_values.T
    return [products, weighted @ reciprocals.T, (totals - distances) / 2, (totals + distances) / 2, distances]


def _match_sums(pair_sums: FloatArray, target_sums: FloatArray, margins: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the indices of each target and pair whose sums differ by at most the target's margin."""
    order = np.argsort(pair_sums)
    bounds = [target_sums - margins, target_sums, target_sums + margins]
    starts, centers, stops = np.searchsorted(pair_sums[order], bounds)
    starts = np.maximum(starts, centers - _MAX_MATCHES_PER_TARGET // 2)
    counts = np.clip(stops - starts, 0, _MAX_MATCHES_PER_TARGET)
    target_subset = np.repeat(np.arange(len(counts)), counts)
    offsets = np.arange(len(target_subset)) - (np.cumsum(counts) - counts)[target_subset]
    return target_subset, order[starts[target_subset] + offsets]


def _filter_triples(operation: _Operation, triples: IntArray, sample: ColumnSample) -> IntArray:
    """Keep the ``triples`` of two sources and a target, of shape (3, triples), that fit every row of ``sample``."""
    triples = triples[:, (triples[0] != triples[2]) & (triples[1] != triples[2])]
    for stop in _FILTER_ROW_STOPS:
        if not triples.size:
            return triples
        first, second, target = sample.values[:, :stop][triples]
        tolerances = _CHECKSUM_SLACK * sample.tolerances[triples[2], :stop]
        results = operation.function(first, second)
        is_mismatch = np.isfinite(results) & ~(np.abs(results - target) <= tolerances)
        triples = triples[:, ~is_mismatch.any(axis=1)]
    first, second, target = sample.values[triples]
    tolerances = sample.tolerances[triples[2]]
    differs_from_sources = np.any(np.abs(target - first) > tolerances, axis=1)
    differs_from_sources &= np.any(np.abs(target - second) > tolerances, axis=1)
    triples = triples[:, differs_from_sources]
    triples = triples[:, np.lexsort(triples)]
    ranks = np.arange(triples.shape[1]) - np.searchsorted(triples[2], triples[2])
    return triples[:, ranks < _MAX_FORMULAS_PER_TARGET]


def has_operation_evidence(formula: Formula, sample: ColumnSample) -> bool:
    """Return whether ``formula`` fits ``sample``, its columns in distinct rows, and no simpler function nearly does."""
    if formula.find_mismatches(sample.values, sample.rounding, 0).any():
        return False
    is_defined = np.isfinite(formula.evaluate(sample.values[:2]))
    first, second, target = sample.values[:, is_defined]
    if len(target) < _MIN_DECISIVE_ROWS:
        return False
    tolerances = _CHECKSUM_SLACK * sample.tolerances[2, is_defined]
    alternatives = (np.median(target), first, second, first + second, first - second, second - first)
    return all(np.sum(np.abs(target - values) > tolerances) >= _MIN_DECISIVE_ROWS for values in alternatives)


def list_rearrangements(formula: Formula) -> list[Formula]:
    """Return a product or a ratio solved for each of its sources, or an empty list for another operation."""
    first, second, target = formula.column_indices
    if formula.function is np.multiply:
        return [Formula(first, (target, second), *_RATIO), Formula(second, (target, first), *_RATIO)]
    if formula.function is np.divide:
        return [Formula(first, (target, second), *_PRODUCT), Formula(second, (first, target), *_RATIO)]
    return []


def is_alternative_direction(formula: Formula, sample: ColumnSample) -> bool:
    """Return whether the rearranged ``formula`` also gives its target, wherever all three columns are present."""
    values = sample.values[:, np.isfinite(sample.values).all(axis=0)]
    if not np.isfinite(formula.evaluate(values[:2])).all() or formula.find_mismatches(values, sample.rounding, 0).any():
        return False
    return is_plausible_direction(formula, sample)


def is_plausible_direction(formula: Formula, sample: ColumnSample) -> bool:
    """Return whether other combinations of the sources give values that the target's decimals can represent.

    A rate times its population is an integer count only in the real rows, so the count is not computed from the rate.
    """
    first, second, target = sample.values
    results = formula.evaluate(np.array([first, np.roll(second, 1)]))
    results = results[np.isfinite(results)]
    if not len(results):
        return False
    with np.errstate(invalid="ignore"):
        actual_errors = np.abs(formula.evaluate(sample.values[:2]) - target)
    actual_error = actual_errors[np.isfinite(actual_errors)].mean()
    required_error = np.abs(results - results.round(sample.rounding.decimal_counts[2])).mean()
    return bool(required_error <= _MAX_ROUNDING_RATIO * actual_error + sample.rounding.min_tolerances[2] / 100)
