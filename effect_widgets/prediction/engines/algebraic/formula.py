"""The engine for statsmodels formulas. Only terms that combine edited and unedited columns are built for each cell."""

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters import create_adapter
from effect_widgets.models.adapters.statsmodels.adapter import StatsmodelsAdapter, get_design_coefficients
from effect_widgets.prediction.cost_model import CostModel
from effect_widgets.prediction.engines.algebraic.design_terms import (
    DesignTerm,
    count_values_per_cell,
    find_design_terms,
    get_patsy_design,
)
from effect_widgets.prediction.engines.link_functions import LinkFunction, apply_identity_link
from effect_widgets.prediction.engines.protocol import Query, UnsupportedModelError

_BATCH_VALUES = 2**19


class FormulaEngine:
    """An engine that sums the terms of a formula, with the coefficients of the fitted ``results``."""

    name = "linear"
    tolerance = 1e-10
    output_count = 1

    def __init__(self, table_adapter: TableAdapter, results: Estimator) -> None:
        adapter = create_adapter(results)
        if not isinstance(adapter, StatsmodelsAdapter):
            raise UnsupportedModelError("its formula was not read by statsmodels")
        if not adapter.has_linear_predictor():
            raise UnsupportedModelError("its prediction is not a function of one sum of terms")
        if get_patsy_design(results) is None:
            raise UnsupportedModelError("its formula was not read by patsy")
        self._coefficients = get_design_coefficients(results)
        self._terms = find_design_terms(results, table_adapter)
        self.calls_model = any(term.is_volatile for term in self._terms)
        all_rows = np.arange(len(table_adapter.index_labels))
        self._row_scores = {
            term: np.broadcast_to(self._compute_scores(term, Query(), all_rows)[0], len(all_rows))
            for term in self._terms
            if not term.is_volatile
        }
        self.link_function: LinkFunction = apply_identity_link
        self.cost_model = CostModel(100_000, 2e-3)

    def _compute_scores(self, term: DesignTerm, query: Query, row_indices: IntArray) -> FloatArray:
        """Return the contribution of ``term`` to the score, which broadcasts to (slots, rows)."""
        return term.compute_scores(term.evaluate(query, row_indices), self._coefficients)

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        computed_terms = [term for term in self._terms if term.is_volatile or term.is_edited(query)]
        row_scores = np.zeros(len(row_indices))
        for term, scores in self._row_scores.items():
            if term not in computed_terms:
                row_scores += scores.take(row_indices)
        out[...] = row_scores
        for term in computed_terms:
            out += self._compute_scores(term, query, row_indices)
        self.link_function(out)

    def compute_rows_per_batch(self, query: Query) -> int:
        values_per_cell = max(count_values_per_cell(self._terms, query), 1)
        return max(_BATCH_VALUES // (query.slot_count * values_per_cell), 1)

    def find_duplicate_rows(self, query: Query, row_indices: IntArray) -> None:
        """Return None, because finding duplicate rows would cost more than predicting them."""
