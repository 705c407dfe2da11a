"""The named levels of the index as binning variables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer, plot

RNG = np.random.default_rng(0)
DATES = pd.date_range("2020-01-01", periods=120, name="date")
X = pd.DataFrame({"x": RNG.normal(size=120)}, DATES)
DRIFT = np.arange(120) / 10
Y = X.x + DRIFT


def predict(X):
    return X.x


@pytest.mark.parametrize(
    "index",
    [DATES, DATES.to_period("D"), pd.MultiIndex.from_arrays([np.arange(120) % 2, DATES], names=["shop", "date"])],
)
def test_residuals_are_binned_by_date(index):
    explainer = Explainer(predict, X.set_axis(index), Y.to_numpy())
    residuals = explainer.residuals("date", bins=4)
    assert_allclose(residuals.values, DRIFT.reshape(4, 30).mean(axis=1))
    assert residuals.edges[0] == DATES[0]
    assert plot(residuals).get_xlabel() == "date"
    frame = explainer.table("date", ["m_plot", "observed"], bins=4)
    assert_allclose(frame["value"], np.r_[X.x.to_numpy(), Y.to_numpy()].reshape(8, 30).mean(axis=1))
    assert set(frame["rows"]) == {30}


def test_rows_are_grouped_by_index_level():
    table = X.set_axis(pd.MultiIndex.from_arrays([np.repeat(["a", "b"], 60), DATES], names=["shop", "date"]))
    explainer = Explainer(predict, table)
    assert {key: part.n_rows for key, part in explainer.split("shop").items()} == {"a": 60, "b": 60}
    assert [region.rule for region in explainer.groups("x", by="shop")] == ["shop = a", "shop = b"]


def test_index_level_cannot_be_varied():
    explainer = Explainer(predict, X)
    assert explainer.features == ["x"]
    for call in (explainer.pdp, explainer.ale, explainer.table):
        with pytest.raises(ValueError, match=r"which the model does not receive.*m_plot\('date'\)"):
            call("date")


def test_column_takes_precedence_over_level():
    assert list(Explainer(predict, X.assign(date=np.arange(120) % 2)).m_plot("date").grid) == [0, 1]


@pytest.mark.parametrize("index", [DATES.rename(None), pd.Index(DATES.date)])
def test_unnamed_dates_get_working_hint(index):
    table = X.set_axis(index)
    y = Y.set_axis(index)
    with pytest.raises(ValueError, match=r"has no name.*pass X.rename_axis\('date'\) to Explainer"):
        Explainer(predict, table, y).residuals("date")
    residuals = Explainer(predict, table.rename_axis("date"), y).residuals("date", bins=4)
    assert_allclose(residuals.values, DRIFT.reshape(4, 30).mean(axis=1))


@pytest.mark.parametrize(
    ("index", "hint"),
    [(DATES.strftime("%Y-%m-%d"), "pandas.to_datetime"), (DATES.strftime("day %j"), "index X by numbers")],
)
def test_text_index_gets_hint(index, hint):
    with pytest.raises(ValueError, match=hint):
        Explainer(predict, X.set_axis(index.rename("date"))).m_plot("date")
