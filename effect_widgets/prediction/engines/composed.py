"""The engine for meta-estimators, which combines the predictions of the fastest engine of each member."""

from collections.abc import Callable
from contextlib import suppress
from time import perf_counter

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.informative_rows import select_spaced_indices
from effect_widgets.data.tables.adapters import NumpyTableAdapter, TableAdapter
from effect_widgets.models.callable_model import CallableModel
from effect_widgets.prediction.cost_model import CostModel
from effect_widgets.prediction.engines.generic import GenericEngine
from effect_widgets.prediction.engines.link_functions import LinkFunction, apply_identity_link
from effect_widgets.prediction.engines.meta_estimators import MemberEstimator, MetaEstimatorSpec
from effect_widgets.prediction.engines.preprocessing.preprocessor import ColumnwisePreprocessor, to_dense_array
from effect_widgets.prediction.engines.protocol import Engine, Query, UnsupportedModelError
from effect_widgets.progress import raise_if_cancelled

EngineFactory = Callable[[CallableModel, GenericEngine], Engine | None]
"""A function that returns the validated fast engine of a model, or None if it has none."""

SAMPLE_ROW_COUNT = 16
"""The number of rows on which a nested estimator is first called."""
_VALUES_PER_BATCH = 2**20
_MIN_TOLERANCE = 1e-9
_FLOAT32_TOLERANCE = 1e-6
_MAX_FLOAT32_ERROR_AMPLIFICATION = 1e3


def build_generic_engine(
    estimator: Estimator, response: str, table_adapter: TableAdapter
) -> tuple[CallableModel, GenericEngine]:
    """Wrap ``estimator``, which is nested in the user's model, and return it with the engine that calls it."""
    row_indices = select_spaced_indices(len(table_adapter.index_labels), SAMPLE_ROW_COUNT)
    start_time = perf_counter()
    sample = table_adapter.build_edited_table(row_indices, {}, np.zeros_like(row_indices))
    model = CallableModel(estimator, response, sample)
    cost_model = CostModel(len(row_indices), perf_counter() - start_time)
    return model, GenericEngine(table_adapter, model, len(model.validation_predictions), cost_model)


class _MemberPredictor:
    """The engines of one member, on the columns that the member receives."""

    def __init__(self, member: MemberEstimator, table_adapter: TableAdapter, engine_factory: EngineFactory) -> None:
        raise_if_cancelled()
        self._column_indices = member.column_indices
        self.fast_engine: Engine | None = None
        if member.column_indices is not None:
            table_adapter = NumpyTableAdapter(
                ColumnwisePreprocessor(table_adapter, []).build_dense_matrix()[:, member.column_indices]
            )
        if isinstance(member.estimator, str):  # The "passthrough" of a stacking model outputs its input columns.
            self.generic_engine = GenericEngine(
                table_adapter,
                predict_table=lambda X: to_dense_array(X).T,
                output_count=len(table_adapter.column_names),
                cost_model=CostModel(cell_count=1000, seconds=1e-4),
            )
        else:
            model, self.generic_engine = build_generic_engine(member.estimator, member.response, table_adapter)
            self.fast_engine = engine_factory(model, self.generic_engine)

    def predict_cells(self, query: Query, row_indices: IntArray) -> FloatArray:
        """Return predictions of shape (outputs, cells)."""
        member_query = self._restrict_query(query)
        out = np.empty((self.generic_engine.output_count, query.slot_count, len(row_indices)))
        self._predict_with_fallback(member_query, row_indices, out[:, : member_query.slot_count])
        out[:, member_query.slot_count :] = out[:, :1]
        return out.reshape(len(out), -1)

    def _restrict_query(self, query: Query) -> Query:
        """Return the equivalent query on the member's columns."""
        if self._column_indices is None:
            return query
        edits = {
            member_column: to_dense_array(pd.DataFrame({0: query.edits[column]}))[:, 0]
            for member_column, column in enumerate(self._column_indices)
            if column in query.edits
        }
        if not edits:
            return Query()
        return Query(edits, query.point_indices_per_row)

    def _predict_with_fallback(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        if self.fast_engine:
            with suppress(UnsupportedModelError):
                self.fast_engine.predict_into(query, row_indices, out)
                return
        self.generic_engine.predict_into(query, row_indices, out)


class ComposedEngine:
    """An engine that combines the predictions of a meta-estimator's members."""

    name = "composed"
    calls_model = True

    def __init__(
        self, table_adapter: TableAdapter, spec: MetaEstimatorSpec, output_count: int, engine_factory: EngineFactory
    ) -> None:
        self._combine_predictions = spec.combine_predictions
        self.output_count = output_count
        self._members = [_MemberPredictor(member, table_adapter, engine_factory) for member in spec.members]
        self.member_engines = [member.fast_engine or member.generic_engine for member in self._members]
        if not any(member.fast_engine for member in self._members):
            raise UnsupportedModelError("none of its members has a faster route")
        self.tolerance = max(_MIN_TOLERANCE, *(engine.tolerance for engine in self.member_engines))
        if self.tolerance > _FLOAT32_TOLERANCE and spec.max_error_amplification > _MAX_FLOAT32_ERROR_AMPLIFICATION:
            raise UnsupportedModelError("it magnifies its members' rounding to single precision")
        self.link_function: LinkFunction = apply_identity_link
        overhead_seconds = sum(engine.cost_model.overhead_seconds for engine in self.member_engines)
        self.cost_model = CostModel(cell_count=10_000, seconds=overhead_seconds)

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        member_predictions = (member.predict_cells(query, row_indices) for member in self._members)
        out[...] = self._combine_predictions(member_predictions).reshape(out.shape)
        self.link_function(out)

    def compute_rows_per_batch(self, query: Query) -> int:
        max_row_count = max(_VALUES_PER_BATCH // (query.slot_count * self.output_count), 1)
        return min(max_row_count, *(engine.compute_rows_per_batch(query) for engine in self.member_engines))

    def find_duplicate_rows(self, query: Query, row_indices: IntArray) -> None:
        """Return None, because finding duplicate rows would cost more than predicting them."""
