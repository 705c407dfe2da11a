"""The engine for column-wise steps before an opaque model or a meta-estimator.

It transforms X once, and after that only the points of each query.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from effect_widgets._typing import Estimator, FloatArray, IntArray, NativeTable
from effect_widgets.data.informative_rows import select_spaced_indices
from effect_widgets.data.tables.adapters import NumpyTableAdapter, TableAdapter, create_table_adapter
from effect_widgets.models.callable_model import CallableModel
from effect_widgets.prediction.cost_model import CostModel
from effect_widgets.prediction.engines.composed import SAMPLE_ROW_COUNT, EngineFactory, build_generic_engine
from effect_widgets.prediction.engines.generic import GenericEngine
from effect_widgets.prediction.engines.preprocessing.preprocessor import ColumnwisePreprocessor
from effect_widgets.prediction.engines.protocol import Engine, Query, UnsupportedModelError

_MAX_DENSIFIED_COLUMNS = 200


class PipelineEngine:
    """An engine that passes transformed rows to a pipeline's final estimator.

    With ``engine_factory``, it passes them to the fast engine of that estimator instead.
    """

    name = "pipeline"
    calls_model = True
    tolerance = 1e-6

    def __init__(
        self,
        table_adapter: TableAdapter,
        steps: list[Estimator],
        final_estimator: Estimator,
        response: str,
        cost_model: CostModel,
        engine_factory: EngineFactory | None = None,
    ) -> None:
        self._preprocessor = ColumnwisePreprocessor(table_adapter, steps)
        self.cost_model = cost_model
        template = self._preprocessor.transformed_first_row
        self._dtype = _get_float_dtype(template)
        if sparse.issparse(template) and template.shape[1] > _MAX_DENSIFIED_COLUMNS:
            raise UnsupportedModelError("the pipeline's last step takes a wide sparse matrix")
        matrix = self._preprocessor.build_dense_matrix(self._dtype)
        sample = self._preprocessor.transform_rows(select_spaced_indices(len(matrix), SAMPLE_ROW_COUNT))
        final_model = CallableModel(final_estimator, response, sample)
        self._final_engine: Engine = GenericEngine(
            NumpyTableAdapter(matrix),
            partial(_predict_matrix, final_model, template),
            len(final_model.validation_predictions),
            cost_model,
        )
        if engine_factory:
            transformed_table = self._build_transformed_table(matrix)
            fast_engine = engine_factory(*build_generic_engine(final_estimator, response, transformed_table))
            if fast_engine is None:
                raise UnsupportedModelError("its last step has no faster route")
            self._final_engine = fast_engine
            self.name = fast_engine.name
            self.cost_model = fast_engine.cost_model
            self.tolerance = max(self.tolerance, fast_engine.tolerance)

    def _build_transformed_table(self, dense_matrix: FloatArray) -> TableAdapter:
        """Return all transformed rows, in the table type that the steps produce."""
        template = self._preprocessor.transformed_first_row
        if sparse.issparse(template):
            return create_table_adapter(self._preprocessor.build_sparse_matrix())
        return create_table_adapter(_convert_to_table_type(dense_matrix, template))

    def _transform_query(self, query: Query) -> Query:
        """Return the equivalent query on the transformed columns."""
        columns, points = self._preprocessor.transform_query_points(query)
        if not len(columns):  # The pipeline drops the edited columns, so every slot equals the unmodified row.
            return Query()
        edits = dict(zip(columns.tolist(), points.astype(self._dtype), strict=True))
        return Query(edits, query.point_indices_per_row)

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        final_query = self._transform_query(query)
        self._final_engine.predict_into(final_query, row_indices, out[:, : final_query.slot_count])
        out[:, final_query.slot_count :] = out[:, :1]

    def compute_rows_per_batch(self, query: Query) -> int:
        return self._final_engine.compute_rows_per_batch(query)

    def find_duplicate_rows(self, query: Query, row_indices: IntArray) -> IntArray | None:
        return self._final_engine.find_duplicate_rows(self._transform_query(query), row_indices)


def _get_float_dtype(table: NativeTable) -> np.dtype:
    """Return the dtype of ``table``. Raise ``UnsupportedModelError`` unless it is all float64 or all float32."""
    if isinstance(table, pd.DataFrame):
        dtypes = set(table.dtypes)
    else:
        dtypes = {getattr(table, "dtype", None)}
    if dtypes not in ({np.dtype(float)}, {np.dtype(np.float32)}):
        raise UnsupportedModelError("the pipeline's last step takes columns other than floats")
    return dtypes.pop()


def _convert_to_table_type(matrix: FloatArray, template: NativeTable) -> NativeTable:
    """Convert ``matrix`` to the type of ``template``: a DataFrame with its columns, a sparse matrix or an array."""
    if isinstance(template, pd.DataFrame):
        return pd.DataFrame(matrix, columns=template.columns, copy=False)
    if sparse.issparse(template):
        return type(template)(matrix)
    return matrix


def _predict_matrix(model: CallableModel, template: NativeTable, matrix: FloatArray) -> FloatArray:
    return model(_convert_to_table_type(matrix, template))
