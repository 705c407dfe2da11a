"""The distribution of a feature in the leaves of its forest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer
from effect_widgets.effects.plausibility.conditional_distribution import ConditionalDistribution
from tests.support.tables import make_normal_table


def fit_distribution(X, name, **options):
    table = Explainer(lambda X: np.zeros(len(X)), X, **options).scope.table
    feature = table.get_feature(name)
    return ConditionalDistribution(table, feature, table.list_other_features(feature))


def test_probabilities_equal_direct_count_of_other_rows():
    X = make_normal_table(200, "ab").assign(kind=lambda X: np.where(X.a + X.b > 1, "p", "q"))
    weights = np.random.default_rng(0).lognormal(size=200)
    distribution = fit_distribution(X, "kind", sample_weight=weights)
    indicators = np.column_stack([X.kind == "q", X.kind == "p"])
    for row_index in (0, 77, 199):
        expected = 0.01 * np.average(indicators, axis=0, weights=weights)
        for leaves in distribution._reference_leaves[distribution._is_held_out[:, row_index]]:
            is_neighbor = (leaves == leaves[row_index]) & (np.arange(200) != row_index)
            expected += np.average(indicators[is_neighbor], axis=0, weights=weights[is_neighbor])
        actual = distribution.predict_table_rows(np.array([row_index]))[0]
        assert_allclose(actual, [*expected / expected.sum(), 0], atol=1e-6)


@pytest.mark.parametrize("copy_count", [1, 3])
def test_stored_leaves_equal_routed_leaves(copy_count):
    X = make_normal_table(300, correlation=0.8)
    X = X.assign(b=X.b.mask(X.c > 1), kind=pd.cut(X.c, 5).astype(str))
    distribution = fit_distribution(pd.concat([X] * copy_count), "a")
    row_indices = np.arange(300 * copy_count)
    routed = distribution.predict_bin_probabilities(lambda feature: feature.encoded_values, row_indices)
    assert_array_equal(distribution.predict_table_rows(row_indices), routed)
    assert_allclose(routed.sum(axis=1), 1, atol=1e-5)


def test_row_of_overwhelming_weight_has_valid_probabilities():
    weights = np.r_[1e18, np.ones(199)]
    distribution = fit_distribution(make_normal_table(200), "a", sample_weight=weights)
    probabilities = distribution.predict_table_rows(np.arange(200))
    assert probabilities.min() >= 0
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)


def test_brier_skill_is_not_positive_for_independent_feature():
    X = make_normal_table(600).assign(kind=np.random.default_rng(1).choice(list("pqr"), 600))
    distribution = fit_distribution(X, "kind")
    rows = np.arange(600)
    assert -0.1 < distribution.compute_brier_skill(rows, distribution.predict_reference_rows(rows)) < 0.01
