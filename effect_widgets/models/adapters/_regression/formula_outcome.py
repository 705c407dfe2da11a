"""The outcome that the left side of a formula defines, as a function of the columns that a user passes."""

import ast
import re
import warnings
from collections.abc import Callable, Container, Hashable, Iterable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.data.tables.adapters import TableAdapter

type MatrixBuilder = Callable[[pd.DataFrame], FloatArray]
"""A function from a table to the columns of one side of a formula, of shape (rows, columns)."""

_QUOTED_NAME_PATTERN = r"""Q\((?:'([^']*)'|"([^"]*)")\)|`([^`]*)`"""
_PLAIN_COLUMN_PATTERN = rf"(?:C\(\s*)?(?:[^\W\d]\w*|{_QUOTED_NAME_PATTERN})(?:\s*(?:,.*)?\))?"
_TABLE_REFERENCE_PATTERN = r"""(?<![\w.'"`])([^\W\d]\w*)(?:\.(\w+)\b(?!\()|\[['"]([^'"]*)['"]\])"""
_KOLMOGOROV_CRITICAL_VALUE = 1.63
"""The critical value of the two-sample Kolmogorov-Smirnov test at the 1% level."""


def get_left_side(formula: str) -> str:
    """Return the text before the tilde of ``formula``, or "" if it has none."""
    left_side, tilde, _ = formula.partition("~")
    if tilde:
        return left_side.strip()
    return ""


def remove_table_prefixes(expression: str, column_names: Container[Hashable]) -> str:
    """Replace each ``df.wage`` or ``df["wage"]`` in ``expression`` by the column, so that it reads any table."""

    def replace_reference(match: re.Match[str]) -> str:
        name = match[2] or match[3]
        if match[1] in column_names or name not in column_names:
            return match[0]
        return f"Q({name!r})"

    return re.sub(_TABLE_REFERENCE_PATTERN, replace_reference, expression)


def is_plain_column(expression: str) -> bool:
    """Return whether ``expression`` is one column, which may be quoted or marked as categorical."""
    return re.fullmatch(_PLAIN_COLUMN_PATTERN, expression) is not None


def format_outcome_name(expression: str) -> str:
    """Return ``expression`` without the quoting of its columns and the prefix of numpy's functions."""
    unquoted = re.sub(_QUOTED_NAME_PATTERN, lambda match: match[match.lastindex or 0], expression)
    return re.sub(r"\b(np|numpy)\.", "", unquoted)


def find_variable_names(expression: str, column_names: Iterable[Hashable]) -> list[Hashable]:
    """Return those of ``column_names`` that ``expression`` reads."""
    names = {match[match.lastindex or 0] for match in re.finditer(_QUOTED_NAME_PATTERN, expression)}
    with suppress(SyntaxError):
        nodes = list(ast.walk(ast.parse(re.sub(_QUOTED_NAME_PATTERN, "_", expression))))
        functions = [node.func for node in nodes if isinstance(node, ast.Call)]
        names |= {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}
    return [name for name in column_names if name in names]


def create_matrix_builder(specification: Estimator) -> MatrixBuilder:
    """Return the builder for patsy's ``DesignInfo`` or formulaic's ``ModelSpec``. Missing numbers give NaN."""
    if hasattr(specification, "get_model_matrix"):
        return lambda frame: _convert_to_dense(specification.get_model_matrix(frame, na_action="ignore"))
    import patsy

    keep_missing = patsy.NAAction(NA_types=[])
    return lambda frame: np.asarray(patsy.build_design_matrices([specification], frame, NA_action=keep_missing)[0])


def _convert_to_dense(matrix: Estimator) -> FloatArray:
    if hasattr(matrix, "toarray"):
        matrix = matrix.toarray()
    return np.asarray(matrix, dtype=float)


def parse_left_side(expression: str, frame: pd.DataFrame, uses_patsy: bool) -> Estimator:
    """Return the specification of ``expression`` on ``frame``, or None if it needs the user's own namespace."""
    namespace = {"np": np, "numpy": np, "pd": pd}
    with suppress(Exception), np.errstate(all="ignore"):
        if uses_patsy:
            import patsy

            return patsy.dmatrix(f"0 + {expression}", frame, patsy.EvalEnvironment([namespace])).design_info
        import formulaic

        return formulaic.model_matrix(f"0 + {expression}", frame, context=namespace).model_spec
    return None


