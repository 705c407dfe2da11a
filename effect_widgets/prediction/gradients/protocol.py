"""The interface of the gradient engines, and the weighted sums that they return."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.models.callable_model import ModelOutput
from effect_widgets.prediction.engines.protocol import Query


class WeightedRows(NamedTuple):
    """Rows of the table, each with its weight and its group."""

    row_indices: IntArray
    weights: FloatArray
    group_indices: IntArray
    group_count: int

    def select_rows(self, row_slice: slice) -> "WeightedRows":
        return WeightedRows(
            self.row_indices[row_slice], self.weights[row_slice], self.group_indices[row_slice], self.group_count
        )

    def sum_by_group(self, cell_factors: FloatArray, values: FloatArray) -> FloatArray:
        """Return the weighted sum in each group of ``cell_factors`` times ``values``, of shape (slots, groups, k).

        ``cell_factors`` has shape (slots, rows). ``values`` has shape (rows, k), or (slots, rows, k).
        """
        cell_weights = cell_factors * self.weights
        if self.group_count == 1 and values.ndim == 2:
            return (cell_weights @ values)[:, None]
        if self.group_count == 1:
            return cell_weights[:, None] @ values
        slot_count, row_count = cell_weights.shape
        sum_indices = np.arange(slot_count)[:, None] * self.group_count + self.group_indices
        flat_values = values.reshape(-1, values.shape[-1])
        value_indices = np.arange(slot_count * row_count) % len(flat_values)
        matrix = sparse.coo_array(
            (cell_weights.ravel(), (sum_indices.ravel(), value_indices)),
            shape=(slot_count * self.group_count, len(flat_values)),
        )
        return (matrix @ flat_values).reshape(slot_count, self.group_count, -1)


class GradientEngine(Protocol):
    """An algorithm for the gradients of one fit on one table."""

    parameter_count: int
    """The number of leading parameters on which the predictions depend."""

    def sum_gradients(self, query: Query, rows: WeightedRows, output: ModelOutput) -> FloatArray:
        """Return the weighted sum of the gradients of ``output`` by group, of shape (slots, groups, parameters)."""

    def compute_rows_per_batch(self, query: Query) -> int:
        """Return the preferred number of rows for one call of ``sum_gradients``."""
