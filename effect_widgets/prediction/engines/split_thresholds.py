"""The split thresholds of a model's trees, in terms of edits of its input. Reading them does not need numba."""

from collections.abc import Iterator

import numpy as np

from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.prediction.engines import meta_estimators
from effect_widgets.prediction.engines.factory import find_forest_reader
from effect_widgets.prediction.engines.preprocessing.columnwise import split_pipeline
from effect_widgets.prediction.engines.preprocessing.preprocessor import ColumnwisePreprocessor
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.prediction.engines.trees.forest import Forest

MISSING_RANK = -1.0
"""The rank of a value that the trees treat as missing, as XGBoost does a zero in a sparse matrix."""


class _ForestThresholds:
    """The sorted thresholds of each column that one forest splits on, after the column-wise ``steps``."""

    def __init__(self, table_adapter: TableAdapter, steps: list[Estimator], forest: Forest) -> None:
        self._preprocessor = ColumnwisePreprocessor(table_adapter, steps, forest.convert_table)
        self._categorical_columns = set(forest.split_columns[forest.is_categorical].tolist())
        self._thresholds_by_column = dict(zip(forest.split_columns.tolist(), forest.column_thresholds, strict=True))

    def iter_ranks(self, query: Query) -> Iterator[FloatArray]:
        """Yield the ranks of the points of ``query`` for each edited column that has a split."""
        for column, values in zip(*self._preprocessor.transform_query_points(query), strict=True):
            if column in self._categorical_columns:
                yield np.nan_to_num(np.floor(values), nan=MISSING_RANK)
            elif column in self._thresholds_by_column:
                ranks = np.searchsorted(self._thresholds_by_column[column], values.astype(float))
                yield np.where(np.isnan(values), MISSING_RANK, ranks)


class SplitThresholds:
    """The thresholds of the trees in ``estimator``, through its column-wise steps and meta-estimators."""

    def __init__(self, estimator: Estimator, table_adapter: TableAdapter) -> None:
        self._table_adapter = table_adapter
        self._forests: list[_ForestThresholds] = []
        self.is_complete = True
        """Whether the thresholds of all the trees could be read."""
        self.has_only_trees = True
        """Whether the input reaches nothing but trees, so that the prediction changes only at a threshold."""
        self._read_estimator(estimator, [])

    def _read_estimator(self, estimator: Estimator, outer_steps: list[Estimator]) -> None:
        inner_steps, final_estimator = split_pipeline(estimator)
        steps = outer_steps + inner_steps
        try:
            if read_forest := find_forest_reader(final_estimator):
                self._forests.append(_ForestThresholds(self._table_adapter, steps, read_forest(final_estimator)))
            elif meta_estimators.is_meta_estimator(final_estimator):
                self._read_members(final_estimator, steps)
            else:
                self.has_only_trees = False
        except Exception:  # A step may mix columns, or a reader may not support the model or the library's release.
            self.is_complete = False

    def _read_members(self, estimator: Estimator, steps: list[Estimator]) -> None:
        for member in meta_estimators.read_meta_estimator(estimator).members:
            if member.column_indices is None:
                self._read_estimator(member.estimator, steps)
            else:
                self.is_complete = False

    def compute_ranks(self, query: Query) -> FloatArray:
        """Return the number of thresholds below each point of ``query``, of shape (split columns, points).

        Points with equal ranks reach the same leaves. A category's rank is its code.
        """
        ranks = [column_ranks for forest in self._forests for column_ranks in forest.iter_ranks(query)]
        return np.reshape(ranks, (len(ranks), query.point_count))