class FormulaOutcome:
    """The left side of a formula, with its ``variables`` and the resulting ``matrix`` on the training rows.

    The matrix has one column, one for each of ``class_labels``, or else successes and failures. ``specification``
    evaluates it on other rows. That is used only if it reproduces ``matrix`` on parts of the training rows, which an
    expression such as ``y / y.max()`` does not.
    """

    def __init__(
        self,
        variables: pd.DataFrame,
        matrix: FloatArray,
        specification: Estimator,
        class_labels: list[Hashable] | None,
    ) -> None:
        self.variables = variables
        self.matrix = matrix
        self.class_labels = class_labels
        self.has_trials = matrix.shape[1] == 2 and class_labels is None
        self._specification = specification

    @cached_property
    def values(self) -> pd.Series:
        """The outcome of each training row."""
        return self.convert_matrix(self.matrix)

    def convert_matrix(self, matrix: FloatArray) -> pd.Series:
        """Convert each row of ``matrix`` to one outcome: a number, a proportion or a class label."""
        if self.has_trials:
            with np.errstate(all="ignore"):
                return pd.Series(matrix[:, 0] / matrix.sum(axis=1))
        if self.class_labels is None or matrix.shape[1] == 1:
            return pd.Series(matrix[:, 0])
        return pd.Series(np.asarray(self.class_labels)[matrix.argmax(axis=1)]).where(~np.isnan(matrix[:, 0]))

    def list_forms(self) -> list[pd.Series]:
        """Return each column of the training rows that a user may pass as y."""
        forms = [self.values, *(column for _, column in self.variables.items())]
        if self.matrix.shape[1] > 1:
            forms += map(pd.Series, self.matrix.T)
        if self.has_trials:
            forms.append(pd.Series(self.matrix.sum(axis=1)))
        return forms

    def _evaluate(self, frame: pd.DataFrame) -> FloatArray:
        """Return the matrix for the rows of ``frame``, with NaN where a variable is missing or out of the domain."""
        matrix = np.full((len(frame), self.matrix.shape[1]), np.nan)
        is_complete = frame.notna().all(axis=1).to_numpy()
        if is_complete.any():
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                matrix[is_complete] = create_matrix_builder(self._specification)(frame[is_complete])
        return matrix

    @cached_property
    def _is_evaluable(self) -> bool:
        if self._specification is None or not self.variables.shape[1]:
            return False
        # The low rows and the high rows, in reverse order, each have other statistics and neighbors than all rows.
        keys = self.variables.iloc[:, 0]
        if keys.dtype.kind not in "iuf":
            keys = pd.Series(pd.factorize(keys)[0])
        is_high = (keys > keys.mean()).to_numpy(bool, na_value=False)
        parts = [np.flatnonzero(mask)[::-1] for mask in (is_high, ~is_high) if mask.any()]
        try:
            return all(_are_close(self._evaluate(self.variables.iloc[part]), self.matrix[part]) for part in parts)
        except Exception:  # It may read an array of the user's, which has the length of the training data.
            return False

    def evaluate_rows(self, table_adapter: TableAdapter, y: pd.DataFrame | None) -> FloatArray | None:
        """Return the matrix from the variables in ``y`` and in the table, or None if that is not possible."""
        frame = select_variables(self.variables.columns, table_adapter, y)
        if frame is None or not self._is_evaluable:
            return None
        return self._evaluate(frame)

    @cached_property
    def transform(self) -> Callable[[FloatArray], FloatArray] | None:
        """The elementwise function from the only variable to a numeric outcome, if there is one."""
        if self.variables.shape[1] != 1 or self.matrix.shape[1] != 1 or self.class_labels is not None:
            return None
        variable = self.variables.iloc[:, 0]
        if variable.dtype.kind not in "biuf":
            return None
        if self._is_evaluable:
            return self._evaluate_values
        return _fit_elementwise_function(variable.to_numpy(float), self.matrix[:, 0])

    def _evaluate_values(self, values: FloatArray) -> FloatArray:
        frame = pd.DataFrame({self.variables.columns[0]: np.ravel(values)})
        return self._evaluate(frame).reshape(np.shape(values))

    def is_transformed(self, y: pd.Series, variable_name: Hashable) -> bool | None:
        """Return whether ``y`` holds the outcome rather than the variable ``variable_name``, or None if unclear."""
        variable = self.variables[variable_name]
        if all(column.dtype.kind in "biuf" for column in (y, variable, self.values)):
            samples = (column.to_numpy(float, na_value=np.nan) for column in (y, variable, self.values))
            return _is_closer_to_outcome(*samples)
        y = y.dropna()
        return bool(y.isin(self.values).all() or (y.dtype.kind in "biuf" and variable.dtype.kind not in "biuf"))


