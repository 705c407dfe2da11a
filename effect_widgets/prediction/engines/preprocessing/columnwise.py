"""The source column of each output of a fitted transformer whose steps are all column-wise.

Only exact scikit-learn classes are supported: no probing can prove that an unknown step is column-wise.
"""

from collections.abc import Hashable

import numpy as np

from effect_widgets._typing import Estimator, IntArray
from effect_widgets.models.column_tracing import ColumnTracer
from effect_widgets.models.libraries import is_library_class, unwrap_estimator
from effect_widgets.prediction.engines.protocol import UnsupportedModelError

_ONE_TO_ONE_CLASS_NAMES = (
    "Binarizer",
    "MaxAbsScaler",
    "MinMaxScaler",
    "OrdinalEncoder",
    "PowerTransformer",
    "QuantileTransformer",
    "RobustScaler",
    "StandardScaler",
)
FEATURE_SELECTOR_CLASS_NAMES = (
    "GenericUnivariateSelect",
    "RFE",
    "RFECV",
    "SelectFdr",
    "SelectFpr",
    "SelectFromModel",
    "SelectFwe",
    "SelectKBest",
    "SelectPercentile",
    "SequentialFeatureSelector",
    "VarianceThreshold",
)


def split_pipeline(model: Estimator) -> tuple[list[Estimator], Estimator]:
    """Return the transformers of ``model`` in order, without pass-through steps, and its final estimator."""
    model = unwrap_estimator(model)
    if not is_library_class(model, "Pipeline"):
        return [], model
    inner_steps, final_estimator = split_pipeline(model.steps[-1][1])
    outer_steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
    return outer_steps + inner_steps, final_estimator


def find_input_columns(steps: list[Estimator], column_names: list[Hashable]) -> IntArray:
    """Return the index in ``column_names`` of each column that the first of ``steps`` was fitted on.

    It is -1 for a column that the table omits, as it may if a ColumnTransformer drops that column.
    """
    fitted_names = getattr(steps[0], "feature_names_in_", ()) if steps else ()
    if len(fitted_names) <= len(column_names):
        return np.arange(len(column_names))
    index_by_name = {str(name): index for index, name in enumerate(column_names)}
    return np.array([index_by_name.get(name, -1) for name in fitted_names])


def count_leading_columnwise_steps(steps: list[Estimator], column_names: list[Hashable]) -> int:
    """Count the ``steps`` before the first one that may mix columns."""
    source_columns = find_input_columns(steps, column_names)
    for index, step in enumerate(steps):
        try:
            source_columns = trace_source_columns(step, source_columns)
        except UnsupportedModelError:
            return index
    return len(steps)


def trace_source_columns(step: Estimator, source_columns: IntArray) -> IntArray:
    """Return the table column that each output of ``step`` is computed from, given those of its inputs.

    Raise UnsupportedModelError if ``step`` is not known to be column-wise.
    """
    return _SourceColumnTracer().trace_step(step, source_columns)


def _is_one_to_one(step: Estimator) -> bool:
    if is_library_class(step, "FunctionTransformer"):
        return isinstance(step.func, np.ufunc) and step.func.nin == 1
    return is_library_class(step, *_ONE_TO_ONE_CLASS_NAMES)


class _SourceColumnTracer(ColumnTracer[IntArray]):
    """A tracer of the index of the table column that each column is computed from."""

    def trace_leaf(self, step: Estimator, columns: IntArray) -> IntArray:
        if _is_one_to_one(step):
            return columns
        if is_library_class(step, "OneHotEncoder"):
            return np.repeat(columns, step._n_features_outs)
        if is_library_class(step, "KBinsDiscretizer"):
            if "onehot" in step.encode:
                return np.repeat(columns, step.n_bins_)
            return columns
        if is_library_class(step, "SplineTransformer", "TargetEncoder"):
            return np.repeat(columns, len(step.get_feature_names_out()) // len(columns))
        if is_library_class(step, "MissingIndicator"):
            return columns[step.features_]
        if is_library_class(step, "SimpleImputer"):
            return self._trace_imputer(step, columns)
        if is_library_class(step, *FEATURE_SELECTOR_CLASS_NAMES):
            return columns[step.get_support()]
        raise UnsupportedModelError(f"the pipeline's {type(step).__name__} may mix columns")

    def _trace_imputer(self, imputer: Estimator, columns: IntArray) -> IntArray:
        imputed_columns = columns
        if not imputer.keep_empty_features:
            # A column that had only missing values has a NaN statistic and is dropped. np.isnan rejects strings.
            imputed_columns = columns[imputer.statistics_ == imputer.statistics_]
        if not imputer.add_indicator:
            return imputed_columns
        return np.concatenate([imputed_columns, self.trace_step(imputer.indicator_, columns)])

    def select_columns(self, columns: IntArray, indices: list[int]) -> IntArray:
        return columns[indices]

    def concatenate_columns(self, parts: list[IntArray]) -> IntArray:
        return np.concatenate([np.arange(0), *parts])  # A ColumnTransformer may have no active branch.
