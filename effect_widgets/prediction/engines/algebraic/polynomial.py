"""The engine for a linear model of polynomial features.

A row's score is a polynomial with few terms in the edited columns, whose coefficients depend on the other columns.
"""

from typing import NamedTuple

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters import create_adapter
from effect_widgets.prediction.engines.matrix_engine import MatrixEngine
from effect_widgets.prediction.engines.preprocessing.affine import fold_affine_steps, require_affine_steps
from effect_widgets.prediction.engines.preprocessing.preprocessor import ColumnwisePreprocessor, require_finite_values
from effect_widgets.prediction.engines.protocol import Query

_VALUES_PER_BLOCK = 2**17
_MIN_ROWS_PER_BLOCK = 64


class _TermGroups(NamedTuple):
    """Groups of terms that share all factors but the last, so that a matrix product sums each group."""

    weights: FloatArray
    """The weight of each column as the last factor, of shape (outputs × groups, columns)."""
    shared_columns: IntArray
    """The other factors, of shape (groups, maximum degree − 1)."""
    is_monomial: FloatArray
    """An indicator of each group's monomial in the edited columns, of shape (monomials, groups)."""

    def compute_coefficients(self, values: FloatArray) -> FloatArray:
        """Return shape (outputs, monomials, rows), for ``values`` of shape (columns, rows) with 1 where edited."""
        sums = (self.weights @ values).reshape(-1, len(self.shared_columns), values.shape[1])
        for columns in self.shared_columns.T:
            sums *= values[columns]
        return self.is_monomial @ sums


class PolynomialEngine(MatrixEngine):
    """An engine for column-wise ``steps``, then ``mixing_steps``, then a linear ``estimator``.

    ``mixing_steps`` is a ``PolynomialFeatures``, followed by any number of affine steps.
    """

    name = "linear"
    tolerance = 1e-8

    def __init__(
        self, table_adapter: TableAdapter, steps: list[Estimator], mixing_steps: list[Estimator], estimator: Estimator
    ) -> None:
        polynomial_step, *affine_steps = mixing_steps
        require_affine_steps(affine_steps)
        preprocessor = ColumnwisePreprocessor(table_adapter, steps)
        first_row = polynomial_step.transform(preprocessor.transformed_first_row)
        self._weights, self._intercept = create_adapter(estimator).get_linear_parameters(first_row.shape[1])
        super().__init__(preprocessor, len(self._weights))
        self._powers = polynomial_step.powers_.copy()
        factor_columns = _list_factor_columns(self._powers)
        self._prefixes, self._prefix_by_term = _find_distinct_rows(factor_columns[:, :-1])
        """The distinct lists of all but the last factor of a term, and the index of each term's list."""
        self._last_factor_columns = factor_columns[:, -1]
        matrix = require_finite_values(preprocessor.build_dense_matrix())
        self._column_values = np.vstack([matrix.T, np.ones(preprocessor.row_count)])
        """The transformed table and a final column of ones, of shape (columns + 1, rows)."""
        if affine_steps:
            magnitudes = np.abs(self._column_values).max(axis=1)[factor_columns].prod(axis=1)
            self._weights, self._intercept = fold_affine_steps(
                affine_steps, self._weights, self._intercept, first_row, magnitudes
            )
        if getattr(first_row, "dtype", None) == np.float32:
            self.tolerance = 1e-5

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        edited_columns, points = self.preprocessor.transform_query_points(query)
        # Terms are grouped by their monomial in the edited columns.
        exponents, monomial_by_term = _find_distinct_rows(self._powers[:, edited_columns])
        factors = np.vstack([require_finite_values(points), np.ones(points.shape[1])])
        monomial_values = factors[_list_factor_columns(exponents)].prod(axis=1)
        terms = self._group_terms(monomial_by_term, len(exponents))
        rows_per_block = max(_VALUES_PER_BLOCK // max(terms.weights.shape), _MIN_ROWS_PER_BLOCK)
        for start in range(0, len(row_indices), rows_per_block):
            block = slice(start, start + rows_per_block)
            values = self._column_values.take(row_indices[block], axis=1)
            values[edited_columns] = 1
            coefficients = terms.compute_coefficients(values)
            if query.point_indices_per_row is None:
                out[:, :, block] = monomial_values.T @ coefficients
            else:
                cell_values = monomial_values[:, query.point_indices_per_row[:, block]]
                # Subscripts: p is the monomial, s the slot, r the row and o the output.
                out[:, :, block] = np.einsum("psr,opr->osr", cell_values, coefficients)
        out += self._intercept[:, None]
        self.link_function(out)

    def _group_terms(self, monomial_by_term: IntArray, monomial_count: int) -> _TermGroups:
        """Group the terms that have the same monomial in the edited columns and differ only in their last factor."""
        keys, group_by_term = np.unique(
            monomial_by_term * len(self._prefixes) + self._prefix_by_term, return_inverse=True
        )
        weights = np.zeros((self.output_count, len(keys), len(self._column_values)))
        weights[:, group_by_term, self._last_factor_columns] = self._weights
        monomial_by_group, prefix_by_group = np.divmod(keys, len(self._prefixes))
        is_monomial = monomial_by_group == np.arange(monomial_count)[:, None]
        return _TermGroups(
            weights.reshape(-1, weights.shape[2]), self._prefixes[prefix_by_group], is_monomial.astype(float)
        )


def _find_distinct_rows(matrix: IntArray) -> tuple[IntArray, IntArray]:
    """Return the distinct rows of a nonnegative ``matrix``, and the index among them of each row."""
    codes = np.zeros(len(matrix), dtype=int)
    first_indices = np.zeros(1, dtype=int)
    for column in matrix.T:  # With axis=0, np.unique sorts records, which is many times slower.
        _, first_indices, codes = np.unique(codes * (column.max() + 1) + column, return_index=True, return_inverse=True)
    return matrix[first_indices], codes


def _list_factor_columns(powers: IntArray) -> IntArray:
    """Return the column index of each factor of each term, of shape (terms, maximum degree).

    ``powers`` has shape (terms, columns). Terms of lower degree are padded with the index of the column of ones.
    """
    degrees = powers.sum(axis=1)
    max_degree = degrees.max(initial=1)
    padded_powers = np.column_stack([powers, max_degree - degrees])
    term_count, column_count = padded_powers.shape
    return np.repeat(np.tile(np.arange(column_count), term_count), padded_powers.ravel()).reshape(term_count, -1)
