"""Validation that a row's prediction does not depend on the other rows in the batch, which every method assumes."""

from collections.abc import Callable

import numpy as np

from effect_widgets._typing import FloatArray, IntArray, NativeTable
from effect_widgets.data.batch_dependence import BatchDependenceCheck, RowFunction
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.callable_model import CallableModel

type TableFunction = Callable[[NativeTable], FloatArray]
"""A function from a table to predictions of shape (outputs, rows)."""

ROW_INDEPENDENCE_HINT = (
    "If it calls pd.get_dummies, give X's text columns the category dtype, or pass that step as transform=. Compute "
    "any ranks or lags beforehand, as columns of X, and any means or quantiles as constants."
)


def select_rows(inputs: TableAdapter, row_indices: IntArray) -> NativeTable:
    """Return a new table of the rows ``row_indices``, which may repeat, as the model receives them."""
    return inputs.build_edited_table(row_indices, {}, np.zeros_like(row_indices))


def require_row_independence(
    model: CallableModel, inputs: TableAdapter, row_indices: IntArray, predict_rows: RowFunction
) -> TableFunction:
    """Return a function that predicts any batch of ``inputs``. Raise ValueError if the batch affects a prediction.

    ``model`` was created on the rows ``row_indices``.
    """
    check = BatchDependenceCheck(inputs, row_indices, model.validation_predictions, predict_rows)
    symptom = check.find_symptom()
    if symptom:
        raise ValueError(f"The model does not predict each row independently: {symptom}. {ROW_INDEPENDENCE_HINT}")
    if check.needs_padding:
        return _PaddedFunction(model, inputs.select_subset(row_indices, range(len(inputs.column_names))))
    return model


class _PaddedFunction:
    """A function that raises on one row or on a constant column, called with the rows of ``padding`` appended."""

    def __init__(self, predict_table: TableFunction, padding: TableAdapter) -> None:
        self._predict_table = predict_table
        self._padding = padding

    def __call__(self, X: NativeTable) -> FloatArray:
        padded_table = self._padding.concatenate_tables([X, self._padding.copy_table()])
        return self._predict_table(padded_table)[:, : X.shape[0]]
