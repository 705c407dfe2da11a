"""The test of whether two or three variables determine a number, by fits to the rows that are close in them."""

from functools import cache
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.dependencies.lookups import get_max_exception_count
from effect_widgets.data.dependencies.rounding import MAX_SOURCE_ROUNDING, MAX_TREND_ROUNDING, MIN_TOLERANCE
from effect_widgets.data.dependencies.ties.tie import MIN_TIE_ROWS, VariableSample

MIN_LOCAL_ROWS = 60
_MAX_DISCRETE_VALUES = 3
_DISCRETE_SCALE = 1e3
"""The factor on the coordinate of a discrete source, which keeps a neighborhood within one of its values."""
_HIGH_DEGREE = 4
_HIGH_DEGREE_FIT_COUNT = 48
_MAX_LINEAR_FIT_COUNT = 1_000
_SCREEN_FIT_COUNT = 150
_MIN_SCREEN_VARYING_FITS = 75
_MIN_SCREEN_EXACT_FRACTION = 0.08
"""If ``_MIN_EXACT_FRACTION`` of all fits are exact, the screen's fraction is under this about once in 10,000 times."""
_COARSE_SAMPLE_ROWS = 400
_MAX_RESIDUAL = 0.7
"""The root mean square residual, in tolerances, of a fit that is exact. Uniform rounding errors give 0.58."""
_MAX_APPROXIMATION_ERROR = 3e-3
_MIN_CONVERGENCE_RATIO = 4.0
"""The error of an approximation falls by this factor from degree 2 to 4. Noise does not fall at all."""
_MAX_LOCAL_ERROR_FRACTION = 0.1
_MIN_EXACT_FRACTION = 0.25
_MAX_ROUGH_ERROR = 0.03
_MIN_COVERED_FRACTION = 0.96
_MAX_SERIAL_FRACTION = 0.6
_MIN_SOURCE_GAIN = 1.8
_MIN_MEAN_GAIN = 0.005


def find_neighbors(
    sample: VariableSample, sources: list[int], rows: IntArray, count: int, query_count: int
) -> IntArray:
    """Return, for each of the first ``query_count`` of ``rows``, the ``count`` nearest ones, starting with itself."""
    from scipy.spatial import KDTree

    scales = [_DISCRETE_SCALE if is_discrete(sample, source) else 1.0 for source in sources]
    coordinates = sample.ranks[sources].take(rows, axis=1).T * scales
    # A tiny distinct offset makes each row its own nearest neighbor among equal rows.
    coordinates += _draw_offsets(coordinates.size.bit_length())[: coordinates.size].reshape(coordinates.shape)
    tree = KDTree(coordinates, balanced_tree=False)
    return rows[tree.query(coordinates[:query_count], min(count, len(rows)))[1]]


@cache
def _draw_offsets(bit_count: int) -> FloatArray:
    return 1e-9 * np.random.default_rng(0).random(2**bit_count)


def is_discrete(sample: VariableSample, variable: int) -> bool:
    return sample.variables[variable].is_nominal or sample.rounding.distinct_counts[variable] <= _MAX_DISCRETE_VALUES


class _LocalFits(NamedTuple):
    """The polynomial fits of the target in some neighborhoods."""

    neighbors: IntArray
    errors: FloatArray
    """The root mean square residual of each fit."""
    is_exact: BoolArray
    is_rough_fit: BoolArray
    is_varying: BoolArray


