"""The table's column names, and its private copy of the data."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer

pytestmark = pytest.mark.filterwarnings("error")


def test_table_accepts_any_hashable_column_name():
    column_names = pd.Index([7, 0, ("a", "b"), "value"], tupleize_cols=False)
    X = pd.DataFrame(np.arange(12.0).reshape(3, 4) ** 2, columns=column_names)
    explainer = Explainer(lambda X: X.to_numpy() @ [1, 2, 3, 4], X)
    for expected_slope, feature in enumerate(X.columns, 1):
        pdp = explainer.pdp(feature)
        assert_allclose(np.diff(pdp.values) / np.diff(pdp.grid), expected_slope)
        assert_array_equal(pdp.to_frame()["value"], pdp.values)
    assert explainer.importance().index[0] == "value"


def test_table_copies_data_and_weights():
    values = np.arange(20.0).reshape(10, 2)
    weights = np.ones(10)
    for X in (values.copy(), pd.DataFrame(values.copy(), copy=False)):
        explainer = Explainer(lambda X: np.asarray(X).sum(axis=1), X, sample_weight=weights)
        indexer = X if isinstance(X, np.ndarray) else X.iloc
        indexer[:, :] = 0.0
        weights[0] = 1000
        assert_allclose(explainer.pdp(0).values, values[:, 0] + 10)
        weights[0] = 1


def test_coverage_rows_include_value_of_one_row():
    X = np.zeros((60_000, 3))
    rare_rows = [7, 31_000, 59_000]
    X[rare_rows, [0, 1, 2]] = 1
    table = Explainer(lambda X: X.sum(axis=1), X).scope.table
    assert set(rare_rows) <= set(table.coverage_row_indices)


def test_table_is_freed_without_garbage_collection():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"]).eval("total = a + b")
    gc.disable()
    try:
        explainer = Explainer(lambda X: X.a, X)
        assert "exactly tied" in explainer.pdp("a").notes[0]
        adapter_reference = weakref.ref(explainer.scope.table.adapter)
        del explainer
        assert adapter_reference() is None
    finally:
        gc.enable()
