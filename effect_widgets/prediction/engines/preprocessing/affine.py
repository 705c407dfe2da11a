"""Affine steps that mix columns, such as PCA. Before a linear model they only change its coefficients."""

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray, NativeTable
from effect_widgets.models.libraries import is_library_class
from effect_widgets.prediction.engines.preprocessing.columnwise import FEATURE_SELECTOR_CLASS_NAMES
from effect_widgets.prediction.engines.preprocessing.preprocessor import to_dense_array
from effect_widgets.prediction.engines.protocol import UnsupportedModelError

_AFFINE_CLASS_NAMES = (
    *FEATURE_SELECTOR_CLASS_NAMES,
    "FactorAnalysis",
    "FastICA",
    "GaussianRandomProjection",
    "IncrementalPCA",
    "LinearDiscriminantAnalysis",
    "MaxAbsScaler",
    "MinMaxScaler",
    "PCA",
    "RobustScaler",
    "SparseRandomProjection",
    "StandardScaler",
    "TruncatedSVD",
)
_MAX_COLUMNS = 5_000


def require_affine_steps(steps: list[Estimator]) -> None:
    """Raise ``UnsupportedModelError`` unless each of ``steps`` is known to be affine."""
    for step in steps:
        if not is_library_class(step, *_AFFINE_CLASS_NAMES) or getattr(step, "clip", False):
            raise UnsupportedModelError(
                f"the pipeline's {type(step).__name__} may mix columns, and is not known to be affine"
            )


def fold_affine_steps(
    steps: list[Estimator], weights: FloatArray, intercept: FloatArray, template: NativeTable, magnitudes: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Express a linear score after affine ``steps`` as weights (outputs, columns) and an intercept on their input.

    ``template`` has the type and the columns of that input. The weights are finite differences, whose step sizes are
    ``magnitudes``: each column's largest absolute value, so that no row magnifies their rounding errors.
    """
    if len(magnitudes) > _MAX_COLUMNS:
        raise UnsupportedModelError(f"over {_MAX_COLUMNS:,} columns go into the pipeline's {type(steps[0]).__name__}")
    step_sizes = magnitudes + (magnitudes == 0)  # An all-zero column gets a step size of 1.
    probe_table = np.vstack([0 * step_sizes, np.diag(step_sizes)])
    if isinstance(template, pd.DataFrame):
        probe_table = pd.DataFrame(probe_table, columns=template.columns)
    for step in steps:
        probe_table = step.transform(probe_table)
    scores = weights @ to_dense_array(probe_table).T
    slopes = (scores[:, 1:] - scores[:, :1]) / step_sizes
    return slopes, intercept + scores[:, :1]
