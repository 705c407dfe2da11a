"""The values and headers of an exported CSV file."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.support.tables import make_normal_table

pytestmark = pytest.mark.filterwarnings("error")


def test_csv_values_match_results_exactly(make_widget, penguins, tmp_path):
    widget = make_widget(*penguins, feature="body_mass_g")
    table = pd.read_csv(widget.save(tmp_path / "a.csv"), dtype=str).astype({"x": float, "value": float})
    pdp = widget.results["pdp"]
    pdp_rows = table[table.curve == "PDP"]
    assert_array_equal(pdp_rows.x, [*pdp.grid, np.nan])
    assert_array_equal(pdp_rows.value, [*pdp.values, pdp.missing])
    assert_array_equal(table[table.curve == "ICE"].dropna(subset="x").value, widget.results["ice"].values.ravel())


def test_csv_header_escapes_formula(make_widget, tmp_path):
    table = make_normal_table(30, ["=1+1", "b"])
    widget = make_widget(lambda X: X.prod(axis=1), table, view="pairs", pair=("=1+1", "b"))
    header = list(pd.read_csv(widget.save(tmp_path / "a.csv")))
    assert header == ["'=1+1", "b", "value", "lower", "upper", "band", "shown", "rows", "empty", "method", "output"]


def test_overview_csv_has_differences_and_findings(make_widget, tmp_path):
    table = make_normal_table(200)
    table.loc[::10, "c"] = -999
    models = {"old": lambda X: 9 * X.a + X.b + (X.c < -99), "new": lambda X: 9 * X.a + 3 * X.b + (X.c < -99)}
    widget = make_widget(models, table, view="overview", rank_by="difference")
    frame = pd.read_csv(widget.save(tmp_path / "a.csv")).groupby("feature").first()
    deviations = 2 * (table.b - table.b.mean())
    row_index = deviations.abs().idxmax()
    expected = [1, deviations.std(ddof=0), deviations[row_index], table.b[row_index]]
    assert frame.loc["b", ["rank", "score", "difference", "difference_x"]].tolist() == pytest.approx(expected)
    assert frame["finding_kinds"].dropna().to_dict() == {"c": "sentinel"}
