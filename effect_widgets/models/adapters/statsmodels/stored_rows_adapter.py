"""The base class for fits that store their training rows, against which a table's rows and outcomes are verified."""

from collections.abc import Callable, Hashable
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters._regression.expression_outcome import (
    ExpressionOutcomeAdapter,
    OutcomeExpression,
    parse_outcome_expression,
)
from effect_widgets.models.adapters._regression.formula_outcome import FormulaOutcome, is_plain_column
from effect_widgets.models.adapters._regression.training_rows import TrainingRows
from effect_widgets.models.adapters.statsmodels import stored_data
from effect_widgets.validation import format_list

_outcome_cache: WeakKeyDictionary[Estimator, FormulaOutcome | None] = WeakKeyDictionary()
"""The outcome of each model, whose training data does not change."""


class StoredRowsAdapter(ExpressionOutcomeAdapter):
    """A results object whose ``model`` holds the training data, and its outcome for any rows."""

    is_library_model = True
    declares_output_kind = True

    @property
    def _model(self) -> Estimator:
        # A user's function may reference any object of the library.
        return getattr(self.estimator, "model", self.estimator)

    def get_class_name(self) -> str:
        return type(self._model).__name__

    def _get_outcome_expression(self) -> str:
        """Return the left side of the formula, or "" if there is none."""
        return stored_data.get_outcome_expression(self._model)

    def _read_outcome(self) -> FormulaOutcome | None:
        """Read the outcome of the training rows, or return None if they are not stored."""
        raise NotImplementedError

    def _read_training_rows(self, table_adapter: TableAdapter) -> TrainingRows:
        """Read the training rows. Columns without names get those of ``table_adapter``."""
        raise NotImplementedError

    def _get_outcome(self) -> FormulaOutcome | None:
        if self._model not in _outcome_cache:
            _outcome_cache[self._model] = self._read_outcome()
        return _outcome_cache[self._model]

    def _get_computed_outcome(self) -> FormulaOutcome | None:
        """Return the outcome if the formula computes it from at least one stored column."""
        expression = self._get_outcome_expression()
        if not expression or is_plain_column(expression):
            return None
        outcome = self._get_outcome()
        if outcome is None or not outcome.variables.shape[1] or self._has_several_outcomes():
            return None
        return outcome

    def _has_several_outcomes(self) -> bool:
        """Return whether the left side of the formula lists outcomes that each have an output."""
        return False

    def _read_outcome_expression(self) -> OutcomeExpression | None:
        """Parse the left side of the formula if its columns are not stored, as after ``remove_data``."""
        expression = self._get_outcome_expression()
        names = getattr(self._model, "endog_names", None)
        if not expression or is_plain_column(expression) or isinstance(names, list) or self._get_computed_outcome():
            return None
        return parse_outcome_expression(expression, None)

    def _has_trials(self) -> bool:
        """Return whether the outcome was given as successes and failures."""
        return False

    def find_training_row_indices(self, table_adapter: TableAdapter, y: pd.DataFrame | None = None) -> IntArray | None:
        """Return the index of each row among the fitted rows, or -1 if the fit dropped it. None for other rows."""
        return self._read_training_rows(table_adapter).match_rows(table_adapter, y)

    def get_outcome_transform(self) -> Callable[[FloatArray], FloatArray] | None:
        outcome = self._get_computed_outcome()
        if outcome is None:
            return super().get_outcome_transform()
        return outcome.transform

    def is_outcome_transformed(self, y: FloatArray) -> bool | None:
        outcome = self._get_computed_outcome()
        if outcome is None or outcome.transform is None:
            return None
        return outcome.is_transformed(pd.Series(y), outcome.variables.columns[0])

    def has_composite_outcome(self) -> bool:
        if self._has_trials():
            return True
        outcome = self._get_computed_outcome()
        if outcome is None:
            return super().has_composite_outcome()
        return outcome.transform is None

    def compute_composite_outcome(self, table_adapter: TableAdapter, y: pd.DataFrame) -> pd.Series:
        outcome = self._get_outcome()
        if outcome is None or self._read_outcome_expression():
            return super().compute_composite_outcome(table_adapter, y)
        row_indices = self.find_training_row_indices(table_adapter, y)
        if row_indices is not None:
            values = outcome.values.iloc[row_indices].reset_index(drop=True)
            return values.where((row_indices >= 0) & y.notna().all(axis=1))
        if y.shape[1] == 1 and _is_outcome_column(outcome, y.iloc[:, 0]):
            return y.iloc[:, 0]
        matrix = self._evaluate_outcome(table_adapter, y)
        if matrix is None:
            raise ValueError(self._format_outcome_error(outcome))
        return outcome.convert_matrix(matrix)

    def _evaluate_outcome(self, table_adapter: TableAdapter, y: pd.DataFrame | None) -> FloatArray | None:
        """Return the outcome's matrix for any rows, or None if the table and ``y`` do not determine it."""
        outcome = self._get_outcome()
        assert outcome is not None
        if y is not None and y.shape[1] == 1:
            if _is_outcome_column(outcome, y.iloc[:, 0]):
                return outcome.evaluate_rows(table_adapter, None)
            y = _rename_to_absent_variable(outcome, table_adapter, y)
        if outcome.has_trials and y is not None and y.shape[1] == 2:
            names = self._get_outcome_column_names()
            if set(y.columns) == set(names):
                return y[names].to_numpy(float, na_value=np.nan)
            if not any(isinstance(name, str) for name in y.columns):
                return y.to_numpy(float, na_value=np.nan)
        return outcome.evaluate_rows(table_adapter, y)

    def _get_outcome_column_names(self) -> list[Hashable]:
        """Return the names of the columns of the outcome's matrix."""
        return []

    def _format_outcome_error(self, outcome: FormulaOutcome) -> str:
        if outcome.has_trials:
            return (
                "The model predicts the probability of a success, but y does not give each row's successes and trials. "
                "Pass y as an array of two columns: the successes and the failures."
            )
        return (
            f"The model was fitted to {self._get_outcome_expression()}, which cannot be computed for these rows from "
            f"{format_list(outcome.variables.columns)} in X and y. Pass the values of that expression as y."
        )


def _is_outcome_column(outcome: FormulaOutcome, y: pd.Series) -> bool:
    """Return whether ``y`` holds the outcome itself, rather than one of the variables that it is computed from."""
    if outcome.has_trials and not pd.to_numeric(y, errors="coerce").dropna().between(0, 1).all():
        return False
    if y.name in outcome.variables.columns:  # That is not proof, as a Series keeps its name through arithmetic.
        return outcome.is_transformed(y, y.name) is True
    return all(outcome.is_transformed(y, name) is not False for name in outcome.variables.columns)


def _rename_to_absent_variable(outcome: FormulaOutcome, table_adapter: TableAdapter, y: pd.DataFrame) -> pd.DataFrame:
    """Give the only column of ``y`` the name of the only variable of ``outcome`` that the table lacks, if any."""
    absent_names = [name for name in outcome.variables.columns if name not in table_adapter.column_names]
    if len(absent_names) == 1 and y.columns[0] not in outcome.variables.columns:
        return y.set_axis(absent_names, axis=1)
    return y
