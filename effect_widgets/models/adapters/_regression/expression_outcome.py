"""The outcome of a formula in a library that does not store the columns from which it was computed."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters._base import ModelAdapter
from effect_widgets.models.adapters._regression.expressions import (
    FORMULAIC_FUNCTION_NAMES,
    evaluate_expression,
    find_elementwise_variables,
)
from effect_widgets.models.adapters._regression.formula_outcome import (
    MatrixBuilder,
    contains_values,
    format_outcome_name,
    is_plain_column,
    select_variables,
)


@dataclass(frozen=True, eq=False)
class OutcomeExpression:
    """The left side of a formula."""

    text: str
    variable_names: list[str]
    build_matrix: MatrixBuilder | None
    """The function that evaluates it, or None if the fit did not keep the state or the namespace that it needs."""
    training_values: FloatArray | None = None

    @property
    def is_elementwise(self) -> bool:
        """Whether it is a known function of one column."""
        return len(self.variable_names) == 1 and self.build_matrix is not None

    def evaluate_frame(self, frame: pd.DataFrame) -> FloatArray:
        assert self.build_matrix is not None
        with np.errstate(all="ignore"):
            return self.build_matrix(frame).ravel()

    def evaluate_values(self, values: FloatArray) -> FloatArray:
        """Evaluate an elementwise expression."""
        return self.evaluate_frame(pd.DataFrame({self.variable_names[0]: np.ravel(values)})).reshape(np.shape(values))

    def has_training_values(self, values: FloatArray) -> bool:
        """Return whether the finite ``values`` are all known to be outcomes of training rows."""
        values = values[np.isfinite(values)]
        if self.training_values is None or not len(values):
            return False
        return contains_values(np.sort(self.training_values), values)


def parse_outcome_expression(text: str, training_values: FloatArray | None) -> OutcomeExpression:
    """Parse the left side of a formula, which can be evaluated only if it has no state."""
    names = find_elementwise_variables(text, FORMULAIC_FUNCTION_NAMES)
    if names is None:
        return OutcomeExpression(text, re.findall(r"\w+", text), None, training_values)
    return OutcomeExpression(text, names, partial(evaluate_expression, text), training_values)


class ExpressionOutcomeAdapter(ModelAdapter):
    """An adapter whose outcome may be an ``OutcomeExpression``."""

    def _read_outcome_expression(self) -> OutcomeExpression | None:
        """Read the left side of the formula, or return None if there is none."""
        raise NotImplementedError

    def _read_computed_outcome(self) -> OutcomeExpression | None:
        expression = self._read_outcome_expression()
        if expression is None or is_plain_column(expression.text):
            return None
        return expression

    def is_equivalent_to_predict_method(self) -> bool:
        # The outputs of a classifier are not the columns that predict returns.
        return self.get_refusal_message() is None and self.get_class_labels() is None

    def get_outcome_name(self) -> str:
        expression = self._read_outcome_expression()
        if expression is None:
            return ""
        return format_outcome_name(expression.text)

    def get_outcome_transform(self) -> Callable[[FloatArray], FloatArray] | None:
        expression = self._read_computed_outcome()
        if expression is None or not expression.is_elementwise:
            return None
        return expression.evaluate_values

    def is_outcome_transformed(self, y: FloatArray) -> bool | None:
        expression = self._read_computed_outcome()
        if expression is None or not expression.is_elementwise:
            return None
        is_outcome = expression.has_training_values(y)
        if is_outcome == expression.has_training_values(expression.evaluate_values(y)):
            return None
        return is_outcome

    def has_composite_outcome(self) -> bool:
        expression = self._read_computed_outcome()
        return expression is not None and not expression.is_elementwise

    def compute_composite_outcome(self, table_adapter: TableAdapter, y: pd.DataFrame) -> pd.Series:
        expression = self._read_computed_outcome()
        assert expression is not None
        if y.shape[1] == 1:
            column = y.iloc[:, 0]
            is_outcome = expression.has_training_values(column.to_numpy(float, na_value=np.nan))
            if is_outcome or column.name not in expression.variable_names:
                return column
        frame = select_variables(expression.variable_names, table_adapter, y)
        if frame is None or expression.build_matrix is None:
            raise ValueError(
                f"The model was fitted to {expression.text}, which cannot be computed from X and y. Pass the values "
                "of that expression as y, in an array."
            )
        return pd.Series(expression.evaluate_frame(frame))
