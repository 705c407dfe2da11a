"""The design matrix of a statsmodels fit as terms, so that an edit rebuilds only those that it changes."""

from typing import NamedTuple

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters.statsmodels.stored_data import get_design_specification
from effect_widgets.prediction.engines.algebraic.design_factors import (
    ColumnFactor,
    DesignFactor,
    WholeFormulaFactor,
    create_patsy_factor,
)
from effect_widgets.prediction.engines.protocol import Query


class _CodedFactor(NamedTuple):
    """A factor as it enters one term."""

    factor: DesignFactor
    contrast_matrix: FloatArray | None = None
    """For a categorical factor, the row of each category, followed by one of NaN for a missing value."""


class DesignTerm:
    """The columns ``design_slice`` of the design matrix: all products of the columns of some factors."""

    def __init__(self, coded_factors: list[_CodedFactor], design_slice: slice) -> None:
        self._coded_factors = coded_factors
        self.design_slice = design_slice
        self.column_indices: set[int] = set().union(*(factor.column_indices for factor, _ in coded_factors))
        self.is_volatile = any(factor.is_volatile for factor, _ in coded_factors)

    def is_edited(self, query: Query) -> bool:
        return not self.column_indices.isdisjoint(query.edits)

    def is_equal_for_all_rows(self, query: Query) -> bool:
        return all(factor.is_equal_for_all_rows(query) for factor, _ in self._coded_factors)

    def evaluate(self, query: Query, row_indices: IntArray) -> FloatArray:
        """Return the term's columns, in an array that broadcasts to (slots, rows, columns)."""
        product = np.ones((1, 1, 1))
        for index, (factor, contrast_matrix) in enumerate(self._coded_factors):
            values = factor.evaluate(query, row_indices)
            if contrast_matrix is not None:
                values = contrast_matrix[values]
            if index:  # As in patsy, the columns of the first factor vary fastest.
                values = values[..., :, None] * product[..., None, :]
            product = values.reshape(*values.shape[:2], -1)
        return product

    def compute_scores(self, values: FloatArray, coefficients: FloatArray) -> FloatArray:
        """Return the contribution to the linear score of ``values``, which are a result of ``evaluate``."""
        term_coefficients = coefficients[self.design_slice]
        if len(term_coefficients) == 1:  # A matrix product is several times slower.
            return values[..., 0] * term_coefficients
        return values @ term_coefficients


def count_values_per_cell(terms: list[DesignTerm], query: Query) -> int:
    """Return the number of design columns that ``query`` builds for each cell."""
    cell_terms = [term for term in terms if term.is_edited(query) and not term.is_equal_for_all_rows(query)]
    return sum(term.design_slice.stop - term.design_slice.start for term in cell_terms)


def get_patsy_design(results: Estimator) -> Estimator:
    """Return the ``patsy.DesignInfo`` of a fit with a formula, or None if another library has read the formula."""
    design = get_design_specification(results.model)
    return design if type(design).__module__.startswith("patsy") else None


def find_design_terms(results: Estimator, table_adapter: TableAdapter) -> list[DesignTerm]:
    """Return the terms of the design matrix of ``results``, in order."""
    if not getattr(results.model, "formula", None):
        return _find_array_terms(results, table_adapter)
    design = get_patsy_design(results)
    if design is None:
        factor = WholeFormulaFactor(table_adapter, results)
        return [DesignTerm([_CodedFactor(factor)], slice(0, results.model.exog.shape[1]))]
    factors = {key: create_patsy_factor(table_adapter, info) for key, info in design.factor_infos.items()}
    terms = []
    start = 0
    for subterm in (subterm for subterms in design.term_codings.values() for subterm in subterms):
        coded_factors = [_code_factor(factors[key], subterm.contrast_matrices.get(key)) for key in subterm.factors]
        terms.append(DesignTerm(coded_factors, slice(start, start + subterm.num_columns)))
        start += subterm.num_columns
    return terms


def _code_factor(factor: DesignFactor, contrast: Estimator) -> _CodedFactor:
    if contrast is None:
        return _CodedFactor(factor)
    return _CodedFactor(factor, np.vstack([contrast.matrix, np.full(contrast.matrix.shape[1], np.nan)]))


def _find_array_terms(results: Estimator, table_adapter: TableAdapter) -> list[DesignTerm]:
    """Return one term for each column, and one for the constant if the table omits it."""
    column_count = len(table_adapter.column_names)
    factor_lists = [[_CodedFactor(ColumnFactor(table_adapter, index, None))] for index in range(column_count)]
    exog = results.model.exog
    if exog is not None and exog.shape[1] == column_count + 1:
        factor_lists.insert(int(np.all(exog == 1, axis=0).argmax()), [])
    return [DesignTerm(factors, slice(index, index + 1)) for index, factors in enumerate(factor_lists)]
