"""One-hot groups, both detected and declared."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge

from effect_widgets import Explainer
from tests.data.dependencies.sample_data import (
    COLOUR_TABLE,
    COLOUR_TARGET,
    FADED_COLUMN,
    HOME_COLUMNS,
    parse_suggested_options,
    standardize_columns,
)
from tests.support.references import compute_ice_by_column

PATSY_COLUMN_NAMES = ["x", "colour[T.dark_red]", "colour[T.green]"]


@pytest.mark.parametrize(
    ("dummies", "first_category"),
    [
        (pd.get_dummies(COLOUR_TABLE), "blue"),
        (pd.get_dummies(COLOUR_TABLE, drop_first=True, dtype="uint8"), "(other)"),
        (pd.get_dummies(COLOUR_TABLE, prefix_sep="=", dtype="Int8"), "blue"),
        (standardize_columns(pd.get_dummies(COLOUR_TABLE)).astype(float).assign(x=COLOUR_TABLE.x), "blue"),
        (pl.from_pandas(pd.get_dummies(COLOUR_TABLE)), "blue"),
        (pd.get_dummies(COLOUR_TABLE, drop_first=True).set_axis(PATSY_COLUMN_NAMES, axis=1), "(other)"),
    ],
)
def test_dummy_columns_form_one_feature(dummies, first_category):
    explainer = Explainer(LinearRegression().fit(dummies, COLOUR_TARGET), dummies)
    assert explainer.features == ["x", "colour"]
    assert explainer.engine.name == "linear"
    pdp = explainer.pdp("colour")
    ale = explainer.ale("colour", anchor=first_category)
    assert list(pdp.grid) == [first_category, "dark_red", "green"]
    assert_allclose(pdp.values, [0.5, 5.5, 10.5])
    assert dict(zip(ale.grid, ale.values.round(9), strict=True)) == {first_category: 0, "dark_red": 5, "green": 10}
    assert "colour sets the dummies" in pdp.notes[0]
    assert explainer.plausible("colour").warning is None
    assert_allclose(explainer.pdp(("colour", "x"), grid=2).values, [[0, 1], [5, 6], [10, 11]], atol=1e-9)
    assert explainer.ceteris_paribus("x", 0, edits={"colour": "green"}).predicted == pytest.approx(10)

    row_index = int(COLOUR_TABLE.colour.eq("dark_red").argmax())
    new_row_curve = explainer.ceteris_paribus("colour", dummies[row_index : row_index + 1])
    assert new_row_curve.own_value == "dark_red"
    assert new_row_curve.values == pytest.approx(COLOUR_TABLE.x[row_index] + np.array([0, 5, 10]))
    assert explainer.ceteris_paribus("x", {"x": 1, "colour": "dark_red"}).predicted == pytest.approx(6)


def test_dummy_requested_by_name_varies_independently():
    dummies = pd.get_dummies(COLOUR_TABLE)
    model = LinearRegression().fit(dummies, COLOUR_TARGET)
    expected = compute_ice_by_column(model.predict, dummies, "colour_green", [False, True])
    ice = Explainer(model, dummies).ice("colour_green")
    assert_allclose(ice.values, expected)
    assert ice.notes == ("colour_green is varied alone here, although it is set by colour.",)
    assert_allclose(Explainer(model, dummies).ceteris_paribus("colour_green", dummies[:1]).values, expected[0])
    with pytest.raises(ValueError, match="set the same column"):
        Explainer(model, dummies).pdp(("colour", "colour_green"))


def test_one_hot_false_disables_detection():
    dummies = pd.get_dummies(COLOUR_TABLE)
    model = LinearRegression().fit(dummies, COLOUR_TARGET)
    assert Explainer(model, dummies, one_hot=False).features == list(dummies)


def test_suggested_option_groups_unprefixed_dummies():
    dummies = pd.get_dummies(COLOUR_TABLE).set_axis(["x", "blue", "red", "green"], axis=1)
    model = LinearRegression().fit(dummies, COLOUR_TARGET)
    options = parse_suggested_options(Explainer(model, dummies).pdp("red").notes[0])
    assert_allclose(Explainer(model, dummies, **options).pdp("category").values, [0.5, 5.5, 10.5])


def test_detection_separates_adjacent_groups_and_disjoint_flags():
    row_indices = np.arange(600)
    table = pd.get_dummies(COLOUR_TABLE.assign(**HOME_COLUMNS))
    table = table.assign(has_pool=row_indices < 12, has_sauna=row_indices > 585, colour_faded=FADED_COLUMN)
    explainer = Explainer(lambda X: X.x, table)
    assert explainer.features == ["x", "colour", "home_type", "home_owner", "has_pool", "has_sauna", "colour_faded"]
    assert list(explainer.grid("home_owner")) == [1, 2, 3]
    assert explainer.linked_columns["home_type_b"] == "it is set by home_type"


def test_retained_source_column_sets_its_dummies():
    table = COLOUR_TABLE.join(pd.get_dummies(COLOUR_TABLE.colour, prefix="colour", drop_first=True))
    explainer = Explainer(LinearRegression().fit(table.iloc[:, 1:], COLOUR_TARGET), table)
    pdp = explainer.pdp("colour")
    assert dict(zip(pdp.grid, pdp.values.round(9), strict=True)) == {"blue": 0.5, "dark_red": 5.5, "green": 10.5}
    assert explainer.features == ["colour", "x"]


@pytest.mark.parametrize("make_matrix", [np.asarray, sparse.csr_matrix])
def test_feature_names_enable_detection_in_matrix(make_matrix):
    dummies = pd.get_dummies(COLOUR_TABLE, dtype=float)
    matrix = make_matrix(dummies.to_numpy())
    explainer = Explainer(Ridge(1e-9, tol=1e-12).fit(matrix, COLOUR_TARGET), matrix, feature_names=dummies.columns)
    assert_allclose(explainer.pdp("colour").values, [0.5, 5.5, 10.5], atol=1e-5)
    assert_allclose(explainer.ceteris_paribus("colour", matrix[:1]).values, [0, 5, 10], atol=1e-5)


def test_unobserved_category_dummy_stays_inactive_and_hidden():
    dummies = pd.get_dummies(COLOUR_TABLE)
    is_dark_red = COLOUR_TABLE.colour == "dark_red"
    explainer = Explainer(LinearRegression().fit(dummies, COLOUR_TARGET), dummies[~is_dark_red])
    assert explainer.features == ["x", "colour"]
    assert_allclose(explainer.pdp("colour", anchor="blue").values, [0, 10])
    with pytest.raises(ValueError, match="as no row of X does"):
        explainer.ceteris_paribus("x", dummies[is_dark_red][:1])


def test_categorical_option_names_dropped_category(make_widget):
    def predict(X):
        return 5.0 * X.plan_gold + 2.0 * X.plan_silver

    X = pd.get_dummies(pd.DataFrame({"plan": ["basic", "gold", "silver"] * 30}), drop_first=True)
    category_names = {"plan": {"(other)": "basic"}}
    widget = make_widget(predict, X, categorical=category_names, anchor="basic")
    pdp = widget.results["pdp"]
    assert dict(zip(pdp.grid, pdp.values, strict=True)) == {"basic": 0, "gold": 5, "silver": 2}
    assert f"categorical={category_names}" in widget.code()
    with pytest.raises(ValueError, match="Did you mean 'plan'"):
        Explainer(predict, X, categorical={"plans": {"(other)": "basic"}})


@pytest.mark.parametrize("row_count", [50, 200, 500, 1_000])
@pytest.mark.parametrize("prefix", ["plan", ""])
def test_rare_dummies_are_grouped_or_tied(row_count, prefix):
    if not prefix:
        row_count *= 40  # Without a prefix, only the counts show that the columns exclude each other.
    plans = np.random.default_rng(0).permutation(np.resize(["a"] * 8 + ["b", "c"], row_count))
    X = pd.get_dummies(plans, prefix=prefix or None, drop_first=True)

    def predict(table):
        return 2.0 * table.iloc[:, 0] + 5.0 * table.iloc[:, 1]

    explainer = Explainer(predict, X)
    if explainer.features != ["plan"]:
        verdict = explainer.verdict(X.columns[0])
        assert verdict.status == "tied"
        explainer = Explainer(predict, X, **parse_suggested_options(verdict.message))
    assert_allclose(explainer.pdp(explainer.features[0]).values, [0, 2, 5])


@pytest.mark.parametrize(
    ("name", "separator", "categories"),
    [
        ("city", "_", ["San Diego", "San Jose"]),
        ("city", "_", ["St. Louis", "St. Paul"]),
        ("home_city", "=", ["San_Diego", "San_Jose"]),
        ("dose", "_", ["0.25", "0.5"]),
        ("age_band", ".", ["18-24", "18-30"]),
        ("home city", " ", ["Paris", "Rome"]),
    ],
)
def test_group_name_excludes_common_start_of_categories(name, separator, categories):
    X = pd.get_dummies(pd.Series(["!", *categories] * 40), prefix=name, prefix_sep=separator, drop_first=True)
    explainer = Explainer(lambda table: table.iloc[:, 0], X)
    assert explainer.features == [name]
    assert list(explainer.grid(name)) == ["(other)", *categories]
