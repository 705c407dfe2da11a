"""Numerical gradients for a fit with several scores, such as a multinomial, ordered or zero-inflated one."""

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import Estimator, FloatArray, IntArray, NativeTable
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters.statsmodels.covariance import (
    build_design_matrix,
    copy_with_parameters,
    get_flat_parameters,
)
from effect_widgets.models.callable_model import CallableModel, ModelOutput
from effect_widgets.prediction.engines.protocol import Query, UnsupportedModelError
from effect_widgets.prediction.gradients.protocol import WeightedRows

_BATCH_VALUES = 2**19
_STEP_IN_STANDARD_ERRORS = 1e-6


class FiniteDifferenceGradients:
    """Forward differences between copies of the fit, each with one parameter moved by a fraction of its standard error.

    With ``takes_design``, the copies share one evaluation of the formula. The constructor raises
    ``UnsupportedModelError`` unless an unchanged copy reproduces the model on ``validation_rows``.
    """

    def __init__(
        self,
        model: CallableModel,
        table_adapter: TableAdapter,
        validation_rows: IntArray,
        standard_errors: FloatArray,
        takes_design: bool,
    ) -> None:
        self._results: Estimator = model.estimator
        self._table_adapter = table_adapter
        self._takes_design = takes_design
        parameters = get_flat_parameters(self._results)
        self.parameter_count = len(parameters)
        self._steps = _STEP_IN_STANDARD_ERRORS * np.where(standard_errors > 0, standard_errors, 1)
        sample = self._build_input(Query(), validation_rows)

        def create_model(flat_parameters: FloatArray) -> CallableModel:
            results = copy_with_parameters(self._results, flat_parameters, takes_design)
            return CallableModel(results, model.response, sample)

        self._base_model = create_model(parameters)
        actual = self._base_model.validation_predictions
        expected = model.validation_predictions
        if actual.shape != expected.shape or not np.allclose(actual, expected, rtol=1e-10, atol=0, equal_nan=True):
            raise UnsupportedModelError("a copy of it predicts differently")
        self._moved_models = [create_model(parameters + step) for step in np.diag(self._steps)]
        if all(np.array_equal(moved.validation_predictions, actual, equal_nan=True) for moved in self._moved_models):
            raise UnsupportedModelError("its predictions do not follow its params")

    def _build_input(self, query: Query, row_indices: IntArray) -> NativeTable:
        point_indices = query.compute_point_indices(len(row_indices))
        X = self._table_adapter.build_edited_table(row_indices, query.edits, point_indices)
        if self._takes_design:
            return build_design_matrix(self._results, X)
        return X

    def sum_gradients(self, query: Query, rows: WeightedRows, output: ModelOutput) -> FloatArray:
        X = self._build_input(query, rows.row_indices)
        base_values = output.compute_values(self._base_model(X))
        gradients = np.empty((self.parameter_count, len(base_values)))
        for index, moved_model in enumerate(self._moved_models):
            progress.raise_if_cancelled()
            gradients[index] = (output.compute_values(moved_model(X)) - base_values) / self._steps[index]
        cell_shape = (query.slot_count, len(rows.row_indices))
        return rows.sum_by_group(np.ones(cell_shape), gradients.T.reshape(*cell_shape, -1))

    def compute_rows_per_batch(self, query: Query) -> int:
        return max(_BATCH_VALUES // (query.slot_count * self.parameter_count), 1)
