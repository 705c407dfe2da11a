"""The ``missing_values`` option: a code is the "missing" point, and the model still receives it."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer
from effect_widgets.notes import NoteKind

pytestmark = pytest.mark.filterwarnings("error")
IS_CODED = np.arange(120) % 8 == 0
AGES = np.random.default_rng(0).permutation(120) % 51 + 20
DATES = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(AGES, "D"))
OTHER = np.random.default_rng(1).normal(size=120)


def make_coded_column(values, code, dtype):
    return pd.Series(
        [code if is_coded else value for value, is_coded in zip(values, IS_CODED, strict=True)], dtype=dtype
    )


CODED_COLUMNS = {
    **{
        dtype: (make_coded_column(AGES, -999, dtype), -999) for dtype in ("int64", "Int16", "float64", "int32[pyarrow]")
    },
    "float32": (make_coded_column(AGES, -999.9, "float32"), -999.9),
    "decimal": (make_coded_column(map(Decimal, AGES.tolist()), Decimal("-9.9"), object), -9.9),
    "text among numbers": (make_coded_column(AGES.tolist(), "?", object), "?"),
    "text": (make_coded_column((AGES % 3).astype(str), "unknown", "string"), "unknown"),
    "category": (make_coded_column(AGES % 3, 9, "category"), 9),
    "dates": (make_coded_column(DATES, pd.Timestamp("1900-01-01"), "M8[ns]"), "1900-01-01"),
    "zoned dates": (make_coded_column(DATES, pd.Timestamp("1900-01-01"), "M8[s]").dt.tz_localize("UTC"), "1900-01-01"),
    "date objects": (make_coded_column(DATES.dt.date, datetime.date.max, object), datetime.date.max),
}


@pytest.mark.parametrize("column_kind", CODED_COLUMNS)
def test_code_is_missing_point(column_kind):
    column, code = CODED_COLUMNS[column_kind]
    X = pd.DataFrame({"x": column, "other": OTHER})

    def predict(table):
        assert table.x.dtype == column.dtype
        assert table.x.notna().all()
        return 5.0 * table.x.eq(column[0]).to_numpy(float) + table.other

    explainer = Explainer(predict, X, missing_values={"x": code})
    pdp = explainer.pdp("x")
    assert_allclose(pdp.values, OTHER.mean())
    assert pdp.missing == pytest.approx(OTHER.mean() + 5)
    assert explainer.m_plot("x").left_out == IS_CODED.sum()
    assert explainer.split("x")["missing"].n_rows == IS_CODED.sum()
    assert explainer.ceteris_paribus("other", 1, edits={"x": None}, grid=[0.0]).values == [5]
    assert explainer.ceteris_paribus("other", {"x": code, "other": 1}, grid=[0.0]).values == [5]


@pytest.mark.parametrize("convert_table", [pd.DataFrame, pl.from_pandas, pa.table, np.asarray])
def test_coded_table_matches_table_with_nan(convert_table):
    X = pd.DataFrame({"x": np.where(IS_CODED, -999, AGES), "other": np.rint(10 * OTHER).astype(int)})

    def predict(table):
        age, other = np.asarray(table, dtype=float).T
        return np.where(age > 0, age, 100) * other

    names = {"feature_names": list(X)} if convert_table is np.asarray else {}
    actual = Explainer(predict, convert_table(X), missing_values={"x": -999}, **names)
    actual = pickle.loads(pickle.dumps(actual.scope.table))
    actual = Explainer(predict, actual)
    expected = Explainer(predict, X.assign(x=X.x.astype("Int64").mask(IS_CODED)).astype({"x": float}))
    arguments = {"methods": ["pdp", "ale", "m_plot"], "grid": "quantile", "features": "x"}
    columns = ["x", "value", "rows"]
    assert_allclose(
        actual.table(**arguments)[columns].astype(float), expected.table(**arguments)[columns].astype(float)
    )


def test_each_row_keeps_own_code():
    X = pd.DataFrame({"x": [1.0, 2, 3, -9, -9, -8, np.nan], "other": OTHER[:7]})
    explainer = Explainer(lambda X: X.x.fillna(100), X, missing_values={"x": [-8, -9]})
    pdp = explainer.pdp("x")
    assert list(pdp.grid) == [1, 2, 3]
    assert pdp.missing == -9
    assert "x is missing as -8, -9, NaN. The missing point uses -9." in pdp.notes
    for row_index, expected in {3: -9, 5: -8, 6: 100}.items():
        for row in (row_index, X.iloc[row_index].to_dict()):
            assert explainer.ceteris_paribus("other", row, edits={"other": 0}, grid=[0.0]).values == [expected]
    assert explainer.ceteris_paribus("other", 3, edits={"x": -8}, grid=[0.0]).values == [-8]
    assert explainer.ceteris_paribus("other", X.assign(x=-8).iloc[3], grid=[0.0]).values == [-8]


def test_absent_code_leaves_nan_as_missing_point():
    X = pd.DataFrame({"x": [1.0, 2, np.nan]})
    pdp = Explainer(lambda X: X.x.fillna(100), X, missing_values={"x": -9}).pdp("x")
    assert pdp.missing == 100
    assert NoteKind.MISSING_POINT_CODE not in [note.kind for note in pdp.structured_notes]


@pytest.mark.parametrize("dtype", [int, float, np.float32])
def test_code_inside_range_is_never_sent_as_value(dtype):
    X = pd.DataFrame({"x": np.arange(-100, 101).astype(dtype)})
    explainer = Explainer(lambda X: X.x.mask(X.x == 0, 1000), X, missing_values={"x": 0})
    for grid in (5, np.linspace(-100, 100, 5)):
        pdp = explainer.pdp("x", grid=grid)
        assert_array_equal(pdp.grid, [-100, -50, 50, 100])
        assert pdp.missing == 1000
    assert_allclose(np.diff(explainer.ale("x", bins=[-100, 0, 100]).values), 100, atol=1e-3)
    assert_array_equal(explainer.m_plot("x", bins=[-100, 0, 100]).values, [-50.5, 50.5])
    with pytest.raises(ValueError, match="anchor is 0, which means that 'x' is missing"):
        explainer.pdp("x", anchor=0)
    with pytest.raises(ValueError, match="grid has only values that mean"):
        explainer.pdp("x", grid=[0])


def test_code_is_not_proposed_as_crossing():
    X = pd.DataFrame({"x": np.arange(-20, 21)})
    explainer = Explainer(lambda X: X.x.mask(X.x == 0, 1000), X, missing_values={"x": 0})
    assert explainer.crossings(5, -0.5)["new_value"].tolist() == [1]
    assert explainer.monotonicity().loc["x", "largest_break"] == 0


@pytest.mark.parametrize(
    ("missing_values", "message"),
    [
        (-999, "must be a dict from columns to codes"),
        ({"agee": -999}, "Unknown column in missing_values: 'agee'. Did you mean 'age'"),
        ({"age": "-999"}, r"has '-999', which that column of dtype uint8 cannot hold.*as in 30"),
        ({"age": -999}, "cannot hold"),
        ({"age": [9, 0.5]}, "has 0.5"),
        ({"job": 9}, "as in 'a'"),
        ({"day": "never"}, "has 'never'"),
        ({"age": [[1]]}, "cannot hold"),
    ],
)
def test_missing_values_rejects_invalid_codes(missing_values, message):
    X = pd.DataFrame({"age": np.uint8([30, 40]), "job": ["a", "b"], "day": DATES[:2]})
    with pytest.raises(ValueError, match=message):
        Explainer(lambda X: X.age, X, missing_values=missing_values)


@pytest.mark.parametrize(("values", "code"), [(["a", "b"], "?"), ([1, 2], -9), ([0.5, 1.5], -9.0)])
def test_row_edited_to_missing_gets_code_that_no_row_has(values, code):
    X = pd.DataFrame({"x": values, "other": [0.0, 1.0]})
    for categorical in (None, ["x"]):
        explainer = Explainer(lambda X: 1.0 * (X.x == code), X, missing_values={"x": code}, categorical=categorical)
        assert explainer.pdp("x").missing is None
        assert explainer.ceteris_paribus("other", 0, edits={"x": None}, grid=[0.0]).values == [1]


def test_bin_edge_at_decimal_code_moves_by_one_digit():
    X = pa.table({"x": pa.array(map(Decimal, range(-5, 6)), pa.decimal128(4, 2))})
    explainer = Explainer(lambda X: [float(value or 1000) for value in X["x"].to_pylist()], X, missing_values={"x": 0})
    assert_allclose(np.diff(explainer.ale("x", bins=[-5, 0, 5]).values), [5.01, 4.99])
