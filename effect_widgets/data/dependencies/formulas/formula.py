"""A candidate function from source columns to a target column, and its verification on all rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray, FloatArray
from effect_widgets.data.dependencies.column_values import ColumnValues
from effect_widgets.data.dependencies.derived import DerivedColumn
from effect_widgets.data.dependencies.numeric_columns import to_float_array
from effect_widgets.data.dependencies.rounding import MAX_SOURCE_ROUNDING, Rounding

_EXACT_SLACK = 1.05
_FITTED_SLACK = 2.0
"""The factor on the tolerance of a function with fitted parameters, which have errors of their own."""
_BLOCK_ROW_COUNT = 32_768


@dataclass(frozen=True, eq=False)
class Formula:
    """A function of the values of ``source_indices`` that may reproduce the column ``target_index``."""

    target_index: int
    source_indices: tuple[int, ...]
    function: Callable[..., FloatArray]
    template: str = ""
    """The function as a Python expression, with a ``str.format`` field for each source."""
    parameter_count: int = 0
    """The number of parameters that were fitted to the data."""

    @property
    def column_indices(self) -> list[int]:
        """The indices of the sources, and then of the target."""
        return [*self.source_indices, self.target_index]

    def evaluate(self, sources: FloatArray) -> FloatArray:
        """Apply the function to ``sources``, of shape (sources, rows)."""
        with np.errstate(all="ignore"):
            return self.function(*sources)

    def compute_tolerances(self, values: FloatArray, rounding: Rounding, max_source_rounding: float) -> FloatArray:
        """Return the error that rounding allows in each row of ``values``, which holds ``column_indices``."""
        tolerances = rounding.compute_tolerances(values)[-1]
        source_tolerances = rounding.compute_tolerances(values, max_source_rounding)
        results = self.evaluate(values[:-1])
        for source in range(len(self.source_indices)):
            shifted = values[:-1].copy()
            shifted[source] += source_tolerances[source]
            with np.errstate(invalid="ignore"):
                tolerances += np.nan_to_num(np.abs(self.evaluate(shifted) - results), posinf=0)
        return tolerances * (_FITTED_SLACK if self.parameter_count else _EXACT_SLACK)

    def find_mismatches(
        self, values: FloatArray, rounding: Rounding, max_source_rounding: float = MAX_SOURCE_ROUNDING
    ) -> BoolArray:
        """Return the rows in which the result is finite, and differs from the target by more than rounding."""
        results = self.evaluate(values[:-1])
        with np.errstate(invalid="ignore"):
            errors = np.abs(results - values[-1])
        is_mismatch = np.isfinite(results) & ~(errors <= rounding.min_tolerances[-1])
        for start in range(0, len(results), _BLOCK_ROW_COUNT):
            rows = start + np.flatnonzero(is_mismatch[start : start + _BLOCK_ROW_COUNT])
            if len(rows):
                tolerances = self.compute_tolerances(values[:, rows], rounding, max_source_rounding)
                is_mismatch[rows] = ~(errors[rows] <= tolerances)
        return is_mismatch


@dataclass(frozen=True, eq=False)
class _StoredFormula:
    """A formula with the conventions of its column, so that it returns what the model saw in such rows."""

    formula: Formula
    missing_codes: tuple[FloatArray, ...]
    """The codes that occur in each source."""
    decimal_count: int | None = None
    missing_fill: float | None = None
    """The value where a source is missing. If it is None, the formula is applied to the NaN or the code."""
    undefined_fill: float | None = None
    """The value where the result is not finite, as for the logarithm of 0. If it is None, that result is kept."""

    def __call__(self, *source_columns: pd.Series) -> pd.Series:
        sources = np.array([to_float_array(column) for column in source_columns])
        results = self.formula.evaluate(sources)
        if self.decimal_count is not None:
            results = results.round(self.decimal_count)
        is_missing = np.isnan(sources).any(axis=0)
        for values, codes in zip(sources, self.missing_codes, strict=True):
            is_missing |= np.isin(values, codes)
        if self.undefined_fill is not None:
            results = np.where(np.isfinite(results) | is_missing, results, self.undefined_fill)
        if self.missing_fill is not None:
            results = np.where(is_missing, self.missing_fill, results)
        return pd.Series(results)


def build_verified_column(columns: ColumnValues, formula: Formula, rounding: Rounding) -> DerivedColumn | None:
    """Return the column that ``formula`` derives, or None unless it reproduces every row.

    ``rounding`` is that of ``formula.column_indices``.
    """
    values = columns.read_columns(formula.column_indices)
    if formula.find_mismatches(values, rounding).any():
        return None
    raw_values = values
    if columns.masked_adapter is not columns.adapter:
        raw_values = np.array([to_float_array(columns.adapter.get_column(index)) for index in formula.column_indices])
    is_missing = np.isnan(values[:-1])
    codes = tuple(np.unique(raw[mask]) for raw, mask in zip(raw_values, is_missing, strict=False))
    results = formula.evaluate(values[:-1])
    function = _StoredFormula(formula, codes, _find_decimal_count(results, values[-1], rounding))
    has_missing_source = is_missing.any(axis=0)
    is_undefined = ~np.isfinite(results) & ~has_missing_source
    for field_name, mask in (("missing_fill", has_missing_source), ("undefined_fill", is_undefined)):
        if not mask.any() or _reproduces_raw_values(formula, raw_values[:, mask], rounding):
            continue
        fills = np.unique(raw_values[-1, mask])
        if len(fills) > 1:
            return None
        function = replace(function, **{field_name: fills[0]})
    dtype = columns.adapter.get_column(formula.target_index).dtype
    if pd.api.types.is_object_dtype(dtype):
        dtype = np.dtype(float)
    return DerivedColumn(formula.target_index, formula.source_indices, dtype, source_function=function)


def _reproduces_raw_values(formula: Formula, raw_values: FloatArray, rounding: Rounding) -> bool:
    """Return whether the target is the plain result of ``formula``, including where that is not finite."""
    results = formula.evaluate(raw_values[:-1])
    is_finite = np.isfinite(results)
    if not np.array_equal(results[~is_finite], raw_values[-1, ~is_finite], equal_nan=True):
        return False
    return not formula.find_mismatches(raw_values, rounding).any()


def _find_decimal_count(results: FloatArray, targets: FloatArray, rounding: Rounding) -> int | None:
    """Return the number of decimals to which ``results`` were rounded to give ``targets``, if they visibly were."""
    tolerance = rounding.min_tolerances[-1]
    decimal_count = int(rounding.decimal_counts[-1])
    with np.errstate(invalid="ignore"):
        if not np.any(np.abs(results - targets) > tolerance):
            return None
        if np.any(np.abs(results.round(decimal_count) - targets) > tolerance):
            return None
    return decimal_count
