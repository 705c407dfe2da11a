"""Selection of one row, and the sensitivity of its prediction to each feature."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer, plot
from effect_widgets.data.tables.row_labels import RowLabels
from tests.support.tables import make_normal_table


def test_label_locates_and_names_row(loans):
    X, _ = loans
    explainer = Explainer(lambda X: X.age, X)
    label = X.index[7]
    assert explainer.position(label) == 7
    profile = explainer.ceteris_paribus("age", 7)
    assert f"id {label}>" in repr(profile)
    assert plot(profile).get_legend().get_texts()[0].get_text() == f"CP, id {label}"
    assert explainer.ceteris_paribus("age", 7, edits={"score": 0.9}).row_name == f"id {label} with score = 0.9"


def test_position_rejects_unknown_and_duplicate_labels(loans):
    X, _ = loans
    label = X.index[7]
    with pytest.raises(ValueError, match=f"No row of X has the label '{label}'. Its labels start with {X.index[0]},"):
        Explainer(lambda X: X.age, X).position(str(label))
    with pytest.raises(ValueError, match=r"2 rows have the label .* positions: 7, 607"):
        Explainer(lambda X: X.age, pd.concat([X, X])).position(label)


@pytest.mark.parametrize(
    ("index", "text", "expected"),
    [
        (pd.RangeIndex(2000), "1,000", 1000),
        (pd.Index([5, 1349, 349]), "349", 2),
        (pd.Index([5, 1349, 349]), " 1,349", 1),
        (pd.Index([5, 1349, 349]), "#0", 0),
        (pd.Index(["C-10", "C-1", "D-77"]), "c-1", 1),
        (pd.Index(["C-10", "C-1", "D-77"]), "77", 2),
        (pd.Index(["#2", "#0", "#1"]), "#0", 1),
        (pd.date_range("2024-02-28", periods=3), "2024-02-29", 1),
        (pd.MultiIndex.from_product([["a", "b"], [1, 2]]), "b, 1", 2),
        (pd.Index([5, 1349, 349]), "1", "No row has the label '1'"),
        (pd.Index(["C-10", "C-1", "D-77"]), "C", "2 rows match"),
        (pd.Index([0, 1, 0]), "0", "2 rows match"),
        (pd.RangeIndex(2000), "1,00", "from 0 to 1,999"),
    ],
)
def test_row_labels_parse_input_text(index, text, expected):
    """``expected`` is either a row index or a fragment of the error message."""
    labels = RowLabels(index)
    assert [labels.parse_row_index(labels.format_input_text(row_index)) for row_index in range(3)] == [0, 1, 2]
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            labels.parse_row_index(text)
    else:
        assert labels.parse_row_index(text) == expected


def test_row_from_table_keeps_index_and_plausibility(penguins):
    model, X, y = penguins
    X = X.set_axis(X.index[::-1])
    explainer = Explainer(model, X, y.to_numpy())
    for row in (X.loc[340], X.loc[[340]]):
        assert explainer.ceteris_paribus("body_mass_g", row).rows.tolist() == [3]
    ax = plot(explainer.ceteris_paribus("body_mass_g", X.loc[300]), explainer.plausible("body_mass_g"))
    assert any(line.get_linestyle() == "--" for line in ax.lines)
    assert explainer.ceteris_paribus("year", X.loc[[300]].assign(body_mass_g=1.0)).row_name == "a new row"


def test_notable_row_finds_extreme_prediction_and_error(forest, concrete):
    X, y = concrete
    explainer = Explainer(forest, X, y)
    predictions = forest.predict(X)
    assert predictions[explainer.notable_row("highest")] == predictions.max()
    assert predictions[explainer.notable_row("lowest")] == predictions.min()
    assert explainer.notable_row("largest_error") == np.abs(predictions - y).argmax()


def test_sensitivity_uses_only_plausible_values():
    X = make_normal_table(2000, "abcd", correlation=0.98)
    explainer = Explainer(lambda X: 2 * X.a + X.c, X)
    row_index = int(X.a.abs().argmin())
    prediction = 2 * X.a[row_index] + X.c[row_index]
    sensitivity = explainer.sensitivity(row_index)
    # a has twice the slope of c, but its correlation with b narrows its plausible range.
    assert list(sensitivity.index[:2]) == ["c", "a"]
    assert sensitivity.width[["b", "d"]].tolist() == [0, 0]
    for name, slope in (("a", 2), ("c", 1)):
        plausibility = explainer.plausible(name, row=row_index)
        bounds = plausibility.grid[plausibility.values[0]][[0, -1]]
        expected = prediction + slope * (bounds - X[name][row_index])
        assert_allclose(sensitivity.loc[name, ["lowest", "highest"]].tolist(), expected)
        assert sensitivity.loc[name, ["lowest_at", "highest_at"]].tolist() == bounds.tolist()


def test_sensitivity_shares_model_calls_between_features():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (200, 30))).add_prefix("x")
    call_sizes = []

    def predict(X):
        call_sizes.append(len(X))
        return X.to_numpy() @ np.arange(30)

    explainer = Explainer(predict, X)
    call_sizes.clear()
    sensitivity = explainer.sensitivity(0)
    assert len(call_sizes) <= 3
    weights = sensitivity.index.str[1:].astype(int)
    assert_allclose(sensitivity.width, weights * (sensitivity.highest_at - sensitivity.lowest_at).astype(float))
    assert sensitivity.width.max() == 3 * 29


def test_sensitivity_matches_plausible_values_of_each_feature():
    X = make_normal_table(200, "abc").assign(d=lambda X: X.a + X.b / 3 + np.sin(X.index) / 5)
    sensitivity = Explainer(lambda X: X.sum(axis=1), X).sensitivity(3, ["a", "d", "c"])
    for name in sensitivity.index:
        plausibility = Explainer(lambda X: X.sum(axis=1), X).plausible(name, row=3)
        values = np.append(np.asarray(plausibility.grid)[plausibility.values[0]], X[name][3])
        assert sensitivity.width[name] == pytest.approx(np.ptp(values))
