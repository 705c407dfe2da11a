"""The engine for scikit-learn's multi-layer perceptrons.

The first layer is computed once per row, and the other layers in blocks that fit in the CPU cache.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.prediction.cost_model import CostModel
from effect_widgets.prediction.engines.matrix_engine import MatrixEngine
from effect_widgets.prediction.engines.preprocessing.preprocessor import ColumnwisePreprocessor, require_finite_values
from effect_widgets.prediction.engines.protocol import Query

_VALUES_PER_BLOCK = 2**15
_MIN_ROWS_PER_BLOCK = 64
_IN_PLACE_ACTIVATIONS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "relu": lambda values: np.maximum(values, 0, out=values),
    "tanh": lambda values: np.tanh(values, out=values),
    "logistic": lambda values: expit(values, out=values),
    "identity": np.asarray,
}


class PerceptronEngine(MatrixEngine):
    """An engine that evaluates a network's weights, after column-wise ``steps``.

    The input of the first hidden layer is the sum of a row term, from the columns that are not edited, and a point
    term, from those that are.
    """

    name = "network"

    def __init__(self, table_adapter: TableAdapter, steps: list[Estimator], model: Estimator) -> None:
        super().__init__(ColumnwisePreprocessor(table_adapter, steps), model.n_outputs_)
        self._layers = [
            (weights.astype(float), biases.astype(float))
            for weights, biases in zip(model.coefs_, model.intercepts_, strict=True)
        ]
        self._activation = model.activation
        self._matrix = require_finite_values(self.preprocessor.build_dense_matrix())
        max_layer_width = max(len(biases) for _, biases in self._layers)
        self._rows_per_block = max(_VALUES_PER_BLOCK // max_layer_width, _MIN_ROWS_PER_BLOCK)
        self.tolerance = 1e-5 if model.coefs_[0].dtype == np.float32 else 1e-9
        weight_count = sum(weights.size for weights, _ in self._layers)
        self.cost_model = CostModel(cell_count=10_000, seconds=2e-4 + 1e-6 * weight_count)

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        (first_weights, first_biases), (second_weights, second_biases), *later_layers = self._layers
        edited_columns, points = self.preprocessor.transform_query_points(query)
        point_terms = first_weights[edited_columns].T @ require_finite_values(points)
        row_weights = first_weights.copy()
        row_weights[edited_columns] = 0
        # max(a + b, 0) = max(a, −b) + b, so with ReLU the point term b moves into the second layer's biases.
        is_relu = self._activation == "relu"
        folded_terms = point_terms if is_relu else 0 * point_terms
        biases_by_point = second_biases[:, None] + second_weights.T @ folded_terms
        activate = _IN_PLACE_ACTIVATIONS[self._activation]
        for start in range(0, len(row_indices), self._rows_per_block):
            block = slice(start, start + self._rows_per_block)
            row_terms = row_weights.T @ self._matrix[row_indices[block]].T + first_biases[:, None]
            point_indices = query.select_rows(block).point_indices_per_row
            hidden = np.empty_like(row_terms)
            for slot in range(query.slot_count):
                if point_indices is None:
                    slot_points = slice(slot, slot + 1)
                else:
                    slot_points = point_indices[slot]
                if is_relu:
                    np.maximum(row_terms, -point_terms[:, slot_points], out=hidden)
                else:
                    activate(np.add(row_terms, point_terms[:, slot_points], out=hidden))
                values = second_weights.T @ hidden + biases_by_point[:, slot_points]
                for weights, biases in later_layers:
                    values = weights.T @ activate(values) + biases[:, None]
                out[:, slot, block] = values
        self.link_function(out)
