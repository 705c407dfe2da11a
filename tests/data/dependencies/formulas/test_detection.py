"""Columns that are recomputed because their function is identified on all rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from effect_widgets import Explainer
from tests.data.dependencies.sample_data import make_source_table, predict_zero

TABLE = make_source_table(400)


@pytest.mark.parametrize(
    ("feature", "function"),
    [
        ("income", lambda X: np.log(X.income).round(4)),
        ("income", lambda X: np.log(X.income).round(1)),
        ("a", lambda X: (X.a - X.b).abs()),
        ("b", lambda X: np.maximum(X.a, X.b)),
        ("a", lambda X: (X.a / X.b).round(2)),
        ("weekday", lambda X: X.weekday * X.age),
        ("age", lambda X: X.age * X.flag),
        ("flag", lambda X: X.z * X.flag),
        ("job", lambda X: X.job == "q"),
        ("date", lambda X: X.date.dt.month),
    ],
)
def test_identified_column_is_recomputed(feature, function):
    explainer = Explainer(lambda X: X.made, TABLE.assign(made=function))
    assert explainer.features == list(TABLE)
    ice = explainer.ice(feature, grid=list(TABLE[feature].drop_duplicates().sort_values()[:4]))
    expected = [function(TABLE.assign(**{feature: value})) for value in ice.grid]
    assert_allclose(ice.values, np.transpose(expected), atol=1e-9)


def test_logarithm_of_rounded_source_is_recomputed():
    rate = TABLE.income / 2e7
    table = TABLE[["z"]].assign(lrate=np.log(rate).round(6), rate=rate.round(7))
    pdp = Explainer(lambda X: X.lrate, table).pdp("rate", grid=[0.001, 0.002])
    assert_allclose(pdp.values, np.log([0.001, 0.002]), atol=1e-5)


def test_name_decides_source_of_invertible_function():
    table = TABLE[["z"]].assign(level=np.exp(TABLE.z))
    assert Explainer(predict_zero, table).features == ["level"]
    assert Explainer(predict_zero, table.rename(columns={"level": "exp_z"})).features == ["z"]


def test_sine_and_cosine_are_recomputed():
    angles = TABLE.weekday * 2 * np.pi / 7
    explainer = Explainer(lambda X: X.s + 2 * X.c, TABLE.assign(c=np.cos(angles), s=np.sin(angles)))
    assert_allclose(explainer.pdp("weekday", grid=[0, 1.75, 3.5]).values, [2, 1, -2], atol=1e-9)


def test_count_is_not_derived_from_its_rate():
    table = TABLE[["age"]].assign(rate=TABLE.weekday / TABLE.age, count=TABLE.weekday)
    assert Explainer(predict_zero, table).linked_columns == {"rate": "it follows age, count"}


@pytest.mark.parametrize("convert_table", [np.asarray, pl.from_pandas])
def test_product_is_recomputed_in_other_formats(convert_table):
    table = convert_table(TABLE[["age", "flag"]].assign(made=TABLE.age * TABLE.flag))
    explainer = Explainer(lambda X: np.asarray(X)[:, 2], table)
    assert_allclose(explainer.ice(explainer.features[0], grid=[20]).values[:, 0], 20 * TABLE.flag)


def test_mismatch_outside_sample_prevents_derivation():
    table = make_source_table(20_000)[["income", "z"]].assign(made=lambda X: np.log(X.income))
    table.loc[12_345, "made"] += 0.01
    assert Explainer(predict_zero, table).linked_columns == {}


@pytest.mark.parametrize("fill", [-999.0, 0.0, np.nan])
def test_derived_column_keeps_its_value_at_missing_code(fill):
    is_missing = TABLE.z > 1
    table = TABLE[["b"]].assign(a=TABLE.a.mask(is_missing, -999), made=np.log(TABLE.a).mask(is_missing, fill))
    pdp = Explainer(lambda X: X.made.fillna(7), table, missing_values={"a": -999}).pdp("a", grid=[2, 3])
    assert_allclose(pdp.values, np.log([2, 3]))
    assert pdp.missing == pytest.approx(np.nan_to_num(fill, nan=7))


def test_unused_label_does_not_replace_feature():
    table = TABLE[["a", "job"]].assign(is_manual=TABLE.job == "p")
    model = LinearRegression().fit(table[["a", "is_manual"]], TABLE.z)
    explainers = {"narrow": Explainer(model, table), "wide": Explainer(predict_zero, table)}
    assert explainers["narrow"].linked_columns == {}
    assert explainers["wide"].linked_columns == {"is_manual": "it follows job"}
    assert explainers["narrow"].scope.table.has_same_data(explainers["wide"].scope.table)


def test_lookup_is_derived_only_if_it_recodes_its_source():
    doses = TABLE.job.map(dict(zip("pqrstu", [0.3, 1.5, 1.5, 7, 2, 0.3], strict=True)))
    attribute = Explainer(lambda X: X.dose, TABLE[["a", "job"]].assign(dose=doses))
    assert attribute.features == ["a", "job", "dose"]
    assert attribute.verdict("job").status == "tied"
    encoded = Explainer(lambda X: X.job_mean, TABLE[["a", "job"]].assign(job_mean=doses))
    assert_allclose(encoded.pdp("job", grid=["p", "s"]).values, [0.3, 7])


def test_ratio_remains_feature_of_model_without_its_sources():
    table = TABLE[["a", "b", "z"]].assign(ratio=(TABLE.a / TABLE.b).round(2))
    narrow = Explainer(LinearRegression().fit(table[["z", "ratio"]], TABLE.age), table)
    wide = Explainer(predict_zero, table)
    assert "ratio" in narrow.features
    assert "ratio" not in wide.features
    assert narrow.scope.table.has_same_data(wide.scope.table)


def test_missing_rows_do_not_decide_direction_of_ratio():
    is_missing = TABLE.z > 1
    table = TABLE[["z"]].assign(part=TABLE.a.round(3), total=(TABLE.a + TABLE.b).mask(is_missing))
    table["share"] = (table.part / table.total).fillna(0.5)
    table["part"] = table.part.mask(is_missing)
    assert Explainer(predict_zero, table).linked_columns == {}


def test_smooth_trend_does_not_derive_year():
    years = np.arange(1950, 1992)
    table = TABLE[:42][["z"]].assign(population=(1.5e5 * 1.012 ** (years - 1950 + TABLE.z[:42] / 9)).round(), t=years)
    assert Explainer(predict_zero, table).linked_columns == {}
