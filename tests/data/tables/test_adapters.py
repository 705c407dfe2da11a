"""Each table type and dtype reaches the model unchanged."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer, plot
from effect_widgets.data.tables.adapters import create_table_adapter, to_edit_array
from tests.support.tables import make_normal_table

pytestmark = pytest.mark.filterwarnings("error")
INTEGERS = np.random.default_rng(0).permutation(60) * 3
DATES = pd.Timestamp("2020-01-01") + pd.to_timedelta(INTEGERS, "D")
STRINGS = np.array(["low", "mid", "high"])[INTEGERS // 3 % 3]
COLUMNS = {
    **{dtype: pd.Series(INTEGERS, dtype=dtype) for dtype in ("int64", "uint8", "Int64", "int32[pyarrow]", "object")},
    **{dtype: pd.Series(INTEGERS / 7, dtype=dtype) for dtype in ("float64", "float32", "Float32", "double[pyarrow]")},
    **{dtype: pd.Series(INTEGERS % 2 == 0, dtype=dtype) for dtype in ("bool", "boolean", "bool[pyarrow]")},
    **{dtype: pd.Series(STRINGS, dtype=dtype) for dtype in ("string", "string[pyarrow]", "category")},
    "tiny": pd.Series(INTEGERS * 1e-30),
    "huge": pd.Series(INTEGERS * 1e30),
    "near 3e9": pd.Series(INTEGERS + 3_000_000_000),
    "sparse": pd.Series(INTEGERS / 7).astype("Sparse[float]"),
    "object floats": pd.Series(INTEGERS / 7, dtype=object),
    "object bools": pd.Series(INTEGERS % 2 == 0, dtype=object),
    "object text": pd.Series(STRINGS, dtype=object),
    "mixed objects": pd.Series([1, "a", 2.5] * 20, dtype=object),
    "decimals": pd.Series([Decimal(int(value)) / 4 for value in INTEGERS]),
    "arrow decimals": pd.Series(
        [Decimal(int(value)) / 4 for value in INTEGERS], dtype=pd.ArrowDtype(pa.decimal128(8, 2))
    ),
    "arrow text": pd.Series(STRINGS, dtype=pd.ArrowDtype(pa.string())),
    "arrow dictionary": pd.Series(pd.arrays.ArrowExtensionArray(pa.array(STRINGS).dictionary_encode())),
    "ordered": pd.Series(pd.Categorical(STRINGS, ["unused", "low", "mid", "high"], ordered=True)),
    "intervals": pd.Series(pd.cut(INTEGERS, 3)),
    "periods": pd.Series(DATES.to_period("M")),
    "dates": pd.Series(DATES.as_unit("ns")),
    "dates in seconds": pd.Series(DATES.as_unit("s")),
    "zoned dates": pd.Series(DATES.tz_localize("Europe/Paris")),
    "date objects": pd.Series(DATES.date),
    "arrow dates": pd.Series(DATES.date, dtype="date32[pyarrow]"),
    "arrow timestamps": pd.Series(DATES).astype("timestamp[ms, tz=UTC][pyarrow]"),
    "durations": pd.Series(pd.to_timedelta(INTEGERS, "min")),
}


def convert_to_float(value):
    """Map a value of any dtype to a float, and a missing value to -1."""
    if pd.isna(value):
        return -1.0
    if isinstance(value, datetime.date):
        return pd.Timestamp(value).timestamp()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, str | pd.Interval | pd.Period):
        return float(sum(map(ord, str(value))))
    return float(value)


@pytest.mark.slow
@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("column_kind", COLUMNS)
def test_pandas_adapter_preserves_dtype_and_values(column_kind, has_missing, make_widget):
    column = COLUMNS[column_kind]
    if has_missing:
        column = column.where(np.arange(60) % 10 > 0)
    X = pd.DataFrame({"other": np.arange(60.0), "x": column}).set_axis([f"id{index % 50}" for index in range(60)])

    def predict(table):
        assert list(table) == ["other", "x"]
        assert list(table.dtypes) == list(X.dtypes)
        return [convert_to_float(value) for value in table["x"]]

    explainer = Explainer(predict, X)
    pdp = explainer.pdp("x", grid=8)
    assert len(set(pdp.grid)) == len(pdp.grid) > 1
    relative_tolerance = 1e-14 if "decimal" in column_kind else 0
    assert_allclose(pdp.values, [convert_to_float(value) for value in pdp.grid], rtol=relative_tolerance, atol=0)
    assert pdp.missing == (-1 if has_missing else None)
    assert_array_equal(explainer.pdp("x", grid=pdp.grid).values, pdp.values)
    assert_array_equal(explainer.ceteris_paribus("x", X.iloc[[1]], grid=8).values, pdp.values)

    anchor = pdp.grid[1]
    ale = explainer.ale("x", anchor=anchor)
    expected_ale = np.array([convert_to_float(value) for value in ale.grid]) - pdp.values[1]
    assert_allclose(ale.values, expected_ale, atol=1e-9 * np.ptp(pdp.values))
    assert plot(pdp, explainer.ice("x", grid=8), explainer.m_plot("x")).get_xlabel().startswith("x")

    widget = make_widget(explainer, feature="x", anchor=anchor, methods=["cp", "ice", "pdp", "m_plot", "ale"], why=True)
    assert widget.error is None
    assert_array_equal(widget.results["pdp"].values, explainer.pdp("x", anchor=anchor).values)


@pytest.mark.parametrize("missing_value", [None, np.nan])
def test_pandas_adapter_preserves_missing_value_identity(missing_value):
    X = pd.DataFrame({"x": pd.Series(["a", "b", missing_value, "c"], dtype=object)})
    pdp = Explainer(lambda X: [value is missing_value for value in X.x], X).pdp("x")
    assert list(pdp.grid) == ["a", "b", "c"]
    assert list(pdp.values) == [0, 0, 0]
    assert pdp.missing == 1


def test_pandas_adapter_passes_missing_strings_to_imputer(penguins):
    model, X, _ = penguins
    pdp = Explainer(model, X).pdp("sex")
    assert list(pdp.grid) == ["female", "male"]
    assert pdp.missing == pytest.approx(model.predict_proba(X.assign(sex=X.sex.mode()[0]))[:, 0].mean())


def test_polars_adapter_preserves_schema():
    X = pl.DataFrame(
        {
            "count": pl.Series([1, None, 3, 4] * 5, dtype=pl.Int16),
            "size": pl.Series([0.5, 1.5, None, 2.5] * 5, dtype=pl.Float32),
            "flag": [True, False, None, True] * 5,
            "word": ["a", "bb", None, "ccc"] * 5,
            "grade": pl.Series(["lo", "hi", "lo", None] * 5, dtype=pl.Enum(["lo", "hi"])),
            "kind": pl.Series(["p", "qq", "p", "p"] * 5, dtype=pl.Categorical),
            "day": [datetime.date(2020, 1, day) for day in (1, 2, 3, 9)] * 5,
            "moment": pl.Series(
                [datetime.datetime(2020, 1, 1, hour) for hour in (1, 2, 3, 9)] * 5
            ).dt.replace_time_zone("Asia/Tokyo"),
            "wait": [datetime.timedelta(minutes=minutes) for minutes in (1, 2, 3, 9)] * 5,
            "tags": [[1], [2, 3], [], [4]] * 5,
        }
    )
    for feature in X.columns[:-1]:

        def predict(table, feature=feature):
            assert table.schema == X.schema
            return pl.Series([convert_to_float(value) for value in table[feature]])

        explainer = Explainer(predict, X, pl.Series("target", range(20)))
        pdp = explainer.pdp(feature)
        assert_allclose(pdp.values, [convert_to_float(value) for value in pdp.grid])
        assert pdp.missing == (-1 if X[feature].null_count() else None)
        assert pdp.output == "target"
        assert_allclose(explainer.ceteris_paribus(feature, X[2]).values, pdp.values)
    assert list(explainer.fixed_columns) == ["tags"]


@pytest.mark.parametrize("dtype", [float, np.float32, int, object])
def test_array_adapter_preserves_dtype(dtype):
    X = np.column_stack([np.arange(70), np.arange(70) % 3]).astype(dtype)

    def predict(table):
        assert type(table) is np.ndarray
        assert table.dtype == X.dtype
        return table[:, 0] * table[:, 1]

    ice = Explainer(predict, X).ice(0)
    assert_allclose(ice.values, np.outer(np.arange(70) % 3, ice.grid), rtol=1e-6)


def test_adapter_tolerates_model_that_mutates_input():
    def predict(X):
        X["b"] *= 2
        return X.a + X.b

    X = make_normal_table(20, "ab")
    explainer = Explainer(predict, X)
    for grid in ([0.0], [1.0, 2.0]):
        assert_allclose(explainer.ice("a", grid=grid).values, 2 * X[["b"]].to_numpy() + grid)


def test_many_edits_keep_values_and_dtypes():
    columns = [
        pd.Series(["a", "b", "c"], dtype=object),
        pd.Series(["a", "b", None], dtype="category"),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, 2, 3], dtype=np.int8),
        pd.Series(pd.date_range("2020", periods=3, tz="Asia/Tokyo")),
    ]
    frame = pd.concat(columns * 8, axis=1, keys=range(40, 0, -1)).set_axis(list("xyz"))
    adapter = create_table_adapter(frame)
    edits = {index: to_edit_array(adapter.get_column(index)) for index in range(20)}
    actual = adapter.build_edited_table(np.array([2, 0]), edits, np.array([1, 1, 2, 2]))
    parts = [frame.iloc[[1, 1, 2, 2], :20], frame.iloc[[2, 0, 2, 0], 20:]]
    pd.testing.assert_frame_equal(actual, pd.concat([part.reset_index(drop=True) for part in parts], axis=1))
