"""The selection of a gradient engine and of a covariance matrix, and the sums of the gradients."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
import pandas as pd

from effect_widgets import progress
from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.tables.row_groups import RowGroups
from effect_widgets.data.tables.segment import Segment
from effect_widgets.data.tables.table import Table
from effect_widgets.models.adapters.statsmodels.adapter import StatsmodelsAdapter
from effect_widgets.models.adapters.statsmodels.covariance import (
    ParameterCovariance,
    build_identifying_design,
    compute_cluster_covariance,
    read_parameter_covariance,
)
from effect_widgets.models.adapters.statsmodels.row_declarations import get_row_times
from effect_widgets.models.callable_model import CallableModel, ModelOutput
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.prediction.gradients.finite_differences import FiniteDifferenceGradients
from effect_widgets.prediction.gradients.protocol import GradientEngine, WeightedRows
from effect_widgets.prediction.gradients.single_index import SingleIndexGradients
from effect_widgets.prediction.gradients.training_groups import find_training_group_codes
from effect_widgets.prediction.gradients.whitening import DesignNullSpace, Whitening
from effect_widgets.prediction.model_inputs import ModelInputs
from effect_widgets.validation import validate_size

_MAX_GRADIENT_VALUES = 50_000_000


class ParameterGradients:
    """The gradients of one version of a fit on one table, and the covariance matrix that applies to some rows."""

    def __init__(
        self,
        engine: GradientEngine,
        adapter: StatsmodelsAdapter,
        inputs: ModelInputs,
        table: Table,
        fit_covariance: ParameterCovariance,
    ) -> None:
        self.engine = engine
        self._adapter = adapter
        self._inputs = inputs
        self._table = table
        self._fit_covariance = fit_covariance
        self._whitenings: dict[tuple[RowGroups | None, Segment | None], Whitening | None] = {}

    def sum_gradients(self, query: Query, rows: WeightedRows, output: ModelOutput) -> FloatArray:
        """Return the weighted sum of the gradients in each group, of shape (slots, groups, parameters)."""
        shape = (query.slot_count, rows.group_count, self.engine.parameter_count)
        hint = "Use a smaller grid, fewer bins or fewer groups."
        validate_size(math.prod(shape), _MAX_GRADIENT_VALUES, "The gradients for the delta method", "values", hint)
        sums = np.zeros(shape)
        model_query = self._inputs.translate_query(query)
        batch_size = self.engine.compute_rows_per_batch(model_query)
        with np.errstate(all="ignore"):  # Non-finite predictions are reported where they are used.
            for start in range(0, len(rows.row_indices), batch_size):
                progress.raise_if_cancelled()
                row_slice = slice(start, start + batch_size)
                batch_rows = rows.select_rows(row_slice)
                batch_query = model_query.select_rows(row_slice).resolve_edits(batch_rows.row_indices)
                sums += self.engine.sum_gradients(batch_query, batch_rows, output)
        return sums

    def select_whitening(self, segment: Segment, row_indices: IntArray) -> Whitening | None:
        """Return the whitening for the rows ``row_indices`` of ``segment``, or None without a valid covariance matrix.

        In a concatenated table, the rows of each part get what they would in a table of their own.
        """
        key = (self._table.get_row_groups(row_indices), segment if segment.is_separate_table else None)
        if key not in self._whitenings:
            self._whitenings[key] = self._create_whitening(*key)
        return self._whitenings[key]

    def _create_whitening(self, row_groups: RowGroups | None, table_part: Segment | None) -> Whitening | None:
        covariance: ParameterCovariance | None = self._fit_covariance
        if row_groups is not None and row_groups.is_user_defined:
            covariance = self._select_cluster_covariance(row_groups, table_part or Segment(self._table))
        if covariance is None:
            return None
        factor = covariance.compute_factor(self.engine.parameter_count)
        if factor is None:
            return None
        return Whitening(covariance, factor, self._design_null_space, _ignores_time_order(self._adapter, row_groups))

    def _select_cluster_covariance(self, row_groups: RowGroups, segment: Segment) -> ParameterCovariance | None:
        """Return the fit's own covariance matrix if it allows for the user's ``row_groups``, or else compute one."""
        fit_labels = self._adapter.get_training_group_labels()
        group_codes = find_training_group_codes(
            self._adapter, self._inputs.table_adapter, self._table, row_groups, segment.row_indices
        )
        if group_codes is None:
            return None if fit_labels is None else self._fit_covariance
        if fit_labels is not None and pd.Series(fit_labels).groupby(group_codes).nunique().max() == 1:
            return self._fit_covariance  # Each group is inside one of the fit's clusters.
        return compute_cluster_covariance(self._adapter.estimator, group_codes)

    @cached_property
    def _design_null_space(self) -> DesignNullSpace | None:
        """None unless the gradients are exact, and are rows of a design matrix that the fit stores."""
        if not isinstance(self.engine, SingleIndexGradients):
            return None
        return DesignNullSpace(build_identifying_design(self._adapter.estimator))


def create_parameter_gradients(
    model: CallableModel, inputs: ModelInputs, table: Table, validation_rows: IntArray
) -> ParameterGradients | None:
    """Return the gradients of ``model``, or None unless it has a covariance matrix and an engine reproduces it."""
    if not isinstance(model.adapter, StatsmodelsAdapter):
        return None
    covariance = read_parameter_covariance(model.adapter.estimator)
    if covariance is None:
        return None
    for create_engine in _iter_engine_factories(model, inputs, validation_rows, covariance):
        # An engine declines a model that it does not understand by any error, its own or the library's.
        with suppress(Exception), np.errstate(all="ignore"):
            return ParameterGradients(create_engine(), model.adapter, inputs, table, covariance)
    return None


def _ignores_time_order(adapter: StatsmodelsAdapter, row_groups: RowGroups | None) -> bool:
    if row_groups is None or not row_groups.are_time_blocks:
        return False
    return adapter.get_training_group_labels() is None and get_row_times(adapter.estimator) is None


def _iter_engine_factories(
    model: CallableModel, inputs: ModelInputs, validation_rows: IntArray, covariance: ParameterCovariance
) -> Iterator[Callable[[], GradientEngine]]:
    """Yield the candidate engines, fastest first."""
    arguments = (model, inputs.table_adapter, validation_rows)
    yield partial(SingleIndexGradients, *arguments)
    standard_errors = np.sqrt(np.abs(np.diag(covariance.matrix)))
    if model.adapter.get_formula():
        yield partial(FiniteDifferenceGradients, *arguments, standard_errors, takes_design=True)
    yield partial(FiniteDifferenceGradients, *arguments, standard_errors, takes_design=False)
