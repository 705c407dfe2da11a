"""Arrow tables, and columns of unusual Arrow and polars types, give the curves of plain pandas."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer
from tests.data.tables.test_adapters import DATES, INTEGERS, STRINGS, convert_to_float

pytestmark = pytest.mark.filterwarnings("error")
OTHER = np.random.default_rng(1).normal(size=60)


def make_array(values, arrow_type=None):
    return pa.array([value if index % 10 else None for index, value in enumerate(values)], arrow_type)


ARRAYS = {
    "uint8": make_array(INTEGERS.tolist(), pa.uint8()),
    "float32": make_array((INTEGERS / 7).tolist(), pa.float32()),
    "bool": make_array((INTEGERS % 2 == 0).tolist()),
    "string": make_array(STRINGS.tolist()),
    "string_view": make_array(STRINGS.tolist(), pa.string_view()),
    "dictionary of views": pa.DictionaryArray.from_arrays(
        make_array((INTEGERS // 3 % 3).tolist(), pa.uint8()), pa.array(["z", "b", "cc", "unused"], pa.string_view())
    ),
    "run-end encoded": pc.run_end_encode(make_array(INTEGERS.tolist())),
    "decimal": make_array([Decimal(value) / 4 for value in INTEGERS.tolist()], pa.decimal128(8, 2)),
    "date": make_array(DATES.date),
    "zoned timestamp": make_array(DATES, pa.timestamp("ms", "Asia/Tokyo")),
    "duration": make_array([datetime.timedelta(minutes=value) for value in INTEGERS.tolist()], pa.duration("s")),
}


def assert_identity_curves(explainer, row):
    """Assert the curves of a model that returns ``convert_to_float`` of the column x."""
    pdp = explainer.pdp("x", grid=8)
    assert len(pdp.grid) > 1
    assert_allclose(pdp.values, [convert_to_float(value) for value in pdp.grid], rtol=1e-12)
    assert pdp.missing == -1
    assert_allclose(explainer.ceteris_paribus("x", row, grid=8).values, pdp.values)


@pytest.mark.parametrize("create_table", [pa.table, pa.record_batch])
@pytest.mark.parametrize("array_kind", ARRAYS)
def test_arrow_adapter_preserves_schema(array_kind, create_table):
    tags = pa.array([[text] for text in STRINGS.tolist()], pa.list_(pa.string_view()))
    X = create_table({"other": OTHER, "x": ARRAYS[array_kind], "tags": tags})
    if create_table is pa.table:
        X = pa.concat_tables([X[:25], X[25:]])

    def predict(table):
        assert type(table) is type(X)
        assert table.schema == X.schema
        return [convert_to_float(value) for value in table["x"].to_pylist()]

    explainer = Explainer(predict, X)
    assert list(explainer.fixed_columns) == ["tags"]
    assert_identity_curves(explainer, X[1:2])


@pytest.mark.parametrize("array_kind", ["string_view", "dictionary of views", "run-end encoded"])
def test_pandas_adapter_converts_unsupported_arrow_type(array_kind):
    X = pd.DataFrame({"other": OTHER, "x": pd.arrays.ArrowExtensionArray(ARRAYS[array_kind])})
    dtype = X.x.dtype
    assert_identity_curves(Explainer(lambda X: [convert_to_float(value) for value in X.x], X), X.iloc[1:2])
    assert X.x.dtype == dtype


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(ARRAYS["uint8"]).cast(pl.Int128),
        pl.Series([None, *(value * 10**25 for value in INTEGERS[1:].tolist())], dtype=pl.Int128),
        pl.Series(ARRAYS["decimal"]),
    ],
)
def test_polars_adapter_preserves_wide_types(column):
    X = pl.DataFrame({"other": OTHER, "x": column})

    def predict(table):
        assert table.schema == X.schema
        return [convert_to_float(value) for value in table["x"]]

    assert_identity_curves(Explainer(predict, X, pl.Series(range(60), dtype=pl.Int128)), X[1])


def test_arrow_adapter_does_not_round_requested_value():
    explainer = Explainer(lambda X: X["x"].to_numpy(), pa.table({"x": INTEGERS}))
    assert_array_equal(explainer.pdp("x", grid=[0.5, 2]).values, [0.5, 2])


def predict_other(X):
    return X["other"].to_numpy()


def test_arrow_columns_serve_as_row_arguments(make_widget):
    data = pa.table({"other": OTHER, "sales": 2 * OTHER, "weight": INTEGERS, "site": ARRAYS["string_view"]})
    train = Explainer(predict_other, data.select(["other"]), data["sales"], sample_weight=data["weight"])
    train = pickle.loads(pickle.dumps(train))
    assert train.output == "sales"
    assert train.observed("other", bins=1).values == pytest.approx([np.average(2 * OTHER, weights=INTEGERS)])
    assert list(train.split(data["site"])) == ["high", "low", "mid", "missing"]
    test = Explainer(predict_other, data.select(["other"])[:20], data[:20]["sales"])
    assert make_widget({"train": train, "test": test}).error is None
