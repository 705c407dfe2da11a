"""Sample weights that are row counts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.support.tables import make_normal_table


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("feature", ["a", "kind"])
def test_count_weights_match_repeated_rows(feature):
    rng = np.random.default_rng(0)
    X = make_normal_table(300, "ab", correlation=0.5).assign(kind=rng.choice(list("wxyz"), 300))
    X.loc[::17, "a"] = np.nan
    weights = rng.integers(0, 5, 300)
    weights[X.a.idxmax()] = 0

    def predict(X):
        return X.a.fillna(3) * X.b + X.kind.map(ord).astype(float) * X.b

    weighted = Explainer(predict, X, sample_weight=weights, weights_are_counts=True)
    repeated = Explainer(predict, X.loc[X.index.repeat(weights)])
    for method in ("pdp", "m_plot", "ale"):
        actual = getattr(weighted, method)(feature)
        expected = getattr(repeated, method)(feature)
        assert_allclose(actual.positions, expected.positions, atol=1e-9)
        assert_allclose(actual.values, expected.values, atol=1e-9)
        assert_allclose(actual.upper, expected.upper, atol=1e-9)
        assert actual.missing == pytest.approx(expected.missing)
    assert_allclose(weighted.ale((feature, "b"), bins=3).values, repeated.ale((feature, "b"), bins=3).values, atol=1e-9)
    assert_allclose(weighted.importance(), repeated.importance())
    assert_allclose(
        weighted.scope.table.get_feature(feature).histogram[1], repeated.scope.table.get_feature(feature).histogram[1]
    )


def test_count_weights_with_exposure_match_repeated_rows():
    rng = np.random.default_rng(0)
    X = make_normal_table(40)
    counts = rng.integers(4, size=40)
    exposure = rng.uniform(1, 3, 40)
    row_indices = np.repeat(np.arange(40), counts)
    weighted = Explainer(lambda X: X.a * X.b, X, sample_weight=counts, weights_are_counts=True, exposure=exposure)
    repeated = Explainer(lambda X: X.a * X.b, X.iloc[row_indices], exposure=exposure[row_indices])
    assert_allclose(weighted.pdp("a").upper, repeated.pdp("a").upper)


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "Pass them as sample_weight"), ({"sample_weight": [1, 2, 0.5]}, "is 0.5 in row 2.*omit weights_are_counts")],
)
def test_count_weights_require_integer_sample_weight(options, message):
    with pytest.raises(ValueError, match=message):
        Explainer(lambda X: X.a, pd.DataFrame({"a": [1, 2, 3]}), weights_are_counts=True, **options)
