"""Formulas of one column: a power, root, logarithm or exponential, up to an affine transform."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.dependencies.column_values import MIN_EVIDENCE_BITS, ColumnSample
from effect_widgets.data.dependencies.formulas.formula import Formula
from effect_widgets.data.dependencies.numeric_columns import MIN_DIVISOR, normalize_vectors
from effect_widgets.data.dependencies.rounding import MAX_SOURCE_ROUNDING

type _Basis = int | Callable[[FloatArray], FloatArray]
"""An exponent, or an elementwise function."""

_NON_CUBIC_BASES: tuple[_Basis, ...] = (4, -1, np.sqrt, np.cbrt, np.log, np.log1p, np.exp)
"""The bases that are neither a cubic polynomial nor a multiple of another basis."""
_BASES: tuple[_Basis, ...] = (2, 3, *_NON_CUBIC_BASES, np.log10, np.log2)
_PROJECTION_DIMENSION = 12
_MIN_DISTINCT_VALUES = 3
_MAX_FIT_ROWS = 500
_SCREEN_SLACK = 3.0
"""The factor on the squared tolerance in the screen, which compares noisy random projections."""
_MAX_UNEXPLAINED_FRACTION = 0.02
_MIN_LINEAR_ERROR_RATIO = 2.0
_MAX_FITTED_TOLERANCE = 0.02
_NUMERICAL_ERROR = 1e-13


@dataclass(frozen=True)
class PowerTransform:
    """The function ``slope * basis(x - shift) + intercept``."""

    basis: _Basis
    shift: float = 0.0
    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, x: FloatArray) -> FloatArray:
        return self.slope * _apply_basis(self.basis, x - self.shift) + self.intercept

    def fit_slope_and_intercept(self, x: FloatArray, y: FloatArray, weights: FloatArray) -> "PowerTransform":
        """Return a copy fitted to ``y`` by weighted least squares, or ``self`` if fewer than two rows are finite."""
        basis_values = self(x)
        is_finite = np.isfinite(basis_values)
        if is_finite.sum() < 2:
            return self
        weights = weights[is_finite] / weights[is_finite].sum()
        y = y[is_finite]
        mean = weights @ basis_values[is_finite]
        centered = basis_values[is_finite] - mean
        slope = (weights * centered) @ y / max(float(weights @ centered**2), MIN_DIVISOR)
        return replace(self, slope=float(slope), intercept=float(weights @ y - slope * mean))


def _apply_basis(basis: _Basis, x: FloatArray) -> FloatArray:
    with np.errstate(all="ignore"):
        if callable(basis):
            return basis(x)
        if basis < 0:
            return 1 / x
        return reduce(np.multiply, [x] * basis)  # It is many times faster than ``**`` for negative values.


def find_power_candidates(sample: ColumnSample) -> IntArray:
    """Return pairs (source, target) of column indices for which a ``PowerTransform`` may fit ``sample``."""
    sample = sample.select_columns(np.flatnonzero(sample.rounding.distinct_counts >= _MIN_DISTINCT_VALUES))
    column_count = len(sample.values)
    if column_count < 2:
        return np.empty((0, 2), dtype=int)
    # A source and its target are missing in the same rows, so filling with the first finite value keeps the relation.
    is_finite = np.isfinite(sample.values) & ~_find_filled_values(sample)
    first_finite_values = sample.values[np.arange(column_count), is_finite.argmax(axis=1)]
    values = np.where(is_finite, sample.values, first_finite_values[:, None])
    with np.errstate(all="ignore"):
        terms = _project_terms(values)
        noise_fractions = np.mean(sample.tolerances**2, axis=1) / values.var(axis=1)
    targets = terms[0]
    linear_errors = 1 - (targets @ targets.T) ** 2
    orthonormal_cubic_terms = np.linalg.qr(terms[:3].transpose(1, 2, 0))[0].transpose(2, 0, 1)
    r_squared = sum((term @ targets.T) ** 2 for term in orthonormal_cubic_terms)
    for term in terms[3:]:
        r_squared = np.maximum(r_squared, (term @ targets.T) ** 2)
    errors = np.maximum(1 - r_squared, _NUMERICAL_ERROR)
    # A logarithm amplifies the rounding of its source near 0, by at most the inverse of the smallest value.
    min_magnitudes = np.where(values == 0, np.inf, np.abs(values)).min(axis=1)
    source_rounding = sample.rounding.compute_tolerances(min_magnitudes[:, None], MAX_SOURCE_ROUNDING)[:, 0]
    source_noise = noise_fractions + np.minimum(source_rounding / min_magnitudes, MAX_SOURCE_ROUNDING) ** 2
    max_errors = np.minimum(_SCREEN_SLACK * (source_noise[:, None] + noise_fractions), _MAX_UNEXPLAINED_FRACTION)
    is_candidate = (errors <= max_errors) & (linear_errors > _MIN_LINEAR_ERROR_RATIO * errors)
    return sample.column_indices[np.argwhere(is_candidate)]


def _find_filled_values(sample: ColumnSample) -> BoolArray:
    """Return where a column holds one constant in all the rows in which another is missing."""
    values = sample.values
    is_missing = np.isnan(values)
    is_missing = is_missing[is_missing.any(axis=1)]
    is_filled = np.zeros(values.shape, dtype=bool)
    fills = values[:, is_missing.argmax(axis=1)]
    is_candidate = fills == values[:, -1 - is_missing[:, ::-1].argmax(axis=1)]
    for pattern in np.flatnonzero(is_candidate.any(axis=0)):
        rows = is_missing[pattern]
        is_constant = np.all(values[:, rows] == fills[:, [pattern]], axis=1)
        is_filled[np.ix_(is_constant, rows)] = True
    return is_filled


def _project_terms(values: FloatArray) -> FloatArray:
    """Return unit vectors for the first three powers and the ``_NON_CUBIC_BASES``, of shape (terms, columns, 12).

    A random projection preserves linear dependence, and makes it cheap to compare all pairs.
    """
    projection = np.random.default_rng(0).normal(size=(values.shape[1], _PROJECTION_DIMENSION))
    projection -= projection.mean(axis=0)
    normalized = normalize_vectors(values)
    squares = normalized * normalized
    projected_terms = [term @ projection for term in (normalized, squares, squares * normalized)]
    for basis in _NON_CUBIC_BASES:
        term = _apply_basis(basis, values)
        is_finite = np.isfinite(term)
        if not is_finite.all():  # The target is not finite there either, so it was filled in the same way.
            term = np.where(is_finite, term, term[np.arange(len(term)), is_finite.argmax(axis=1), None])
        projected_terms.append(term @ projection)
    terms = np.array(projected_terms)
    terms /= np.linalg.norm(terms, axis=2, keepdims=True)
    return np.where(np.isfinite(terms), terms, 0)


def fit_power_formulas(pair: ColumnSample) -> Iterator[Formula]:
    """Yield the formulas that give the second column of ``pair`` from the first, simplest first."""
    source_index, target_index = pair.column_indices.tolist()
    values = pair.values[:, np.isfinite(pair.values).all(axis=0)]
    values = values[:, np.unique(values[0], return_index=True)[1]]
    if values.shape[1] < _MIN_DISTINCT_VALUES:
        return
    values = values[:, np.linspace(0, values.shape[1] - 1, min(values.shape[1], _MAX_FIT_ROWS)).astype(int)]
    x, y = values
    target_tolerances = pair.rounding.compute_tolerances(values)[1]
    source_tolerances = pair.rounding.compute_tolerances(values, MAX_SOURCE_ROUNDING)[0]
    with np.errstate(all="ignore"):
        rough_tolerances = target_tolerances + np.abs(np.gradient(y, x)) * source_tolerances
    for transform, parameter_count in _list_transforms(x, y, rough_tolerances):
        formula = Formula(target_index, (source_index,), transform, parameter_count=parameter_count)
        is_close = np.abs(formula.evaluate(values[:1]) - y) <= _SCREEN_SLACK * rough_tolerances
        if 2 * np.count_nonzero(is_close) > len(y) and _is_supported(formula, values, pair):
            if transform.basis == 1:  # Either column may be the source of a linear relation, so that is a tie.
                return
            yield formula


def _list_transforms(x: FloatArray, y: FloatArray, tolerances: FloatArray) -> Iterator[tuple[PowerTransform, int]]:
    """Yield each transform that is fitted from ``x`` to ``y``, with its number of fitted parameters."""
    for basis in _BASES:
        yield PowerTransform(basis), 0
    with np.errstate(all="ignore"):
        weights = np.nan_to_num(tolerances**-2.0)
        transforms = [(PowerTransform(basis), 2) for basis in (1, 2, 3, *_NON_CUBIC_BASES)]
        transforms += [(transform, 3) for transform in _fit_shifted_powers(x, y)]
        fits = [(transform.fit_slope_and_intercept(x, y, weights), count) for transform, count in transforms]
    yield from fits


def _fit_shifted_powers(x: FloatArray, y: FloatArray) -> list[PowerTransform]:
    """Return a square and a cube with the shift that fits ``y``, for a column that was centered before the power."""
    transforms = []
    scale = np.ptp(x)
    for exponent in (2, 3):
        coefficients = np.polynomial.polynomial.polyfit((x - x.mean()) / scale, y, exponent, full=True)[0]
        if coefficients[-1]:
            shift = x.mean() - scale * coefficients[-2] / (exponent * coefficients[-1])
            transforms.append(PowerTransform(exponent, float(shift)))
    return transforms


def _is_supported(formula: Formula, values: FloatArray, pair: ColumnSample) -> bool:
    """Return whether ``formula`` fits ``values``, which have distinct sources, and that is no coincidence."""
    spread = pair.rounding.spreads[1]
    with np.errstate(all="ignore"):
        errors = np.abs(formula.evaluate(values[:1]) - values[1])
    is_defined = np.isfinite(errors)
    if is_defined.sum() < len(errors) - 1:
        return False
    tolerances = formula.compute_tolerances(values, pair.rounding, MAX_SOURCE_ROUNDING)
    if np.any(errors[is_defined] > tolerances[is_defined]):
        return False
    # Within coarse rounding, some curve with fitted parameters matches almost any two smooth trends.
    if formula.parameter_count and np.median(tolerances) > _MAX_FITTED_TOLERANCE * spread:
        return False
    bits = np.sort(np.log2(spread / (2 * tolerances[is_defined])).clip(0))
    return bool(bits[: max(len(bits) - formula.parameter_count, 0)].sum() >= MIN_EVIDENCE_BITS)
