"""The validation of an engine at the extremes of the columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

from effect_widgets import Explainer
from effect_widgets.data.tables.adapters import create_table_adapter
from effect_widgets.prediction.engines.extreme_queries import build_extreme_queries
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table


@pytest.mark.parametrize("sign", [1, -1])
def test_validation_detects_clipping_that_no_row_reaches(monkeypatch, sign):
    """A release of the library clips its predictions without declaring it."""
    table = make_normal_table(400, "abc")
    y = table.a + table.b + table.c
    model = LinearRegression().fit(table, y)
    predict = LinearRegression.predict
    limit = (sign * y).max() + 0.1
    monkeypatch.setattr(LinearRegression, "predict", lambda self, X: sign * np.minimum(sign * predict(self, X), limit))
    explainer = Explainer(model, table)
    assert explainer.engine.name == "generic"
    assert "at the extremes" in explainer.engine.reason
    ice = explainer.ice("a", grid=5)
    assert_allclose(ice.values, compute_ice_by_column(model.predict, table, "a", ice.grid))


def test_validation_detects_other_rule_for_rare_missing_value(monkeypatch):
    table = make_normal_table(30_000, "ab")
    model = DecisionTreeRegressor(max_depth=3).fit(table[:200], table.a[:200])
    table.loc[12_345, "a"] = np.nan
    predict = DecisionTreeRegressor.predict
    monkeypatch.setattr(DecisionTreeRegressor, "predict", lambda self, X: predict(self, X) + np.asarray(X.a.isna()))
    assert "at the extremes" in Explainer(model, table).engine.reason


def test_engine_is_kept_if_step_rejects_combination_of_extremes():
    def add_duration(X):
        if (X.start > X.stop).any():
            raise ValueError("start is after stop")
        return X.assign(duration=X.stop - X.start)

    table = make_normal_table(400, "ab").set_axis(["start", "stop"], axis=1) + np.array([0, 20])
    table.loc[1] = [50, 60]
    model = make_pipeline(FunctionTransformer(add_duration), DecisionTreeRegressor()).fit(table, table.start)
    assert Explainer(model, table).engine.name == "tree"


VALUES = np.array([[1.0, 5, 2], [4, 6, 3], [0, 9, np.nan], [7, 8, -1]])
TABLES = {
    "array": VALUES,
    "sparse": sparse.csr_matrix(VALUES),
    "nullable": pd.DataFrame(VALUES).astype("Int64"),
    "polars": pl.DataFrame(VALUES, orient="row").fill_nan(None),
}


@pytest.mark.parametrize("table_type", TABLES)
def test_extreme_queries_change_one_column_at_a_time(table_type):
    adapter = create_table_adapter(TABLES[table_type])
    row_indices = np.array([0, 1])
    actual = set()
    for query in build_extreme_queries(adapter, row_indices, set()):
        edited = create_table_adapter(
            adapter.build_edited_table(row_indices, query.edits, query.compute_point_indices(2))
        )
        columns = [edited.get_column(index).astype(float).fillna(99) for index in range(3)]
        actual |= set(zip(*columns, strict=True))
    expected = {
        (*row[:index], value, *row[index + 1 :])
        for row in VALUES[:2].tolist()
        for index, extremes in enumerate([(0, 7), (5, 9), (-1, 3, 99)])
        for value in extremes
    }
    assert actual == expected


def test_extreme_queries_reach_values_beside_missing_codes():
    adapter = create_table_adapter(pd.DataFrame({"age": [40, -999, 20, 70, -998, 999, 50]}))
    (query,) = build_extreme_queries(adapter, np.array([0]), {-999, -998, 999, "?"})
    assert set(query.edits[0]) == {-999, 20, 70, 999}
