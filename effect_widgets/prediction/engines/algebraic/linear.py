"""The engine for linear models and GLMs. A score is the sum of the unedited columns' terms and the point's terms."""

import numpy as np
from scipy import sparse

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters import create_adapter
from effect_widgets.prediction.engines.link_functions import apply_identity_link
from effect_widgets.prediction.engines.matrix_engine import MatrixEngine
from effect_widgets.prediction.engines.preprocessing.affine import fold_affine_steps, require_affine_steps
from effect_widgets.prediction.engines.preprocessing.preprocessor import (
    ColumnwisePreprocessor,
    require_finite_values,
    to_dense_array,
)
from effect_widgets.prediction.engines.protocol import Query, UnsupportedModelError

_SINGLE_PRECISION_TOLERANCE = 1e-5
_FOLDED_STEPS_TOLERANCE = 1e-8


class LinearEngine(MatrixEngine):
    """An engine for a linear ``estimator`` that follows ``columnwise_steps`` and then affine ``mixing_steps``."""

    name = "linear"

    def __init__(
        self,
        table_adapter: TableAdapter,
        columnwise_steps: list[Estimator],
        mixing_steps: list[Estimator],
        estimator: Estimator,
    ) -> None:
        require_affine_steps(mixing_steps)
        preprocessor = ColumnwisePreprocessor(table_adapter, columnwise_steps)
        adapter = create_adapter(estimator)
        self._coefficients, self._intercepts = adapter.get_linear_parameters(len(preprocessor.source_columns))
        super().__init__(preprocessor, len(self._coefficients))
        first_row = preprocessor.transformed_first_row
        if sparse.issparse(first_row):
            self._matrix = preprocessor.build_sparse_matrix().astype(float, copy=False)
            require_finite_values(self._matrix.data)
        else:
            self._matrix = require_finite_values(preprocessor.build_dense_matrix())
        if mixing_steps:
            magnitudes = to_dense_array(abs(self._matrix).max(axis=0)).ravel()
            self._coefficients, self._intercepts = fold_affine_steps(
                mixing_steps, self._coefficients, self._intercepts, first_row, magnitudes
            )
            self.tolerance = _FOLDED_STEPS_TOLERANCE
        if getattr(getattr(estimator, "coef_", None), "dtype", None) == np.float32:
            self.tolerance = _SINGLE_PRECISION_TOLERANCE

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        edited_columns, points = self.preprocessor.transform_query_points(query)
        row_scores = self._compute_unedited_scores(edited_columns, row_indices)
        point_scores = self._coefficients[:, edited_columns] @ require_finite_values(points)
        np.add(row_scores[:, None], query.broadcast_to_cells(point_scores), out=out)
        self.link_function(out)
        if self.link_function is not apply_identity_link and np.isnan(out).any():
            raise UnsupportedModelError("its link function is undefined at some scores")

    def _compute_unedited_scores(self, edited_columns: IntArray, row_indices: IntArray) -> FloatArray:
        """Return the intercept plus the terms of all columns but ``edited_columns``, of shape (outputs, rows)."""
        coefficients = self._coefficients.copy()
        coefficients[:, edited_columns] = 0
        is_all_rows = len(row_indices) == self.preprocessor.row_count and np.all(row_indices[1:] > row_indices[:-1])
        if is_all_rows:
            matrix = self._matrix
        else:
            matrix = self._matrix[row_indices]
        if sparse.issparse(matrix):
            return self._intercepts + (matrix @ coefficients.T).T
        # With BLAS, the rounding of a row's sum depends on its index in the batch. With einsum it does not.
        return self._intercepts + np.einsum("ij,kj->ki", matrix, coefficients)
