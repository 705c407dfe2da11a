"""The arithmetic of scalers and imputers, applied directly: on a grid, scikit-learn's validation costs far more.

The operations are scikit-learn's own, in the same order, so in float64 the results are identical bit for bit.
"""

from collections.abc import Callable

import numpy as np

from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.models.column_tracing import ColumnTracer
from effect_widgets.models.libraries import get_final_estimator, is_library_class
from effect_widgets.prediction.engines.preprocessing.columnwise import trace_source_columns

type Operation = Callable[[FloatArray, float], FloatArray]
type ColumnOperations = tuple[tuple[Operation, float], ...]
"""The operations, each with its operand, that map the values of an input column to those of one output column."""
type OperationsByColumn = list[ColumnOperations | None]
"""The operations of each column, or None for a column whose arithmetic cannot be reproduced exactly."""


def apply_column_operations(operations: ColumnOperations, values: FloatArray) -> FloatArray:
    for operation, operand in operations:
        values = operation(values, operand)
    return values


def trace_column_operations(steps: list[Estimator], input_operations: OperationsByColumn) -> OperationsByColumn:
    """Return the operations of each output of the column-wise ``steps``, given those of each input."""
    return _OperationTracer().trace_steps(steps, input_operations)


def _fill_missing(values: FloatArray, fill_value: float) -> FloatArray:
    return np.where(np.isnan(values), fill_value, values)


def _is_plain_imputer(step: Estimator) -> bool:
    """Return whether ``step`` only replaces NaN with a float64 in every column, and adds or drops no column."""
    if not is_library_class(step, "SimpleImputer") or step.missing_values is not np.nan or step.add_indicator:
        return False
    # Newer releases cast the fill values to the dtype of the training data.
    is_float64 = step.statistics_.dtype == getattr(step, "_fill_dtype", np.float64) == np.float64
    return is_float64 and not np.isnan(step.statistics_).any()


def _list_step_operations(step: Estimator) -> list[tuple[Operation, FloatArray | None]] | None:
    """Return the operations of ``step``, or None if it is unsupported.

    Each operation has an array with one operand per column, or None if the operation is disabled.
    """
    if is_library_class(step, "StandardScaler"):
        return [(np.subtract, step.mean_ if step.with_mean else None), (np.divide, step.scale_)]
    if is_library_class(step, "RobustScaler"):
        return [(np.subtract, step.center_), (np.divide, step.scale_)]
    if is_library_class(step, "MinMaxScaler") and not step.clip:
        return [(np.multiply, step.scale_), (np.add, step.min_)]
    if _is_plain_imputer(step):
        return [(_fill_missing, step.statistics_)]
    return None


def _mark_outputs_unsupported(step: Estimator, input_count: int) -> OperationsByColumn:
    return [None] * len(trace_source_columns(step, np.arange(input_count)))


class _OperationTracer(ColumnTracer[OperationsByColumn]):
    """A tracer that appends the operations of each step to those of each column."""

    def trace_leaf(self, step: Estimator, columns: OperationsByColumn) -> OperationsByColumn:
        step_operations = _list_step_operations(step)
        if step_operations is None:
            return _mark_outputs_unsupported(step, len(columns))
        outputs = list(columns)
        for operation, operands in step_operations:
            if operands is not None:
                outputs = [
                    None if operations is None else (*operations, (operation, float(operands[index])))
                    for index, operations in enumerate(outputs)
                ]
        return outputs

    def select_columns(self, columns: OperationsByColumn, indices: list[int]) -> OperationsByColumn:
        return [columns[index] for index in indices]

    def concatenate_columns(self, parts: list[OperationsByColumn]) -> OperationsByColumn:
        return [operations for part in parts for operations in part]

    def prepare_next_input(self, previous_step: Estimator, columns: OperationsByColumn) -> OperationsByColumn:
        # On a sparse matrix, scalers multiply by a reciprocal, which rounds differently.
        if getattr(get_final_estimator(previous_step), "sparse_output_", False):
            return [None] * len(columns)
        return columns

    def trace_column_transformer(self, step: Estimator, columns: OperationsByColumn) -> OperationsByColumn:
        if step.transformer_weights:
            return _mark_outputs_unsupported(step, len(columns))
        return super().trace_column_transformer(step, columns)

    def trace_feature_union(self, step: Estimator, columns: OperationsByColumn) -> OperationsByColumn:
        return _mark_outputs_unsupported(step, len(columns))
