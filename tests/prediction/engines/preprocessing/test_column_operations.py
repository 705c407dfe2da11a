"""Scalers and imputers that are applied directly to a grid match scikit-learn bit for bit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from effect_widgets.data.tables.adapters import copy_to_table_adapter
from effect_widgets.prediction.engines.preprocessing.preprocessor import ColumnwisePreprocessor
from effect_widgets.prediction.engines.protocol import Query
from tests.prediction.engines.pipeline_data import X, make_preprocessor
from tests.support.tables import make_normal_table

SCALERS = [
    StandardScaler(),
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    RobustScaler(),
    RobustScaler(with_centering=False),
    MinMaxScaler((-3, 7)),
    MinMaxScaler(clip=True),
    make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler(), StandardScaler()),
    SimpleImputer(strategy="constant", fill_value=-9),
]


def transform_grid(table, steps, grid):
    """Apply ``steps`` to a ``grid`` for the first column of ``table``. Return the output indices and their values."""
    return ColumnwisePreprocessor(copy_to_table_adapter(table), steps).transform_query_points(Query({0: grid}))


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "int16"])
@pytest.mark.parametrize("scaler", SCALERS)
def test_grid_scaling_matches_sklearn_bitwise(scaler, dtype):
    table = (make_normal_table(50) * 300 + 77).astype(dtype)
    step = make_column_transformer((clone(scaler), ["c", "a"]), remainder="passthrough").fit(table)
    missing_values = [np.nan] if "float" in dtype else []
    grid = np.r_[np.linspace(-2000, 2000, 97), missing_values].astype(dtype)
    output_indices, values = transform_grid(table, [step], grid)
    assert list(output_indices) == [1]
    assert_array_equal(values[0], step.transform(table.iloc[[0] * len(grid)].assign(a=grid))[:, 1])


def test_float32_imputer_fill_value_matches_sklearn():
    training_table = pd.DataFrame({"a": [1, 2, 7], "b": [0, 5, 1]}, dtype="float32")
    imputer = SimpleImputer().fit(training_table)
    table = training_table.assign(a=np.nan, b=0.5)
    _, values = transform_grid(table, [imputer], np.array([np.nan]))
    assert values == imputer.transform(table)[0, 0]


def test_sparse_scaling_matches_sklearn_bitwise():
    pipeline = make_pipeline(make_preprocessor(sparse_threshold=1), StandardScaler(with_mean=False)).fit(X[:50])
    pipeline[1].scale_[0] = 3.0
    grid = np.linspace(-2, 2, 97)
    _, values = transform_grid(X, [pipeline[0], pipeline[1]], grid)
    assert_array_equal(values[0], pipeline.transform(X.iloc[[0] * 97].assign(a=grid)).toarray()[:, 0])
