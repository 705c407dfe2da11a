"""How a table is read where the model declares nothing: category names and order, and unsupported containers."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from effect_widgets import Explainer
from tests.models.linear_data import X
from tests.support.optional_dependencies import catboost


def test_categorical_mapping_names_integer_codes():
    table = pd.DataFrame({"season": [1, 2, 3, 1]})
    explainer = Explainer(lambda X: 10 * X.season, table, categorical={"season": {1: "winter", 2: "spring"}})
    pdp = explainer.pdp("season", anchor="spring")
    assert list(pdp.grid) == ["winter", "spring", 3]
    assert list(pdp.values) == [-10, 0, 10]
    assert explainer.ceteris_paribus("season", table[1:2]).own_value == "spring"
    for names, message in (
        ({1: "a", 2: "a"}, "each code a unique name"),
        ({"1": "a"}, "names none of its codes: 1, 2, 3"),
    ):
        with pytest.raises(ValueError, match=message):
            Explainer(lambda X: X.season, table, categorical={"season": names}).pdp("season")


def test_numeric_and_date_strings_sort_or_require_conversion():
    table = pd.DataFrame({"few": np.arange(120) % 12, "many": np.arange(120) * 1.5}).astype(str)
    table["day"] = pd.date_range("2020-01-01", periods=120).strftime("%d.%m.%Y")
    table["some"] = (np.arange(120) % 30).astype(str)

    def predict(X):
        return X.few.astype(float) + X.many.astype(float)

    explainer = Explainer(predict, table)
    assert list(explainer.grid("few")) == [str(number) for number in range(12)]
    assert "holds numbers as text" in explainer.pdp("some").notes[0]
    assert explainer.fixed_columns["day"] == "it holds dates as text; convert it with pandas.to_datetime"
    with pytest.raises(ValueError, match=r"holds numbers as text; convert it with pandas\.to_numeric"):
        explainer.pdp("many")

    converted_table = table.assign(many=pd.to_numeric(table.many), day=pd.to_datetime(table.day, dayfirst=True))
    explainer = Explainer(predict, converted_table)
    assert_allclose(explainer.pdp("many", grid=[0, 7], anchor=0).values, [0, 7])
    assert not explainer.fixed_columns


@pytest.mark.parametrize("prepare_table", [lambda X: X, lambda X: X.astype("category"), pd.get_dummies])
def test_months_and_weekdays_use_calendar_order(prepare_table):
    dates = pd.date_range("2024-01-01", periods=366)
    raw_table = pd.DataFrame({"month": dates.strftime("%b"), "day": dates.day_name().str.upper()})
    table = prepare_table(raw_table)
    y = dates.month + 100 * dates.day_of_week
    encoder = OneHotEncoder(sparse_output=False) if table.shape == raw_table.shape else "passthrough"
    explainer = Explainer(make_pipeline(encoder, LinearRegression()).fit(table, y), table)
    month_pdp = explainer.pdp("month", anchor="Jan")
    weekday_pdp = explainer.pdp("day", anchor="MONDAY")
    assert list(month_pdp.grid) == list(raw_table.month.unique())
    assert list(weekday_pdp.grid) == list(raw_table.day[:7])
    assert_allclose(month_pdp.values, np.arange(12), atol=1e-3)
    assert_allclose(weekday_pdp.values, 100 * np.arange(7), atol=1e-3)


def test_calendar_order_skips_explicit_order_and_partial_matches():
    weekdays = ["Sun", "Mon", "Tue"]
    names = ["April", "June", "Mary", "May"]
    table = pd.DataFrame({"day": pd.Categorical(weekdays * 4, weekdays), "name": names * 3})
    explainer = Explainer(lambda X: X.name.str.len(), table)
    assert list(explainer.grid("day")) == weekdays
    assert list(explainer.grid("name")) == names


def test_library_dataset_is_rejected_with_hint():
    for dataset in (xgboost.DMatrix(X), catboost.Pool(X), lightgbm.Dataset(X)):
        with pytest.raises(TypeError, match="Pass the DataFrame or array that it was made from"):
            Explainer(lambda X: X.a, dataset)


def test_oversized_sparse_table_raises_with_working_hint():
    table = sparse.eye(2_000_000, 200, format="csr")
    with pytest.raises(ValueError, match=r"X\.tocsr\(\)\[:1250000\]"):
        Explainer(lambda X: X @ np.arange(200), table)
    explainer = Explainer(lambda X: X @ np.arange(200), table.tocsr()[:1250])
    assert explainer.pdp(7, anchor=0).values[-1] == pytest.approx(7)
