"""Grids and bins of integer, infinite, constant, high-cardinality and long-tailed features."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer, plot
from tests.data.features import long_tailed_data
from tests.support.tables import make_normal_table


@pytest.mark.filterwarnings("error")
def test_integer_grid_has_unique_evenly_spaced_integers():
    X = pd.DataFrame({"x": np.arange(60)})
    assert list(Explainer(lambda X: X.x, X).pdp("x", grid=8).grid) == [0, 8, 17, 25, 34, 42, 51, 59]


@pytest.mark.filterwarnings("error")
def test_grid_and_bins_exclude_infinite_values():
    X = pd.DataFrame({"x": [-np.inf, 1, 2, 3, np.inf]})
    explainer = Explainer(lambda X: X.x.clip(0, 10), X)
    assert list(explainer.pdp("x").values) == [1, 2, 3]
    assert explainer.ale("x").left_out == 2
    assert explainer.ice("x").n_rows == 5
    assert explainer.ceteris_paribus("x", 4).prediction == 10


@pytest.mark.filterwarnings("error")
def test_constant_feature_has_zero_effect_and_note():
    X = make_normal_table(30, "a").assign(seven=7)
    explainer = Explainer(lambda X: X.a * X.seven, X)
    for curve in (explainer.pdp("seven"), explainer.ale("seven"), explainer.m_plot("seven")):
        assert list(curve.grid) == [7]
        assert "always 7" in curve.notes[0]
    assert explainer.importance().importance.to_dict() == pytest.approx({"a": 7 * X.a.std(ddof=0), "seven": 0})
    assert explainer.plausible("seven").values.all()
    assert not explainer.ale(("a", "seven")).values.any()


@pytest.mark.filterwarnings("error")
def test_high_cardinality_grid_keeps_most_frequent_categories():
    categories = [f"L{index:03}" for index in range(300)]
    X = pd.DataFrame({"x": categories * 2 + categories[-40:] * 3})
    explainer = Explainer(lambda X: X.x.str[1:].astype(int), X)
    for curve in (explainer.pdp("x"), explainer.ale("x"), explainer.m_plot("x")):
        assert sorted(curve.grid) == categories[-40:]
        assert "40 most frequent of 300" in curve.notes[0]
    assert list(explainer.pdp("x", grid=["L007"]).values) == [7]


@pytest.mark.parametrize("feature", long_tailed_data.LONG_TAILED_FEATURES)
def test_long_tailed_default_grid_concentrates_in_central_range(feature):
    """An explicit grid size gives a uniform grid instead."""
    X = long_tailed_data.X
    explainer = Explainer(long_tailed_data.predict, X)
    default_grid = pd.Series(explainer.pdp(feature).grid)
    uniform_grid = pd.Series(explainer.pdp(feature, grid=50).grid)
    central_range = long_tailed_data.compute_central_range(feature)
    assert default_grid.iloc[0] == X[feature].min()
    assert default_grid.iloc[-1] == X[feature].max()
    assert default_grid.between(*central_range).sum() >= 28
    assert uniform_grid.between(*central_range).sum() < 8
    assert default_grid.is_monotonic_increasing
    assert len(default_grid) <= 50


def test_normal_feature_has_uniform_grid_and_linear_axis():
    X = long_tailed_data.X
    pdp = Explainer(long_tailed_data.predict, X).pdp("normal")
    assert_allclose(pdp.grid, np.linspace(X.normal.min(), X.normal.max(), 50))
    assert plot(pdp).get_xlabel() == "normal"