def select_variables(
    names: Iterable[Hashable], table_adapter: TableAdapter, y: pd.DataFrame | None
) -> pd.DataFrame | None:
    """Return the columns ``names`` from ``y`` or else from the table, or None if one is in neither."""
    columns = {}
    for name in names:
        if y is not None and name in y.columns:
            columns[name] = y[name]
        elif name in table_adapter.column_names:
            columns[name] = table_adapter.get_column(table_adapter.column_names.index(name))
        else:
            return None
    return pd.DataFrame(columns)


def _is_closer_to_outcome(y: FloatArray, variable: FloatArray, outcome: FloatArray) -> bool | None:
    """Return whether ``y`` is a sample of ``outcome`` rather than of ``variable``, or None if that is unclear."""
    if np.array_equal(y, variable):
        return False
    if np.array_equal(y, outcome):
        return True
    y, variable, outcome = (np.sort(values[np.isfinite(values)]) for values in (y, variable, outcome))
    if not len(y):
        return None
    has_outcome_values = contains_values(outcome, y)
    if has_outcome_values != contains_values(variable, y):
        return has_outcome_values
    outcome_distance = _compute_distribution_distance(outcome, y)
    variable_distance = _compute_distribution_distance(variable, y)
    noise = _KOLMOGOROV_CRITICAL_VALUE * np.sqrt(1 / len(y) + 1 / len(outcome))
    if max(outcome_distance, variable_distance) < max(noise, 2 * min(outcome_distance, variable_distance)):
        return None
    return outcome_distance < variable_distance


def _are_close(actual: FloatArray, expected: FloatArray) -> bool:
    tolerance = 1e-6 * np.std(expected)  # The variables may be float32.
    return np.allclose(actual, expected, rtol=1e-6, atol=tolerance, equal_nan=True)


def _fit_elementwise_function(variable: FloatArray, outcome: FloatArray) -> Callable[[FloatArray], FloatArray] | None:
    """Return the line or else the lookup table that maps ``variable`` to ``outcome``, or None if neither does."""
    inputs, first_indices, codes = np.unique(variable, return_index=True, return_inverse=True)
    outputs = outcome[first_indices]
    # Distinct inputs map to anything, so only a monotonic table shows that the outcome is a function of them.
    steps = np.diff(outputs)
    if not _are_close(outputs[codes], outcome) or (np.any(steps < 0) and np.any(steps > 0)):
        return None
    if len(inputs) > 2:
        slope = (outputs[-1] - outputs[0]) / (inputs[-1] - inputs[0])
        if _are_close(outputs[0] + slope * (inputs - inputs[0]), outputs):
            return lambda y: outputs[0] + slope * (y - inputs[0])

    def get_mapped_values(y: FloatArray) -> FloatArray:
        indices = np.minimum(np.searchsorted(inputs, y), len(inputs) - 1)
        return np.where(inputs[indices] == y, outputs[indices], np.nan)

    return get_mapped_values


def contains_values(sorted_values: FloatArray, candidates: FloatArray) -> bool:
    """Return whether each of ``candidates`` is in ``sorted_values``, to within rounding."""
    tolerance = 1e-12 * np.abs(candidates)
    lower_indices = np.searchsorted(sorted_values, candidates - tolerance)
    return bool(np.all(np.searchsorted(sorted_values, candidates + tolerance, side="right") > lower_indices))


def _compute_distribution_distance(first: FloatArray, second: FloatArray) -> float:
    """Return the Kolmogorov-Smirnov statistic of two sorted samples."""
    points = np.concatenate([first, second])
    first_fractions = np.searchsorted(first, points, side="right") / len(first)
    second_fractions = np.searchsorted(second, points, side="right") / len(second)
    return float(np.abs(first_fractions - second_fractions).max())
