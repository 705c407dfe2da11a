"""Exact gradients for a fit whose prediction is a function of one linear score, such as OLS or a GLM."""

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters.statsmodels.adapter import StatsmodelsAdapter
from effect_widgets.models.adapters.statsmodels.covariance import Link, find_link, get_flat_parameters
from effect_widgets.models.callable_model import CallableModel, ModelOutput
from effect_widgets.prediction.engines.algebraic.design_terms import count_values_per_cell, find_design_terms
from effect_widgets.prediction.engines.protocol import Query, UnsupportedModelError
from effect_widgets.prediction.gradients.protocol import WeightedRows

_BATCH_VALUES = 2**17
_RELATIVE_STEP = 1e-5
_TOLERANCE = 1e-9


class SingleIndexGradients:
    """The gradient of a prediction is its row of the design matrix, times its derivative along the score.

    The constructor raises ``UnsupportedModelError`` unless the score reproduces the model on ``validation_rows``.
    """

    def __init__(self, model: CallableModel, table_adapter: TableAdapter, validation_rows: IntArray) -> None:
        results: Estimator = model.estimator
        if not StatsmodelsAdapter(results).has_linear_predictor():
            raise UnsupportedModelError("its prediction is not a function of one linear score")
        self._terms = find_design_terms(results, table_adapter)
        self.parameter_count = self._terms[-1].design_slice.stop
        self._coefficients = get_flat_parameters(results)[: self.parameter_count]
        self._design = np.empty((len(table_adapter.index_labels), self.parameter_count), order="F")
        all_rows = np.arange(len(self._design))
        for term in self._terms:
            self._design[:, term.design_slice] = term.evaluate(Query(), all_rows)[0]
        validation_scores = self._design[validation_rows] @ self._coefficients
        self._link: Link | None = find_link(results, model.adapter.get_link_function_name())
        self._sign = 1.0
        self._shift = 0.0
        self._match_stored_output(validation_scores, model.validation_predictions)
        self._step_floor = float(np.nanstd(validation_scores)) * 1e-3 or 1e-6

    def _match_stored_output(self, scores: FloatArray, stored_predictions: FloatArray) -> None:
        """Determine whether the stored output is the mean or the score, and whether it is that of the other class."""
        declared_link = self._link
        tolerance = _TOLERANCE * np.nanmax(np.abs(stored_predictions))
        for link, sign, shift in [(declared_link, 1, 0), (declared_link, -1, 1), (None, 1, 0), (None, -1, 0)]:
            self._link = link
            self._sign = sign
            self._shift = shift
            actual = self._compute_stored_output(scores)
            if actual.shape == stored_predictions.shape and np.allclose(
                actual, stored_predictions, rtol=0, atol=tolerance, equal_nan=True
            ):
                return
        raise UnsupportedModelError("its linear score does not reproduce its predictions")

    def _compute_stored_output(self, scores: FloatArray) -> FloatArray:
        means = scores if self._link is None else self._link.inverse(scores)
        return (self._shift + self._sign * means)[None]

    def _compute_derivatives(self, scores: FloatArray, output: ModelOutput) -> FloatArray:
        """Return the derivative of ``output`` with respect to each of ``scores``."""
        if output.response is None:
            factor = self._sign * output.factor * (1 if output.complement_total is None else -1)
            if self._link is None:
                return np.full(scores.shape, factor)
            return factor * self._link.inverse_deriv(scores)
        steps = _RELATIVE_STEP * (np.abs(scores) + self._step_floor)
        upper = output.compute_values(self._compute_stored_output(scores + steps))
        lower = output.compute_values(self._compute_stored_output(scores - steps))
        return (upper - lower) / (2 * steps)

    def sum_gradients(self, query: Query, rows: WeightedRows, output: ModelOutput) -> FloatArray:
        edited_values = {term: term.evaluate(query, rows.row_indices) for term in self._terms if term.is_edited(query)}
        row_design = self._design.T.take(rows.row_indices, axis=1).T
        for term in edited_values:
            row_design[:, term.design_slice] = 0
        scores = (row_design @ self._coefficients)[None]
        # Without a link or a response, the derivative is the same for every slot.
        if self._link is not None or output.response is not None:
            for term, values in edited_values.items():
                scores = scores + term.compute_scores(values, self._coefficients)
        derivatives = self._compute_derivatives(scores, output)

        sums = np.empty((query.slot_count, rows.group_count, self.parameter_count))
        sums[...] = rows.sum_by_group(derivatives, row_design)
        derivative_sums = rows.sum_by_group(derivatives, np.ones((len(row_design), 1)))
        cell_derivatives = np.broadcast_to(derivatives, (query.slot_count, len(row_design)))
        for term, values in edited_values.items():
            if values.shape[1] == 1:
                sums[:, :, term.design_slice] = derivative_sums * values
            else:
                sums[:, :, term.design_slice] = rows.sum_by_group(cell_derivatives, values)
        return sums

    def compute_rows_per_batch(self, query: Query) -> int:
        values_per_row = query.slot_count * (1 + count_values_per_cell(self._terms, query)) + self.parameter_count
        return max(_BATCH_VALUES // values_per_row, 1)
