"""The smallest change to each feature that moves one row's prediction across a threshold."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

from effect_widgets import Explainer


def make_edited_rows(table, row_index, feature, values):
    """Return one copy of the row at ``row_index`` for each of ``values``, with ``feature`` set to that value."""
    copies = table.iloc[[row_index] * len(values)].copy()
    copies[feature] = pd.Series(values, dtype=table[feature].dtype).to_numpy()
    return copies


def make_digit_table():
    return pd.DataFrame({"a": np.arange(100) % 10, "b": np.arange(100) // 10})


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(25, random_state=0),
        LGBMClassifier(n_estimators=40, verbose=-1),
        XGBClassifier(n_estimators=40),
        LogisticRegression(solver="newton-cholesky"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_crossings_match_brute_force_search(loans, model):
    X, y = loans
    explainer = Explainer(model.fit(X, y), X, y)
    assert explainer.engine.name in ("tree", "linear")
    candidates = {name: np.arange(X[name].min(), X[name].max() + 1) for name in ("income", "age", "owner")}
    candidates["score"] = np.linspace(X.score.min(), X.score.max(), 20_001)
    crossing_count = 0
    for row_index in range(12):
        crossings = explainer.crossings(row_index).set_index("feature")
        original_class = model.predict(X.iloc[[row_index]])[0]
        for name, values in candidates.items():
            crossing_values = values[model.predict(make_edited_rows(X, row_index, name, values)) != original_class]
            assert (name in crossings.index) == (len(crossing_values) > 0)
            if len(crossing_values) == 0:
                continue
            row_value = X[name].iloc[row_index]
            new_value = crossings.new_value[name]
            min_distance = np.abs(crossing_values - row_value).min()
            assert abs(new_value - row_value) == pytest.approx(min_distance, abs=4e-4 if name == "score" else 0)
            edited_row = make_edited_rows(X, row_index, name, [new_value])
            assert edited_row[name].iloc[0] == new_value
            assert model.predict(edited_row)[0] != original_class
            assert crossings.prediction[name] == pytest.approx(model.predict_proba(edited_row)[0, 1], rel=1e-9)
            assert crossings.plausible[name] == explainer.plausible(name, grid=[new_value], row=row_index).values[0, 0]
            crossing_count += 1
        assert crossings.plausible.tolist() == sorted(crossings.plausible, reverse=True)
    assert crossing_count > 15


def test_crossings_support_categories_dates_missing_and_dependencies():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "grade": pd.Categorical(rng.choice(list("ABCDE"), 900), ordered=True),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 2000, 900), "D"),
            "assets": np.where(rng.random(900) < 0.1, np.nan, rng.lognormal(8, 1.5, 900).round()),
            "x": rng.uniform(0, 3, 900),
        }
    )
    X = X.join(pd.get_dummies(pd.Series(rng.choice(["p", "q", "r"], 900, p=[0.5, 0.2, 0.3])), prefix="job"))
    X.loc[0] = ["A", pd.Timestamp("2020-06-01"), np.nan, 1.0, True, False, False]
    X["x2"] = X.x**2

    def predict(X):
        return (X.grade >= "C") * 9 + (X.day > "2023-03-04 05:00") * 9 + (X.assets >= 5500) * 9 + 9 * ~X.job_p + X.x2

    new_values = Explainer(predict, X).crossings(0, threshold=2).set_index("feature").new_value.to_dict()
    assert new_values.pop("x") == pytest.approx(np.sqrt(2), abs=2e-5)
    assert new_values == {"grade": "C", "day": pd.Timestamp("2023-03-05"), "assets": 5500, "job": "r"}


def test_crossings_find_narrow_peak_and_exclude_equality():
    X = pd.DataFrame({"x": np.linspace(0, 1000, 50) + 0.5, "z": np.arange(50) % 5})
    crossings = Explainer(lambda X: 1 - abs(X.x - 637.123) / 1000, X).crossings(0, threshold=0.9999)
    assert crossings.new_value[0] == pytest.approx(637.023, abs=2e-3)
    # The maximum of z / 8 equals the default threshold of 0.5, and does not exceed it.
    assert Explainer(lambda X: X.z / 8, X).crossings(0).empty


def test_crossings_note_unreachable_threshold():
    explainer = Explainer(lambda X: X.a + X.b, make_digit_table())
    assert explainer.crossings(0, 12).attrs["note"] == (
        "No single change within the data's range takes the prediction for row 0 from 0 to over 12. "
        "This describes the model, not the world."
    )


def test_crossings_start_from_edited_row():
    explainer = Explainer(lambda X: X.a + X.b, make_digit_table())
    assert explainer.crossings(0, 12, "b", edits={"a": 8}).values.tolist() == [["b", 0, 5, 13, True]]


def test_crossings_reject_percentage_as_probability_threshold():
    X = make_digit_table()
    with pytest.raises(ValueError, match=r"For 30%, give 0\.3"):
        Explainer(LogisticRegression().fit(X, X.a > 4), X).crossings(0, 30)


@pytest.mark.parametrize("edits", [None, {"x0": 1}], ids=["table row", "edited row"])
def test_crossings_share_model_calls_between_features(edits):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 10, (200, 24))).add_prefix("x")
    X.iloc[0] = 1
    call_sizes = []

    def predict(X):
        call_sizes.append(len(X))
        return X.to_numpy() @ np.arange(1, 25)

    explainer = Explainer(predict, X)
    call_sizes.clear()
    new_values = explainer.crossings(0, 340.5, edits=edits).set_index("feature").new_value.to_dict()
    # The prediction is 300, so the feature with weight w must rise by more than 40.5 / w.
    assert new_values == {f"x{weight - 1}": 2 + 40 // weight for weight in range(6, 25)}
    assert len(call_sizes) < 10


def test_crossings_try_observed_values_if_model_rejects_others():
    X = make_digit_table().assign(a=lambda X: 10 * X.a)

    def predict(X):
        if (X.a % 10).any():
            raise ValueError("unknown code")
        return X.a + X.b

    crossings = Explainer(predict, X).crossings(0, 4.5)
    assert crossings.set_index("feature").new_value.to_dict() == {"a": 10, "b": 5}
    assert "Only values that occur in the data were tried for a," in crossings.attrs["note"]


@pytest.mark.parametrize("error_class", [ValueError, ConnectionError])
def test_crossings_skip_feature_only_if_model_rejects_its_values(error_class):
    X = make_digit_table().query("a <= b").reset_index(drop=True)
    is_armed = False

    def predict(X):
        if is_armed and (X.a > X.b).any():
            raise error_class("a exceeds b")
        return 100 * X.a + X.b

    explainer = Explainer(predict, X)
    is_armed = True
    if error_class is ConnectionError:
        with pytest.raises(ConnectionError):
            explainer.crossings(0, 50)
        return
    assert explainer.crossings(0, 4.5).values.tolist()[0][:3] == ["b", 0, 5]
    assert explainer.crossings(0, 50).attrs["note"] == (
        "No single change that was tried takes the prediction for row 0 from 0 to over 50. The search left out a, "
        "because the model raises an error for some of the values. This describes the model, not the world."
    )
