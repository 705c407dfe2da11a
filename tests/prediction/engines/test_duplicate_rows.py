"""Rows that a query makes identical are predicted once."""

import numpy as np
import pandas as pd
import polars as pl
from numpy.testing import assert_allclose
from scipy import sparse

from effect_widgets import Explainer
from tests.support.models import CountingModel
from tests.support.references import compute_ice_by_column


def test_duplicate_rows_are_predicted_once():
    table = pd.DataFrame({"x": np.arange(600.0), "group": np.arange(600) % 3, "word": ["u", "v"] * 300})
    model = CountingModel(lambda X: X.x * X.group + (X.word == "u"))
    explainer = Explainer(model, table)
    model.batch_sizes.clear()
    ice = explainer.ice("x", grid=10)
    assert sum(model.batch_sizes) == 6 * 10
    assert_allclose(ice.values, compute_ice_by_column(model.function, table, "x", ice.grid))


def test_deduplication_distinguishes_types_and_column_order():
    table = pd.DataFrame(
        {
            "x": 0.0,
            "odd": pd.Series([1, True, None, np.nan, "1"], dtype=object),
            "p": [1.0, 2, 1, 2, 1],
            "q": [2.0, 1, 2, 1, 2],
        }
    )
    ice = Explainer(lambda X: [len(repr(value)) for value in X.odd] + 10 * X.p, table).ice("x")
    assert list(ice.values[:, 0]) == [11, 24, 14, 23, 13]


def test_stored_zero_is_not_duplicate_of_implicit_zero():
    table = sparse.csr_matrix(([1.0, 0.0, 2.0], ([0, 0, 1], [0, 1, 0])), shape=(2, 2))
    explainer = Explainer(lambda X: np.diff(X.indptr).astype(float), table)
    assert explainer.ice(0, grid=[3]).values[:, 0].tolist() == [2, 1]


def test_polars_null_is_not_duplicate_of_nan():
    table = pl.DataFrame({"a": [1.0, 2.0, 3.0], "b": [None, np.nan, 1.0]})
    explainer = Explainer(lambda X: X["b"].is_null().to_numpy().astype(float), table)
    assert explainer.ice("a", grid=[3]).values[:, 0].tolist() == [1, 0, 0]
