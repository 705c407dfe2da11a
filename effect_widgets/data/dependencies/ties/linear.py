"""Ties among any number of columns that are linear in their values, or in their logarithms."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpstrf

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.dependencies.column_values import MIN_EVIDENCE_BITS, ColumnSample
from effect_widgets.data.dependencies.formulas.formula import Formula
from effect_widgets.data.dependencies.rounding import MAX_TARGET_ROUNDING

MIN_EXTRA_ROWS = 15
"""The required excess of rows over columns. With fewer rows, columns would be dependent by coincidence."""
_MAX_TIED_COLUMNS = 40
_MAX_SCREEN_RESIDUAL = 4.0
"""The root mean square residual, in tolerances, up to which a column is a candidate."""
_MAX_RESIDUAL = 0.75
"""The same for the combined tolerance of a fitted tie. Uniform rounding errors give 0.58."""
_MAX_SCALED_NORM = 2e6
"""The limit on a column's norm in tolerances, up to which the Gram matrix resolves a residual of 1."""
_MIN_T_STATISTIC = 6.0
_MAX_EXPONENT = 4
_MAX_DIGIT_COUNT = 12
_MIN_NONMODAL_ROWS = 4


@dataclass(frozen=True)
class _LinearFunction:
    """A weighted sum of columns plus a constant."""

    slopes: tuple[float, ...]
    intercept: float

    def __call__(self, *sources: FloatArray) -> FloatArray:
        return np.dot(self.slopes, sources) + self.intercept

    def format_template(self) -> str:
        terms = [f"{slope:.12g} * {{{index}}}" for index, slope in enumerate(self.slopes)]
        if self.intercept:
            terms.append(f"{self.intercept:.12g}")
        return f" {' + '.join(terms)}".replace("+ -", "- ").replace(" 1 * ", " ").lstrip()


@dataclass(frozen=True)
class _Monomial:
    """A product of integer powers of columns and a constant."""

    exponents: tuple[float, ...]
    factor: float

    def __call__(self, *sources: FloatArray) -> FloatArray:
        return self.factor * np.prod(np.power(sources, np.array(self.exponents)[:, None]), axis=0)

    def format_template(self) -> str:
        template = f"{self.factor:.12g}"
        for index in np.argsort(np.negative(self.exponents), kind="stable"):
            exponent = self.exponents[index]
            template += f" {'*' if exponent > 0 else '/'} {{{index}}}"
            if abs(exponent) > 1:
                template += f" ** {abs(exponent):g}"
        return template.removeprefix("1 * ")


def find_linear_subsets(sample: ColumnSample) -> Iterator[IntArray]:
    """Yield the column indices of each set that may be linearly dependent in ``sample``."""
    for subset in _find_dependent_subsets(sample.values, sample.tolerances):
        yield sample.column_indices[subset]


def find_multiplicative_subsets(sample: ColumnSample) -> Iterator[IntArray]:
    """Yield the column indices of each set whose logarithms may be linearly dependent in ``sample``."""
    sample = sample.select_columns(np.flatnonzero(sample.rounding.distinct_counts > 2))
    for subset in _find_dependent_subsets(*_convert_to_logarithms(sample)):
        yield sample.column_indices[subset]


def _convert_to_logarithms(sample: ColumnSample) -> tuple[FloatArray, FloatArray]:
    """Return the logarithms of the magnitudes in ``sample``, and their tolerances."""
    magnitudes = np.abs(sample.values)
    with np.errstate(all="ignore"):
        tolerances = sample.tolerances / magnitudes
        return np.where(tolerances < MAX_TARGET_ROUNDING, np.log(magnitudes), np.nan), tolerances


