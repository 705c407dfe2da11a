"""The bins of ALE, the M-plot and observed means: edges, merging, missing values and anchoring."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer
from tests.support.tables import make_normal_table


def test_bins_are_right_closed_and_include_minimum():
    X = pd.DataFrame({"x": [0.0, 1, 1, 2], "slope": [1.0, 2, 6, 10]})
    result = Explainer(lambda X: X.x * X.slope, X).ale("x", bins=[0, 1, 2])
    assert_array_equal(result.counts, [3, 1])
    assert_allclose(result.values, np.array([0, 3, 13]) - (0 + 3 + 3 + 13) / 4)


def test_bin_edges_are_order_statistics():
    X = pd.DataFrame({"x": np.arange(1.0, 11)})
    assert_array_equal(Explainer(lambda X: X.x, X).ale("x", bins=4).grid, [1, 3, 5, 8, 10])


def test_zero_inflated_feature_keeps_slope_and_rows():
    X = pd.DataFrame({"x": np.r_[np.zeros(1200), np.arange(1, 51)]})
    result = Explainer(lambda X: 2 * X.x, X).ale("x")
    assert len(result.grid) == 21
    assert result.counts.sum() == len(X)
    assert_allclose(np.diff(result.values) / np.diff(result.grid), 2)


def test_low_cardinality_ale_ignores_bin_count(forest, concrete):
    X, _ = concrete
    explainer = Explainer(forest, X)
    expected = explainer.ale("age", bins=20)
    assert_array_equal(expected.grid, np.unique(X.age))
    for bin_count in (100, 365):
        assert_allclose(explainer.ale("age", bins=bin_count).values, expected.values)


def test_bins_exclude_missing_values():
    """The prediction for a missing value is reported separately, and adds no step to the curve."""
    X = make_normal_table(200, "ab")
    X.loc[::10, "a"] = np.nan
    explainer = Explainer(lambda X: 2 * X.a.fillna(-50) + X.b, X)
    ale = explainer.ale("a", anchor=0)
    m_plot = explainer.m_plot("a")
    assert_allclose(ale.values, 2 * ale.grid)
    assert ale.missing == pytest.approx(-100)
    assert m_plot.missing == pytest.approx(-100 + X.b[::10].mean())
    for curve in (ale, m_plot):
        assert curve.left_out == 20
        assert curve.n_rows == 180
        assert curve.counts.sum() == 180
        assert "20 rows with a missing" in curve.notes[0]
    assert explainer.ice("a").values.shape == (200, 50)
    assert explainer.pdp("a").missing == pytest.approx(-100 + X.b.mean())
    assert explainer.pdp("b").missing is None


@pytest.mark.parametrize("method", ["ale", "m_plot"])
def test_binned_curves_are_anchored_by_interpolation(forest, concrete, method):
    X, _ = concrete
    compute_curve = getattr(Explainer(forest, X), method)
    unanchored = compute_curve("cement")
    expected = unanchored.values - np.interp(301, unanchored.grid, unanchored.values)
    assert_allclose(compute_curve("cement", anchor=301).values, expected)


def test_merging_empty_bins_preserves_slope(concrete):
    X, _ = concrete
    edges = np.linspace(1, 365, 20)
    result = Explainer(lambda X: 0.114 * X.age + X.cement, X).ale("age", bins=edges)
    assert_allclose(result.values - result.values[0], 0.114 * (result.grid - 1))
    assert result.grid[-1] == 365
    assert result.counts.min() > 0
    assert result.counts.sum() == 1030
    assert f"leaves {len(result.counts)} of 19" in result.notes[0]


def test_dropping_empty_categories_preserves_total_effect():
    """No row estimates the step from ``b`` to ``c``, which must not be treated as zero."""
    X = pd.DataFrame({"kind": list("abcd") * 5})
    explainer = Explainer(lambda X: X.kind.map(ord) ** 2, X, sample_weight=X.kind.isin(["a", "d"]))
    result = explainer.ale("kind", bins=list("abcd"), anchor="a")
    assert dict(zip(result.grid, result.values, strict=True)) == {"a": 0, "d": 100**2 - 97**2}


@pytest.mark.parametrize("method", ["m_plot", "observed", "ale"])
def test_widget_merges_bins_with_few_rows(make_widget, method):
    counts = np.r_[300, np.tile([60, 1, 4, 2], 7), 3]
    X = make_normal_table(counts.sum(), "z").assign(x=np.repeat(np.arange(30), counts))
    widget = make_widget(lambda X: X.x * X.z, X, X.x * X.z, feature="x", methods=["m_plot", "ale"], observed=True)
    result = widget.results[method]
    assert result.counts.min() >= 5
    assert result.counts.sum() == len(X)
    if method != "ale":
        bin_indices = np.searchsorted(result.edges[1:], X.x)
        assert_allclose(result.values, (X.x * X.z).groupby(bin_indices).mean())
        assert result.counts[0] == 300


def make_coded_explainer(**options):
    """Return an explainer whose x has the codes -999 and 9999, and whose y is 1 in exactly their rows."""
    x = np.r_[np.zeros(100), np.arange(1, 201), [-999] * 3, [9999] * 2]
    X = pd.DataFrame({"x": x, "z": np.random.default_rng(0).normal(size=len(x))})
    return Explainer(lambda X: X.x * (1 + X.z), X, 1.0 * np.isin(x, [-999, 9999]), **options), X


@pytest.mark.parametrize("method", ["m_plot", "observed", "residuals", "ale", "local_effects"])
@pytest.mark.parametrize("bin_options", [{}, {"bins": 1}, {"min_rows": 30}, {"bins": [-999, 50, 9999]}])
def test_sentinels_get_own_bins_beside_those_of_real_values(method, bin_options):
    explainer, X = make_coded_explainer()
    result = getattr(explainer, method)("x", **bin_options)
    real_explainer = Explainer(lambda X: X.x * (1 + X.z), X[:300], np.zeros(300))
    expected = getattr(real_explainer, method)("x", **bin_options)
    assert_array_equal(result.counts, [3, *expected.counts, 2])
    assert_array_equal(result.edges, [-999, *expected.edges.clip(0, 200), 9999])
    assert any("missing_values={'x': [-999, 9999]}" in note for note in result.notes)


def test_sentinel_bins_average_only_their_rows():
    explainer, X = make_coded_explainer()
    observed = explainer.observed("x", bins=1)
    assert_allclose(observed.grid, [-999, 67, 9999])
    assert_allclose(observed.values, [1, 0, 1])
    slopes = 1 + X.z
    expected_steps = [999 * slopes[300:303].mean(), 200 * slopes[:300].mean(), 9799 * slopes[303:].mean()]
    assert_allclose(np.diff(explainer.ale("x", bins=1).values), expected_steps)


def test_sentinel_bins_are_counted_in_table_and_pairs():
    explainer, _ = make_coded_explainer()
    frame = explainer.table("x", ["m_plot", "ale"])
    assert_array_equal(frame["rows"][frame["method"] == "m_plot"], explainer.m_plot("x").counts)
    assert_array_equal(frame["rows"][frame["method"] == "ale"][1:], explainer.ale("x").counts)
    surface = explainer.ale(("x", "z"), bins=1)
    assert_array_equal(surface.counts.sum(axis=1), [3, 300, 2])
    assert any("may mean missing" in note for note in surface.notes)


def test_sentinel_bin_without_y_keeps_other_edges():
    _, X = make_coded_explainer()
    observed = Explainer(lambda X: X.x, X, X.x.where(X.x >= 0)).observed("x", bins=1)
    assert_array_equal(observed.edges, [0, 200, 9999])
    assert_array_equal(observed.counts, [300, 2])


def test_declared_code_is_not_a_sentinel():
    explainer, _ = make_coded_explainer(missing_values={"x": [-999, 9999]})
    result = explainer.m_plot("x", bins=1)
    assert_array_equal(result.counts, [300])
    assert not any("may mean missing" in note for note in result.notes)
