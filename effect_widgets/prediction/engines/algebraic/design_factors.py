"""The factors of a design matrix, each evaluated only where an edit changes it."""

import re
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, IntArray, NativeTable
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters.statsmodels.covariance import build_design_matrix
from effect_widgets.models.column_usage import find_formula_columns
from effect_widgets.prediction.engines.protocol import Query, UnsupportedModelError

type FactorInfo = Any
"""A ``patsy.FactorInfo``."""

_STRING_LITERAL_PATTERN = r"'[^']*'|\"[^\"]*\""
_IDENTIFIER_PATTERN = r"(?<![\w.])[^\W\d]\w*\b(?!\s*=[^=])"
"""An identifier that is neither an attribute nor the name of a keyword argument."""


class DesignFactor:
    """A function of the columns ``column_indices``: floats of shape (cells, k), or category codes of shape (cells,)."""

    is_volatile = False
    """Whether it references a user's function or variable. That may change, so its values are not cached."""

    def __init__(self, table_adapter: TableAdapter, column_indices: set[int]) -> None:
        self._table_adapter = table_adapter
        self.column_indices = column_indices

    def _compute_cells(self, query: Query, row_indices: IntArray) -> np.ndarray:
        raise NotImplementedError

    def _build_cells(self, query: Query, row_indices: IntArray) -> NativeTable:
        """Build the table of this factor's columns, with a row for each cell."""
        columns = sorted(self.column_indices) or [0]
        edits = {index: query.edits[column] for index, column in enumerate(columns) if column in query.edits}
        row_count = len(row_indices)
        subset = self._table_adapter.select_subset(row_indices, columns)
        return subset.build_edited_table(np.arange(row_count), edits, query.compute_point_indices(row_count))

    @cached_property
    def _row_values(self) -> np.ndarray:
        return self._compute_cells(Query(), np.arange(len(self._table_adapter.index_labels)))

    def is_equal_for_all_rows(self, query: Query) -> bool:
        return self.column_indices <= query.edits.keys() and query.point_indices_per_row is None

    def evaluate(self, query: Query, row_indices: IntArray) -> np.ndarray:
        """Return the values, whose first two axes broadcast to (slots, rows)."""
        if self.column_indices.isdisjoint(query.edits):
            if self.is_volatile:
                return self._compute_cells(Query(), row_indices)[None]
            return self._row_values[row_indices][None]
        cell_shape = (query.slot_count, len(row_indices))
        if self.is_equal_for_all_rows(query):
            return self._compute_cells(query, row_indices[:1])[:, None]
        if self.column_indices <= query.edits.keys() and query.point_count < np.prod(cell_shape):
            return self._compute_cells(Query(query.edits), row_indices[:1])[query.point_indices_per_row]
        values = self._compute_cells(query, row_indices)
        return values.reshape(*cell_shape, *values.shape[1:])


class ColumnFactor(DesignFactor):
    """One column, as numbers or, with ``categories``, as codes. It needs no table, which takes far longer to build."""

    def __init__(self, table_adapter: TableAdapter, column_index: int, categories: tuple[Hashable, ...] | None) -> None:
        super().__init__(table_adapter, {column_index})
        self._column_index = column_index
        self._categories = categories

    def _compute_cells(self, query: Query, row_indices: IntArray) -> np.ndarray:
        if self._column_index in query.edits:
            values = query.edits[self._column_index].take(query.compute_point_indices(len(row_indices)))
        else:
            values = self._table_adapter.get_column(self._column_index).array.take(row_indices)
        if self._categories is not None:
            return _encode_categories(values, self._categories)
        if isinstance(values, np.ndarray):
            return values.astype(float, copy=False)[:, None]
        return values.to_numpy(float, na_value=np.nan)[:, None]


class ExpressionFactor(DesignFactor):
    """An expression in a formula, which patsy evaluates."""

    def __init__(self, table_adapter: TableAdapter, factor_info: FactorInfo) -> None:
        expression = factor_info.factor.name()
        super().__init__(table_adapter, find_formula_columns(expression, table_adapter.column_names))
        self._factor_info = factor_info
        self.is_volatile = _references_user_names(expression, table_adapter.column_names)

    def _compute_cells(self, query: Query, row_indices: IntArray) -> np.ndarray:
        import patsy

        info = self._factor_info
        X = self._build_cells(query, row_indices)
        try:
            values = info.factor.eval(info.state, X)
        except patsy.PatsyError as error:
            raise UnsupportedModelError(f"its formula fails on some rows ({error.message})") from None
        if info.type == "numerical":
            return np.asarray(values, dtype=float).reshape(len(X), info.num_columns)
        if hasattr(values, "contrast"):  # C() wraps its argument.
            values = values.data
        return _encode_categories(pd.Series(values), info.categories)


class WholeFormulaFactor(DesignFactor):
    """The whole design matrix of ``results``, for a formula that patsy did not read."""

    def __init__(self, table_adapter: TableAdapter, results: Estimator) -> None:
        super().__init__(table_adapter, find_formula_columns(str(results.model.formula), table_adapter.column_names))
        self._results = results

    def _compute_cells(self, query: Query, row_indices: IntArray) -> np.ndarray:
        return build_design_matrix(self._results, self._build_cells(query, row_indices))


def create_patsy_factor(table_adapter: TableAdapter, factor_info: FactorInfo) -> DesignFactor:
    expression = factor_info.factor.name()
    if expression.isidentifier() and expression in table_adapter.column_names:
        return ColumnFactor(table_adapter, table_adapter.column_names.index(expression), factor_info.categories)
    return ExpressionFactor(table_adapter, factor_info)


def _encode_categories(values: Any, categories: tuple[Hashable, ...]) -> IntArray:
    """Return the index in ``categories`` of each of ``values``, or -1 for a missing one."""
    codes, distinct_values = pd.factorize(values)
    index_by_category = {category: index for index, category in enumerate(categories)}
    unknown_values = [value for value in distinct_values if value not in index_by_category]
    if unknown_values:
        raise UnsupportedModelError(f"its formula has no category {unknown_values[0]!r}")
    return np.array([*(index_by_category[value] for value in distinct_values), -1])[codes]


def _references_user_names(expression: str, column_names: list[Hashable]) -> bool:
    """Return whether ``expression`` references anything other than columns, numpy and patsy's built-ins."""
    import patsy.builtins

    identifiers = re.findall(_IDENTIFIER_PATTERN, re.sub(_STRING_LITERAL_PATTERN, "", expression))
    return not set(identifiers) <= {*map(str, column_names), *patsy.builtins.__all__, "np"}