def _select_finite_submatrix(values: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the column and row indices of an all-finite part of ``values``, of shape (columns, rows).

    Columns are added greedily, while the rows outnumber them by at least ``MIN_EXTRA_ROWS``.
    """
    is_finite = np.isfinite(values)
    if is_finite.all():
        return np.arange(min(len(values), values.shape[1] - MIN_EXTRA_ROWS)), np.arange(values.shape[1])
    column_order = np.argsort(-is_finite.sum(axis=1), kind="stable")
    is_complete_row = np.logical_and.accumulate(is_finite[column_order])
    column_count = int(np.sum(is_complete_row.sum(axis=1) >= np.arange(len(column_order)) + 1 + MIN_EXTRA_ROWS))
    return np.sort(column_order[:column_count]), np.flatnonzero(is_complete_row[max(column_count - 1, 0)])


def _find_dependent_subsets(values: FloatArray, tolerances: FloatArray) -> Iterator[IntArray]:
    """Yield the sorted indices of each set of nearly dependent columns in ``values``, of shape (columns, rows)."""
    if len(values) < 2:
        return
    subset, rows = _select_finite_submatrix(values)
    values = values[subset].take(rows, axis=1)
    is_varying = np.any(values != values[:, :1], axis=1)
    subset = subset[is_varying]
    if len(subset) < 2:
        return
    # In units of its own tolerance, the residual of a dependent column is about 1 whatever its precision.
    centered = values[is_varying]
    centered -= centered.mean(axis=1, keepdims=True)
    scales = _compute_norms(tolerances[subset].take(rows, axis=1))
    scaled = centered / np.maximum(scales, _compute_norms(centered) / _MAX_SCALED_NORM)[:, None]
    # The pivoted Cholesky factor of the Gram matrix is the R of a pivoted QR, at a fraction of its cost.
    gram = scaled @ scaled.T
    r_factor, pivots, rank, _ = dpstrf(gram, tol=_MAX_SCREEN_RESIDUAL**2)
    if rank in (0, len(subset)):
        return
    pivots -= 1
    inverse = np.linalg.inv(np.triu(r_factor[:rank, :rank]))  # A triangular solver wakes the BLAS threads at any size.
    residuals = np.sqrt((np.diag(gram)[pivots[rank:]] - np.sum(r_factor[:rank, rank:] ** 2, axis=0)).clip(1))
    standard_errors = np.outer(np.linalg.norm(inverse, axis=1), residuals) / np.sqrt(len(rows) - rank)
    is_source = np.abs(inverse @ r_factor[:rank, rank:]) > _MIN_T_STATISTIC * standard_errors
    for dependent_index, source_mask in zip(pivots[rank:], is_source.T, strict=True):
        if 0 < source_mask.sum() < _MAX_TIED_COLUMNS:
            yield np.sort(subset[[*pivots[:rank][source_mask], dependent_index]])


def _compute_norms(values: FloatArray) -> FloatArray:
    return np.sqrt(np.vecdot(values, values))


def fit_linear_formula(sample: ColumnSample) -> Formula | None:
    """Return the linear function that gives one column of ``sample`` from the others, or None if there is none."""
    fit = _fit_linear_relation(sample.values, sample.tolerances)
    if fit is None:
        return None
    # If only one slope is positive, that column is the sum of the others, so solve for it instead.
    is_positive = fit[:-1] > 0
    if len(is_positive) > 1 and is_positive.sum() == 1:
        sample = sample.select_columns(np.argsort(np.append(is_positive, False), kind="stable"))
        fit = _fit_linear_relation(sample.values, sample.tolerances)
    if fit is None:
        return None
    values = sample.values[:, np.isfinite(sample.values).all(axis=0)]
    # Among the shortest coefficients that fit, those that are as accurate as the fitted ones are the true ones.
    max_error = 2 * np.abs(fit[:-1] @ values[:-1] + fit[-1] - values[-1]).max() + 1e-8 * sample.rounding.spreads[-1]
    for digit_count in range(1, _MAX_DIGIT_COUNT + 1):
        slopes = tuple(_round_to_digits(slope, digit_count) for slope in fit[:-1])
        intercept = _round_to_digits(np.median(values[-1] - np.dot(slopes, values[:-1])), digit_count)
        for function in (_LinearFunction(slopes, 0.0), _LinearFunction(slopes, intercept)):
            is_accurate = np.abs(function(*values[:-1]) - values[-1]).max() <= max_error
            if is_accurate and (formula := _build_matching_formula(function, sample, values)):
                return formula
    return None


def fit_multiplicative_formula(sample: ColumnSample) -> Formula | None:
    """Return the monomial that gives one column of ``sample`` from the others, or None if there is none."""
    for shift in range(len(sample.values)):
        shifted = sample.select_columns(np.roll(np.arange(len(sample.values)), shift))
        fit = _fit_linear_relation(*_convert_to_logarithms(shifted))
        if fit is None:
            return None
        exponents = np.rint(fit[:-1])
        if np.abs(exponents - fit[:-1]).max() > 0.05 or not 0 < np.abs(exponents).max() <= _MAX_EXPONENT:
            continue
        # Rows with a zero have no logarithm, but they count here: in the other rows, a times a 0/1 column equals a.
        values = shifted.values[:, np.isfinite(shifted.values).all(axis=0)]
        with np.errstate(all="ignore"):
            ratios = values[-1] / _Monomial(tuple(exponents), 1.0)(*values[:-1])
        factor = np.median(ratios[np.isfinite(ratios)])
        for digit_count in range(1, _MAX_DIGIT_COUNT + 1):
            function = _Monomial(tuple(exponents), _round_to_digits(factor, digit_count))
            if formula := _build_matching_formula(function, shifted, values):
                return formula
    return None


def _round_to_digits(value: float, digit_count: int) -> float:
    return float(f"{value:.{digit_count}g}")


def _build_matching_formula(
    function: _LinearFunction | _Monomial, sample: ColumnSample, values: FloatArray
) -> Formula | None:
    """Return ``function`` as a formula for the last column of ``sample``, or None unless it fits ``values``."""
    *source_indices, target_index = sample.column_indices.tolist()
    formula = Formula(target_index, tuple(source_indices), function, function.format_template())
    for rows in (slice(MIN_EXTRA_ROWS), slice(None)):
        if formula.find_mismatches(values[:, rows], sample.rounding, MAX_TARGET_ROUNDING).any():
            return None
    return formula


def _fit_linear_relation(values: FloatArray, tolerances: FloatArray) -> FloatArray | None:
    """Return the slopes, then the intercept, that give the last column of ``values`` from the others.

    Return None unless the residuals are like rounding errors, and that is no coincidence.
    """
    is_complete = np.isfinite(values).all(axis=0)
    values = values[:, is_complete]
    tolerances = tolerances[:, is_complete]
    if values.shape[1] < len(values) + MIN_EXTRA_ROWS:
        return None
    medians = np.median(values, axis=1)
    centered = values - medians[:, None]
    if np.count_nonzero(centered, axis=1).max() < _MIN_NONMODAL_ROWS or not centered.any(axis=1).all():
        return None
    scales = np.append(np.abs(centered[:-1]).max(axis=1), 1)
    design = np.vstack([centered[:-1], np.ones(values.shape[1])]) / scales[:, None]
    row_tolerances = tolerances[-1]
    for _ in range(2):  # The tolerance of a row depends on the slopes.
        fit = np.linalg.lstsq((design / row_tolerances).T, centered[-1] / row_tolerances)[0] / scales
        row_tolerances = np.sqrt(tolerances[-1] ** 2 + fit[:-1] ** 2 @ tolerances[:-1] ** 2)
    residuals = (centered[-1] - (fit * scales) @ design) / row_tolerances
    if np.sum(residuals**2) > _MAX_RESIDUAL**2 * (len(residuals) - len(fit)):
        return None
    bits = np.sort(np.log2(np.maximum(np.abs(centered[-1]) / row_tolerances, 1)))
    if bits[: -len(fit)].sum() < MIN_EVIDENCE_BITS:
        return None
    return np.append(fit[:-1], fit[-1] + medians[-1] - fit[:-1] @ medians[:-1])
