"""The joint PDP and the second-order ALE of a pair of features."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence

from effect_widgets import Explainer
from tests.effects.curves.aleplot_reference import predict_concrete_strength
from tests.support.uniform_tables import TABLE_WITH_MISSING


def test_pair_pdp_matches_sklearn(forest, concrete):
    X = concrete[0].astype(float)
    expected = partial_dependence(forest, X, ["cement", "water"], method="brute", grid_resolution=9)
    result = Explainer(forest, X).pdp(("cement", "water"), grid=expected["grid_values"])
    assert_allclose(result.values, expected["average"][0], rtol=1e-12)
    assert result.counts.sum() == len(X)


def test_pair_pdp_includes_missing_value_points():
    X = TABLE_WITH_MISSING

    def predict(X):
        return X.a.fillna(5) * X.kind.map({"p": 1, "q": 2}).fillna(7) + X.b

    surface = Explainer(predict, X).pdp(("a", "kind"), grid=([0, 1], 9))
    assert_allclose(surface.with_missing.values, np.outer([0, 1, 5], [1, 2, 7]) + X.b.mean())
    assert_array_equal(surface.values, surface.with_missing.values[:2, :2])
    assert surface.with_missing.counts[2, 2] == (X.a.isna() & X.kind.isna()).sum()
    assert surface.with_missing.counts.sum() == len(X)
    assert surface.with_missing.to_frame().isna().sum().tolist() == [3, 3, 0, 0, 0, 0]


def test_pair_pdp_notes_non_finite_missing_predictions():
    X = TABLE_WITH_MISSING.fillna({"a": 1}).assign(b=TABLE_WITH_MISSING.a)
    explainer = Explainer(lambda X: X.a.fillna(0) * X.b / X.a.notna(), X)
    assert "not finite where b is missing" in explainer.pdp(("a", "b"), grid=3).notes[-1]


def test_pair_without_complete_rows_supports_only_pdp():
    X = TABLE_WITH_MISSING.assign(b=lambda X: X.b.where(X.a.isna()))
    explainer = Explainer(lambda X: X.a.fillna(0) + X.b.fillna(0), X)
    with pytest.raises(ValueError, match=r"No row has both a and b.*use pdp\(\)"):
        explainer.ale(("a", "b"))
    assert_allclose(explainer.pdp(("a", "b"), grid=([0, 1], [0, 2])).values, [[0, 2], [1, 3]])


def test_pair_ale_counts_empty_cells(concrete):
    X, _ = concrete
    result = Explainer(predict_concrete_strength, X).ale(("cement", "water"), bins=9)
    assert (result.counts == 0).sum() == 9


def test_pair_ale_with_category_equals_pure_interaction():
    X = pd.DataFrame([(x, kind) for x in np.linspace(0, 1, 41) for kind in "pqr"], columns=["x", "kind"])
    slopes = {"p": 1.0, "q": 2.0, "r": 6.0}
    result = Explainer(lambda X: X.x * X.kind.map(slopes).astype(float) + X.x**2, X).ale(("x", "kind"), bins=40)
    expected = np.outer(result.grid[0] - (0.5 - 19.5 / 40 / 41), [slopes[kind] - 3 for kind in result.grid[1]])
    assert_allclose(result.values, expected, atol=1e-12)
