"""Two tables are matched by name and value, whatever their columns, dtypes and categories."""

import numpy as np
import pandas as pd
import pytest

from effect_widgets import Explainer

X = pd.DataFrame({"job": np.resize(["clerk", "cook", "cook", "pilot"], 120), "age": 20 + np.arange(120) % 7})
PAY = {"clerk": 1.0, "cook": 2.0, "pilot": 9.0}
OLD = Explainer(lambda X: X.job.map(PAY) + X.age, X)


def predict_doubled(X):
    return 2 * X.job.astype(str).map(PAY) + X.age


def test_column_order_dtypes_and_category_order_are_ignored():
    other_X = X[["age", "job"]].astype({"age": "float32", "job": pd.CategoricalDtype(["pilot", "cook", "clerk"])})
    frame = OLD.compare_models(Explainer(predict_doubled, other_X[::-1]))
    pay = X.job.map(PAY)
    assert frame.loc["job"].tolist() == pytest.approx([pay.std(ddof=0), "pilot", 9 - pay.mean()])
    assert frame["distance"]["age"] == 0


def test_dummies_match_categories_including_dropped_one():
    dummies = pd.get_dummies(X, drop_first=True)
    other = Explainer(lambda X: 2 + 2 * X.job_cook + 16 * X.job_pilot + X.age, dummies)
    frame = OLD.compare_models(other)
    assert frame["distance"]["job"] == pytest.approx(X.job.map(PAY).std(ddof=0))
    assert frame.attrs["note"] == ""

    frame = other.compare_models(Explainer(other.scope.model, dummies, one_hot=False))
    assert frame["distance"].fillna(-1).to_dict() == {"age": 0, "job_cook": 0, "job_pilot": 0, "job": -1}
    assert "the same one_hot=" in frame.attrs["note"]


def test_named_codes_match_numbers():
    other = Explainer(lambda X: 3 * X.age, X, categorical={"age": {20: "youngest"}})
    assert OLD.compare_models(other)["distance"]["age"] == pytest.approx(2 * X.age.std(ddof=0))


def test_category_of_one_table_is_omitted_with_note():
    other_X = X[X.job != "pilot"]
    frame = OLD.compare_models(Explainer(predict_doubled, other_X))
    assert frame["distance"]["job"] == pytest.approx(other_X.job.map(PAY).std(ddof=0))
    assert "'job' was not compared on 14% of the rows, at values such as 'pilot'" in frame.attrs["note"]


def test_renamed_category_has_shift():
    def predict(X):
        return X.job.map(PAY).fillna(0)

    frame = Explainer(predict, X).compare_models(Explainer(predict, X.replace({"pilot": "Pilot"})))
    assert frame["shift"]["job"] == pytest.approx(9 / 4)


def test_feature_of_one_table_is_flat_in_other():
    other_X = X.drop(columns="age").assign(height=np.arange(120) % 3)
    frame = OLD.compare_models(Explainer(lambda X: X.job.map(PAY) + 5 * X.height, other_X))
    expected = {"height": 5 * other_X.height.std(ddof=0), "age": X.age.std(ddof=0), "job": 0}
    assert frame["distance"].to_dict() == pytest.approx(expected)
    assert "Only one table has 'height'" in frame.attrs["note"]


def test_missing_point_matches_missing_code():
    is_missing = X.age == 20
    first = Explainer(lambda X: X.age.fillna(0), X.assign(age=X.age.mask(is_missing)))
    other = Explainer(lambda X: X.age, X.assign(age=X.age.mask(is_missing, -99)), missing_values={"age": -99})
    record = first.compare_models(other).loc["age"]
    assert record["x"] is None
    assert record["distance"] == pytest.approx(99 * is_missing.std(ddof=0))
    assert record["difference"] == pytest.approx(-99 * (1 - is_missing.mean()))


def test_dates_match_across_periods_units_and_time_zones():
    days = pd.Series(pd.date_range("2026-01-01", periods=30, tz="UTC"))
    first = Explainer(lambda X: (X.day - days[0]).dt.days, pd.DataFrame({"day": days[:20]}))
    other_X = pd.DataFrame({"day": days[20:].dt.tz_convert("Asia/Tokyo").dt.as_unit("s")})
    record = first.compare_models(Explainer(lambda X: (X.day - days[0]).dt.days ** 2, other_X)).loc["day"]
    offsets = np.arange(30)
    assert record["distance"] == pytest.approx(np.std(offsets**2 - offsets))
    assert record["x"] == days[29]


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (pd.to_timedelta(X.age, unit="D"), "numbers in one table and durations in the other"),
        ([f"Person {index}" for index in range(120)], "in one table, it is free text"),
        (X.age.astype(str) + " years", "on 100% of the rows"),
    ],
)
def test_incomparable_feature_is_last_with_reason(column, reason):
    frame = OLD.compare_models(Explainer(lambda X: X.job.map(PAY), X.assign(age=column)))
    assert frame["distance"].fillna(-1).to_dict() == {"job": 0, "age": -1}
    assert reason in frame.attrs["note"]
