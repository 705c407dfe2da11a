"""The monotonicity check of ICE curves."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from effect_widgets import Explainer, report
from effect_widgets.effects.rankings import monotonicity
from tests.support.tables import make_normal_table


@pytest.fixture
def explainer():
    """Return an explainer whose model decreases in ``x``, except from 3 to 5 in the rows where ``odd`` is true."""
    X = pd.DataFrame({"x": np.tile(np.arange(10), 20), "odd": np.arange(200) >= 150, "idle": np.arange(200.0)})
    X["kind"] = np.tile(list("abcd"), 50)
    offsets = np.array([0, 0, 0, 0, -2, -5, 0, 0, 0, 0])
    return Explainer(lambda X: 1e6 - X.x - X.odd * offsets[X.x], X, sample_weight=1 + X.odd)


def test_monotonicity_reports_violation_fraction_size_and_location(explainer):
    result = explainer.monotonicity()
    assert list(result.index) == ["x", "odd", "idle"]
    assert result.loc["x", :"stop"].tolist() == ["decreasing", 0.4, 3.0, 150, 3, 5]
    assert result.loc["idle", ["direction", "share", "largest_break"]].tolist() == ["flat", 0, 0]
    assert explainer.monotonicity({"x": "increasing"}).loc["x"].tolist()[:3] == ["increasing", 1.0, 9.0]


def test_monotonicity_reports_weighted_pdp_violation():
    X = pd.DataFrame({"x": np.tile(np.arange(10), 4), "odd": np.arange(40) >= 30})
    explainer = Explainer(lambda X: X.x - 10 * X.odd * (X.x == 6), X, sample_weight=1 + X.odd)
    result = explainer.monotonicity()
    assert result.loc["x", "pdp_break":"pdp_stop"].tolist() == [pytest.approx(10 * 0.4 - 1), 5, 6]
    assert result.loc["odd", "pdp_break":"pdp_stop"].tolist() == [0, None, None]


def test_monotonicity_tolerance_affects_only_share():
    X = pd.DataFrame({"x": np.arange(100)})
    explainer = Explainer(lambda X: X.x - 3 * (X.x == 50), X)
    columns = ["share", "largest_break", "pdp_break", "tolerance"]
    default_tolerance = explainer.predictions().std() / 4
    assert explainer.monotonicity().loc["x", columns].tolist() == pytest.approx([0, 2, 2, default_tolerance])
    assert explainer.monotonicity({"x": "increasing"}).loc["x", columns].tolist() == pytest.approx([1, 2, 2, 0])
    assert explainer.monotonicity({"x": "increasing"}, tolerance=2).share["x"] == 0
    assert explainer.monotonicity(tolerance=1.9).share["x"] == 1


@pytest.mark.parametrize("tolerance", [-1, np.nan, "1", True])
def test_monotonicity_rejects_invalid_tolerance(explainer, tolerance):
    with pytest.raises(ValueError, match="tolerance must be a number"):
        explainer.monotonicity(tolerance=tolerance)


@pytest.mark.parametrize(
    ("directions", "message"), [({"kind": 1}, "no order"), ({"x": "up"}, "'increasing' or"), (["x"], "a dict")]
)
def test_monotonicity_rejects_invalid_directions(explainer, directions, message):
    with pytest.raises(ValueError, match=message):
        explainer.monotonicity(directions)


@pytest.mark.parametrize("engine", ["auto", "generic"])
def test_constrained_booster_has_no_violations(concrete, engine):
    from xgboost import XGBRegressor

    X, y = concrete
    booster = XGBRegressor(n_estimators=30, monotone_constraints={"cement": 1, "water": -1}).fit(X, y)
    result = Explainer(booster, X, engine=engine).monotonicity(tolerance=0)
    assert result.loc["cement", ["direction", "share"]].tolist() == ["increasing", 0]
    assert result.loc["water", ["direction", "share"]].tolist() == ["decreasing", 0]
    assert result.pdp_break[["cement", "water"]].tolist() == [0, 0]
    assert result.share["coarse_aggregate"] > 0.9


def compute_drawdowns(predict, X, feature, grid):
    """Return each row's largest fall along ``grid``, from the model's own predictions."""
    curves = np.column_stack([predict(X.assign(**{feature: value})) for value in grid])
    return (np.maximum.accumulate(curves, axis=1) - curves).max(axis=1)


def make_age_tree():
    """Return a tree that predicts the age, except for 37 at 67, and its table."""
    X = pd.DataFrame({"age": np.arange(18, 91)})
    return DecisionTreeRegressor().fit(X, X.age.replace(67, 37)), X


@pytest.mark.parametrize("is_function", [False, True])
def test_monotonicity_checks_every_distinct_value(is_function):
    tree, X = make_age_tree()
    result = Explainer((lambda X: tree.predict(X)) if is_function else tree, X).monotonicity()
    assert result.loc["age", :"pdp_stop"].tolist() == ["increasing", 1.0, 29.0, 0, 66, 67, pytest.approx(29), 66, 67]
    assert result.attrs["note"] == ""


def test_monotonicity_checks_every_ordered_category():
    levels = pd.Categorical(np.r_[np.arange(150), np.arange(60).repeat(3)], ordered=True)
    result = Explainer(lambda X: X.level.astype(int).replace(140, 100), pd.DataFrame({"level": levels})).monotonicity()
    assert result.loc["level", ["largest_break", "start", "stop"]].tolist() == [39, 139, 140]


def test_monotonicity_notes_omitted_distinct_values():
    X = pd.DataFrame({"x": np.exp(np.random.default_rng(0).normal(0, 3, 1_200))})
    checked_values = set()

    def predict(X):
        checked_values.update(X.x[X.x.duplicated()])
        return X.x

    explainer = Explainer(predict, X.assign(row=X.index))
    explainer.pdp("x")
    checked_values.clear()
    result = explainer.monotonicity(features=["x"], max_predictions=None)
    assert result.attrs["note"] == "Only 1,000 of the distinct values were checked for x."
    assert len(checked_values & set(X.x)) >= 1_000
    assert checked_values >= {X.x.min(), *X.x.nlargest(20)}


def test_monotonicity_samples_rows_above_max_predictions():
    X = pd.DataFrame({"x": np.arange(400.0) % 200, "row": np.arange(400)})

    def predict(X):
        return X.x - 5 * (X.x == 102) * (X.row % 2) - 9 * (X.x > 150) * (X.row == 7)

    explainer = Explainer(predict, X)
    sampled = explainer.monotonicity(features=["x"], max_predictions=20_000, tolerance=0)
    assert "For x, 100 of the 400 rows" in sampled.attrs["note"]
    assert sampled.share["x"] == pytest.approx(0.5, abs=0.15)
    assert sampled.row["x"] == 7
    assert sampled.loc["x", "pdp_break":"pdp_stop"].tolist() == [pytest.approx(5 / 2 - 1), 101, 102]
    complete = explainer.monotonicity(features=["x"], tolerance=0, max_predictions=None)
    assert complete.loc["x", ["share", "largest_break"]].tolist() == [0.5, 8]
    assert complete.attrs["note"] == ""
    with pytest.raises(ValueError, match="max_predictions must be an integer"):
        explainer.monotonicity(max_predictions=0)


def test_monotonicity_streams_rows_in_blocks(monkeypatch):
    X = make_normal_table(300, "ab")

    def predict(X):
        return X.a * (1 + X.b)

    monkeypatch.setattr(monotonicity, "MAX_CACHED_VALUES", 300 * 280)
    result = Explainer(predict, X).monotonicity(features=["a"], tolerance=0).loc["a"]
    expected = compute_drawdowns(predict, X, "a", [X.a.min(), X.a.max()])
    assert [result.share, result.largest_break] == pytest.approx([np.mean(expected > 0), expected.max()])
    assert result.row == expected.argmax()


def test_report_states_break_between_default_grid_points(tmp_path):
    html = report(Explainer(*make_age_tree()), tmp_path / "report.html").read_text()
    assert "the largest fall is 29, between 66 and 67." in html


@pytest.mark.slow
def test_report_states_what_monotonicity_omits(tmp_path):
    X = make_normal_table(1_200, "a")
    html = report(Explainer(lambda X: X.a, X), tmp_path / "report.html").read_text()
    assert "Only 1,000 of the distinct values were checked for a. For a, 120 of the 1,200 rows" in html
