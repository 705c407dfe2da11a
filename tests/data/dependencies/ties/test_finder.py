"""Ties whose function is not identified, and coincidences that are no ties."""

import numpy as np
import pandas as pd
import pytest

from effect_widgets import Explainer
from effect_widgets.data.dependencies.column_values import ColumnValues
from effect_widgets.data.dependencies.ties.multi_source import MultiSourceSearch
from tests.data.dependencies.sample_data import find_tie_text, make_source_table, predict_zero

TABLE = make_source_table(600)
NOISE = np.random.default_rng(1).normal(size=600)
ROW_NUMBERS = np.arange(600)
DEBT = np.where(ROW_NUMBERS < 300, 300 - ROW_NUMBERS, ROW_NUMBERS) + NOISE / 9
CENSORED_TIME = (100 * TABLE.b).where(TABLE.flag == 0, TABLE.a)


@pytest.mark.parametrize(
    ("sources", "function"),
    [
        (["weekday"], lambda X: X.weekday > 4),
        (["weekday"], lambda X: NOISE[X.weekday]),
        (["income"], lambda X: pd.qcut(X.income, 5).astype(str)),
        (["z"], lambda X: np.tanh(X.z).round(3)),
        (["z"], lambda X: X.z.clip(1)),
        (["z"], lambda X: X.z.rank()),
        (["a"], lambda X: X.a % 3),
        (["date"], lambda X: X.date.dt.day_of_week > 4),
        (["income"], lambda X: np.log(X.income).mask(ROW_NUMBERS == 17, 3)),
        (["a", "b", "z"], lambda X: (X.a + X.b + X.z).round(1)),
        (["a", "z"], lambda X: X.a * X.z),
        (["a", "b"], lambda X: np.hypot(X.a, X.b).round(2)),
        (["a", "b"], lambda X: X.a > X.b),
        (["a", "b"], lambda X: (X.a > 4) & (X.b > 5)),
        (["weekday", "flag"], lambda X: (X.weekday * (1 + X.flag)) // 3),
        (["a", "b", "z"], lambda X: np.sqrt(X.a * X.b) + np.tanh(X.z) * X.a / 3),
        (["a", "b", "flag"], lambda X: X.a.where(X.flag == 1, X.b)),
        (["a", "b"], lambda X: X.a.where(X.b < 5, X.a + X.b)),
        (["job"], lambda X: X.job.isin(["p", "q"])),
    ],
)
def test_finder_names_columns_of_dependency(sources, function):
    table = TABLE.assign(made=function)
    for feature in (sources[-1], "made"):
        names = find_tie_text(table, feature).split(" are exactly tied")[0].replace(" and", ",").split(", ")
        assert set(names) == {*sources, "made"}


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param({"x": TABLE.z, "y": TABLE.z + 0.001 * NOISE}, id="high correlation"),
        pytest.param({"x": TABLE.age, "y": (TABLE.age + 1.5 * NOISE).round()}, id="correlated integers"),
        pytest.param({"x": TABLE.z, "y": TABLE.z + 0.1 * NOISE > 0}, id="noisy threshold"),
        pytest.param({"x": TABLE.a, "w": TABLE.b, "y": TABLE.a * TABLE.b * (1 + 0.01 * NOISE)}, id="noisy product"),
        pytest.param({"x": TABLE.a, "w": TABLE.b, "y": TABLE.b.where(TABLE.a > 5, NOISE)}, id="partial function"),
        pytest.param({"x": 10 * TABLE.flag + TABLE.z, "y": TABLE.flag}, id="separate clusters"),
        pytest.param({"x": ROW_NUMBERS, "y": np.sort(TABLE.weekday)}, id="rows sorted by class"),
        pytest.param({"x": TABLE.a.cumsum(), "y": TABLE.b.cumsum(), "t": ROW_NUMBERS}, id="trends"),
        pytest.param({"x": TABLE.a.cumsum(), "y": ROW_NUMBERS > 200}, id="trend and era"),
        pytest.param({"x": DEBT, "y": (ROW_NUMBERS > 400) & (ROW_NUMBERS < 500)}, id="uneven series and era"),
        pytest.param({"x": (4 * TABLE.weekday + TABLE.a / 6).round(3), "y": TABLE.weekday * 0.4}, id="dose levels"),
        pytest.param({"x": 100 * TABLE.b, "w": TABLE.flag, "y": CENSORED_TIME}, id="censored time"),
        pytest.param({"x": ROW_NUMBERS // 6, "y": NOISE[ROW_NUMBERS // 6], "w": ROW_NUMBERS > 299}, id="panel"),
        pytest.param({"x": (ROW_NUMBERS // 30).astype(str), "y": NOISE[ROW_NUMBERS // 30] > 0}, id="subject names"),
        pytest.param({"x": ROW_NUMBERS == 5, "y": ROW_NUMBERS == 5}, id="rare value"),
        pytest.param(
            {"x": TABLE.age.mask(TABLE.z > 1, 99_999_999), "y": TABLE.a.mask(TABLE.z > 1, 99_999_999)}, id="shared code"
        ),
    ],
)
def test_finder_ignores_coincidence(columns):
    table = TABLE[["income"]].assign(**columns)
    assert Explainer(predict_zero, table).linked_columns == {}
    assert [find_tie_text(table, feature) for feature in "xy"] == [None, None]


def test_separation_in_few_rows_is_unclear_instead_of_tied():
    table = TABLE[:60][["a", "b"]].assign(made=lambda X: X.a > 5)
    assert Explainer(lambda X: X.made * 1.0, table).verdict("made").status == "unclear"


def test_duplicated_rows_are_no_evidence():
    table = pd.concat([TABLE[:9]] * 50, ignore_index=True)
    assert Explainer(predict_zero, table).linked_columns == {}
    assert {find_tie_text(table, feature) for feature in table} == {None}


def test_pdp_notes_do_not_depend_on_earlier_verdict():
    explainer = Explainer(lambda X: X.made, TABLE[["a", "b"]].assign(made=np.hypot(TABLE.a, TABLE.b)))
    notes = explainer.pdp("a").notes
    assert explainer.verdict("a").status == "tied"
    assert explainer.pdp("a").notes == notes


def test_finder_returns_names_behind_note():
    table = Explainer(predict_zero, TABLE[["a", "b", "z"]].assign(total=TABLE.a + TABLE.b)).scope.table
    note = table.ties.find_note([0], is_thorough=False)
    assert set(table.ties.get_tied_names(note)) == {"a", "b", "total"}


def test_quick_search_reads_no_rows_for_unrelated_feature(monkeypatch):
    X = TABLE[["a", "b", "z", "job"]].assign(total=TABLE.a + TABLE.b)
    table = Explainer(predict_zero, X).scope.table
    monkeypatch.delattr(ColumnValues, "read_arrays")
    assert table.ties.find_note([2], is_thorough=False) is None


@pytest.mark.parametrize(("error_count", "is_tied"), [(8, True), (300, False)])
def test_lookup_in_long_table_tolerates_only_rare_errors(error_count, is_tied):
    X = make_source_table(3_000)[["weekday", "a", "b"]]
    made = X.weekday // 2
    X["made"] = made.mask(np.arange(len(X)) < error_count, made + 1)
    assert bool(find_tie_text(X, "made")) == is_tied


def test_thorough_search_confirms_no_tie_between_other_features(monkeypatch):
    X = TABLE[["a", "b", "income", "z"]].assign(made=np.hypot(TABLE.a, TABLE.b), noise=NOISE, age=TABLE.age)
    monkeypatch.delattr(MultiSourceSearch, "_is_determined")
    assert find_tie_text(X, "noise") is None