def _fit_locally(
    sample: VariableSample,
    sources: list[int],
    target: int,
    rows: IntArray,
    degree: int,
    is_trend: bool = False,
    max_fit_count: int = _MAX_LINEAR_FIT_COUNT,
) -> _LocalFits:
    """Fit a polynomial of ``degree`` in the continuous ``sources`` around some of ``rows``."""
    continuous = [source for source in sources if not is_discrete(sample, source)]
    terms = [term for power in range(degree + 1) for term in combinations_with_replacement(continuous, power)]
    fit_count = _HIGH_DEGREE_FIT_COUNT
    if degree == 1:  # These are fitted around every row that is used, to cover both sides of a kink.
        rows = rows[:_MAX_LINEAR_FIT_COUNT]
        fit_count = len(rows)
    neighbors = find_neighbors(sample, sources, rows, 3 * len(terms) // 2 + 5, min(fit_count, max_fit_count))
    offsets = {source: standardize_values(sample.values[source][neighbors]) for source in continuous}
    term_values = {terms[0]: np.ones(neighbors.shape)}
    for term in terms[1:]:
        term_values[term] = term_values[term[:-1]] * offsets[term[-1]]
    y = sample.values[target][neighbors]
    # The last column of R holds the part of y that each further term explains, and then the residual.
    r_factor = np.linalg.qr(np.stack([*term_values.values(), y - y[:, :1]], axis=2), mode="r")
    squares = r_factor[:, :, -1] ** 2

    def compute_errors(term_count: int) -> FloatArray:
        return np.sqrt(squares[:, term_count:].sum(axis=1) / (neighbors.shape[1] - term_count))

    errors = compute_errors(len(terms))
    spread = sample.rounding.spreads[target]
    local_scales = y.std(axis=1)
    tolerances = _combine_tolerances(sample, continuous, target, neighbors)
    is_exact = errors <= _MAX_RESIDUAL * tolerances
    if is_trend:
        is_exact &= errors <= MAX_TREND_ROUNDING * spread
    if degree > 2:
        quadratic_errors = compute_errors(sum(len(term) <= 2 for term in terms))
        is_exact |= errors <= np.minimum(_MAX_APPROXIMATION_ERROR * spread, quadratic_errors / _MIN_CONVERGENCE_RATIO)
    is_explained = errors <= _MAX_LOCAL_ERROR_FRACTION * local_scales
    is_rough_fit = is_explained | (errors <= tolerances + _MAX_ROUGH_ERROR * spread)
    return _LocalFits(neighbors, errors, is_exact & is_explained, is_rough_fit, np.ptp(y, axis=1) > 0)


def standardize_values(values: FloatArray) -> FloatArray:
    """Center each row of ``values``, and scale it to a largest magnitude of 1."""
    offsets = values - values.mean(axis=1, keepdims=True)
    return offsets / np.abs(offsets).max(axis=1, keepdims=True).clip(1e-300)


def _combine_tolerances(sample: VariableSample, sources: list[int], target: int, neighbors: IntArray) -> FloatArray:
    """Return the error that the rounding of ``target`` and ``sources`` allows in each neighborhood."""
    subset = sample.select_columns([*sources, target])
    values = subset.values[:, neighbors]
    magnitudes = np.abs(values).mean(axis=2)
    scales = values.std(axis=2)
    source_tolerances = subset.rounding.compute_tolerances(magnitudes, MAX_SOURCE_ROUNDING)[:-1]
    source_errors = scales[-1] * source_tolerances / np.where(scales[:-1] > 0, scales[:-1], np.inf)
    return np.sqrt(subset.rounding.compute_tolerances(magnitudes)[-1] ** 2 + np.sum(source_errors**2, axis=0))


def is_piecewise_smooth(sample: VariableSample, sources: list[int], target: int, rows: IntArray) -> bool:
    """Return whether ``target`` is a piecewise smooth function of all of ``sources`` in ``rows``.

    A neighborhood that contains a kink fits badly, so only some need be exact, but nearly every row must be in one
    that fits roughly.
    """
    if len(rows) < 3 * MIN_LOCAL_ROWS // 2 or all(is_discrete(sample, source) for source in sources):
        return False
    is_trend = sample.is_trend(target)
    high_degree_fits = _fit_locally(sample, sources, target, rows, _HIGH_DEGREE, is_trend)
    y = sample.values[target]
    is_exact = _is_often_exact(high_degree_fits, y)
    if not is_exact and len(rows) > 2 * _COARSE_SAMPLE_ROWS:  # In small neighborhoods, rounding hides the function.
        coarse_fits = _fit_locally(sample, sources, target, rows[:_COARSE_SAMPLE_ROWS], _HIGH_DEGREE, is_trend)
        is_exact = _is_often_exact(coarse_fits, y)
    if not is_exact and _is_rarely_linear(sample, sources, target, rows):
        return False
    fits = [_fit_locally(sample, sources, target, rows, 1, is_trend), high_degree_fits]
    if not is_exact and not _is_often_exact(fits[0], y):
        return False
    covered_rows = np.concatenate([fit.neighbors[fit.is_rough_fit].ravel() for fit in fits])
    if np.isin(rows[:_MAX_LINEAR_FIT_COUNT], covered_rows).mean() < _MIN_COVERED_FRACTION:
        return False
    if is_serial(sample, fits[0].neighbors, rows) or _is_partial_copy(sample, sources, target, rows):
        return False
    for subset in combinations(sources, len(sources) - 1):
        if not _is_better_than_subset(fits, sample, list(subset), target, rows):
            return False
    return True


def _is_rarely_linear(sample: VariableSample, sources: list[int], target: int, rows: IntArray) -> bool:
    """Return whether the linear fits around the first of many shuffled ``rows`` are far from often exact."""
    if len(rows) < 3 * _SCREEN_FIT_COUNT:
        return False
    fits = _fit_locally(sample, sources, target, rows, 1, max_fit_count=_SCREEN_FIT_COUNT)
    is_exact = fits.is_exact[fits.is_varying]
    return bool(len(is_exact) >= _MIN_SCREEN_VARYING_FITS and is_exact.mean() < _MIN_SCREEN_EXACT_FRACTION)


def _is_partial_copy(sample: VariableSample, sources: list[int], target: int, rows: IntArray) -> bool:
    """Return whether ``target`` equals a source in many ``rows``, and is not determined in the others.

    A censored time equals the follow-up time. Those rows fit exactly, which is no evidence for the rest.
    """
    is_copy = np.any(sample.values[sources][:, rows] == sample.values[target, rows], axis=0)
    if is_copy.mean() < _MIN_EXACT_FRACTION or np.sum(~is_copy) <= get_max_exception_count(len(rows)):
        return False
    other_rows = rows[~is_copy]
    degrees = (1, _HIGH_DEGREE) if len(other_rows) >= MIN_LOCAL_ROWS else (1,)
    return len(other_rows) < MIN_TIE_ROWS or not any(
        _is_often_exact(_fit_locally(sample, sources, target, other_rows, degree), sample.values[target])
        for degree in degrees
    )


def _is_often_exact(fits: _LocalFits, y: FloatArray) -> bool:
    """Return whether enough ``fits`` are exact at both low and high ``y``. Noise may vanish among small values."""
    if not fits.is_varying.any():
        return False
    order = np.argsort(y[fits.neighbors[fits.is_varying, 0]])
    halves = np.array_split(fits.is_exact[fits.is_varying][order], 2)
    return all(half.sum() > _MIN_EXACT_FRACTION * len(half) for half in halves)


def _is_better_than_subset(
    fits: list[_LocalFits], sample: VariableSample, subset: list[int], target: int, rows: IntArray
) -> bool:
    """Return whether one of ``fits`` is clearly better than every fit on ``subset``, so no source is redundant."""
    subset_fits = [_fit_locally(sample, subset, target, rows, degree) for degree in (1, _HIGH_DEGREE)]
    spread = sample.rounding.spreads[target]
    # The mean shows a source that matters in few rows, but needs a margin that a few wrong entries do not reach.
    for summarize, margin in ((np.median, MIN_TOLERANCE), (np.mean, _MIN_MEAN_GAIN)):
        error = min(summarize(fit.errors) for fit in fits)
        subset_error = min(summarize(fit.errors) for fit in subset_fits)
        if subset_error > _MIN_SOURCE_GAIN * error + margin * spread:
            return True
    return False


def is_serial(sample: VariableSample, neighbors: IntArray, rows: IntArray) -> bool:
    """Return whether neighbors are mostly adjacent rows, as for smooth time series, which all determine each other."""
    row_ranks = np.zeros(len(sample.row_indices), dtype=int)
    row_ranks[rows] = sample.row_indices[rows].argsort().argsort()
    distances = np.abs(row_ranks[neighbors[:, 1:]] - row_ranks[neighbors[:, :1]])
    return bool(np.mean(distances <= neighbors.shape[1]) > _MAX_SERIAL_FRACTION)
