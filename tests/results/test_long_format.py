"""Curves in long format, from ``Explainer.table`` and from the widget's CSV export."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer
from tests.support.widgets import find_mark

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": pd.Series(RNG.uniform(18, 80, 300)).mask(RNG.random(300) < 0.1),
        "area": pd.Series(RNG.choice(list("ABC"), 300)).mask(RNG.random(300) < 0.1),
        "power": RNG.uniform(0, 1, 300),
    }
).set_index(pd.Index(np.arange(300) + 9000, name="policy"))
EXPOSURE = RNG.uniform(0.1, 1, 300)


def predict_claim_rate(X):
    return 30 + X.age.fillna(0) / 10 * (1 + (X.area == "B")) + X.power


def test_table_reports_rows_and_exposure_per_point():
    claims = RNG.poisson(predict_claim_rate(X) * EXPOSURE)
    explainer = Explainer(predict_claim_rate, X, claims, exposure=EXPOSURE)
    default_table = Explainer(predict_claim_rate, X).table()
    assert list(default_table) == ["feature", "method", "x", "value", "lower", "upper", "rows", "band"]
    table = explainer.table(methods=["pdp", "ale", "m_plot", "observed"], bins=4)
    curve_totals = table.groupby(["feature", "method"])[["rows", "exposure"]].sum()
    assert_allclose(curve_totals, np.tile([300, EXPOSURE.sum()], (12, 1)))

    policies = X.assign(years=EXPOSURE, claims=claims)
    area_totals = policies.groupby("area", dropna=False)[["years", "claims"]].sum()
    observed_points = table.query("feature == 'area' and method == 'observed'")
    assert observed_points.x.fillna("missing").tolist() == ["A", "B", "C", "missing"]
    assert_allclose(observed_points.exposure, area_totals.years)
    assert_allclose(observed_points.value, area_totals.claims / area_totals.years)

    for point in table.query("feature == 'age' and method == 'm_plot'").dropna(subset="x")[1:].itertuples():
        is_in_bin = X.age.between(point.bin_start, point.bin_stop, inclusive="right")
        assert point.rows == is_in_bin.sum()
        assert point.exposure == pytest.approx(EXPOSURE[is_in_bin].sum())

    missing_point = table.query("feature == 'age' and method == 'pdp'").iloc[-1]
    assert pd.isna(missing_point.x)
    assert missing_point.rows == X.age.isna().sum()
    assert missing_point.value == pytest.approx(np.average(predict_claim_rate(X.assign(age=np.nan)), weights=EXPOSURE))


def test_table_supports_ice_and_ceteris_paribus():
    table = Explainer(predict_claim_rate, X).table("power", ["ice", "cp"], grid=[0, 2], row=7)
    assert_allclose(table.query("method == 'ice' and x == 2").value, predict_claim_rate(X.assign(power=2)))
    assert table.query("method == 'cp'").row.tolist() == [7, 7]


def test_table_rejects_missing_row_and_unknown_method():
    explainer = Explainer(predict_claim_rate, X)
    with pytest.raises(ValueError, match="needs a row"):
        explainer.table(methods="cp")
    with pytest.raises(ValueError, match="m_plot"):
        explainer.table(methods="mplot")


def test_effect_csv_has_raw_and_displayed_values(make_widget, tmp_path):
    widget = make_widget(predict_claim_rate, X, feature="power", methods=["cp", "pdp", "ale"], row=3)
    table = pd.read_csv(widget.save(tmp_path / "a.csv"))
    ale = table[table.curve == "ALE"]
    assert_allclose(ale.value, widget.results["ale"].values)
    assert_allclose(ale.offset, predict_claim_rate(X).mean())
    assert_allclose(ale.shown, find_mark(widget, "ale").y)
    assert set(table[table.method == "cp"].label) == {9003}
    expected = widget.explainer.table("power", "pdp")
    columns = ["x", "value", "rows"]
    assert_allclose(table[table.method == "pdp"][columns], expected[columns].astype(float))


def test_overview_csv_has_feature_ranks_and_scores(make_widget, tmp_path):
    widget = make_widget(predict_claim_rate, X[["power", "area", "age"]], view="overview")
    table = pd.read_csv(widget.save(tmp_path / "a.csv")).drop_duplicates("feature")
    expected = widget.explainer.importance()
    assert table.feature.tolist() == list(expected.index)
    assert table["rank"].tolist() == [1, 2, 3]
    assert_allclose(table[["score", "heterogeneity"]], expected)


@pytest.mark.parametrize("method", ["pdp", "ale"])
def test_pair_csv_marks_empty_cells_and_names_output(make_widget, tmp_path, method):
    table = pd.DataFrame({"a": [0, 0, 1, 1, 2, 2, 2], "rows": [0, 1, 0, 1, 2, 2, 2]})
    widget = make_widget(lambda X: X.a * X.rows, table, table.a.rename("cost"), view="pairs", pair_method=method)
    cells = pd.read_csv(widget.save(tmp_path / "a.csv")).dropna()
    assert set(cells.output) == {"cost"}
    expected = pd.crosstab(table.a, table.rows).to_numpy() if method == "pdp" else np.array([[4, 0], [0, 3]])
    assert_array_equal(cells["rows (cell)"], expected.ravel())
    assert_array_equal(cells["empty"].astype(bool), expected.ravel() == 0)
