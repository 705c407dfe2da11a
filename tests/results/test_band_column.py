"""The ``band`` column of frames, tables and CSV files."""

import pandas as pd
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.support.tables import make_normal_table

X = make_normal_table(40, "abc")
ROW_BAND = "95% bands cover the sampling of rows, not refitting the model"


def predict_product(rows):
    return rows.iloc[:, 0] * rows.iloc[:, 1] * rows.iloc[:, 2]


def test_table_names_band_of_each_method():
    table = Explainer(predict_product, X, X.a).table("a", ["pdp", "observed", "ice"])
    assert table.band.dtype == "category"
    assert table.band.isna().equals(table.lower.isna())
    bands = table.dropna(subset="band").groupby("method").band.agg(lambda column: column.drop_duplicates().item())
    assert bands.to_dict() == {"pdp": ROW_BAND, "observed": "95% bands cover the sampling of rows"}


def test_frames_rename_features_that_collide_with_band_columns():
    explainer = Explainer(predict_product, X.rename(columns={"a": "band", "b": "lower"}))
    assert list(explainer.pdp("band").to_frame()) == ["band (feature)", "value", "lower", "upper", "band"]
    surface = explainer.pdp(("band", "lower"), grid=3)
    frame = surface.to_frame()
    assert list(frame) == ["band (feature)", "lower (feature)", "value", "lower", "upper", "band"]
    assert_allclose(frame.lower, surface.lower.ravel())
    assert set(frame.band) == {ROW_BAND}


def test_surface_without_band_has_no_band_columns():
    surface = Explainer(predict_product, X).ale(("a", "b"), bins=3)
    assert list(surface.to_frame()) == ["a", "b", "value"]
    assert surface.band == ""


def test_pair_csv_names_band(make_widget, tmp_path):
    widget = make_widget(predict_product, X, view="pairs")
    table = pd.read_csv(widget.save(tmp_path / "pair.csv"))
    assert set(table.band) == {ROW_BAND}
    assert table.value.between(table.lower, table.upper).all()
