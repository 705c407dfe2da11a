"""Detection of columns that are a power, root or logarithm of another column."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from effect_widgets import Explainer
from tests.data.dependencies.sample_data import AGE_TABLE, standardize_columns

SQUARED_AGE_TABLE = AGE_TABLE.assign(age2=AGE_TABLE.age**2)


@pytest.mark.parametrize(
    "transform_age",
    [
        np.square,
        lambda age: age**2 / 100,
        lambda age: (age - 42.3) ** 2,
        lambda age: ((age - 42.3) / 11) ** 3 + 1,
        np.sqrt,
        lambda age: np.log(age).astype("float32"),
        lambda age: np.log1p(age).round(6),
        np.log10,
        lambda age: 1 / age,
    ],
)
def test_power_transform_is_recomputed_from_source_column(transform_age):
    def build_table(ages):
        return pd.DataFrame({"of_age": transform_age(ages), "age": ages, "other": AGE_TABLE.other})

    table = build_table(AGE_TABLE.age)
    y = 3 + 0.07 * AGE_TABLE.age - table.of_age / table.of_age.std() + AGE_TABLE.other
    model = LinearRegression().fit(table, y)
    explainer = Explainer(model, table)
    assert explainer.features == ["age", "other"]
    assert explainer.engine.name == "linear"

    grid = [18, 49.5, 80]
    expected = np.array([model.predict(build_table(pd.Series([age] * 500))).mean() for age in grid])
    pdp = pickle.loads(pickle.dumps(explainer)).pdp("age", grid=grid)
    assert_allclose(pdp.values, expected, atol=1e-4)
    assert pdp.notes == ("Recomputed to follow it: of_age.",)
    assert_allclose(explainer.ale("age", bins=grid, anchor=18).values, expected - expected[0], atol=1e-4)
    assert explainer.plausible("age").warning is None

    edited_row_curve = explainer.ceteris_paribus("other", 0, edits={"age": 80})
    expected_prediction = model.predict(build_table(pd.Series([80] * 500)))[0]
    assert edited_row_curve.predicted == pytest.approx(expected_prediction, abs=1e-4)
    assert Explainer(model, table, derived=False).features == list(table)
    assert_allclose(explainer.ice("of_age").values, Explainer(model, table, derived=False).ice("of_age").values)


def test_squared_column_gives_quadratic_pdp():
    grid = [18, 49, 80]
    pdp = Explainer(lambda X: 3.5 + 0.0529 * X.age - 0.00054 * X.age2, SQUARED_AGE_TABLE).pdp("age", grid=grid)
    assert_allclose(pdp.values, 3.5 + 0.0529 * np.array(grid) - 0.00054 * np.array(grid) ** 2)


def test_squared_column_is_detected_after_standardization():
    assert Explainer(lambda X: X.age, standardize_columns(SQUARED_AGE_TABLE)).features == ["age", "other"]


def test_squared_column_propagates_missing_values():
    is_missing = AGE_TABLE.other > 1
    table = SQUARED_AGE_TABLE.assign(age=AGE_TABLE.age.mask(is_missing), age2=SQUARED_AGE_TABLE.age2.mask(is_missing))
    assert Explainer(lambda X: X.age2.fillna(-1), table).pdp("age").missing == -1


def test_detection_rejects_square_with_one_mismatch():
    table = SQUARED_AGE_TABLE.assign(age2=SQUARED_AGE_TABLE.age2.mask(SQUARED_AGE_TABLE.index == 400, 7))
    assert Explainer(lambda X: X.age, table).features == ["age", "other", "age2"]
